import pytest

from moderator.post import Post
from moderator.store import QueueFilter
from moderator.store.search import Search

POSTS = {
    "7": Post("新しいＴｅｎｇａを買った\r\nﾊﾞｶ高い", board="a"),
    "8": Post("レス7は100%嘘", title="ラーメンの話", name="Taro"),
    "a · b": Post("買い物で失敗した", board="a"),
}


@pytest.fixture
def find(store):
    store.posts.save("bbs", POSTS)
    return lambda words, limit=9, **only: [p.id for p in Search(words).find(store.posts, limit, QueueFilter(**only))]


def test_words_match_in_any_order_case_and_width(find):
    for words in "TENGA", "バカ　tenga", "買った\nﾊﾞｶ", "買ったバカ高い":
        assert find(words) == ["7"]
    assert find("taro ラーメン 嘘") == find("%") == ["8"]
    assert find("買") == ["a · b", "7"]
    assert find("た買") == find("嘘ラーメン") == find(".*") == find(" ") == find("嘘", board="a") == []


def test_an_id_comes_first_and_once(find):
    assert find("7") == find("７") == ["7", "8"]
    assert find("bbs · 7") == ["7"]
    assert find("a · b") == find("bbs · a · b") == ["a · b"]
    assert find("other · 7") == []


def test_a_match_is_found_behind_many_posts_with_the_same_letters(find, store):
    store.posts.save("bbs", {f"x{n}": Post("っ買た") for n in range(450)})
    assert find("買った") == ["7"]


def test_spans_count_code_points():
    assert Search("tenga バカ").spans("😀TENGAはﾊﾞｶ", 9) == [(1, 6), (7, 10)]
