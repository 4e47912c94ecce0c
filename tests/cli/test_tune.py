import json

import pytest

from moderator.classifier.recipes import load_recipe
from tests.evaluation.posts import made_up, write_posts


@pytest.mark.parametrize(
    ("objective", "measure", "sign"),
    [("average-precision", "average_precision", 1), ("bayes-error", "min_bayes_error", -1)],
)
def test_the_tuned_recipe_scores_as_promised(objective, measure, sign, run, tmp_path):
    posts, start, tuned = write_posts(tmp_path / "posts.jsonl", made_up()), tmp_path / "a.toml", tmp_path / "b.toml"
    start.write_text('base = "graham"\n[clues]\nfunction_words = false\n[graham]\nfeatures = 1\nbias = 1.5\n')
    record = json.loads(run("tune", posts, "--recipe", start, "--objective", objective, "-o", tuned).stdout)
    assert sign * record["after"] > sign * record["before"]
    recipe = load_recipe(str(tuned))
    assert recipe.graham.features == record["graham.features"] > 1
    assert (recipe.graham.bias, recipe.clues.function_words) == (1.5, False)
    assert json.loads(run("evaluate", posts, "--recipe", tuned).stdout)[measure] == pytest.approx(record["after"])
    assert (tmp_path / "b.sweeps.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_that_was_not_named_is_not_replaced(run, tmp_path):
    (tmp_path / "tuned.toml").write_text("# mine")
    posts = write_posts(tmp_path / "posts.jsonl", made_up())
    assert "tuned.toml exists" in run("tune", posts, status=2, cwd=tmp_path).stderr
    assert (tmp_path / "tuned.toml").read_text() == "# mine"


def test_settings_are_not_replaced_by_a_recipe(run, tmp_path):
    (config := tmp_path / "config.toml").write_text('[policies.adult]\nsexual = "allow"\n')
    posts = write_posts(tmp_path / "posts.jsonl", made_up())
    assert "other than a recipe" in run("tune", posts, "-o", config, status=2).stderr
