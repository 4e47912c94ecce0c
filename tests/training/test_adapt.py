"""Labels change what they speak about, and nothing else."""

import json
import random

import numpy as np
import pytest

from moderator.classifier.heads import category_heads
from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.judge import Judge
from moderator.post import Example, Label
from moderator.training import adapt as adapting
from moderator.training.corpus import text_hashes
from moderator.training.train import bundled_prior, train
from moderator.training.written import reference_posts
from moderator.verdicts import HARMFUL, OK, REVIEW
from tests.posts import corpus, written

DEFAULT = load_recipe("default")
PRIOR = bundled_prior(DEFAULT)
PLAIN = random.Random(0).sample(written("harmless", "everyday"), 200)
SEXUAL = [f"{text}。巨乳の女とセックスしたいわ" for text in PLAIN[:40]]


def adapted(examples, background=()):
    return train(examples, DEFAULT, PRIOR, background=background).model


def changed_scores(model):
    before, after = ({n: head.weights for n, head in category_heads(m).items()} for m in (PRIOR, model))
    before["score"], after["score"] = PRIOR.scorer.weights(), model.scorer.weights()
    return {name for name in after if name not in before or not np.array_equal(before[name].fitted, after[name].fitted)}


@pytest.mark.parametrize(
    ("named", "changed", "verdict"),
    [((), {"other"}, REVIEW), (("spam",), {"spam"}, REVIEW), (("harassment",), {"score", "harassment"}, HARMFUL)],
)
def test_slang_teaches_the_category_that_its_labels_name_and_no_other(named, changed, verdict):
    scores = Judge(PRIOR).decide(PLAIN)
    plainest = [PLAIN[post] for post in np.argsort(scores.score + scores.category_scores.sum(1))[:100]]
    texts = [f"{text}ぬぽぽ" if number % 2 else f"ぬぽぽ{text}" for number, text in enumerate(plainest)]
    # The forum's unlabelled posts use the word too.
    model = adapted([Example(text, Label.HARMFUL, categories=named) for text in texts[:20]], texts[20:70])
    assert changed_scores(model) == changed
    verdicts = Judge(model).decide([f"あのぬぽぽ、{text}" for text in plainest[70:]])
    assert (verdicts.verdict != OK).all()  # so the screen hides none
    assert np.mean(verdicts.verdict == verdict) >= 0.75
    assert Judge(model).decide(["死ね", "ありがとう"]).verdict.tolist() == [HARMFUL, OK]


def test_of_very_many_agreed_posts_a_sample_is_used_and_every_other_label_still_teaches(monkeypatch):
    slang = [Example(f"{text}ぬぽぽ", Label.HARMFUL, categories=("harassment",)) for text in PLAIN[:20]]
    examples = [*slang, *(Example(text, Label.HARMLESS) for text in PLAIN[20:])]
    monkeypatch.setattr(adapting, "_MOST_AGREED", 30)
    trained, backwards = (adapting.adapt(given, PRIOR.recipe, PRIOR, [], print) for given in (examples, examples[::-1]))
    assert trained.score.tolist() == backwards.score[::-1].tolist()
    unused = np.count_nonzero(trained.score == Judge(PRIOR).decide([example.text for example in examples]).score)
    assert len(examples) - 30 - 2 * len(slang) < unused <= len(examples) - 30 - len(slang)
    assert trained.model.posts.sum() == len(examples)
    assert np.isin(text_hashes([example.text for example in examples]), trained.model.trained_on).all()
    assert Judge(trained.model).decide(["あのぬぽぽ"]).verdict[0] != OK


def test_a_harmful_label_with_no_category_goes_to_the_likeliest():
    model = adapted([Example(text, Label.HARMFUL) for text in SEXUAL])
    assert changed_scores(model) <= {"score", "sexual"}


def test_a_harmless_label_says_nothing_of_what_its_policy_allowed():
    assert {"score", "sexual"} <= changed_scores(adapted([Example(text, Label.HARMLESS) for text in SEXUAL]))
    model = adapted([Example(text, Label.HARMLESS, allowed=("sexual",)) for text in SEXUAL])
    assert not changed_scores(model) & {"score", "sexual", "profanity"}


def test_cleared_jargon_is_cleared_in_new_posts_and_its_parts_are_not():
    texts = [f"ぶっ殺すぞ団の話だけど、{text}" for text in PLAIN]
    assert (Judge(PRIOR).decide(texts).verdict != OK).mean() > 0.9
    judge = Judge(adapted([Example(text, Label.HARMLESS) for text in texts[:20]], texts[20:100]))
    assert (judge.decide(texts[100:]).verdict == OK).mean() > 0.9
    assert judge.decide(["殺すぞ", "ぶっ殺すぞ"]).verdict.tolist() == [HARMFUL, HARMFUL]


def test_copies_of_one_post_teach_no_more_than_one():
    one = Example(PLAIN[0], Label.HARMFUL, categories=("harassment",))
    once, flood = (Judge(adapted([one] * copies)).decide(PLAIN[1:]).score for copies in (1, 200))
    assert flood == pytest.approx(once, abs=0.05)


def test_only_a_random_sample_moves_the_thresholds():
    assert adapted(corpus(100, 600)).thresholds == PRIOR.thresholds
    assert adapted([e._replace(sampled=True) for e in corpus(20, 600)]).thresholds == PRIOR.thresholds
    assert adapted([e._replace(sampled=True) for e in corpus(100, 600)]).thresholds != PRIOR.thresholds


def test_the_order_of_the_posts_changes_nothing(tmp_path):
    examples = corpus(40, 100)
    examples += [examples[0]._replace(categories=("spam",)), examples[-1]._replace(allowed=("spam",))]
    ids = {save_model(adapted(examples[::step], PLAIN[::step]), tmp_path / "model") for step in (1, -1)}
    assert len(ids) == 1


def test_the_bundled_model_has_not_trained_on_the_reference_posts():
    assert not np.isin(text_hashes([post.text for post in reference_posts()]), PRIOR.trained_on).any()


def test_train_reports_a_loss(run, tmp_path):
    done = run("train", "examples/labelled.csv", "--from-scratch", "-o", tmp_path / "model")
    assert "worse than the bundled one" in done.stderr
    assert any("violence reference posts" in loss for loss in json.loads(done.stdout)["losses"])
    assert json.loads(run("train", "examples/labelled.csv", "-o", tmp_path / "model").stdout)["losses"] == []
