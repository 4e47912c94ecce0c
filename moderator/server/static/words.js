// Every phrase of the page, as [English, Japanese]. {0}, {1} and so on stand for values.
const PHRASES = {
  // Tabs and signing in
  review: ["To review", "確認待ち"],
  flagged: ["Flagged", "有害判定"],
  labelled: ["Labelled", "ラベル済み"],
  search: ["Search", "検索"],
  log: ["Actions", "操作履歴"],
  report: ["Report", "レポート"],
  "stop-words": ["Stop words", "NGワード"],
  try: ["Try", "試す"],
  models: ["Models", "モデル"],
  yourName: ["Your name", "あなたの名前"],
  keyNeeded: [
    "Enter your key, or open the link that “moderator serve” showed.",
    "キーを入力するか、「moderator serve」が表示したリンクを開いてください。",
  ],
  signIn: ["Sign in", "ログイン"],
  signOut: ["Sign out", "ログアウト"],
  "refused.wrong_key": ["That key is wrong, or has been revoked.", "キーが違うか、無効になっています。"],
  "refused.forum_key": ["That is a forum’s key, which cannot read posts.", "掲示板用のキーでは投稿を閲覧できません。"],

  // Judging
  harmful: ["Harmful", "有害"],
  harmless: ["Harmless", "無害"],
  unsure: ["Unsure", "保留"],
  help: ["Needs help", "支援が必要"],
  staysUp: ["stays visible", "表示のまま"],
  skip: ["Skip", "スキップ"],
  undo: ["Undo", "元に戻す"],
  selectFirst: ["Select a post first.", "先に投稿を選んでください。"],
  changeCategory: ["Change", "変更"],
  chooseCategory: ["Choose a category", "カテゴリを選ぶ"],
  close: ["Close", "閉じる"],
  recent: ["Just labelled", "直前のラベル"],
  saving: ["not saved yet", "未保存"],
  "category.violence": ["Violence", "暴力・脅迫"],
  "category.self_harm": ["Self-harm", "自殺・自傷"],
  "category.personal_data": ["Personal data", "個人情報"],
  "category.illicit": ["Illicit", "違法行為"],
  "category.defamation": ["Defamation", "名誉毀損"],
  "category.spam": ["Spam", "スパム"],
  "category.hate": ["Hate", "差別"],
  "category.harassment": ["Harassment", "嫌がらせ"],
  "category.sexual": ["Sexual", "性的"],
  "category.other": ["Other", "その他"],
  "category.profanity": ["Profanity", "下品な言葉"],

  // Lists
  site: ["Site", "サイト"],
  board: ["Board", "板"],
  category: ["Category", "カテゴリ"],
  "any.site": ["All sites", "全サイト"],
  "any.board": ["All boards", "全ての板"],
  "any.category": ["All categories", "全カテゴリ"],
  searchHint: ["Words in a post, or its id", "本文の語句、または投稿ID"],
  more: ["Show more", "もっと見る"],
  loading: ["Loading…", "読み込み中…"],
  noneWaiting: [
    "No post is waiting for you. New ones will appear here.",
    "確認待ちの投稿はありません。届くとここに表示されます。",
  ],
  noneFiltered: ["No post that fits the filter is waiting.", "この絞り込みに該当する確認待ちの投稿はありません。"],
  noneStored: [
    "No post is stored yet. Bring some in with “moderator import” or “moderator crawl”.",
    "投稿がまだありません。「moderator import」か「moderator crawl」で取り込んでください。",
  ],
  noneFound: ["No posts.", "該当する投稿はありません。"],
  skippedAgain: ["Go back to the posts that you skipped ({0})", "スキップした投稿に戻る（{0}件）"],

  // Cards
  urgent: ["Urgent", "緊急"],
  "verdict.ok": ["Looks fine", "問題なし"],
  "verdict.review": ["Needs a look", "要確認"],
  "verdict.harmful": ["Flagged", "有害判定"],
  unscored: ["Could not be scored", "判定できません"],
  "source.board": ["from its board", "板の設定"],
  "source.stop-word": ["by a stop word", "NGワード"],
  "source.status": ["from its status on the forum", "掲示板での状態"],
  open: ["Open in the forum ↗", "掲示板で開く ↗"],
  edited: ["edited since", "ラベル後に編集あり"],
  deleted: ["deleted by the forum", "掲示板では削除済み"],
  earlier: ["Before an edit {0}:", "編集前の内容（{0}に編集）:"],
  clues: ["Clues", "手がかり"],
  stopWord: ["stop word", "NGワード"],
  blankLines: ["{0} blank lines", "空行 {0} 行"],
  showWhole: ["▼ There is more: show all {0} characters", "▼ 続きがあります（全{0}文字を表示）"],
  asText: ["Show as text", "文章として表示"],
  asArt: ["Show as a picture", "AAとして表示"],
  flood: [
    "A flood of {0} near-copies. Your decision goes to them all.",
    "ほぼ同じ内容の連続投稿が{0}件あります。まとめて判定します。",
  ],
  inFlood: [
    "One of a flood of {0}. Here, your decision goes to this post alone.",
    "連続投稿{0}件のうちの1件です。ここではこの投稿だけを判定します。",
  ],
  record: ["This author’s labels: {0}", "この投稿者の判定歴: {0}"],
  needsHelp: ["The writer may need help, not removal.", "投稿者には、削除ではなく支援が必要かもしれません。"],
  noHelpText: [
    "To have a message ready here, set help_text under [review] in config.toml.",
    "config.toml の [review] に help_text を設定すると、ここに案内文が表示されます。",
  ],
  copy: ["Copy the message", "案内文をコピー"],
  copied: ["Copied", "コピーしました"],
  "warning.erased": ["This post has just been deleted.", "この投稿は削除されました。"],
  "warning.edited": [
    "This post has just been edited. This is its new text.",
    "この投稿は編集されました。新しい内容を表示しています。",
  ],
  "warning.judged": ["{0} has already labelled this post: {1}.", "{0} さんがすでに「{1}」と判定しています。"],
  "warning.colleague": ["{0} is looking at this post too.", "{0} さんもこの投稿を見ています。"],

  // Actions on the forum
  "did.hide": ["Hidden on the forum", "掲示板で非表示"],
  "did.hold": ["Held on the forum", "掲示板で承認待ち"],
  "did.restore": ["Restored on the forum", "掲示板で再表示"],
  "did.leave": ["Left visible", "表示のまま"],
  "would.hide": ["Would be hidden (only watching)", "非表示の対象（監視のみ）"],
  "would.hold": ["Would be held (only watching)", "承認待ちの対象（監視のみ）"],
  "would.restore": ["Would be restored (only watching)", "再表示の対象（監視のみ）"],
  "would.leave": ["Would be left visible (only watching)", "表示のまま（監視のみ）"],
  "pending.hide": ["To be hidden; not sent yet", "非表示を送信待ち"],
  "pending.hold": ["To be held; not sent yet", "承認待ちへの変更を送信待ち"],
  "pending.restore": ["To be restored; not sent yet", "再表示を送信待ち"],
  "refused.hide": ["The forum refused to hide it", "非表示を掲示板が拒否"],
  "refused.hold": ["The forum refused to hold it", "承認待ちへの変更を掲示板が拒否"],
  "refused.restore": ["The forum refused to restore it", "再表示を掲示板が拒否"],
  "cause.model": ["automatic", "自動判定"],
  "cause.breaker": ["automatic hiding had stopped", "自動非表示の停止中"],
  "cause.label": ["by a label", "ラベルによる"],
  "cause.undo": ["by a person", "手動"],
  restore: ["Restore", "再表示"],
  noActions: ["Nothing has been hidden, held or restored.", "非表示や再表示の記録はまだありません。"],

  // The report, stop words and Try
  month: ["Month", "月"],
  "any.month": ["This month", "今月"],
  download: ["Download with plots", "グラフ付きでダウンロード"],
  stopWordsHint: [
    "A post that holds one of these words goes to review, even if the word is disguised.",
    "この語を含む投稿は、伏せ字などでも確認待ちになります。",
  ],
  noCategory: ["No category", "カテゴリなし"],
  add: ["Add", "追加"],
  remove: ["Remove", "削除"],
  added: [
    "Added “{0}”. Stored posts are being scored again.",
    "「{0}」を追加しました。保存済みの投稿も判定し直します。",
  ],
  tryHint: ["Type or paste any text. It is not stored.", "文章を入力すると判定と理由を表示します。保存はされません。"],
  scores: ["Score {0} · Graham {1} · Robinson {2}", "スコア {0} · Graham {1} · Robinson {2}"],

  // What can go wrong
  retry: ["Try again", "再試行"],
  showPost: ["Show the post", "投稿を見る"],
  detail: ["Details", "詳細（英語）"],
  unsaved: [
    "Changes not saved: {0} ({1}). This browser keeps them, and will keep trying.",
    "{0}件の変更が未保存です（{1}）。このブラウザに残し、自動で再試行します。",
  ],
  rejected: ["Your label for post {0} was not saved: {1}.", "投稿 {0} のラベルは保存されませんでした: {1}。"],
  pressAgain: [" Look at it, then press again.", "確認してから、もう一度押してください。"],
  unloaded: ["Could not load: {0}.", "読み込めませんでした（{0}）。"],
  unrestored: ["The post was not restored: {0}.", "再表示できませんでした（{0}）。"],
  unchanged: ["Nothing was changed: {0}.", "変更できませんでした（{0}）。"],
  unsearched: ["A forum’s own table could not be searched.", "掲示板側のテーブルを検索できませんでした。"],
  stale: [
    "config.toml or the new model cannot be read, so verdicts still follow the earlier one.",
    "config.toml か新しいモデルを読み込めないため、以前のもので判定しています。",
  ],
  "error.unreachable": ["the server does not answer", "サーバーが応答しません"],
  "error.post_edited": ["it has been edited since it was shown", "表示した後に投稿が編集されました"],
  "error.post_judged": ["a colleague has labelled it meanwhile", "ほかの人が先に判定しました"],
  "error.post_deleted": ["it has been deleted", "投稿は削除されています"],
  "error.busy": ["the server is busy", "サーバーが混み合っています"],
  "error.unavailable": ["the store or the model cannot be used just now", "データベースかモデルを現在利用できません"],
  "error.server_error": ["the server failed", "サーバーでエラーが起きました"],
  "error.too_large": ["it is too long", "長すぎます"],
  "error.invalid_request": [
    "the server did not understand; reload the page",
    "サーバーが受け付けません。再読み込みしてください",
  ],
  "error.other_page": ["the server takes this for another site’s page", "別サイトからの要求として拒否されました"],
  "error.invalid_term": ["a stop word must be 1 to 100 visible characters", "NGワードは1〜100文字で入力してください"],
  "error.config_unusable": [
    "config.toml has a mistake, or cannot be written",
    "config.toml に誤りがあるか、書き込めません",
  ],

  // Models
  inUse: ["In use", "使用中"],
  replaced: ["no longer in use", "現在は未使用"],
  pinned: ["Pinned", "固定中"],
  rolledBack: ["Pinned, though a newer one is kept", "固定中（より新しいモデルあり）"],
  bundled: ["Bundled model", "同梱モデル"],
  thresholds: [
    "A score of {0} or more needs a look; {1} or more is flagged.",
    "スコア {0} 以上は要確認、{1} 以上は有害判定です。",
  ],
  runs: ["Nightly runs", "夜間の再学習"],
  noRuns: ["“moderator retrain” has not run yet.", "「moderator retrain」はまだ実行されていません。"],
  runsHint: [
    "Average precision and F1 measure agreement with your labels, from 0 to 1; higher is better.",
    "平均適合率とF1は、ラベルとの一致を0〜1で表します。高いほど良好です。",
  ],
  before: ["(the model before: {0})", "（前のモデル: {0}）"],
  suspect: [
    "Of {1} new labels by {0}, {2} are suspect. To withdraw those:",
    "{0} の新しいラベル{1}件のうち{2}件が疑われます。取り消すには:",
  ],
  "cause.reference_flagged": [
    "Of {1} check posts of the kind “{0}”, it flags {3}; the earlier model flagged {2}.",
    "「{0}」の検査用投稿{1}件のうち、検出が{2}件から{3}件に変わりました。",
  ],
  "cause.reference_removed": [
    "Of {1} check posts of the kind “{0}”, it would hide {3}; the earlier model, {2}.",
    "「{0}」の検査用投稿{1}件のうち、有害判定が{2}件から{3}件に変わりました。",
  ],
  "cause.recent_flagged": [
    "It flags {1} of recent posts; the earlier model flagged {0}.",
    "最近の投稿の検出率が{0}から{1}に変わりました。",
  ],
  "cause.recent_removed": [
    "It would hide {1} of recent posts; the earlier model, {0}.",
    "最近の投稿の有害判定率が{0}から{1}に変わりました。",
  ],
  "cause.reversed": [
    "{0} new labels look reversed; the limit is {1}.",
    "逆に付けられたと見られるラベルが{0}件あります（上限{1}件）。",
  ],
  "cause.random": [
    "{0} of the plainest posts are labelled harmful, with no pattern to learn.",
    "ごく普通の投稿の{0}に有害ラベルが付いており、共通点がありません。",
  ],
  "decision.promoted": ["Passed the checks", "合格"],
  "decision.forced": ["Failed the checks, but was forced into use", "不合格のまま強制採用"],
  "decision.held": ["Not put in use, as a model is pinned", "固定中のため未採用"],
  "decision.unchanged": ["Nothing new", "変更なし"],
  "decision.refused": ["Refused; old model kept", "不合格（旧モデルを継続）"],
  "decision.failed": ["Failed", "失敗"],
  "decision.unfinished": ["Running or interrupted", "実行中または中断"],
  "figure.harmful": ["Harmful labels", "有害ラベル"],
  "figure.harmless": ["Harmless labels", "無害ラベル"],
  "figure.unsure": ["Unsure labels", "保留ラベル"],
  "figure.average_precision": ["Average precision", "平均適合率"],
  "figure.f1": ["F1", "F1"],
  "figure.flagged_share": ["Recent posts to review or flagged", "最近の投稿のうち要確認以上"],
  "figure.harmful_share": ["Recent posts flagged", "最近の投稿のうち有害判定"],
  "figure.collected": ["Posts collected", "収集した投稿"],
  "figure.failed_sites": ["Sites that failed", "失敗したサイト"],
  "figure.new": ["New labels", "新しいラベル"],
};

const AGE_UNITS = { year: 31_557_600, month: 2_629_800, day: 86_400, hour: 3600, minute: 60 };

const preferred = navigator.languages.find((tag) => /^(ja|en)\b/i.test(tag)) ?? "en";
export const language = preferred.slice(0, 2).toLowerCase();

// Making a format is slow, and a list uses them hundreds of times.
const numbers = new Intl.NumberFormat(language);
const shares = new Intl.NumberFormat(language, { style: "percent", maximumFractionDigits: 1 });
const times = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
const ages = new Intl.RelativeTimeFormat(language);

export const phrase = (name) => PHRASES[name]?.[language === "ja" ? 1 : 0];
export const sayNumber = numbers.format;
export const sayShare = shares.format;
export const sayTime = (time) => (Number.isNaN(+new Date(time)) ? "" : times.format(new Date(time)));
export const sayCategories = (names) =>
  names.map((name) => say(`category.${name}`)).join(language === "ja" ? "、" : ", ");

export function say(name, ...values) {
  return (phrase(name) ?? name).replace(/{(\d)}/g, (_, n) =>
    typeof values[n] === "number" ? sayNumber(values[n]) : values[n],
  );
}

export function sayAge(seconds) {
  const age = Math.max(Date.now() / 1000 - seconds, 0);
  const [unit, length] = Object.entries(AGE_UNITS).find(([, length]) => age >= length) ?? [];
  return unit ? ages.format(-Math.floor(age / length), unit) : language === "ja" ? "たった今" : "just now";
}
