import numpy as np

from moderator.classifier.decisions import Thresholds
from moderator.nightly.paired import Answers, Comparison, has_jumped

LIMITS = Thresholds(0.2, 0.5)


def test_moved_verdicts_are_a_loss_though_the_order_is_the_same():
    scores = np.linspace(0, 0.55, 1000)
    comparison = Comparison(Answers(scores, LIMITS), Answers(scores + 0.3, LIMITS), scores >= 0.5)
    assert [loss.split(" fell")[0] for loss in comparison.losses(0.03)] == ["F1", "balanced accuracy"]


def test_a_loss_must_pass_both_the_margin_and_chance():
    def losses(harmful_posts, missed, margin):
        harmful = np.arange(10 * harmful_posts) < harmful_posts
        worse = harmful & (np.arange(len(harmful)) >= missed)
        return list(Comparison(Answers(harmful * 1.0, LIMITS), Answers(worse * 1.0, LIMITS), harmful).losses(margin))

    assert losses(500, 100, 0.03)
    assert not losses(500, 100, 0.3)
    assert not losses(5, 1, 0.03)


def test_a_jump_must_be_large_and_no_accident():
    def jumped(posts, before, after):
        return has_jumped(np.arange(posts) < before, np.arange(posts) < after, 1.5, 0.01)

    assert jumped(1000, 30, 70)
    assert not jumped(1000, 30, 50)
    assert not jumped(20, 1, 4)
