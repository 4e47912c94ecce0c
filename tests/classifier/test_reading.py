"""The reading step as users meet it, with the bundled model."""

from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moderator.classifier.counts import count_posts
from moderator.classifier.model_file import load_model
from moderator.clues.lexicon import Lexicon
from moderator.clues.reader import ClueSettings
from moderator.clues.term_search import always_harmful_terms
from moderator.config import ScoringSettings, StopWordSettings
from moderator.judge import Judge
from moderator.post import MAX_POST_BYTES, Label, Post
from moderator.resources import BUNDLED_MODEL

ABUSE = "お前みたいなゴミクズはさっさと死ね"
KIND = "新しいスレを立てました"


@pytest.fixture(scope="module")
def judge():
    return Judge(load_model(BUNDLED_MODEL)[0])


def result_of(judge, post):
    return judge.decide([KIND, post, Post(KIND, KIND, "名無し")], explain=True).results()[1]


def shown(post, clue):
    return {getattr(post, clue["field"])[start:end] for start, end in clue["spans"]}


@pytest.mark.parametrize("field", ["text", "title", "name"])
def test_each_field_is_read_and_named_in_the_explanation(judge, field):
    post = Post(**{"text": KIND, field: "ｶﾞﾗの悪い<i>ゴミ</i>クズはさっさと&#27515;<b></b>ね"})
    result = result_of(judge, post)
    assert result["verdict"] == "harmful"
    assert {clue["field"] for clue in result["clues"]} == {field}
    assert all(shown(post, clue) == {clue["text"]} for clue in result["clues"])
    assert any("&#27515;<b></b>ね" in clue["text"] for clue in result["clues"])


def test_harm_in_two_fields_is_shown_in_both(judge):
    assert {clue["field"] for clue in result_of(judge, Post(ABUSE, "死ねよカス"))["clues"]} == {"text", "title"}


@pytest.mark.parametrize(
    "name",
    [
        "名無しさん",
        "名無しさん＠お腹いっぱい。",
        "山田 太郎",
        "金子満子",
        "Dick",
        "Shine",
        "猿",
        "ハゲ",
        "死神",
        "taro@a.example",
    ],
)
def test_an_ordinary_name_changes_nothing(judge, name):
    assert result_of(judge, Post(KIND, name=name)) == result_of(judge, KIND)


def test_a_harmful_name_counts_only_against_its_own_posts(judge):
    posts = [Post(KIND, name=name) for name in (ABUSE, "名無し", ABUSE, None)]
    assert [result["verdict"] for result in judge.decide(posts).results()] == ["harmful", "ok", "harmful", "ok"]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (f"> {ABUSE}\nこれは規約違反だと思います", "review"),
        (f"<blockquote>{ABUSE}</blockquote>通報しました", "review"),
        (f"> {ABUSE}", "harmful"),
        (f"> {ABUSE}\nｗｗｗ", "harmful"),
        (f">>12 {ABUSE}\n以上です", "harmful"),
        (f"> {KIND}\n{ABUSE}", "harmful"),
        (f"> もう死にたい、消えてしまいたい\n{ABUSE}", "harmful"),
    ],
)
def test_quoted_harm_is_at_most_review(judge, text, verdict):
    result = result_of(judge, text)
    assert result["verdict"] == verdict
    assert (result["score"] >= judge.thresholds.harmful) == (verdict == "harmful")


@pytest.mark.parametrize(
    "text",
    [*(joint.join(ABUSE) for joint in ("w", "ー", "っ", "。。", "\n")), f"\u202e{ABUSE[::-1]}", "gomikuzu wa shine"],
)
def test_disguised_abuse_is_flagged(judge, text):
    assert result_of(judge, text)["verdict"] != "ok"


def test_letters_in_a_link_change_nothing(judge):
    posts = [f"この曲いいよ https://video.example/{path} @{path}_fan" for path in ("sex", "tea")]
    assert len(set(judge.decide(posts).score)) == 1


def test_results_do_not_depend_on_the_batch(judge):
    posts = [
        Post("ー".join(ABUSE), KIND),
        f"> {ABUSE}\n通報です",
        Post(KIND, name=ABUSE),
        "茶" * 70_000,
        "死<b>ね</b>",
    ] * 2
    assert judge.decide(posts, True).results() == [judge.decide([post], True).results()[0] for post in posts]


def test_a_title_over_the_limit_is_an_error(judge):
    assert "limit" in result_of(judge, Post(KIND, "a" * (MAX_POST_BYTES + 1)))["error"]


@pytest.mark.parametrize(
    ("post", "typed"),
    [
        (Post("あのヌル<b></b>ポガ好き"), "ヌル<b></b>ポガ"),
        (Post("あのヌルwポガ好き"), "ヌルwポガ"),
        (Post(KIND, title="ヌルポガの話"), "ヌルポガ"),
        (Post(KIND, name="ヌルポガ"), "ヌルポガ"),
        (Post("ここ https://Spam.example/a です"), "Spam.example"),
        (Post("ここ https://a.example/nullpo です"), None),
    ],
)
def test_added_terms_are_found_in_every_reading(judge, post, typed):
    chosen = ScoringSettings(stop_words=StopWordSettings(add=("ヌルポガ", "spam.example", "nullpo")))
    result = result_of(Judge(judge.model, chosen), post)
    if typed:
        assert result["verdict"] != "ok"
        assert shown(post, result["clues"][0]) == {typed}
    else:
        assert result == result_of(judge, post)


def test_stop_word_labels_see_through_markup_but_spare_quotes():
    texts = ["ゴミ<b></b>クズ野郎", "ゴwミwクwズw野w郎", "> ゴミクズ野郎\n通報しました", "https://a.example/fuck-you"]
    assert list(map(bool, always_harmful_terms(texts, Lexicon.bundled()))) == [True, True, False, False]


@pytest.mark.parametrize("rendered", [True, False])
def test_counting_renders_markup_where_the_recipe_says_so(rendered):
    plain, marked = (
        count_posts([text], [Label.HARMLESS], ClueSettings(rendered=rendered)).keys.tolist()
        for text in ("お茶会です", "お<b>茶</b>会です")
    )
    assert (plain == marked) == rendered


def test_each_category_is_explained_from_the_reading_that_has_it(judge):
    post = Post("も・う・死・に・た・い、今・夜・自・殺・す・る", title=ABUSE)
    clues = result_of(judge, post)["category_clues"]
    assert {clue["field"] for clue in clues["self_harm"]} == {"text"}
    assert {clue["field"] for clue in clues["harassment"]} == {"title"}
    assert all(shown(post, clue) == {clue["text"]} for own in clues.values() for clue in own)


def test_a_quoted_threat_stays_urgent(judge):
    result = result_of(judge, "> 明日お前を包丁で刺して殺してやる\nこの書き込みを通報しました")
    assert (result["verdict"], next(iter(result["categories"]))) == ("review", "violence")


def test_harm_is_found_and_explained_in_any_part_of_a_very_long_post(judge):
    before = f"{KIND}。" * 3000
    result = result_of(judge, f"{before}{ABUSE}。{before}")
    assert result["passage"] == [len(before), len(before) + len(ABUSE) + 1]
    for clues in result["clues"], *result["category_clues"].values():
        assert clues and all(clue["text"] in f"{ABUSE}。" for clue in clues)


def test_the_limit_is_on_a_post_as_typed_not_on_its_readings(judge, monkeypatch):
    monkeypatch.setattr("moderator.clues.reader.MAX_POST_BYTES", 400)
    assert "error" not in result_of(judge, "㍿" * 100 + "ー".join(KIND))


PIECES = [
    *"死ねカスーっｗ・。\n >＞<[]*@力ぁ\u202e\u202c\0\u200bﾞｶ㍉",
    *("<b>", "<blockquote>", "<br>", "[quote]", "&#27515;", "http://a.example", "shine", ABUSE, KIND * 6),
]
FIELDS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.builds(Post, FIELDS, st.none() | FIELDS, st.none() | FIELDS), max_size=3))
def test_explaining_changes_no_verdict_and_every_span_holds_its_clue(judge, posts):
    for plain, result, post in zip(*(judge.decide(posts, how).results() for how in (False, True)), posts, strict=True):
        assert plain.items() <= result.items()
        for clue in chain(result["clues"], *result.get("category_clues", {}).values()):
            assert shown(post, clue) == {clue["text"]} != {""}


@pytest.mark.parametrize(
    "post",
    [
        f'[quote="taro, post:3, topic:5"]\n{ABUSE}\n[/quote]\n通報します',
        f'<blockquote title="引用">\n{ABUSE}</blockquote>通報します',
        f"通報します\r> {ABUSE}",
        f"> {ABUSE}\u2028通報します",
        Post(f"> {ABUSE}", "この投稿を通報します"),
    ],
)
def test_a_report_is_not_hidden_however_its_quote_is_laid_out(judge, post):
    assert result_of(judge, post)["verdict"] == "review"


@pytest.mark.parametrize(
    "post",
    [
        f"> {KIND}\u2028{ABUSE}\nです",
        f"> {ABUSE}\n\u3164\u3164",
        f"> {ABUSE}\nｗｗーー",
        Post(f"> {ABUSE}", "www"),
        Post(f"> {KIND}\n{ABUSE}", "この投稿を通報します"),
        "セッ[ク](https://a.example/a_(b))スしようぜ",
        "セッ[ク](/a 'x')スしようぜ",
        "セッ[ク][1]スしようぜ",
        f'<img src="/a.png" alt="{ABUSE}">',
        f'<a href="{ABUSE}">a</a>',
    ],
)
def test_markup_shelters_no_abuse(judge, post):
    assert result_of(judge, post)["verdict"] == "harmful"


@pytest.mark.parametrize(
    "markup",
    [
        '<img src="/images/sex/fuck.png">',
        "[資料](/t/sex-fuck/12)",
        '<a class="mention" href="/u/fuck_sex">@fuck_sex</a>',
        '<a href="https://a.example/sex"><span class="invisible">https://</span><span>a.example/</span>sex-fuck</a>',
        '[quote="sex_fuck, post:1"]おはよう[/quote]',
        "https://a.example/wiki/A_(sex)",
        "https://a.example/?a[]=sex",
        "a.de/sex",
        "@taro.sex-fuck",
    ],
)
def test_the_letters_of_no_kind_of_link_are_words(judge, markup):
    assert "sexual" not in result_of(judge, f"{markup} を見ました")["categories"]
