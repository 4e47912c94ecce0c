"""Fitting the screen: a small model on short runs of letters, which spares plainly harmless passages the full one."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from moderator.arrays import Flags, Floats
from moderator.categories import CATEGORIES
from moderator.classifier.decisions import Decision, Thresholds
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import Evidence, sigmoid
from moderator.classifier.model import Screen
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import worst_passages
from moderator.clues.reader import is_run
from moderator.training.categories import FittedCategory
from moderator.training.corpus import CLEAR, Corpus
from moderator.training.design import Design
from moderator.training.metrics import average_precision
from moderator.training.weights import Targets, WeightFit

_MOST_PRECISION_LOST = 0.001  # average precision, in cross-validation
_MOST_FLAGGED_LOST = 0.01  # the share of posts that the overall score flags, and that the screen would clear
_MOST_CATEGORY_LOST = 0.01  # the share of each category's posts that its model finds, and that the screen would clear
# The boldest cutoff that passes is partly luck. It is lowered by this many log-odds over √(harmful posts). A guess.
_CAUTION = 8.0
_FIT = {"base": 0.8, "slope": 0.0, "c": 2.0, "least_weight": 0.02}  # of those tried, these cleared the most


def fit_screen(
    design: Design,
    corpus: Corpus,
    judged: Flags,
    recipe: Recipe,
    full: Evidence,
    decision: Decision,
    thresholds: Thresholds,
    categories: Mapping[str, FittedCategory],
) -> tuple[Screen | None, Evidence]:
    """A screen that clears as much as it safely can, if any does; and the passages' scores with it in place."""
    post, eligible = design.post, ~design.has_stop_word

    def post_scores(evidence: Evidence) -> Floats:
        deciding, graham = worst_passages(evidence.graham, post, recipe.length_allowance)
        return decision.score(graham, evidence.robinson[deciding])

    # The screen learns to imitate the highest of the models' log-odds, each shifted so that their thresholds meet.
    risk = full.graham
    for head, evidence in categories.values():
        shift = _graham_to_flag(decision, thresholds, full) - _graham_to_flag(head.decision, head.thresholds, evidence)
        risk = np.maximum(risk, evidence.graham + shift)
    weights = (np.sign(corpus.weights) if categories else corpus.weights)[post] * eligible
    targets = Targets(np.arange(len(post)), sigmoid(risk), weights, corpus.folds[post], np.zeros(len(post)))
    # The counts are of the overall labels, so they must not steer a fit that speaks for the categories too.
    own_fit = replace(recipe.fit, **_FIT) if categories else recipe.fit
    runs = design.columns(is_run(design.keys, recipe.fit.screen))
    clue_weights, own = WeightFit(runs, corpus, targets, replace(recipe, fit=own_fit)).run()

    def screened(cleared: Flags) -> Evidence:
        return Evidence(np.where(cleared, own.graham, full.graham), np.where(cleared, own.robinson, full.robinson))

    harmful, unscreened = corpus.harmful[judged], post_scores(full)
    flagged = unscreened >= thresholds.review
    least_precision = average_precision(unscreened[judged], harmful) - _MOST_PRECISION_LOST if judged.any() else 0

    def found_by(name: str, cleared: Flags | None) -> int:
        flags = categories[name].scores(design, recipe, cleared) >= categories[name].head.thresholds.review
        return int(np.count_nonzero(flags & (corpus.grades[:, CATEGORIES.index(name)] == CLEAR)))

    least_found = {name: (1 - _MOST_CATEGORY_LOST) * found_by(name, None) for name in categories}

    def is_safe(cleared: Flags) -> bool:
        scores = post_scores(screened(cleared))
        return bool(
            np.count_nonzero(flagged & (scores < thresholds.review)) <= _MOST_FLAGGED_LOST * flagged.sum()
            and (not judged.any() or average_precision(scores[judged], harmful) >= least_precision)
            and all(found_by(name, cleared) >= least for name, least in least_found.items())
        )

    cutoffs = np.quantile(own.graham[eligible], np.arange(0.98, 0.2, -0.02)) if eligible.any() else np.empty(0)
    # Under `review` however high Robinson's score is, so that a cleared post is always `ok`.
    cutoffs = cutoffs[decision.score(cutoffs, np.full(len(cutoffs), own.robinson.max())) < thresholds.review]
    for cutoff in cutoffs.tolist():
        if is_safe(eligible & (own.graham < cutoff)):
            cutoff -= _CAUTION / float(np.sqrt(np.count_nonzero(corpus.harmful | (corpus.grades == CLEAR).any(1))))
            screen = Screen(FittedScorer.of(clue_weights), recipe.fit.screen, cutoff)
            return screen, screened(eligible & (own.graham < cutoff))
    return None, full


def _graham_to_flag(decision: Decision, thresholds: Thresholds, evidence: Evidence) -> float:
    """The Graham log-odds that as many passages reach as are flagged."""
    share = np.mean(decision.score(evidence.graham, evidence.robinson) >= thresholds.review)
    return float(np.quantile(evidence.graham, 1 - share))
