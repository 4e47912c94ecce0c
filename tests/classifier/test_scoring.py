from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderator import Moderator, ModeratorError
from moderator.classifier.formulas import logit
from moderator.classifier.model_file import load_model, save_model
from moderator.classifier.recipes import load_recipe
from moderator.config import current_model_pointer
from moderator.judge import Judge
from moderator.resources import BUNDLED_MODEL
from moderator.training.train import train
from tests.posts import corpus, sentences

PIECES = [
    "死ね",
    "ｸｽﾞ",
    "韓国人",
    "パチンコ",
    "お前",
    "は",
    "今日は晴れです。",
    "\n",
    " ",
    "…",
    "😀",
    "\0",
    "\u200b",
    "ﾞ",
    "a",
]
posts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text(max_size=30)


@cache
def classifier(name):
    return Judge(load_model(BUNDLED_MODEL)[0] if name == "bundled" else train(corpus(), load_recipe(name)).model)


@pytest.mark.parametrize("name", ["bundled", "paper"])
@given(st.lists(posts, max_size=8))
def test_a_posts_result_depends_on_neither_its_batch_nor_explaining(name, batch):
    explained = classifier(name).decide(batch, explain=True).results()
    assert explained == [classifier(name).decide([post], explain=True).results()[0] for post in batch]
    plain = classifier(name).decide(batch).results()
    assert all(result.items() <= full.items() for result, full in zip(plain, explained, strict=True))
    for post, result in zip(batch, explained, strict=True):
        assert all(0 <= result[key] <= 1 for key in ("score", "graham", "robinson"))
        assert all(post[start:end] == clue["text"] for clue in result["clues"] for start, end in clue["spans"])


@pytest.mark.parametrize("name", ["bundled", "paper"])
def test_a_large_batch_gives_the_same_numbers_as_single_posts(name):
    texts = sentences("harmful") + sentences("harmless")
    together = classifier(name).decide(texts).results()
    assert together[::20] == [classifier(name).decide([text]).results()[0] for text in texts[::20]]


def test_spans_point_into_the_post_as_it_was_written():
    post = "…㍿\u200b韓国人の店、ｷﾁｶﾞｲ"
    clue = Moderator.load().score(post, explain=True)["clues"][0]
    assert clue["text"].endswith("ｷﾁｶﾞｲ")
    assert clue["spans"][0][1] == len(post)


def test_a_clues_weight_is_what_it_adds_to_grahams_log_odds():
    result = Moderator.load().score("死ね", explain=True)
    added = logit(np.array(result["graham"])) - classifier("bundled").model.scorer.intercept
    assert [clue["weight"] for clue in result["clues"]] == [pytest.approx(added, abs=0.001)]


@pytest.mark.parametrize("name", ["bundled", "paper"])
def test_an_empty_post_is_ok_and_an_oversized_one_has_no_verdict(name):
    empty, blank, huge, after = classifier(name).decide(["", " \n", "あ" * 333_334, "お茶"]).results()
    assert empty["verdict"] == blank["verdict"] == "ok"
    assert huge == {"error": "the post is over the limit of 1,000,000 bytes"}
    assert "verdict" in after


def test_all_pairs_refuse_a_post_of_too_many_words():
    wordy = " ".join(map(str, range(2001)))
    refused, after = classifier("paper").decide([wordy, "お茶"]).results()
    assert "too many to pair" in refused["error"]
    assert "verdict" in after
    assert "verdict" in classifier("bundled").decide([wordy]).results()[0]


def test_stronger_evidence_never_lowers_the_score():
    graham, robinson = np.meshgrid(np.linspace(-80, 200, 500), np.linspace(0.001, 0.999, 200))
    scores = classifier("bundled").model.decision.score(graham.ravel(), robinson.ravel()).reshape(graham.shape)
    assert min(np.diff(scores, axis=0).min(), np.diff(scores, axis=1).min()) > -1e-12
    assert scores.min() < 0.001 < 0.999 < scores.max()


def test_added_and_exempt_terms_take_effect_with_no_restart(home):
    moderator = Moderator.load()
    assert [result["verdict"] for result in moderator.score_many(["ぬぽぽ祭り", "死ね"])] == ["ok", "harmful"]
    (home / "config.toml").write_text('[stop_words]\nadd = ["ぬぽぽ"]\nexempt = ["死ね"]\n', "utf-8")
    results = moderator.score_many(["ぬぽぽ祭り", "ヌ ポ ポ", "死ね", "殺すぞ ぬぽぽ"], explain=True)
    assert [result["verdict"] for result in results] == ["review", "review", "ok", "harmful"]
    assert results[0]["clues"][0]["spans"] == [[0, 3]]


def test_thresholds_in_the_config_overrule_the_models(home):
    (home / "config.toml").write_text("[thresholds]\nharmful = 1.0\n")
    assert Moderator.load().score("死ね")["verdict"] == "review"
    (home / "config.toml").write_text("[thresholds]\nharmful = 0.2\nreview = 0.5\n")
    with pytest.raises(ModeratorError, match="review must not be above harmful"):
        Moderator.load()


def test_a_newly_current_model_is_picked_up():
    moderator, pointer = Moderator.load(), current_model_pointer()
    pointer.parent.mkdir()
    model_id = save_model(classifier("paper").model, pointer.with_name("new.model"))
    pointer.write_text("new.model\n")
    assert moderator.model_id == model_id


@pytest.mark.parametrize("wrong", [None, b"bytes", 1.5])
def test_what_is_not_text_is_an_error_among_the_results(wrong):
    results = Moderator.load().score_many(["お茶", wrong])
    assert results[0]["verdict"] == "ok"
    assert list(results[1]) == ["error"]
