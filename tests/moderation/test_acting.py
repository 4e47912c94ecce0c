import json

import pytest

from moderator.moderation import acting, pipeline
from moderator.post import Label, LabelSource, Post
from moderator.store import Annotation
from moderator.store.exporting import moment
from moderator.store.records import now
from tests.moderation.forum import ScriptedJudge

MIXED = {"bad": "harmful harassment", "doubtful": "review spam", "sad": "review self_harm", "fine": "ok"}


def test_a_site_is_only_watched_until_its_actions_are_enabled(forum):
    assert forum.send(MIXED).concealed == {}
    assert forum.log() == ["hide bad?"]
    forum.enable()
    forum.pipeline.score_stored(ScriptedJudge("another model"))
    assert forum.send(MIXED).concealed == forum.send({"far": "harmful"}, site="elsewhere").concealed == {}
    assert forum.send({"new": "harmful"}).concealed == {"new": "hide"}
    forum.label("bad", Label.HARMFUL)
    assert forum.log() == ["hide bad?", "hide far?", "hide new", "hide bad"]


def test_review_is_held_only_if_the_site_asks_and_self_harm_alone_never(forum):
    forum.enable()
    assert forum.send(MIXED).concealed == {"bad": "hide"}
    forum.enable("hold_review = true")
    again = {f"{id}2": text for id, text in MIXED.items()} | {"both": "review self_harm spam"}
    assert forum.send(again).concealed == {"bad2": "hide", "doubtful2": "hold", "both": "hold"}
    forum.label("sad2", Label.HARMFUL)
    forum.label("both", Annotation(Label.HARMFUL, ("self_harm",)))
    assert forum.log()[4:] == ["restore both"]
    assert forum.store.actions.log()[-1].reason == "harmful: score 0.90, harassment 0.90"


def test_a_person_beats_the_model_only_for_the_wording_that_they_judged(forum):
    forum.enable()
    forum.send({"1": "harmful", "2": "review"})
    forum.label("1", Label.HARMLESS)
    forum.label("2", Label.HARMFUL)
    forum.pipeline.score_stored(ScriptedJudge("another model"))
    assert forum.send({"1": "harmful", "2": "review"}).concealed == {"2": "hide"}
    assert forum.log() == ["hide 1", "restore 1", "hide 2"]
    assert forum.send({"1": Post("harmful", title="a new title"), "2": "sorry"}).concealed == {"1": "hide"}
    assert sorted(forum.queue()) == ["1", "2"]


def test_withdrawing_a_label_reverses_what_it_did_and_unsure_does_nothing(forum):
    forum.enable()
    forum.send({"1": "harmful", "2": "review"})
    entries = forum.label("1", Label.HARMLESS) + forum.label("2", Label.HARMFUL)
    forum.pipeline.withdraw(entries)
    assert forum.log()[3:] in (["hide 1", "restore 2"], ["restore 2", "hide 1"])
    forum.label("1", Label.UNSURE)
    forum.label("2", Label.HARMFUL, LabelSource.IMPORT)
    assert len(forum.log()) == 5


def test_the_log_gives_no_score_for_a_post_that_has_none(forum):
    forum.store.posts.save("bbs", {"1": Post("imported")})
    forum.pipeline.withdraw(forum.label("1", Label.HARMFUL))
    assert [action.reason for action in forum.store.actions.log()] == ["not scored yet", "labelled harmful"]


def test_a_restored_post_stays_until_it_is_edited_or_labelled(forum):
    forum.enable()
    forum.send({"1": "harmful", "2": "harmful"})
    forum.label("2", Label.HARMFUL)
    assert len(forum.pipeline.restore([forum.number("1"), forum.number("2")], "sato")) == 2
    forum.pipeline.score_stored(ScriptedJudge("mild", lambda text: "review"))
    assert forum.send({"1": "harmful", "2": "harmful"}).concealed == {}
    forum.label("2", Label.HARMFUL)
    assert forum.send({"1": "harmful again", "2": "harmful"}).concealed == {"1": "hide", "2": "hide"}


def test_a_span_is_restored_even_with_actions_off_except_what_a_person_confirmed(forum, run):
    forum.enable()
    forum.send({"early": "harmful"})
    start = acting.now()
    forum.send({"wrong": "harmful", "right": "harmful"})
    end = acting.now()
    forum.send({"late": "harmful"})
    forum.label("right", Label.HARMFUL)
    forum.configure("")
    span = "--since", moment(start).isoformat(), "--until", moment(end).isoformat()
    assert json.loads(run("restore", *span, "--dry-run").stdout)["id"] == "wrong"
    assert json.loads(run("restore", *span, "--by", "sato").stdout) == {"restored": 1, "not_hidden": 0}
    shown = [json.loads(line) for line in run("actions", "wrong").stdout.splitlines()]
    assert [(a["action"], a["status"], a["by"]) for a in shown] == [
        ("restore", "done", "sato"),
        ("hide", "done", "model"),
    ]


def test_a_new_model_acts_on_recent_posts_but_not_on_the_archive(forum):
    forum.enable()
    forum.send({"old": Post("review", time=now() - 3 * 86400), "new": Post("review", time=now() - 60)})
    forum.pipeline.score_stored(ScriptedJudge("strict", lambda text: "harmful"))
    assert forum.log() == ["hide new"]


def test_a_hidden_post_that_looks_deleted_can_still_be_restored(forum):
    forum.enable()
    forum.send({"1": "harmful", "2": "review"})
    forum.store.posts.save("bbs", deleted=["1", "2"])
    assert forum.queue() == ["1"]
    forum.label("1", Label.HARMLESS)
    assert forum.log() == ["hide 1", "restore 1"]


def test_the_breaker_stops_hiding_alerts_once_and_recovers(forum, monkeypatch):
    forum.enable("min_hidden = 3", "[alerts]", 'urls = ["json://127.0.0.1/unused"]')
    forum.send({f"fine{n}": "ok" for n in range(20)})
    hidden = [id for n in range(8) for id in forum.send({str(n): "harmful"}).concealed]
    assert hidden == ["0", "1", "2", "3", "4"]  # the sixth would be over a fifth of 26
    assert forum.log()[5:] == ["leave 5", "leave 6", "leave 7"]
    assert [alert.kind for alert in forum.store.alerts.unsent().values()] == ["breaker"]
    assert forum.store.queue.waiting()["harmful"] == 8
    forum.label("7", Label.HARMFUL)
    later = now() + 4300
    monkeypatch.setattr(acting, "now", lambda: later)
    assert forum.send({"5": "harmful", "7": "harmful", "8": "harmful"}).concealed == {"7": "hide", "8": "hide"}


@pytest.mark.parametrize("shared", ["author", "flood"])
def test_one_troll_cannot_trip_the_breaker(forum, shared):
    forum.enable("min_hidden = 3")
    posts = {str(n): Post(f"harmful {n}", author="troll" if shared == "author" else f"guest{n}") for n in range(30)}
    forum.store.posts.save("bbs", posts)
    if shared == "flood":
        forum.store.db.query("UPDATE moderator_posts SET flood = 1")
    forum.pipeline.score_stored(ScriptedJudge())
    assert forum.log() == [f"hide {n}" for n in range(30)]


def test_an_action_is_saved_with_its_verdict_or_not_at_all(forum, monkeypatch):
    forum.enable()
    monkeypatch.setattr(pipeline.Pipeline, "alert", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        forum.send({"1": "harmful"})
    assert (forum.log(), forum.store.posts.count(), forum.store.verdicts.traffic_since("bbs", 0)) == ([], 0, 0)


def test_an_edit_back_to_a_judged_wording_brings_the_decision_back(forum):
    forum.enable()
    judged = {"cleared": "harmful", "hidden": "review"}
    forum.send(judged)
    forum.label("cleared", Label.HARMLESS)
    forum.label("hidden", Label.HARMFUL)
    assert forum.send({"cleared": "harmful again", "hidden": "ok"}).concealed == {"cleared": "hide"}
    assert forum.send(judged).concealed == {"hidden": "hide"}


@pytest.mark.parametrize("ending", ["withdrawn", Label.UNSURE, None])
def test_when_a_label_ends_the_verdict_that_it_overruled_meanwhile_applies(forum, ending):
    forum.enable()
    forum.send({"worse": "review", "better": "harmful", "archived": Post("review", time=now() - 3 * 86400)})
    labels = {"worse": Label.HARMLESS, "better": Label.HARMFUL, "archived": Label.HARMLESS}
    entries = {id: forum.label(id, label) for id, label in labels.items()}
    forum.pipeline.score_stored(ScriptedJudge("new", lambda text: "ok" if "harmful" in text else "harmful"))
    assert forum.log() == ["hide better"]
    for id in labels:
        if ending == "withdrawn":
            forum.pipeline.withdraw(entries[id])
        else:
            forum.label(id, ending)
    assert forum.log() == ["hide better", "hide worse", "restore better"]
