import json
import time

import pytest
from standardwebhooks import Webhook

from moderator import ModeratorError
from moderator.forums import outbox
from moderator.moderation import alerting
from moderator.moderation.alerting import AlertSender
from moderator.post import Label, Post
from moderator.store.records import now
from tests.moderation.forum import SECRET, ScriptedJudge, unique


def with_webhook(forum, listener, *lines):
    forum.enable(f'webhook = "http://{listener.address}/hook-token"', f'secret = "{SECRET}"', *lines)


def with_alerts(forum, listener, *lines):
    forum.configure("\n".join(["[alerts]", f'urls = ["json://{listener.address}/"]', *lines]))
    sender = AlertSender(forum.store)
    return lambda: sender.send_due(forum.pipeline.settings)


def events(listener):
    return [(event["type"], event["data"]["id"]) for event, _, _ in listener.got]


def test_events_are_signed_and_retried_in_order_under_one_id(forum, listener):
    with_webhook(forum, listener)
    forum.send({"1": "harmful", "2": "harmful"})
    forum.label("1", Label.HARMLESS)
    listener.statuses += [200, 500, 302]
    settings = forum.pipeline.settings
    assert "500" in outbox.send_actions(forum.store, settings)["bbs"]
    forum.store.db.query("UPDATE moderator_actions SET attempted = ?", [now() + 60])
    assert "500" in outbox.send_actions(forum.store, settings)["bbs"]  # it is not yet time to try again
    assert "302" in outbox.send_actions(forum.store, settings, at_once=True)["bbs"]
    assert outbox.send_actions(forum.store, settings, at_once=True) == {}
    assert events(listener) == [("post.hide", "1"), *[("post.hide", "2")] * 3, ("post.restore", "1")]
    assert len({(headers["webhook-id"], body) for _, headers, body in listener.got}) == 3
    assert all(Webhook(SECRET).verify(body, headers) == event for event, headers, body in listener.got)


def test_a_moderators_hide_is_sent_even_if_the_log_says_hidden(forum, listener):
    with_webhook(forum, listener)
    forum.send({"1": "harmful"})
    for _ in range(3):
        outbox.send_actions(forum.store, forum.pipeline.settings)
        forum.label("1", Label.HARMFUL)
    assert events(listener) == [("post.hide", "1")] * 2 and forum.log() == ["hide 1"]
    assert len({headers["webhook-id"] for _, headers, _ in listener.got}) == 2


def test_an_event_that_the_forum_refuses_for_good_does_not_block_the_rest(forum, listener):
    with_webhook(forum, listener)
    forum.send({"1": "harmful", "2": "harmful"})
    listener.statuses.append(422)
    assert outbox.send_actions(forum.store, forum.pipeline.settings) == {}
    assert [action.status for action in forum.store.actions.log()] == ["done", "refused"]


def test_nothing_is_sent_while_watching_or_for_what_the_forum_did_itself(forum, listener):
    forum.configure(f'[actions.bbs]\nwebhook = "http://{listener.address}/"\nsecret = "{SECRET}"')
    forum.send({"1": "harmful"})
    with_webhook(forum, listener)
    forum.send({"2": "harmful"}, already_done=True)
    forum.label("2", Label.HARMLESS, already_done=True)
    forum.send({"3": "harmful"})
    forum.label("3", Label.HARMLESS, already_done=True)  # while the `hide` is still on its way
    outbox.send_actions(forum.store, forum.pipeline.settings)
    assert events(listener) == [("post.hide", "3"), ("post.restore", "3")]


def test_commands_send_their_actions_and_say_what_is_left(forum, listener, run):
    with_webhook(forum, listener)
    forum.send({"1": "review"})
    listener.statuses.append(503)
    said = run("label", "1", "harmful", "--category", "spam,hate", "--by", "sato").stderr
    assert "503" in said and "hook-token" not in said
    assert json.loads(run("actions", "--send").stdout)["status"] == "done"
    assert listener.got[-1][0]["data"]["categories"] == ["spam", "hate"]


def test_a_webhook_needs_a_real_secret(forum):
    forum.enable('webhook = "https://bbs.example/"', 'secret = "hunter2"')
    with pytest.raises(ModeratorError, match="needs a `secret`") as raised:
        _ = forum.pipeline
    assert "hunter2" not in str(raised.value)


def test_an_urgent_post_alerts_once_with_its_link_and_no_text(forum, listener):
    send = with_alerts(forum, listener)
    for _ in range(2):
        forum.send({"7": Post("harmful violence 秘密", link="https://bbs.example/@a/7"), "8": "harmful sexual"})
        send()
    [(alert, _, _)] = listener.got
    assert alert["title"].startswith("bbs: Urgent")
    assert alert["message"].split() == ["violence:", "post", "7", "https://bbs.example/%40a/7"]


def test_a_grouped_alert_names_its_surest_posts(forum, listener):
    send = with_alerts(forum, listener)
    posts = {str(n): Post(f"review violence {unique(n)}") for n in range(8)}
    verdicts = ScriptedJudge().decide(list(posts.values()))
    verdicts.categories[7]["violence"] = 0.99
    forum.pipeline.record("bbs", posts, verdicts)
    send()
    [(alert, _, _)] = listener.got
    assert alert["message"].startswith("violence: post 7\nviolence: post 0\n") and "and 3 more" in alert["message"]


def test_quoted_text_can_ping_nobody(forum, listener):
    send = with_alerts(forum, listener, "include_text = true")
    text = "harmful violence @everyone <!channel> <@U1> ```\n[a](https://evil.example) 秘密"
    forum.send({"@here": Post(text, board="<!here>", link="javascript:@everyone")})
    send()
    message = listener.got[0][0]["message"]
    assert "秘密" in message and not set("@<>`[") & set(message) and "://" not in message


def test_a_raid_sends_a_few_messages_and_loses_no_post(forum, listener, monkeypatch):
    send = with_alerts(forum, listener)
    for start in range(0, 600, 3):
        forum.send({str(n): f"harmful violence {unique(n)}" for n in range(start, start + 3)})
        send()
    forum.send({"sad": "review self_harm"})
    send()
    assert len(listener.got) == 3 and "post sad" in listener.got[2][0]["message"]
    later = now() + 200
    monkeypatch.setattr(alerting, "now", lambda: later)
    send()
    assert "(594)" in listener.got[3][0]["title"] and "589 more" in listener.got[3][0]["message"]


def test_a_busy_sites_usual_urgent_posts_are_never_held_back(forum, listener):
    send = with_alerts(forum, listener)
    for n in range(10):
        forum.send({f"{n}-{other}": "ok" for other in range(100)} | {str(n): f"harmful violence {unique(n)}"})
        send()
    assert len(listener.got) == 10


def test_an_alert_that_fails_is_kept(forum, listener):
    send = with_alerts(forum, listener)
    forum.send({"1": "harmful violence"})
    listener.statuses.append(500)
    with pytest.raises(ModeratorError, match="alert address 1"):
        send()
    with_alerts(forum, listener)()
    assert len(listener.got) == 2 and not forum.store.alerts.any_unsent()


def test_a_queue_that_has_waited_too_long_alerts_once_a_day(forum, listener):
    forum.send({"1": "review", "2": "review"})
    with_alerts(forum, listener)()
    assert listener.got == []
    forum.store.db.query(
        "UPDATE moderator_scores SET arrived = ? WHERE post = ?", [time.time() - 25 * 3600, forum.number("1")]
    )
    for _ in range(2):
        with_alerts(forum, listener)()
    assert [alert["message"][-3:] for alert, _, _ in listener.got] == [": 1"]


def test_the_test_alert_names_the_address_that_fails_without_showing_it(home, listener, run):
    assert "nowhere to send" in run("alert", "--test", status=2).stderr
    (home / "config.toml").write_text(f'[alerts]\nurls = ["json://{listener.address}/", "nonsense://hunter2"]')
    said = run("alert", "--test", status=1).stderr
    assert "Sent a test to alert address 1" in said and "alert address 2: " in said and "hunter2" not in said
    assert len(listener.got) == 1


def test_a_failed_night_alerts(home, listener, run):
    (home / "config.toml").write_text(f'[alerts]\nurls = ["json://{listener.address}/"]')
    run("retrain", status=2)
    [(alert, _, _)] = listener.got
    assert "Retraining" in alert["title"] and "failed" in alert["message"]
