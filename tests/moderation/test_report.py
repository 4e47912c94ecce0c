import json
import time

import numpy as np
import pytest

from moderator.moderation.missed import estimate_missed
from moderator.moderation.pipeline import is_sampled
from moderator.moderation.report import build_report
from moderator.moderation.report_page import render_page
from moderator.moderation.report_tables import tables
from moderator.post import Label, LabelSource, Post
from moderator.store import Batch
from tests.moderation.forum import ScriptedJudge

DRAWN = [id for id in map(str, range(3000)) if is_sampled("bbs", id)]


def today(forum, site=None):
    return build_report(forum.store, time.time() - 3600, time.time() + 3600, site)


def test_all_traffic_and_every_action_is_counted(forum):
    forum.enable()
    forum.send({f"ok{n}": Post("fine", board="tea") for n in range(200)})
    forum.send({"a": Post("harmful hate violence", board="tea"), "b": Post("harmful hate", board="news")})
    forum.send({"c": Post("review spam", board="news"), "d": Post("harmful sexual", board="news"), "e": "review"})
    forum.send({"w": "harmful hate"}, site="watched")
    forum.store.db.query("UPDATE moderator_posts SET arrived = arrived - 600")
    forum.label("a", Label.HARMFUL)
    forum.label("b", Label.HARMLESS)
    forum.label("c", Label.HARMFUL)
    forum.pipeline.restore([forum.number("d")], "sato")
    # The model that learns from the labels agrees with them, which must not hide that it was overruled.
    forum.pipeline.score_stored(
        ScriptedJudge("next", lambda text: text.replace("None harmful hate", "") if text.endswith("hate") else text),
        site="bbs",
    )

    report = today(forum, "bbs")
    assert forum.store.posts.count() < 20
    assert [report[name] for name in ("seen", "flagged", "hidden", "restored", "would_hide")] == [205, 5, 4, 2, 0]
    assert {row["category"]: (row["flagged"], row["hidden"], row["restored"]) for row in report["by_category"]} == {
        "violence": (1, 1, 0),
        "spam": (1, 1, 0),
        "hate": (2, 2, 1),
        "sexual": (1, 1, 1),
        "none": (1, 0, 0),
    }
    assert [(row["board"], row["seen"], row["hidden"]) for row in report["by_board"]] == [
        ("news", 3, 3),
        ("tea", 201, 1),
        (None, 1, 0),
    ]
    times, overruled = report["decision_time"], report["overruled"]
    assert (times["flagged"]["decided"], times["urgent"]["decided"], times["waiting"]) == (3, 1, 2)
    assert 600 <= times["flagged"]["median_seconds"] < 900
    assert (overruled["overruled"], overruled["decided"], overruled["restored_without_label"]) == (1, 2, 1)
    assert (today(forum)["seen"], today(forum)["would_hide"]) == (206, 1)
    assert build_report(forum.store, 0, time.time() - 3600)["seen"] == 0


def test_a_flood_is_one_decision(forum):
    forum.send({str(n): "この掲示板は本日で閉鎖します。避難所へ移動" for n in range(30)})
    forum.pipeline.label_flood(Batch.start(LabelSource.MODERATOR, "sato"), forum.number("5"), Label.HARMFUL)
    report = today(forum)
    assert (report["floods"], report["flagged"]) == ({"floods": 1, "posts": 29}, 29)
    assert report["decision_time"]["flagged"]["decided"] == 1


def test_misses_come_from_the_random_sample_alone_and_outlast_a_new_model(forum):
    forum.send({str(n): "harmful" if str(n) in DRAWN[:2] else "fine" for n in range(3000)})
    assert today(forum)["missed"]["share"] is None
    forum.send({"reported": "fine"}, queue=True)
    for id in "reported", *DRAWN[:3]:
        forum.label(id, Label.HARMFUL)
    for id in DRAWN[3:12]:
        forum.label(id, Label.HARMLESS)
    forum.pipeline.score_stored(ScriptedJudge("next", lambda text: "harmful"))
    missed = today(forum)["missed"]
    assert (missed["drawn"], missed["judged"], missed["judged_ok"], missed["found"]) == (len(DRAWN), 12, 10, 1)
    assert (missed["share_of_ok"]["value"], missed["posts"]["value"]) == (0.1, 300)
    assert missed["share"]["value"] == pytest.approx(299.9 / 301.9, abs=1e-4)


def test_the_interval_holds_the_true_share_though_flagged_posts_are_judged_more_often():
    chance, held = np.random.default_rng(1), 0
    traffic = {"ok": 560_000, "review": 25_000, "harmful": 15_000}
    rates, judged = {"ok": 0.005, "review": 0.3, "harmful": 0.9}, {"ok": 1000, "review": 250, "harmful": 100}
    truth = 2800 / sum(traffic[verdict] * rate for verdict, rate in rates.items())
    for _ in range(100):
        sample = {}
        for verdict, size in judged.items():
            harmful = int(chance.binomial(size, rates[verdict]))
            sample |= {(verdict, Label.HARMFUL): harmful, (verdict, Label.HARMLESS): size - harmful}
        share = estimate_missed(traffic, sample)["share"]
        held += share["low"] <= truth <= share["high"]
        assert share["high"] - share["low"] < 0.3
    assert held >= 90


def test_names_stay_text_and_the_japanese_report_has_no_english(forum):
    forum.send({"1": Post("harmful spam", board="<script>$x")})
    page = render_page(today(forum), "ja")
    assert "&lt;script&gt;$x" in page and "<script" not in page
    text = str([[title, note, header] for title, note, header, _ in tables(today(forum), "ja")])
    assert not any(character.isascii() and character.isalpha() for character in text)


def test_the_command_writes_each_format_and_spares_other_files(forum, run, tmp_path):
    forum.send({"1": Post("harmful spam", board="[red]\x1b")})
    assert json.loads(run("report").stdout)["by_category"][0]["category"] == "spam"
    table = run("report", "--format", "table", "--language", "ja", "--since", "2020-01-01").stdout
    assert "スパム" in table and "[red]" in table and "\x1b" not in table
    assert json.loads(run("report", "--month", "2024-12").stdout)["until"].startswith("2025-01-01T00:00")
    (page := tmp_path / "report.html").write_text("notes")
    assert "--force" in run("report", "-o", page, status=2).stderr
    run("report", "-o", page, "--force")
    run("report", "-o", page, "--language", "en")
    assert "Moderation report" in page.read_text()
    assert "it has bbs" in run("report", "--site", "bss", status=2).stderr
    assert "such as 2027-01" in run("report", "--month", "1月", status=2).stderr
