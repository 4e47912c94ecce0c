import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderator.text.characters import CharacterTable
from moderator.text.normalise import normalise, normalised
from moderator.text.words import split_words

AWKWARD = "あア死ねｶﾞﾊﾟ゛\u3099aＡ1…㍿。!? 　\n\r\t\0\u200b\ud800😀\ufe0f"
texts = st.lists(st.text(st.sampled_from(AWKWARD), max_size=60) | st.text(max_size=20), max_size=6)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("ｷﾓｲ", "キモイ"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        (unicodedata.normalize("NFD", "パンダ"), "パンダ"),
        ("ハ゛ス", "バス"),
        ("ｶ\u200bﾞ", "ガ"),
        ("ＡＢＣ abc", "abc abc"),
        ("お\u200b茶\u00ad\ufeff\u3164", "お茶"),
        ("お\0茶\ud800と", "お茶と"),
        (" 茶 　\t と \r\n 菓子\n", "茶 と\n菓子"),
        ("〜～", "~~"),
        ("茶\u0336\u0336", "茶"),
        (" " * 70_000 + "茶", "茶"),
    ],
)
def test_what_reads_the_same_is_spelt_the_same(written, plain):
    assert normalised([written]) == [plain]


@given(texts)
def test_a_text_is_normalised_the_same_in_any_batch(batch):
    assert normalised(batch) == [normalised([text])[0] for text in batch]


@given(texts)
def test_passages_keep_every_letter_and_point_into_their_post(batch):
    whole = normalise(batch, keep_origin=True)
    passages = whole.cut(16)
    assert (passages.ends - passages.starts <= 16).all()
    assert sorted(set(passages.post.tolist())) == list(range(len(batch)))

    def letters(of):
        places = zip(of.post[of.owner].tolist(), of.origin[0].tolist(), of.text, strict=True)
        return {(post, place, letter) for post, place, letter in places if letter not in "\0 \n"}

    assert letters(passages) == letters(whole)
    assert all(place < len(batch[post]) for post, place, _ in letters(whole))


@given(texts)
def test_words_line_up_with_the_text(batch):
    passages = normalise(batch).cut(16)
    words = split_words(passages, "surface")
    real = words.positions(function_words=True)
    written = [passages.text[words.starts[word] : words.ends[word]] for word in real]
    assert written == [words.forms[word] for word in real]
    assert "".join(written) == passages.text.replace("\0", "").replace(" ", "").replace("\n", "")


def test_a_long_post_is_cut_at_sentences_and_a_short_one_is_not():
    passages = normalise(["雨です。\n晴れ", "今日は雨です。明日は晴れますか？\nたぶん晴れます"]).cut(16)
    assert passages.text.split("\0")[:-1] == ["雨です。\n晴れ", "今日は雨です。", "明日は晴れますか?", "たぶん晴れます"]
    assert passages.post.tolist() == [0, 1, 1, 1]


def test_characters_seen_for_the_first_time_cost_no_more_memory_than_others():
    codes = np.full(1_000_000, ord("ص"), np.uint32)
    table = CharacterTable(ord)
    tracemalloc.start()
    table(codes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * codes.nbytes
