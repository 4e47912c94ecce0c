import json
import random
import time

import pytest

from moderator.clues.reader import ClueSettings
from moderator.moderation.pipeline import Pipeline
from moderator.post import Label, LabelSource, Post
from moderator.store import Batch, Store
from moderator.store.expiry import expire
from tests.moderation.forum import ScriptedJudge, unique

RAID = "この掲示板は本日で閉鎖します。新しい避難所に移動してね"
ALERTS = '[alerts]\nurls = ["json://127.0.0.1:9/"]'  # saved, and never sent
NOISE = [
    "abcdefghijklmnopqrstuvwxyz0123456789",
    "".join(map(chr, range(ord("ぁ"), ord("ん")))),
    "".join(map(chr, range(0x4E00, 0x5E00))),
    "★☆♪!?#\u200b😀",
]


def copies(count, start=0, text=RAID, **fields):
    return {f"r{n}": Post(text, **fields) for n in range(start, start + count)}


def members(forum):
    return {post.id for page in forum.store.posts.pages() for post in page if post.flood}


def judge_flood(forum, id, label):
    return forum.pipeline.label_flood(Batch.start(LabelSource.MODERATOR, "tanaka"), forum.number(id), label)


def hidden(forum):
    return {
        a.id
        for a in forum.store.actions.latest(a.post for a in forum.store.actions.log()).values()
        if a.action.conceals
    }


@pytest.mark.parametrize("noise", NOISE, ids=["latin", "kana", "kanji", "signs"])
def test_copies_with_random_characters_are_grouped_across_connections(forum, db, noise):
    chance = random.Random(0)
    forum.configure(ALERTS)
    with Store.open(db) as other:
        for n in range(30):
            letters = list(RAID)
            for _ in range(8):
                letters.insert(chance.randrange(len(letters) + 1), chance.choice(noise))
            posts = {f"r{n}": Post("".join(letters)), f"o{n}": Post(unique(n))}
            pipeline = Pipeline(other if n % 2 else forum.store)
            recorded = pipeline.record("bbs", posts, ScriptedJudge().decide(list(posts.values())))
            assert recorded.raised == ({f"r{n}"} if n >= 9 else set())
    assert members(forum) == {f"r{n}" for n in range(1, 30)}
    assert forum.store.queue.waiting() == {"review": 29, "harmful": 0}
    [alert] = forum.store.alerts.unsent().values()
    assert (alert.kind, alert.post) == ("flood", forum.number("r9")) and "post r0, is left out" in alert.message
    assert forum.store.verdicts.traffic_since("bbs", 0) == 60


@pytest.mark.parametrize(
    "text",
    [
        "おつ",
        "草",
        "あけおめ",
        "wwwwwwwwwwwwwwwwwwwwwwww",
        "キタ━━━━(ﾟ∀ﾟ)━━━━!!",
        "新年あけましておめでとうございます。今年もどうぞよろしくお願いいたします",
        "Thank you so much for sharing!",
        f"> {RAID}\nそれな",
        f"<blockquote>{RAID}</blockquote><p>それな</p>",
        "https://images.example/uploads/2027/{n}.jpg",
    ],
)
def test_ordinary_repeats_are_no_flood(forum, text):
    assert forum.send({f"r{n}": text.format(n=n) for n in range(30)}).floods == {}


@pytest.mark.parametrize(
    "text", ["見て https://offers.example/abc", "死ね review", "Cheap watches, buy two at my shop now"]
)
def test_links_english_and_short_flagged_posts_flood(forum, text):
    assert len(forum.send(copies(12, text=text)).floods) == 11


def test_copies_that_are_slow_or_on_other_sites_or_resent_are_no_flood(forum):
    for n in range(12):
        forum.send(copies(1, n, time=time.time() - 300 * n))
        forum.send(copies(1, n), site=f"site{n}")
        forum.send(copies(1), site="resent")
    forum.configure("[floods]\nenabled = false")
    forum.send(copies(12), site="off")
    assert members(forum) == set()


@pytest.mark.parametrize("read_first", [True, False])
def test_the_post_that_a_flood_copies_is_not_part_of_it(forum, read_first):
    start = time.time() - 100
    original = {"original": Post(RAID, author="sato", time=start - 5)}
    forum.send(original if read_first else {}, queue=True)
    for n in range(12):
        forum.send(copies(1, n, author="troll", time=start + n), queue=True)
    forum.send(original | {"old": Post(RAID, time=start - 7200)}, queue=True)
    forum.send({"original": Post(RAID + "。", author="sato", time=start - 5)})
    assert members(forum) == {f"r{n}" for n in range(12)}


def test_stored_posts_are_grouped_by_their_times_and_stay_in_review_under_a_new_model(forum):
    forum.store.posts.save("bbs", copies(12, time=time.time()))
    forum.store.posts.save("timeless", copies(12))
    for model in "old", "new":
        forum.pipeline.score_stored(ScriptedJudge(model))
        assert forum.store.queue.waiting()["review"] == 11


def test_one_decision_hides_a_flood_teaches_once_and_can_be_undone(forum):
    forum.enable()
    forum.send(copies(12))
    forum.label("r2", Label.HARMLESS)
    entries = judge_flood(forum, "r5", Label.HARMFUL)
    assert len(entries) == 10 and forum.send(copies(1, 12)).concealed == {"r12": "hide"}
    assert hidden(forum) == {f"r{n}" for n in range(1, 13)} - {"r2"}
    assert forum.store.queue.waiting()["review"] == 0
    assert len(forum.store.labels.standing_labels()) == len(forum.store.dictionary.backlog().new) == 2

    forum.pipeline.withdraw([entries[forum.number("r5")]])
    forum.send(copies(1, 13))
    assert hidden(forum) == set() and forum.store.queue.waiting()["review"] == 12


def test_a_harmless_flood_is_released_but_not_a_copy_that_is_worse(forum):
    forum.enable("hold_review = true")
    for n in range(12):
        forum.send(copies(1, n))
    forum.send({"threat": f"{RAID} review violence", "abuse": f"{RAID} harmful"})
    assert len(hidden(forum)) == 13 and {"threat", "abuse"} < members(forum)
    judge_flood(forum, "r5", Label.HARMLESS)
    assert forum.send(copies(1, 12)).raised == set()
    assert hidden(forum) == {"threat", "abuse"}


def test_a_second_decision_replaces_the_first(forum):
    forum.enable()
    forum.send(copies(12))
    judge_flood(forum, "r5", Label.HARMFUL)
    judge_flood(forum, "r6", Label.HARMLESS)
    assert hidden(forum) == set() and forum.store.dictionary.backlog().new == [forum.number("r6")]


def test_a_flood_that_is_labelled_one_by_one_is_counted_once(forum):
    forum.send(copies(12))
    for n in range(11, 0, -1):
        forum.label(f"r{n}", Label.HARMFUL)
        if n in (11, 1):
            forum.store.dictionary.update(ClueSettings())
    assert [post.id for post in forum.store.dictionary.counted_posts()] == ["r1"]
    assert len(forum.store.labels.standing_labels()) == 1


def test_an_edited_post_leaves_its_flood(forum):
    forum.send(copies(12))
    forum.send({"r3": "ごめんなさい"})
    assert "r3" not in members(forum) and len(judge_flood(forum, "r5", Label.HARMFUL)) == 10


def test_a_raid_of_threats_neither_trips_the_breaker_nor_delays_another_alert(forum):
    forum.enable(ALERTS)
    for n in range(40):
        forum.send(copies(1, n, text=f"{RAID} harmful violence"))
    alerts = list(forum.store.alerts.unsent().values())
    assert len(hidden(forum)) == 40 and len(alerts) <= 10
    assert [alert.subject for alert in alerts].count("violence") == 1


def test_an_export_keeps_a_flood_and_its_one_lesson(forum, run, tmp_path):
    forum.send(copies(12))
    assert json.loads(run("label", "r5", "harmful", "--flood").stdout)["posts"] == 11
    run("export", "-o", tmp_path / "all.jsonl")
    assert [json.loads(line)["label"] for line in (tmp_path / "all.jsonl").open()].count("harmful") == 1
    run("import", tmp_path / "all.jsonl", "--db", tmp_path / "new.sqlite")
    with Store.open(str(tmp_path / "new.sqlite")) as new:
        assert len(new.floods.members(new.posts.find("r5").flood)) == 11
        assert new.posts.find("r6").judged and len(new.dictionary.backlog().new) == 1


def test_an_authors_record_counts_a_flood_once_and_guests_have_none(forum):
    forum.send(copies(12, author="77") | {"a": Post("review", author="77"), "g": Post("harmful", author="0")})
    forum.send({"elsewhere": Post("harmful", author="77")}, site="blog")
    judge_flood(forum, "r5", Label.HARMFUL)
    forum.label("a", Label.HARMLESS)
    forum.label("g", Label.HARMFUL)
    forum.label("elsewhere", Label.HARMFUL)
    assert forum.store.authors.records([("bbs", "77"), ("bbs", "0"), ("bbs", None)]) == {("bbs", "77"): (1, 1, 0)}
    assert forum.store.posts.find("g").author is None


def test_forgetting_an_author_leaves_no_trace(forum, run):
    forum.enable('webhook = "http://127.0.0.1:9/"', f'secret = "whsec_{"c2VjcmV0" * 5}"', ALERTS)
    forum.send({"a": Post("harmful violence 秘密その一", author="77"), "b": Post("harmful", author="78")})
    forum.send({"a": Post("harmful 秘密その二", author="77")})
    forum.send({"c": Post("harmful", author="77")}, site="blog")
    assert "choose one of the sites bbs, blog" in run("forget", "--author", "77", status=2).stderr
    assert "every guest" in run("forget", "--author", "0", status=2).stderr
    run("forget", "--author", "77", "--site", "bbs")
    assert forum.log() == ["hide b", "hide c?"] and forum.store.actions.pending_by_site() == {"bbs": 1}
    assert forum.store.db.query("SELECT 1 FROM moderator_earlier") == [] and not forum.store.alerts.any_unsent()
    assert forum.store.floods.recent("bbs") is None
    assert "no stored post" in run("forget", "--author", "77", "--site", "bbs", status=2).stderr


def test_expiry_spares_what_is_labelled_hidden_queued_or_new(forum, run):
    forum.enable()
    forum.store.posts.save(
        "bbs", {"plain": Post("a"), "labelled": Post("b"), "hidden": Post("harmful"), "flagged": Post("review")}
    )
    forum.send({"asked": "c"}, queue=True)
    forum.pipeline.score_stored(ScriptedJudge())
    forum.label("labelled", Label.HARMLESS)
    forum.store.db.query("UPDATE moderator_posts SET arrived = arrived - 3 * 86400")
    # A new model finds the hidden post `ok`, and it is too old to be restored.
    forum.pipeline.score_stored(ScriptedJudge("new", lambda text: text.replace("harmful", "")))
    forum.store.posts.save("bbs", {"new": Post("d", time=1)})
    forum.pipeline.score_stored(ScriptedJudge("new"))
    assert "nothing expires" in run("forget", "--expired", status=2).stderr and expire(forum.store, 4) == 0
    forum.configure("[expiry]\ndays = 2")
    assert "expired: 1" in run("forget", "--expired").stderr
    assert {post.id for post in forum.store.posts.recent(9)} == {"labelled", "hidden", "flagged", "asked", "new"}
