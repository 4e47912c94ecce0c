"""Fitting one model for each category that the labels name often enough."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from moderator.arrays import Floats
from moderator.categories import CATEGORIES, URGENT
from moderator.classifier.categories import length_scale
from moderator.classifier.counts import LABEL_ROW
from moderator.classifier.decisions import Thresholds
from moderator.classifier.heads import Head
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import worst_passages
from moderator.post import Label
from moderator.training.corpus import BORDERLINE, CLEAR, UNKNOWN, Corpus
from moderator.training.design import Design
from moderator.training.svm import fit_grid
from moderator.training.weights import FittedWeights, Targets, WeightFit

LEAST_POSTS = 30  # of a category, to learn it from scratch. A guess
_LEAST_TO_CALIBRATE_ON = 200  # representative posts of a category; with fewer, its score is calibrated on all posts
# Larger offsets keep a rare category's model from learning that posts in the forum's own style never hold it.
_RARE_OFFSET_SCALE = 1.5
_OWN_SETTINGS = "c", "words", "pairs", "stop_words", "least_weight"
_TARGETS = np.array([0, 0.1, 0.6, 1])  # by grade
# A miss costs most in the urgent categories; and real defamation is terser, and scores lower, than the written kind.
_FOR_RECALL = URGENT | {"defamation"}


class FittedCategory(NamedTuple):
    head: Head
    fit: FittedWeights

    def scores(self, design: Design, recipe: Recipe) -> Floats:
        """Each post's cross-fitted score."""
        evidence = self.fit.evidence
        deciding, worst = worst_passages(evidence.graham, design.post, recipe.categories.length_allowance)
        return self.head.decision.score(worst, evidence.robinson[deciding])


def fit_categories(
    corpus: Corpus, design: Design, recipe: Recipe, progress: Callable[[str], None]
) -> dict[str, FittedCategory]:
    fitted = {}
    for name, grades in zip(CATEGORIES, corpus.grades.T, strict=True):
        clear = grades == CLEAR
        if corpus.distinct(clear) >= LEAST_POSTS and len(np.unique(corpus.folds[clear])) > 1 and (grades == 0).any():
            progress(f"Fitting the category {name}")
            fitted[name] = _fit_category(name, corpus, design, recipe)
    return fitted


def _fit_category(name: str, corpus: Corpus, design: Design, recipe: Recipe) -> FittedCategory:
    grades, settings = corpus.grades[:, CATEGORIES.index(name)], recipe.categories
    clear, known = grades == CLEAR, grades != UNKNOWN
    judged = known & (grades != BORDERLINE)
    if corpus.distinct(clear & corpus.representative) >= _LEAST_TO_CALIBRATE_ON:
        judged &= corpus.representative
        # Written posts count for more than in the overall score: they hold the contempt that has no slur in it.
        weights, offsets, review = np.sqrt(corpus.weights), corpus.logit_offsets, settings.review_if_common
        own = replace(recipe.fit, least_weight=settings.least_weight / 2)
    else:  # the forum holds too little of it, so the other posts count in full
        weights, offsets = np.sign(corpus.weights), _RARE_OFFSET_SCALE * corpus.logit_offsets
        review = settings.review_for_recall if name in _FOR_RECALL else settings.review
        own = replace(recipe.fit, **{key: getattr(settings, key) for key in _OWN_SETTINGS})
    labels = np.full(len(corpus), LABEL_ROW[Label.HARMLESS])
    labels[clear], labels[grades == BORDERLINE] = LABEL_ROW[Label.HARMFUL], LABEL_ROW[Label.UNSURE]

    scale = length_scale(design.lengths, recipe)
    targets = Targets(design.post, _TARGETS[grades] * known, weights * known, corpus.folds, offsets, scale)
    fit = WeightFit(design.relabelled(labels, corpus.folds), corpus, targets, replace(recipe, fit=own)).run()
    evidence = fit.evidence

    deciding, graham = worst_passages(evidence.graham, design.post, settings.length_allowance)
    decision = fit_grid(graham[judged], evidence.robinson[deciding][judged], clear[judged], recipe.svm)
    return FittedCategory(Head(fit.weights, decision, Thresholds(review, max(review, settings.harmful))), fit)
