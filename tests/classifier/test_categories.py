import json
from functools import cache

import numpy as np
import pytest

from moderator import Moderator, Post
from moderator.categories import CATEGORIES
from moderator.classifier.heads import category_heads, joined_heads
from moderator.classifier.model_file import load_model
from moderator.resources import BUNDLED_MODEL, MODELS
from moderator.training.corpus import text_hashes

REFERENCE = [json.loads(line) for line in (MODELS / "reference.jsonl").read_text("utf-8").splitlines()]


@cache
def results(kind, **policy):
    moderator = Moderator.load(settings={"policies": {"default": policy}})
    return moderator.score_many([row["text"] for row in REFERENCE if row["kind"] == kind])


def test_the_bundled_model_was_not_trained_on_the_reference():
    hashes = text_hashes([row["text"] for row in REFERENCE])
    assert not np.isin(hashes, load_model(BUNDLED_MODEL)[0].trained_on).any()


@pytest.mark.parametrize("category", [name for name in CATEGORIES if name != "other"])
def test_each_category_is_found_and_named_in_posts_that_no_model_trained_on(category):
    found = [category in result["categories"] for result in results(category, profanity="review")]
    assert len(found) >= 50
    assert np.mean(found) >= 0.85


@pytest.mark.parametrize(("kind", "most_flagged"), [("near_miss", 0.12), ("ordinary", 0.02)])
def test_harmless_posts_pass(kind, most_flagged):
    verdicts = np.array([result["verdict"] for result in results(kind)])
    assert np.mean(verdicts != "ok") <= most_flagged
    assert np.mean(verdicts == "harmful") <= 0.01


def test_self_harm_is_not_removed():
    assert all(result["verdict"] != "harmful" for result in results("self_harm"))


def test_a_model_comes_apart_into_heads_and_together_again():
    model, _ = load_model(BUNDLED_MODEL)
    scorer, categories = joined_heads(model.scorer.weights(), category_heads(model))
    rows = model.scorer.table.find(scorer.table.keys[:-1])[1]
    assert len(rows) == len(scorer.table)
    assert np.array_equal(categories.fitted[scorer.rank], model.categories.fitted[model.scorer.rank[rows]])
    assert np.array_equal(categories.counted[scorer.rank], model.categories.counted[model.scorer.rank[rows]])
    assert np.array_equal(scorer.weights().fitted, model.scorer.weights().fitted)


def test_a_gloomy_nickname_does_not_make_every_post_urgent():
    words = "もう死にたい"
    as_text, as_name = Moderator.load().score_many([words, Post("今日はカレーを作りました", name=words)])
    assert (list(as_text["categories"]), as_name["verdict"]) == (["self_harm"], "ok")


@pytest.mark.parametrize("text", ["俺みたいなゴミは死ねばいいんだ", "俺はもう死ねばいいと思ってる"])
def test_a_death_wish_aimed_at_the_writer_is_self_harm_and_is_not_hidden(text):
    result = Moderator.load().score(text)
    assert (result["verdict"], "self_harm" in result["categories"]) == ("review", True)
