"""The reading step alone, with a few listed words and no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moderator.text.normalise import normalised
from moderator.text.readings import read
from moderator.text.respelling import Respeller

RESPELLER = Respeller(
    ["死ね", "ガイジ", "カス", "ブス", "ソープ", "エロ", "黙れ", "消えろ", "迷惑"], ["バカ"], ["お前"]
)


def readings_of(text, keep_origin=False):
    readings = read([text], RESPELLER, 64, keep_origin)
    return [readings.at(position) for position in range(len(readings.texts))]


def texts_of(text, doubtful=None):
    return [reading.traced.text for reading in readings_of(text) if doubtful in (None, reading.doubtful)]


@pytest.mark.parametrize(
    "typed",
    [
        "&#28040;&#x3048;ろ",
        "消<b></b>え<!-- x -->ろ",
        '消<span class="a">え</span>ろ',
        "消[b]え[/b][color=red]ろ[/color]",
        "消[url=https://a.example]え[/url]ろ",
        "消**え**~~ろ~~",
        "消*え*`ろ`",
        "消[え](https://a.example/x)ろ",
        "<ruby>消<rp>(</rp><rt>き</rt><rp>)</rp></ruby>えろ",
        "$[ruby 消 き]えろ",
        "$[x2 消$[spin.speed=1s え]]ろ",
        "｜消《き》えろ",
        "消《き》えろ",
        "{消|き}えろ",
        "<r>消<B><s>[b]</s>え<e>[/b]</e></B>ろ</r>",
    ],
)
def test_markup_is_read_as_it_renders(typed):
    assert texts_of(typed)[0] == "消えろ"


@pytest.mark.parametrize(
    "typed",
    [
        "<a 消えろ>",
        "<消えろ>",
        "<!-- 消えろ -->",
        '<p title="消えろ">',
        "<br 消えろ>",
        "[size=消えろ]",
        "友《消えろ》",
        "<script>消えろ</script>",
        "[a](消えろ)",
        "$[ruby 友 消えろ]",
        "<ruby>友<rt>消えろ</rt></ruby>",
        "<i hate you>",
    ],
)
def test_words_inside_what_looks_like_markup_are_read_too(typed):
    assert any("消えろ" in text or "hate you" in text for text in texts_of(typed, doubtful=False))


@pytest.mark.parametrize(
    "link",
    ["https://a.example/SEX", "ttp://a.example/sex", "www.sex.example", "sex.com/a", "@sex_fan", "sex@a.example"],
)
def test_letters_in_links_and_handles_are_not_words(link):
    assert not any("sex" in text.lower() for text in texts_of(f"見て {link} いいよ"))


def test_japanese_after_an_at_sign_or_a_link_is_read():
    assert texts_of("@消えろ") == ["@消えろ"]
    assert texts_of("https://a.example/消えろ")[0].endswith("消えろ")


@pytest.mark.parametrize(
    "quote",
    [
        "> 消えろ\n",
        "＞消えろ\n",
        ">> 消えろ\n",
        "&gt;消えろ<br>",
        "<blockquote><p>一</p><p>消えろ</p></blockquote>",
        '[quote="花子"]一\n消えろ[/quote]',
        '<aside class="onebox"><h3>消えろ</h3></aside>',
    ],
)
def test_a_quote_is_doubtful_only_beside_words_of_the_writers_own(quote):
    sure = texts_of(f"{quote}通報しました", doubtful=False)
    assert sure and all("消えろ" not in text and "通報" in text for text in sure)
    assert any("消えろ" in text for text in texts_of(f"{quote}通報しました", doubtful=True))
    for no_words in "", "www", ">>12", "https://a.example":
        assert any("消えろ" in text for text in texts_of(quote + no_words, doubtful=False))


@pytest.mark.parametrize("line", [">>12 消えろ", "＞＞１２消えろ", ">12 消えろ", ">_< 消えろ", "a > 消えろ"])
def test_anchors_and_faces_are_not_quotes(line):
    assert texts_of(f"{line}\n以上です", doubtful=True) == []


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("もwうw来wるwな", "もう来るな"),
        ("もｗうｗ来ｗるｗな", "もう来るな"),
        ("もーうー来ーるーな", "もう来るな"),
        ("もっうっ来っるっな", "もう来るな"),
        ("ソーーープーにー行ーけーよ", "ソープに行けよ"),
        ("も。う・来\nる な", "もう来るな"),
        ("も🍵う🍵来🍵る🍵な", "もう来るな"),
        ("ももうう来来るるなな", "もう来るな"),
        ("ぉまぇゎ邪魔", "おまえわ邪魔"),
        ("力ス野郎", "カス野郎"),
        ("ぶっ杀す", "ぶっ殺す"),
        ("ІDІОТ", "idiot"),
        ("来るにゃよ", "来るなよ"),
        ("\u202eなる来うも\u202c。", "もう来るな。"),
    ],
)
def test_sure_disguises_are_undone(disguised, plain):
    assert plain in normalised(texts_of(disguised, doubtful=False))


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("君はガーイージだ", "君はガイジだ"),
        ("早く死っね", "早く死ね"),
        ("全員力ス", "全員カス"),
        ("消消ええろよ", "消えろよ"),
        ("おまえはめいわくだからもうかえってくれ", "お前は迷惑だからもうかえってくれ"),
        ("来るなああああ", "来るな"),
        ("ウザーーーイ", "ウザイ"),
        ("も草う草来草る草な", "もう来るな"),
        ("mou kurunayo", "もうくるなよ"),
        ("kimi wa meiwaku", "きみわ迷惑"),
    ],
)
def test_disguises_that_could_be_chance_are_undone_as_guesses(disguised, plain):
    assert plain in texts_of(disguised, doubtful=True)


@pytest.mark.parametrize(
    "text",
    [
        "企業ブースに行く",
        "努力スレはここ",
        "人工ロボット",
        "雨ばっかりだ",
        "勝てる気がしねええええ",
        "コーヒーメーカー",
        "いいねwww",
        "(´・ω・｀)(ﾟДﾟ)",
        "The sun will shine on the island",
        "1, 2, 3, 4, 5",
        ">>12 ありがとう",
        "ファンとパーティー",
    ],
)
def test_ordinary_posts_have_one_reading(text):
    assert texts_of(text) == [text]


@pytest.mark.parametrize("joint", ["、", " ", "ｗｗ", "🍵", ""])
def test_a_run_on_sentence_is_also_read_in_clauses(joint):
    filler = joint.join(["朝は川沿いを散歩しました", "昼はうどんを食べました", "夜は映画を見るつもりです"])
    clauses = texts_of(joint.join([filler, "さっさと消えろ", filler]), doubtful=True)
    assert any("さっさと消えろ" in text.split("\n") for text in clauses)


@pytest.mark.parametrize(
    "disguised",
    ["消<b>え</b>ろ", "&#28040;え&#12429;", "消ーえーろ", "\u202eろえ消\u202c", "消**え**ｗろ", "消[え](a)ーろ"],
)
def test_spans_lead_back_to_the_original(disguised):
    post = f"ｶﾞﾑ&amp;茶。{disguised}。以上"
    traced = next(reading.traced for reading in readings_of(post, True) if "消えろ" in reading.traced.text)
    start = traced.text.index("消えろ")
    assert post[slice(*traced.original_span(start, start + 3))] == disguised.strip("\u202e\u202c")


PIECES = [
    *"死ねカスーっwｗ・。\n >＞&;<[]()*_`@|《》{}力ぁにゃ\u202e\u202c\0ﾞｶ㍉а",
    *("<b>", "</b>", "<blockquote>", "</blockquote>", "<br>", "[quote]", "&#27515;", "$[x2 ", "http://", "shine"),
    "今日は川沿いをゆっくり散歩しました" * 3,
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=3))
def test_readings_are_the_same_traced_or_not_and_alone_or_in_a_batch(texts):
    batch = read(texts, RESPELLER, 64)
    together = [batch.at(position) for position in range(len(batch.texts))]
    for position, text in enumerate(texts):
        alone = readings_of(text, keep_origin=True)
        assert sorted(one.traced.text for one in alone) == sorted(
            one.traced.text for one in together if one.source == position
        )
        for _, traced, _ in alone:
            if traced.origin is not None:
                assert traced.origin.shape == (2, len(traced.text))
                assert (
                    (traced.origin[0] >= 0) & (traced.origin[0] < traced.origin[1]) & (traced.origin[1] <= len(text))
                ).all()
