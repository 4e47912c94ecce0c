from moderator.post import Label, LabelSource, Post
from moderator.store import Batch, QueueFilter
from moderator.store.records import DRAWN
from moderator.store.verdicts import PostVerdict
from tests.storing import Sample, save_samples


def distinct_text(n):
    return "".join(chr(0x4E00 + 4 * n + offset) for offset in range(4))


def score(store, scored, sampled=()):
    numbers = save_samples(store, "s", [Sample(id, text) for id, (text, _) in scored.items()]).numbers
    store.verdicts.mark_queued([numbers[id] for id in sampled], DRAWN)
    verdicts = [PostVerdict((value >= 0.2) + (value >= 0.7), value, {}, "default") for _, value in scored.values()]
    store.verdicts.save("model", "settings", list(zip(map(store.posts.get, numbers.values()), verdicts, strict=True)))
    return numbers


def ids(posts):
    return [post.id for post in posts]


def test_uncertain_posts_come_first_and_judged_ones_leave(store):
    values = {"ok": 0.01, "sure": 0.99, "unsure": 0.5, "likely": 0.8, "low": 0.25}
    numbers = score(store, {id: (distinct_text(n), value) for n, (id, value) in enumerate(values.items())})
    assert ids(store.queue.next(9)) == ["unsure", "low", "likely", "sure", "ok"]
    assert ids(store.queue.next(3, [numbers["low"]])) == ["unsure", "likely", "sure"]
    store.labels.give(Batch.start(LabelSource.STOP_WORD, "list"), {numbers["sure"]: Label.HARMFUL})
    store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), {numbers["unsure"]: Label.HARMFUL})
    assert ids(store.queue.next(9)) == ["low", "likely", "sure", "ok"]
    assert store.queue.waiting() == {"review": 1, "harmful": 2}
    assert ids(store.queue.labelled(9)) == ["unsure", "sure"]
    assert ids(store.queue.flagged(9)) == ["likely", "sure"]
    store.labels.withdraw(sorted(store.labels.standing(labeller="mod"))[-1:])
    assert ids(store.queue.next(1)) == ["unsure"]


def test_a_flood_of_near_copies_does_not_hide_other_posts(store):
    flood = {f"flood{n}": (f"このスレは終了しました、さようなら {n}", 0.5 + n * 1e-6) for n in range(2000)}
    numbers = score(store, flood | {"other": ("今日の天気", 0.45)})
    assert ids(store.queue.next(2)) == ["flood0", "other"]
    store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), {numbers["flood0"]: Label.HARMLESS})
    assert ids(store.queue.next(2)) == ["other", "flood1"]


def test_random_samples_are_mixed_in(store):
    posts = {str(n): (distinct_text(n), 0.5 if n < 20 else 0.01) for n in range(30)}
    score(store, posts, sampled=["25", "26"])
    shown = []
    for _ in range(10):
        [post] = store.queue.next(1)
        store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), {post.number: Label.HARMLESS})
        shown.append(post.id)
    assert shown[4::5] == ["26", "25"]


def test_a_filter_follows_a_post_to_another_board(store):
    score(store, {"1": ("茶", 0.9)})
    store.posts.save("s", {"1": Post("茶", board="tea")})
    store.posts.save("other", {"1": Post("茶")})
    only = QueueFilter("s", "tea")
    assert ids(store.queue.next(9, only=only)) == ids(store.queue.flagged(9, only=only)) == ["1"]
    assert store.queue.waiting(only) == {"review": 0, "harmful": 1}
    assert store.queue.next(9, only=QueueFilter("other")) == []
    assert store.posts.boards() == {"other": [], "s": ["tea"]}


def test_a_sites_labels_are_found_behind_many_later_ones(store):
    for site, count in ("quiet", 3), ("busy", 2100):
        save_samples(store, site, [Sample(str(n), "茶", label=Label.HARMLESS) for n in range(count)])
    assert ids(store.queue.labelled(2, only=QueueFilter("quiet"))) == ["2", "1"]
    assert ids(store.queue.labelled(2, only=QueueFilter("busy"))) == ["2099", "2098"]
