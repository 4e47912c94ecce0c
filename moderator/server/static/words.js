// Every phrase of the page, as [English, Japanese].
const PHRASES = {
  review: ["To review", "確認待ち"],
  flagged: ["Flagged", "有害判定"],
  labelled: ["Labelled", "ラベル済み"],
  search: ["Search", "検索"],
  try: ["Try", "試す"],
  models: ["Models", "モデル"],
  yourName: ["Your name", "あなたの名前"],
  harmful: ["Harmful", "有害"],
  harmless: ["Harmless", "無害"],
  unsure: ["Unsure", "保留"],
  skip: ["Skip", "スキップ"],
  undo: ["Undo", "元に戻す"],
  "verdict.ok": ["Looks fine", "問題なし"],
  "verdict.review": ["Needs a look", "要確認"],
  "verdict.harmful": ["Flagged", "有害判定"],
  "source.board": ["from its board", "板の設定"],
  "source.status": ["from its status on the forum", "掲示板での状態"],
  "source.stop-word": ["by a stop word", "NGワード"],
  unscored: ["Could not be scored: {}", "判定できません: {}"],
  open: ["Open in the forum ↗", "掲示板で開く ↗"],
  edited: ["edited since", "ラベル後に編集あり"],
  deleted: ["deleted by the forum", "掲示板では削除済み"],
  clues: ["Clues", "手がかり"],
  recent: ["Just labelled", "直前のラベル"],
  saving: ["not saved yet", "未保存"],
  more: ["Show more", "もっと見る"],
  loading: ["Loading…", "読み込み中…"],
  noneWaiting: ["No post is waiting. New ones will appear here.", "確認待ちの投稿はありません。届くとここに表示されます。"],
  noneStored: [
    "No post is stored yet. Bring some in with “moderator import” or “moderator crawl”.",
    "投稿がまだありません。「moderator import」か「moderator crawl」で取り込んでください。",
  ],
  noneFound: ["No posts.", "該当する投稿はありません。"],
  searchHint: ["Words in a post, or its id", "本文の語句、または投稿ID"],
  tryHint: ["Type or paste any text. It is not stored.", "文章を入力すると判定と理由を表示します。保存はされません。"],
  keyNeeded: ["This server needs its key.", "このサーバーのキーを入力してください。"],
  signIn: ["Sign in", "ログイン"],
  wrongKey: ["That key is wrong.", "キーが違います。"],
  retry: ["Try again", "再試行"],
  dismiss: ["Dismiss", "閉じる"],
  unreachable: ["the server does not answer", "サーバーが応答しません"],
  unsaved: [
    "Changes not saved: {} ({}). Keep this page open; it will keep trying.",
    "{}件の変更を保存できていません（{}）。自動で再試行します。このページは閉じないでください。",
  ],
  rejected: ["The label for {} was not saved: {}.", "{} のラベルは保存されませんでした: {}。"],
  "rejected.409": ["the post has been edited since it was shown", "表示した後に投稿が編集されました"],
  "rejected.410": ["the post has been deleted", "投稿は削除されています"],
  unloaded: ["Could not load: {}.", "読み込めませんでした（{}）。"],
  inUse: ["In use", "使用中"],
  pinned: ["Pinned", "固定中"],
  bundled: ["Bundled model", "同梱モデル"],
  thresholds: ["Review from {}, harmful from {}", "{} 以上は要確認、{} 以上は有害"],
  stale: [
    "The new model or settings cannot be read, so the earlier ones are in use: {}",
    "新しいモデルか設定を読み込めないため、以前のものを使っています: {}",
  ],
  runs: ["Nightly runs", "夜間の再学習"],
  noRuns: ["“moderator retrain” has not run yet.", "「moderator retrain」はまだ実行されていません。"],
  suspect: ["Suspect labels by {}. To withdraw them: {}", "{} のラベルが疑われます。取り消すには: {}"],
  seconds: ["{} s", "{} 秒"],
  "decision.promoted": ["New model in use", "新モデルを採用"],
  "decision.held": ["Passed, but a model is pinned", "合格（固定中のため未採用）"],
  "decision.unchanged": ["Nothing new", "変更なし"],
  "decision.refused": ["Refused; old model kept", "不合格（旧モデルを継続）"],
  "decision.failed": ["Failed", "失敗"],
  "decision.unfinished": ["Running or interrupted", "実行中または中断"],
  "figure.harmful": ["Harmful", "有害"],
  "figure.harmless": ["Harmless", "無害"],
  "figure.unsure": ["Unsure", "保留"],
  "figure.average_precision": ["Average precision", "平均適合率"],
  "figure.f1": ["F1", "F1"],
  "figure.balanced_accuracy": ["Balanced accuracy", "均衡正解率"],
  "figure.compared_posts": ["Posts compared", "比較した投稿"],
  "figure.flagged_share": ["Share to review", "確認待ちの割合"],
  "figure.harmful_share": ["Share flagged", "有害判定の割合"],
  "figure.posts": ["Posts stored", "保存済みの投稿"],
  "figure.collected": ["Collected", "収集した投稿"],
  "figure.failed_sites": ["Sites that failed", "失敗したサイト"],
  "figure.stop_word_changes": ["Stop-word changes", "NGワードによる変更"],
  "figure.new": ["New labels", "新しいラベル"],
  "figure.changed": ["Changed", "変更"],
  "figure.removed": ["Removed", "削除"],
};

const preferred = navigator.languages.find((tag) => /^(ja|en)\b/i.test(tag)) ?? "en";
export const language = preferred.slice(0, 2).toLowerCase();

export function phrase(name) {
  return PHRASES[name]?.[language === "ja" ? 1 : 0];
}

export function say(name, ...values) {
  return phrase(name).replaceAll("{}", () => values.shift());
}

export function sayTime(time) {
  return new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
}
