import numpy as np

from moderator.post import Label, LabelSource
from moderator.store import Batch, Post


def distinct_text(n):
    return "".join(chr(0x4E00 + 4 * n + offset) for offset in range(4))


def score(store, scored, sampled=(), errors=None):
    numbers = store.posts.save("s", [Post(id, text) for id, (text, _) in scored.items()]).numbers
    values = np.array([value for _, value in scored.values()])
    scores = [
        (0.5, 1) if n in (errors or {}) else (v, int(np.digitize(v, [0.2, 0.7]))) for n, v in enumerate(values.tolist())
    ]
    posts = [(numbers[id], text) for id, (text, _) in scored.items()]
    store.queue.save_scores("model", posts, scores, [numbers[id] for id in sampled])
    return numbers


def ids(posts):
    return [post.id for post in posts]


def test_uncertain_posts_come_first_and_judged_ones_leave(store):
    values = {"ok": 0.01, "sure": 0.99, "unsure": 0.5, "likely": 0.8, "low": 0.25}
    numbers = score(store, {id: (distinct_text(n), value) for n, (id, value) in enumerate(values.items())})
    assert ids(store.queue.next(9)) == ["unsure", "low", "likely", "sure", "ok"]
    assert ids(store.queue.next(9, [numbers["low"]], flagged_only=True)) == ["unsure", "likely", "sure"]
    store.labels.give(Batch.start(LabelSource.STOP_WORD, "list"), {numbers["sure"]: Label.HARMFUL})
    store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), {numbers["unsure"]: Label.HARMFUL})
    assert ids(store.queue.next(9)) == ["low", "likely", "ok"]
    assert ids(store.queue.labelled(9)) == ["unsure", "sure"]
    assert ids(store.queue.flagged(9)) == ["likely", "sure"]
    assert ids(store.queue.search(distinct_text(1)[1:], 9)) == ["sure"]
    assert store.queue.search("%", 9) == []
    store.labels.withdraw(sorted(store.labels.standing(author="mod"))[-1:])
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


def test_an_edited_post_returns_and_an_unreadable_one_is_never_ok(store):
    numbers = score(store, {"1": ("茶", 0.01)})
    store.labels.give(Batch.start(LabelSource.MODERATOR, "mod"), {numbers["1"]: Label.HARMLESS})
    assert store.queue.next(1) == []
    score(store, {"1": ("ばか", 0.0)}, errors={0: "too wordy"})
    assert [(post.edited, post.verdict) for post in store.queue.next(1)] == [(True, "review")]
