import itertools

from moderator.post import Label, LabelSource
from moderator.store import Batch, labels
from tests.storing import Sample, save_samples


def test_the_strongest_source_wins_in_any_order_and_undo_uncovers_the_next(store):
    given = dict(zip(LabelSource, itertools.cycle(Label)))
    for id, order in enumerate(itertools.permutations(LabelSource)):
        number = save_samples(store, "s", [Sample(str(id), "茶")]).numbers[str(id)]
        for source in order:
            store.labels.give(Batch.start(source, "someone"), {number: given[source]})
    for source in reversed(LabelSource):
        assert {(post.label, post.source) for post in store.posts.recent(1000)} == {(given[source], source)}
        store.labels.withdraw(store.labels.standing(source=source))
    assert {post.label for post in store.posts.recent(1000)} == {None}


def test_a_later_label_wins_even_if_this_clock_is_behind(store, monkeypatch):
    number = save_samples(store, "s", [Sample("1", "茶")]).numbers["1"]
    store.labels.give(Batch.start(LabelSource.MODERATOR, "a"), {number: Label.HARMFUL})
    monkeypatch.setattr(labels, "now", lambda: 1000.0)
    store.labels.give(Batch.start(LabelSource.MODERATOR, "b"), {number: Label.HARMLESS})
    assert store.posts.get(number).label == Label.HARMLESS


def test_withdrawing_one_moderators_labels_leaves_anothers(store):
    one, two = save_samples(store, "s", [Sample("1", "一"), Sample("2", "二")]).numbers.values()
    for author, number in ("a", one), ("a", two), ("b", one):
        store.labels.give(Batch.start(LabelSource.MODERATOR, author), {number: Label.HARMFUL})
    assert store.labels.withdraw(store.labels.standing(labeller="a")) == {one, two}
    assert [post.labeller for post in store.posts.recent(2)] == [None, "b"]
