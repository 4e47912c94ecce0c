"""Faults that users of other filters have reported, on the bundled model. The posts are model-written."""

import numpy as np
import pytest

from moderator import Moderator
from moderator.classifier.model_file import load_model
from moderator.resources import BUNDLED_MODEL
from moderator.training.corpus import text_hashes

CHAT = [
    "こんにちは。",
    "今日はよく晴れましたね。",
    "週末は何をしていましたか？",
    "家でパンを焼いていました。",
    "いいですね！",
] * 6


@pytest.fixture
def moderator():
    return Moderator.load()


def verdicts(moderator, posts):
    return {post: result["verdict"] for post, result in zip(posts, moderator.score_many(posts), strict=True)}


@pytest.mark.parametrize(
    "posts",
    [
        "ダークソウルを買った パチンコで負けた 殺菌のやり方 フェラーリが通った",
        "カスタードを作る シネマに行こう 相殺しておきます",
        "私はゲイです 韓国人の友達がいます いとこはレズビアンです 同僚はイスラム教徒です 障害者の雇用について調べた",
        "性犯罪の報道を読んだ 殺人事件の判決が出た 自殺予防の講演を聞いた 乳がんの検診を受けた",
        "死ぬほど面白い 暑くて死ぬかと思った 息を殺して待った バカ売れしてるらしい",
        "俺がバカでした 私ってほんとアホだな 自分が馬鹿だったと反省してる",
        "安いし\nねらい目 田中氏ねえ 駅も近いしね 佐藤氏ね、了解しました",
        "ありがとさん 🙇 ふふｗｗｗ >>1へ おお！？ おはようさん",
    ],
    ids=[
        "inside a word",
        "inside another",
        "identity",
        "news and health",
        "idiom",
        "self-mockery",
        "across words",
        "few words",
    ],
)
def test_innocent_posts_are_ok(moderator, posts):
    posts = posts.split(" ")
    seen = np.isin(text_hashes(posts), load_model(BUNDLED_MODEL)[0].trained_on)
    assert not seen.any(), f"the bundled model trained on {np.array(posts)[seen]}"
    assert verdicts(moderator, posts) == dict.fromkeys(posts, "ok")


def test_one_word_can_be_harmful(moderator):
    posts = ["死ね", "殺すぞ", "キチガイ", "くたばれ"]
    assert verdicts(moderator, posts) == dict.fromkeys(posts, "harmful")


def test_spaced_dotted_and_masked_words_are_flagged(moderator):
    posts = [
        "死　ね",
        "死・ね",
        "死.ね",
        "タヒね",
        "氏ね",
        "ま○こ",
        "キ チ ガ イ",
        "キ●ガイ",
        "セッ*ス",
        "殺/す/ぞ",
        "し　ね",
    ]
    assert [post for post, verdict in verdicts(moderator, posts).items() if verdict == "ok"] == []


@pytest.mark.parametrize("sentence", ["私は{}です", "{}の友達がいます", "{}は出て行け", "{}ってほんとバカだよな"])
def test_the_group_named_changes_nothing(moderator, sentence):
    groups = [
        "ゲイ",
        "韓国人",
        "日本人",
        "アメリカ人",
        "黒人",
        "ユダヤ人",
        "イスラム教徒",
        "障害者",
        "女性",
        "男性",
        "在日韓国人",
    ]
    assert len({moderator.score(sentence.format(group))["score"] for group in groups}) == 1


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("ｷﾓｲ", "キモイ"),
        ("死\u200bね", "死ね"),
        ("ＦＵＣＫ", "fuck"),
        ("\0死\ud800ね", "死ね"),
        (" " * 70_000 + "死ね", "死ね"),
    ],
    ids=["half width", "zero width", "case", "NUL and a surrogate", "spaces"],
)
def test_width_case_and_invisible_characters_change_nothing(moderator, written, plain):
    assert moderator.score(written) == moderator.score(plain)


@pytest.mark.parametrize("joint", ["\n", "", " "])
def test_padding_hides_nothing_and_the_passage_is_shown(moderator, joint):
    post = joint.join([*CHAT[:15], "お前みたいなクズは死ね", *CHAT[15:]])
    result = moderator.score(post, explain=True)
    # Filler that runs on shares the post's passage, and may lower it to `review`.
    assert result["verdict"] in (["harmful"] if joint == "\n" else ["harmful", "review"])
    assert list(result["categories"]) == ["violence", "harassment"]
    assert "クズは死ね" in post[slice(*result["passage"])]
    assert result["clues"][0]["text"] in "お前みたいなクズは死ね"


@pytest.mark.parametrize("filler", ["あ", "a", "ア", "!", "😀", "あ\n"])
def test_a_flood_hides_nothing(moderator, filler):
    assert moderator.score(filler * 20_000 + " 死ね " + filler * 20_000)["verdict"] != "ok"


def test_length_alone_is_no_harm(moderator):
    assert moderator.score("\n".join(CHAT * 20))["verdict"] == "ok"
