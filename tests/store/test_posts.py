import pytest

from moderator import ModeratorError
from moderator.post import MAX_POST_BYTES, Label, LabelSource, Post
from moderator.store import Batch
from tests.storing import Sample, save_samples


def judge(store, id, label, author="mod"):
    return store.labels.give(Batch.start(LabelSource.MODERATOR, author), {store.posts.find(id).number: label})


def test_ids_and_texts_are_kept_exactly(store):
    ids = ["a", "A", "a ", "ハ", "バ", "は", "🍣", "🍺", "1", "01", "1.0", "'; --", "%s?", "\\", "x" * 2048]
    posts = {id: f"{id}\0 \\ ' \" %s ?\r\n" for id in ids} | {"empty": ""}
    assert save_samples(store, "s", [Sample(id, text) for id, text in posts.items()]).added == len(posts)
    assert store.posts.texts("s", posts) == posts
    assert save_samples(store, "s", [Sample(id, text) for id, text in posts.items()]).unchanged == len(posts)
    assert store.posts.texts("S", posts) == {}


def test_large_posts_are_saved_and_oversized_ones_refused(store):
    posts = [Sample(str(n), "\0" * MAX_POST_BYTES) for n in range(10)]
    saved = save_samples(store, "s", [*posts, Sample("long", "あ" * 400_000), Sample("x" * 2049, "")])
    assert saved.added == 10
    assert list(saved.refused) == ["long", "x" * 2049]


def test_posts_and_positions_are_saved_together_or_not_at_all(store):
    save_samples(store, "s", [Sample("1", "一", "https://example.org/1", 1700000000.25)], positions={"t": {"bytes": 9}})
    with pytest.raises(TypeError):
        save_samples(store, "s", [Sample("2", "二")], deleted=["1"], positions={"t": object()})
    assert store.positions.all("s") == {"t": {"bytes": 9}}
    assert [post[2:6] for post in store.posts.recent(9)] == [("1", "一", "https://example.org/1", 1700000000.25)]
    save_samples(store, "s", positions={"t": None})
    assert store.positions.all("s") == {}


def test_a_deleted_post_stays_only_if_a_person_labelled_it(store):
    save_samples(store, "s", [Sample("1", "一", label=Label.HARMLESS), Sample("2", "二"), Sample("3", "三")])
    judge(store, "2", Label.HARMFUL)
    assert save_samples(store, "s", deleted=["1", "2", "3", "4"]).deleted == 3
    assert [(post.id, post.text, post.deleted) for post in store.posts.recent(9)] == [("2", "二", True)]
    assert save_samples(store, "s", deleted=["2"]).deleted == 0


def test_an_edited_post_keeps_its_label_and_the_text_that_was_judged(store):
    save_samples(store, "s", [Sample("1", "ばか")])
    judge(store, "1", Label.HARMFUL)
    for text in "ごめん", "すみません":
        assert save_samples(store, "s", [Sample("1", text)]).edited == 1
    post = store.posts.find("1")
    assert (post.text, post.label, post.edited) == ("すみません", Label.HARMFUL, True)
    assert store.labels.history([post.number])[post.number][0].text == "ばか"
    save_samples(store, "s", [Sample("1", "ばか")])
    assert not store.posts.find("1").edited


def test_a_forgotten_post_does_not_come_back(store):
    posts = [Sample("1", "一"), Sample("2", "二")]
    save_samples(store, "s", posts)
    store.posts.forget([("s", "1")])
    assert save_samples(store, "s", posts).forgotten == 1
    assert store.posts.texts("s", ["1", "2"]) == {"2": "二"}
    assert save_samples(store, "other", posts).added == 2


def test_an_id_that_two_sites_share_is_ambiguous(store):
    for site in "jan", "feb":
        save_samples(store, site, [Sample("1", site)])
    with pytest.raises(ModeratorError, match=r"ambiguous.*feb, jan.*--site"):
        store.posts.find("1")
    assert store.posts.find("1", "feb").text == "feb"


def test_the_sample_of_unlabelled_posts_is_repeatable_and_spread(store):
    save_samples(store, "s", [Sample(str(n), str(n), label=Label.HARMFUL if n % 2 else None) for n in range(1000)])
    sample = store.posts.sample_unlabelled(50)
    assert sample == store.posts.sample_unlabelled(50)
    assert len(set(sample)) == 50
    assert {int(text) % 2 for text in sample} == {0}
    assert {int(text) // 100 for text in sample} == set(range(10))


def test_learning_the_title_of_a_post_from_release_0_1_0_is_no_edit(store):
    store.posts.save("s", {"1": Post("茶"), "2": Post("茶")})
    store.db.query("UPDATE moderator_posts SET title = NULL, name = NULL WHERE id = ?", [b"1"])
    assert store.posts.save("s", {id: Post("茶", "題", "名") for id in "12"}).changed == {store.posts.find("2").number}
    assert store.posts.save("s", {"1": Post("茶")}, partial=True).unchanged == 1
    assert store.posts.find("1").title == "題"


def test_an_address_in_a_name_is_not_stored(store):
    posts = {"1": Post("a", name="太郎 taro@a.example"), "2": Post("b", name="192.0.2.1")}
    store.posts.save("s", posts)
    assert [post.name for post in map(store.posts.find, posts)] == ["太郎", None]
    assert store.posts.save("s", posts).unchanged == 2
