import json
import os
import random

import numpy as np
import pytest
from libsvm.svmutil import svm_predict, svm_train

from moderator import ModeratorError
from moderator.classifier.counted import CountedScorer
from moderator.classifier.counts import count_posts
from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import Svm, load_recipe
from moderator.clues import reader as clue_reading
from moderator.clues.reader import reader_for
from moderator.judge import Judge
from moderator.parallel import workers
from moderator.post import Example, Label
from moderator.training.corpus import Corpus
from moderator.training.metrics import average_precision
from moderator.training.svm import MAX_SVM_ROWS, choose_thresholds, fit_svm, svm_sample
from moderator.training.train import train
from tests.posts import corpus, sentences

DEFAULT, PAPER = load_recipe("default"), load_recipe("paper")


def write(path, examples):
    path.write_text("".join(json.dumps({"text": e.text, "label": e.label}) + "\n" for e in examples))
    return path


def counts_of(examples, recipe):
    return count_posts([e.text for e in examples], [e.label for e in examples], recipe.clues)


@pytest.mark.parametrize("options", [[], ["--from-scratch"], ["--recipe", "paper"]])
def test_the_same_posts_in_any_order_under_any_hash_seed_give_the_same_file(run, tmp_path, options):
    examples = corpus() + corpus()[:5] + [Example("どうかな", Label.UNSURE)]
    for seed in "1", "2":
        random.Random(seed).shuffle(examples)
        source = write(tmp_path / "posts.jsonl", examples)
        run("train", source, "-o", tmp_path / seed, *options, env=os.environ | {"PYTHONHASHSEED": seed})
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    assert json.loads(run("score", "--model", tmp_path / "1", stdin="お茶\n").stdout)["verdict"]


@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=["default", "paper"])
def test_training_from_a_dictionary_gives_the_same_model_and_uses_it(tmp_path, recipe):
    examples = corpus()

    def model_id(counts):
        return save_model(train(examples, recipe, counts=counts).model, tmp_path / "model")

    assert model_id(counts_of(examples, recipe)) == model_id(None) != model_id(counts_of(examples * 2, recipe))


def test_reading_posts_on_workers_gives_the_same_model(tmp_path, monkeypatch):
    expected = save_model(train(corpus(), DEFAULT).model, tmp_path / "model")
    monkeypatch.setattr(clue_reading, "BATCH_CHARACTERS", 500)
    monkeypatch.setattr(workers, "_CHARACTERS_WORTH_SPAWNING", 0)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_A_POOL", 0)
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    assert save_model(train(corpus(), DEFAULT).model, tmp_path / "model") == expected


def test_the_default_recipe_learns_to_judge_posts_that_it_has_not_seen():
    examples = corpus(150, 370)
    seen, unseen = examples[:100] + examples[400:], examples[100:400]  # a sixth of the unseen posts are harmful
    scores = Judge(train(seen, DEFAULT).model).decide([e.text for e in unseen]).score
    assert average_precision(scores, np.array([e.label == Label.HARMFUL for e in unseen])) > 0.6


@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=["default", "paper"])
def test_random_labels_look_random_to_cross_fitting_even_with_copies(recipe):
    draw = random.Random(0)
    examples = [Example(e.text, draw.choice([Label.HARMFUL, Label.HARMLESS])) for e in corpus()] * 2
    harmful = np.array([e.label == Label.HARMFUL for e in examples])
    trained = train(examples, recipe)
    assert average_precision(trained.robinson, harmful) < 0.62
    assert average_precision(trained.score, harmful) < 0.62  # only this one depends on the fitted weights


def test_leaving_a_post_out_equals_counting_without_it_and_its_copies():
    examples = corpus()
    examples += examples[:1]
    rest = counts_of(examples[1:-1], PAPER)
    reader = reader_for(PAPER.clues)
    clues, _ = reader.clues(reader.passages([examples[0].text]))
    expected = CountedScorer.of(rest.keys, *rest.holding[:2], tuple(rest.posts[:2])).evidence(clues, 1, PAPER)
    assert train(examples, PAPER).robinson[0] == pytest.approx(expected.robinson[0], abs=1e-12)


def test_copies_and_groups_share_a_fold():
    linked = [Example("ｱｲｳ", Label.HARMFUL), Example("アイウ", Label.HARMLESS, "a"), Example("別", Label.HARMLESS, "a")]
    folded = Corpus.of(linked + corpus())
    assert len(set(folded.folds[folded.given_at < 3])) == 1
    assert np.bincount(folded.folds[folded.harmful]).min() >= 12


@pytest.mark.parametrize("examples", [corpus(0, 50), corpus(50, 0), corpus(3, 3), corpus(1, 1) * 30])
def test_too_little_data_says_what_is_needed(examples):
    with pytest.raises(ModeratorError, match=r"needs at least \d+ different harmful posts and 10 different harmless"):
        train(examples, DEFAULT)


def test_our_svm_decides_as_libsvm_does():
    draw = np.random.default_rng(0)
    harmful = draw.random(400) < 0.3
    features = draw.normal(0.3 + 0.3 * harmful[:, None], 0.15, (400, 2))
    labels = np.where(harmful, 1.0, -1.0)
    _, _, margins = svm_predict(labels, features, svm_train(labels, features, "-q -g 1024 -c 2"), "-q")
    assert fit_svm(*features.T, harmful, Svm()).margin(*features.T) == pytest.approx(np.ravel(margins), abs=1e-9)


def test_the_svms_sample_is_bounded_and_keeps_a_rare_label():
    harmful = np.arange(500_000) < 30
    sample = svm_sample(harmful)
    assert len(sample) <= MAX_SVM_ROWS
    assert harmful[sample].sum() == 30


def test_review_is_set_to_miss_a_tenth():
    harmful = np.arange(2000) < 200
    scores = 1 / (1 + np.exp(-np.random.default_rng(0).normal(3 * harmful - 3, 1.5)))
    thresholds = choose_thresholds(scores, harmful)
    assert (scores[harmful] < thresholds.review).sum() == 20
    assert thresholds.review < thresholds.harmful


def test_a_log_of_removed_posts_is_enough_with_a_background(run, tmp_path):
    plain = sentences("harmless", "everyday")
    (tmp_path / "removed.txt").write_text("".join(f"{text}もげら\n" for text in plain[:100]), "utf-8")
    (tmp_path / "ordinary.txt").write_text("\n".join(plain[100:450]), "utf-8")
    command = "train", tmp_path / "removed.txt", "--label", "harmful", "-o", tmp_path / "model"
    assert "--background" in run(*command, "--from-scratch", status=2).stderr
    run(*command, "--background", tmp_path / "ordinary.txt")
    scored = run("score", "--model", tmp_path / "model", stdin="\n".join(["あいつはもげらだ", *plain[450:]])).stdout
    slang, *ordinary = (json.loads(line)["verdict"] for line in scored.splitlines())
    assert slang != "ok"
    assert ordinary.count("ok") > 0.9 * len(ordinary)


def test_train_reports_bad_rows_and_never_overwrites_its_input(run, tmp_path):
    source = write(tmp_path / "posts.jsonl", corpus())
    source.write_text(source.read_text() + "{broken\n")
    assert "also an input" in run("train", source, "-o", source, status=2).stderr
    (tmp_path / "model").write_text("an older model")
    done = run("train", source, "-o", tmp_path / "model", "--force", status=1)
    assert "line 361" in done.stderr
    assert json.loads(done.stdout)["harmful"] == 60
