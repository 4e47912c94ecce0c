"""Policies and categories in the command's output and from `score_file`; and what `-o` may replace."""

import csv
import json

import pytest

from moderator import Moderator, ModeratorError, score_file
from tests.cli.test_score import ABUSE, EXAMPLES, results

CONFIG = """
[stop_words]
add = [{term = "ぬるぽ", category = "spam"}]
[policies.market]
spam = "allow"
[[policy_rules]]
board = "market"
policy = "market"
"""


@pytest.fixture
def posts(tmp_path, home):
    (home / "config.toml").write_text(CONFIG, "utf-8")
    path = tmp_path / "posts.csv"
    path.write_text("text,board\nぬるぽ,tea\nぬるぽ,market\n", "utf-8")
    return path


def test_the_board_chooses_the_policy_unless_one_is_named(run, posts):
    def verdicts(*options):
        return [(line["verdict"], list(line["categories"])) for line in results(run("score", posts, *options).stdout)]

    assert verdicts() == [("review", ["spam"]), ("ok", [])]
    assert verdicts("--policy", "market") == [("ok", [])] * 2
    assert verdicts("--policy", "default") == [("review", ["spam"])] * 2
    assert "default, market" in run("score", posts, "--policy", "markt", status=2).stderr


def test_categories_in_a_table_and_in_json(run, posts, tmp_path):
    run("score", posts, "--all-categories", "--explain", "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        flagged, passed = csv.DictReader(file)
    assert (flagged["categories"], passed["categories"], passed["category_clues"]) == ("spam", "", "")
    moderator = Moderator.load()
    expected = moderator.score("ぬるぽ", policy="market", all_categories=True)["categories"]
    assert {name: float(passed[name]) for name in expected} == expected
    assert results(run("score", posts, "--all-categories").stdout)[1]["categories"] == expected


def test_score_file_does_what_the_command_does(run, posts, tmp_path):
    output = tmp_path / "out.jsonl"
    tally = score_file(posts, output, explain=True)
    assert (tally.posts, tally.review, tally.failed) == (2, 1, 0)
    assert output.read_text("utf-8") == run("score", posts, "--explain").stdout
    assert score_file([str(posts)], output, settings={}).review == 0
    assert score_file(posts, output, text_column="board").review == 0
    with pytest.raises(ModeratorError, match="is also an input"):
        score_file(posts, posts, force=True)


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.jsonl.gz"])
def test_results_replace_only_results(posts, tmp_path, name):
    output = tmp_path / name
    for explain in True, False, True:
        score_file(posts, output, explain=explain)
    labelled = json.dumps({"id": 1, "text": ABUSE, "verdict": "harmful", "label": 1})
    output.write_text(labelled)
    with pytest.raises(ModeratorError, match="something other than results: add --force"):
        score_file(posts, output)
    assert output.read_text() == labelled
    assert score_file(posts, output, force=True).posts == 2


def test_a_model_replaces_only_a_model_and_an_export_an_export(run, tmp_path):
    store, export = tmp_path / "store.sqlite", tmp_path / "backup.jsonl"
    train = "train", EXAMPLES / "labelled.csv", "--recipe", "paper", "-o"
    run("import", EXAMPLES / "labelled.csv", "--db", store)
    assert "something other than a model" in run(*train, store, status=2).stderr
    export.write_text('{"text": "a", "label": 1}\n')
    assert "something other than an export" in run("export", "--db", store, "-o", export, status=2).stderr
    run("export", "--db", store, "-o", export, "--force")
    run("export", "--db", store, "-o", export)
    run(*train, export, "--force")
    run(*train, export)
