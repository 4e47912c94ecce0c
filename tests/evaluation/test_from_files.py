import json
import re
from collections import Counter

import pytest

import moderator
from tests.evaluation.posts import made_up

THREAT, SEXUAL, ADVERT = "お前ほんまに殺すぞ、覚悟しとけ", "巨乳の女とセックスしたいわ", "ズモッペ茶の話をしよう"


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_python_trains_and_evaluates_as_the_commands_do(run, tmp_path):
    rows = [{"本文": example.text, "判定": example.label} for example in made_up(260)]
    first, later = write(tmp_path / "first.jsonl", rows[:200]), write(tmp_path / "later.jsonl", rows[200:])
    trained = moderator.train(first, tmp_path / "a.model", recipe="paper", label_column="判定")
    done = run("train", first, "-o", tmp_path / "b.model", "--recipe", "paper", "--label-column", "判定")
    assert trained.summary["id"] == json.loads(done.stdout)["id"]
    [record] = moderator.evaluate(later, model=tmp_path / "a.model", label_column="判定").records
    done = run("evaluate", later, "--model", tmp_path / "a.model", "--label-column", "判定")
    assert record["confusion"] == json.loads(done.stdout)["confusion"]


def test_measures_by_category_and_policy(tmp_path):
    named = {THREAT: "violence", SEXUAL: "sexual", ADVERT: "spam", "公園で紅茶を飲んだ": "spam"}
    rows = [{"text": text, "label": "harmful", "categories": name} for text, name in named.items()]
    rows += [{"text": text, "label": "harmless"} for text in ("図書館は休みだった", "ズモッペは甘い", "駅まで歩いた")]
    settings = {"stop_words": {"add": [{"term": "ズモッペ", "category": "spam"}]}}
    settings["policies"] = {"adult": {"sexual": "allow"}}
    path = write(tmp_path / "posts.jsonl", rows)
    default, adult = moderator.evaluate(path, settings=settings, policies=["default", "adult"]).records
    assert list(default["categories"]) == ["violence", "spam", "sexual"]
    spam = default["categories"]["spam"]
    assert (spam["posts"], spam["named"], spam["false_alarms"]) == (2, 0.5, pytest.approx(1 / 3))
    assert (default["posts"], default["left_out"]["other_category"]) == (5, 2)
    assert (adult["posts"], adult["categories"]["sexual"]["named"]) == (4, 0)
    with pytest.raises(moderator.ModeratorError, match="the policies are default, adult"):
        moderator.evaluate(path, settings=settings, policies=["adlt"])


def test_the_threshold_table_gives_what_score_gives(tmp_path):
    rows = [{"text": example.text, "label": example.label} for example in made_up(16)]
    rows += [{"text": THREAT, "label": "unsure"}, {"text": SEXUAL, "label": "unsure"}]
    rows += [{"text": ADVERT, "label": "harmless"}, {"text": f"{THREAT}。本気や", "label": "harmful"}]
    settings = {"stop_words": {"add": ["ズモッペ"]}}
    moderator.evaluate(write(tmp_path / "posts.jsonl", rows), settings=settings, report=tmp_path / "report.html")
    table = (tmp_path / "report.html").read_text("utf-8").split('class="thresholds"')[1].split("</table>")[0]
    lines = [re.findall("<td>(.*?)</td>", line.replace(",", "")) for line in table.split("<tr>")]
    lines = [list(map(float, cells)) for cells in lines if cells]
    assert len(lines) == 18
    for harmful, review, rightly, wrongly, unsure, reviewed, _ in lines[1:]:
        scorer = moderator.Moderator.load(settings=settings | {"thresholds": {"harmful": harmful, "review": review}})
        verdicts = Counter(result["verdict"] for result in scorer.score_many(row["text"] for row in rows))
        assert (rightly + wrongly + unsure, reviewed) == (500 * verdicts["harmful"], 500 * verdicts["review"])
