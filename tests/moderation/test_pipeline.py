import json

import pytest

from moderator import Moderator, ModeratorError
from moderator.clues.reader import ClueSettings
from moderator.moderation import new_terms, pipeline
from moderator.moderation.pipeline import is_sampled
from moderator.post import Label, LabelSource, Post
from moderator.store import Annotation, Batch, QueueFilter, Store
from tests.moderation.forum import ScriptedJudge, unique

ADULT = '[policies.adult]\nsexual = "allow"\n[[policy_rules]]\nboard = "night*"\npolicy = "adult"'


def distinct(posts):
    return {id: f"{text} {unique(n)}" for n, (id, text) in enumerate(posts.items())}


def taught(store):
    store.dictionary.update(ClueSettings())
    return store.dictionary.counted_posts()


def test_all_traffic_is_counted_once_and_only_some_of_it_is_kept(forum):
    posts = {str(n): "ok" for n in range(500)} | {"bad": "harmful"}
    assert set(forum.send(posts).numbers) == {id for id in posts if is_sampled("bbs", id)} | {"bad"}
    forum.send({"bad": "harmful and edited"})
    forum.pipeline.score_stored(ScriptedJudge("another model"))
    assert forum.store.verdicts.traffic_since("bbs", 0) == 501


def test_a_verdict_is_stale_once_the_settings_change(forum, run):
    forum.store.posts.save("bbs", {"1": Post("今日はモゲラの話です")})
    assert [json.loads(run("score", "--stored").stdout)["scored"] for _ in range(2)] == [1, 0]
    forum.configure('[stop_words]\nadd = [{ term = "モゲラ", category = "spam" }]')
    assert json.loads(run("score", "--stored").stdout)["review"] == 1
    assert list(forum.store.posts.find("1").categories) == ["spam"]


def test_a_posts_policy_comes_from_its_board_unless_one_was_named(forum):
    def policies(**options):
        forum.pipeline.score_stored(Moderator.load().judge, **options)
        return [forum.store.posts.find(id).policy for id in "12"]

    forum.configure(ADULT)
    forum.store.posts.save("bbs", {"1": Post("茶", board="night-talk"), "2": Post("茶", board="tea")})
    assert policies() == ["adult", "default"]
    assert policies(policy="adult") == policies(everything=True) == ["adult", "adult"]
    with pytest.raises(ModeratorError, match="the policies are default, adult"):
        policies(policy="adlut")
    forum.configure("")
    assert policies() == ["default", "default"]


def test_urgent_posts_come_first_and_then_terms_just_added(forum, monkeypatch):
    forum.configure('[stop_words]\nadd = ["old"]')
    forum.send(distinct({"old": "harmful old"}))
    later = new_terms.now() + 8 * 86400
    monkeypatch.setattr(new_terms, "now", lambda: later)
    forum.configure('[stop_words]\nadd = ["old", "new"]')
    posts = {"old": "harmful old", "plain": "review spam", "new": "harmful new"}
    forum.send(distinct(posts | {"sad": "review self_harm", "threat": "harmful violence"}))
    assert forum.queue() == ["threat", "sad", "new", "plain", "old"]
    assert forum.store.queue.urgent() == 2


def test_the_queue_can_be_filtered_and_its_count_is_what_it_offers(forum):
    forum.configure("[floods]\nenabled = false")
    forum.send({str(n): Post(f"review {'spam' * (n % 2)} copy", board=f"b{n % 3}") for n in range(120)})
    forum.send({"far": "harmful spam"}, site="elsewhere")
    forum.store.labels.give(Batch.start(LabelSource.STOP_WORD, "list"), {forum.number("far"): Label.HARMFUL})
    assert forum.queue(only=QueueFilter(site="elsewhere")) == ["far"]
    only = QueueFilter(board="b0", category="spam")
    assert sorted(map(int, forum.queue(only=only))) == list(range(3, 120, 6))
    assert forum.store.queue.waiting(only) == {"review": 20, "harmful": 0}
    for left in range(121, 0, -1):
        assert sum(forum.store.queue.waiting().values()) == left
        forum.label(forum.store.queue.next(1)[0].id, Label.HARMLESS)
    assert forum.queue() == []


def test_a_label_teaches_its_categories_its_title_and_what_its_policy_allowed(forum):
    forum.configure(ADULT)
    forum.send({"1": Post("review", title="題", name="名無し", board="tea"), "2": Post("review", board="night")})
    forum.label("1", Annotation(Label.HARMFUL, ("hate", "spam")))
    forum.label("2", Label.HARMLESS)
    assert [(post.text, post.categories, post.allowed) for post in taught(forum.store)] == [
        ("題\nreview", ("spam", "hate"), ("profanity",)),
        ("review", (), ("sexual", "profanity")),
    ]
    forum.send({"1": Post("review", title="謝罪", name="名無し")})
    assert forum.store.posts.find("1").edited and taught(forum.store)[0].text == "題\nreview"
    for wrong in Annotation(Label.HARMLESS, ("spam",)), Annotation(Label.HARMFUL, ("spma",)):
        with pytest.raises(ModeratorError):
            forum.label("1", wrong)


def test_the_random_sample_is_neither_what_was_queued_nor_biased_to_flagged_posts(forum):
    drawn = [id for id in map(str, range(4000)) if is_sampled("bbs", id)][:21]
    forum.send({drawn.pop(): "ok"}, queue=True)
    forum.send(distinct({id: "ok" if n < 16 else "harmful" for n, id in enumerate(drawn)}))
    for id in forum.queue():
        if id not in drawn[:8]:
            forum.label(id, Label.HARMFUL if id in drawn[16:] else Label.HARMLESS)
    sample = [post for post in taught(forum.store) if post.sampled]
    assert {post.id for post in sample} <= set(drawn)
    assert sorted(post.label for post in sample) == [Label.HARMFUL] * 2 + [Label.HARMLESS] * 8


def test_an_edit_keeps_a_flagged_wording_that_nobody_has_seen(forum):
    forum.send({"1": Post("x", name="harmful violence")})
    forum.send({"1": "sorry"})
    for texts in ("harmful", "hello"), ("sorry again", "goodbye"):  # crawled twice before any scoring
        forum.store.posts.save("bbs", {"2": Post(texts[0]), "3": Post(texts[1])})
    forum.pipeline.score_stored(ScriptedJudge())
    earlier = forum.store.edits.earlier(map(forum.number, "123"))
    assert [[(e.text, e.name, e.verdict) for e in wordings] for wordings in earlier.values()] == [
        [("x", "harmful violence", "harmful")],
        [("harmful", None, "harmful")],
    ]
    assert forum.store.queue.waiting() == {"review": 2, "harmful": 0} and forum.queue()[2] == "3"


def test_an_export_restores_categories_actions_and_earlier_wordings(forum, run, tmp_path):
    forum.enable()
    forum.send({"1": Post("harmful", "題", "名", "u1", "tea", 1.5e9), "2": "harmful hate"}, queue=True)
    forum.send({"2": "harmful hate again"}, policy="default")
    forum.label("1", Annotation(Label.HARMFUL, ("spam",)))
    run("export", "-o", tmp_path / "all.jsonl")
    first, second = lines = list(map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines()))
    assert (first["categories"], first["author"], second["actions"][0]["categories"]) == (["spam"], "u1", ["hate"])
    assert second["earlier"][0]["text"] == "harmful hate"
    other = str(tmp_path / "other.sqlite")
    for _ in range(2):
        run("import", tmp_path / "all.jsonl", "--db", other)
    with Store.open(other) as store:
        pipeline.Pipeline(store).score_stored(ScriptedJudge())
    assert list(map(json.loads, run("export", "--db", other).stdout.splitlines())) == lines


def test_forgetting_erases_the_log_and_earlier_wordings_too(forum, run):
    forum.enable("[alerts]", 'urls = ["json://127.0.0.1/unused"]')
    for text in "harmful violence", "harmful":
        forum.send({"1": text})
    assert "never will be" in run("forget", "2", "1").stderr
    for table in "posts", "earlier", "actions", "alerts":
        assert forum.store.db.query(f"SELECT * FROM moderator_{table}") == []
    assert forum.send({"1": "harmful", "2": "harmful", "3": "harmful"}).numbers.keys() == {"3"}
