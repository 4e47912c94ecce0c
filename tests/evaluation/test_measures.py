from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderator.classifier.decisions import Thresholds
from moderator.evaluation import measures
from moderator.evaluation.measures import summary
from moderator.evaluation.outcomes import Outcome
from moderator.evaluation.thresholds import ThresholdRow


def outcome(scores, labels):
    score, harmful = np.array(scores, float), np.array(labels, bool)
    verdict = np.add(score >= 0.3, score >= 0.7, dtype=np.int8)
    family, thresholds = np.arange(len(score)), Thresholds(0.3, 0.7)
    return Outcome("made", harmful, family, verdict, score, score, score, {}, [], thresholds, None, 0.0)


SEVEN = outcome([0.9, 0.8, 0.75, 0.5, 0.4, 0.2, 0.1], [1, 0, 1, 1, 0, 0, 0])


def test_a_worked_example():
    record = summary(SEVEN)
    assert [record[key] for key in ("precision", "recall", "f1")] == pytest.approx([2 / 3] * 3)
    assert record["average_precision"] == pytest.approx((1 + 2 / 3 + 3 / 4) / 3)
    assert (record["min_bayes_error"], record["min_bayes_threshold"]) == (0.25, 0.5)
    assert record["confusion"] == {
        "harmful": {"ok": 0, "review": 1, "harmful": 2},
        "harmless": {"ok": 2, "review": 1, "harmful": 1},
    }


@given(st.lists(st.tuples(st.sampled_from([0, 0.2, 0.5, 0.8, 1]), st.booleans()), max_size=30))
def test_measures_match_their_definitions_with_tied_scores(rows):
    made = outcome(*zip(*rows, (0.5, True), (0.5, False), strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measures, "RESAMPLES", 3)
        record = summary(made)
    bad, good = made.score[made.harmful], made.score[~made.harmful]
    assert record["average_precision"] == pytest.approx(np.mean([made.harmful[made.score >= s].mean() for s in bad]))
    errors = {s: np.mean(bad < s) + np.mean(good >= s) for s in made.score}
    assert record["min_bayes_error"] == pytest.approx(min(errors.values()))
    assert errors[record["min_bayes_threshold"]] == pytest.approx(record["min_bayes_error"])


def test_intervals_are_binomial_and_copies_do_not_narrow_them():
    scores, labels = [0.9, 0.1] * 50 + [0.1] * 100, [1] * 100 + [0] * 100
    interval = summary(outcome(scores, labels))["intervals"]["recall"]
    assert interval == pytest.approx([0.402, 0.598], abs=0.015)
    copied = replace(outcome(scores * 9, labels * 9), family=np.tile(np.arange(200), 9))
    assert summary(copied)["intervals"]["recall"] == interval


def test_harmless_posts_alone_leave_measures_undefined():
    record = summary(outcome([0.1, 0.4], [0, 0]))
    assert {record[key] for key in (*measures.MEASURES, "min_bayes_threshold")} == {None}
    assert record["confusion"]["harmless"] == {"ok": 1, "review": 1, "harmful": 0}


def test_consequences_follow_the_base_rate():
    row = ThresholdRow("", Thresholds(0.3, 0.7), np.array([[1, 1, 2], [10, 1, 1], [1, 1, 2]]))
    assert row.per_10_000(None) == pytest.approx([1000, 500, 1000, 1500, 500])
    assert row.per_10_000(0.04) == pytest.approx([200, 600, 1200, 100 + 1200, 100])
