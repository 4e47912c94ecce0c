"""Fitting the clues' log-odds, on all posts and once more for each fold."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.fitted import ClueWeights, FittedScorer
from moderator.classifier.formulas import Evidence, logit, sigmoid
from moderator.classifier.recipes import Recipe
from moderator.classifier.table import KeyTable
from moderator.clues.hit_clues import CONTEXT, LOW_BITS
from moderator.parallel.workers import usable_cores
from moderator.training.corpus import FOLDS, Corpus
from moderator.training.design import Design, worth_a_weight
from moderator.training.logistic import Problem, fit_logistic

_PRIOR_POSTS = 20  # how many posts' worth of trust a prior's counted log-odds get
_CONTEXT_SCALE = 0.45  # what stands around a stop word, against the stop word itself
_CORRECTION_FREEDOM = 0.25  # a prior knows more than most forums' labels do, so a correction is held closer


class Targets(NamedTuple):
    """What to fit: a value and a weight for each unit, which is a post or a single passage."""

    unit: Ints  # of each passage
    values: Floats
    weights: Floats
    folds: Ints
    logit_offsets: Floats
    passage_scale: Floats | float = 1.0


class _Weights(NamedTuple):
    used: Flags  # by column
    fitted: Floats
    counted: Floats
    intercept: float


@dataclass(frozen=True)
class WeightFit:
    design: Design
    corpus: Corpus
    targets: Targets
    recipe: Recipe
    prior: ClueWeights | None
    # Labels that are no sample of the forum's traffic say nothing about how common harm is.
    keep_prior_intercept: bool

    def run(self) -> tuple[ClueWeights, Evidence]:
        """The weights, and each passage's scores under the weights that were fitted without its fold."""
        evidence = Evidence(*np.empty((2, len(self.design.post))))
        with ThreadPoolExecutor(usable_cores()) as threads:  # SciPy releases the GIL
            *_, whole = threads.map(lambda fold: self._fit(fold, evidence), [*range(FOLDS), None])
        return self._joined_with_prior(whole), evidence

    @cached_property
    def _prior_columns(self) -> _Weights:
        size = len(self.design.keys)
        columns = _Weights(np.zeros(size, bool), np.zeros(size), np.zeros(size), 0.0)
        if not self.prior:
            return columns
        found, rows = KeyTable.of(self.prior.keys).find(self.design.keys)
        columns.used[found] = True
        columns.fitted[found], columns.counted[found] = self.prior.fitted[rows], self.prior.counted[rows]
        return columns._replace(intercept=self.prior.intercept)

    @cached_property
    def _offsets(self) -> Floats:
        prior, targets = self._prior_columns, self.targets
        offsets: Floats = prior.intercept + targets.logit_offsets[targets.unit]
        if self.prior:
            offsets += self.design.matrix.passage_sums(prior.fitted.astype(np.float32))
        return offsets

    def _fit(self, fold: int | None, evidence: Evidence) -> _Weights:
        design, targets, settings, prior = self.design, self.targets, self.recipe.fit, self._prior_columns
        holding = design.holding if fold is None else design.holding - design.holding_by_fold[fold]
        rows = design.labels if fold is None else design.labels[self.corpus.folds != fold]
        rate = np.array([1, 0, settings.unsure])[rows].mean().clip(1e-4, 1 - 1e-4)
        posts, harm = holding.sum(0), holding[0] + settings.unsure * holding[2]
        trust = np.where(prior.used, _PRIOR_POSTS, settings.smoothing)
        expected = sigmoid(logit(rate) + prior.counted)
        counted = logit((trust * expected + harm) / (trust + posts)) - logit(rate)

        used = worth_a_weight(design.keys, posts) | prior.used
        by_kind = np.array([settings.characters, settings.words, settings.pairs, settings.stop_words])[design.keys & 3]
        by_kind[design.keys & LOW_BITS == CONTEXT] *= _CONTEXT_SCALE
        scale = (settings.base + settings.slope * np.abs(counted)) * by_kind * used
        weights = targets.weights if fold is None else targets.weights * (targets.folds != fold)
        problem = Problem(design.matrix, targets.unit, targets.values, weights, self._offsets, targets.passage_scale)
        fitted, intercept = fit_logistic(problem, scale, settings.c * (_CORRECTION_FREEDOM if self.prior else 1))
        intercept = prior.intercept + (0.0 if self.keep_prior_intercept else intercept)
        used &= (np.abs(fitted) >= settings.least_weight) | prior.used
        result = _Weights(used, prior.fitted + fitted, counted, intercept)
        if fold is not None:
            self._score_held_out(result, (targets.folds[targets.unit] == fold).nonzero()[0], evidence)
        return result

    def _score_held_out(self, weights: _Weights, passages: Ints, evidence: Evidence) -> None:
        used = weights.used
        scorer = FittedScorer.of(ClueWeights(self.design.keys[used], weights.fitted[used], weights.counted[used], 0.0))
        rank_of_column = np.full(len(used), -1, np.int32)
        rank_of_column[used] = scorer.rank
        scale = np.broadcast_to(self.targets.passage_scale, len(self.design.post))
        for some, (size, owners, columns) in self.design.matrix.entries(passages):
            ranks = rank_of_column.take(columns)
            held_out = scorer.ranked_evidence(owners[ranks >= 0], ranks[ranks >= 0], size, self.recipe)
            evidence.graham[some] = held_out.graham * scale[some] + weights.intercept
            evidence.robinson[some] = held_out.robinson

    def _joined_with_prior(self, weights: _Weights) -> ClueWeights:
        used = weights.used
        keys, fitted, counted = self.design.keys[used], weights.fitted[used], weights.counted[used]
        if prior := self.prior:
            keys, first = np.unique(np.append(keys, prior.keys), return_index=True)
            fitted = np.concatenate([fitted, prior.fitted], dtype=np.float64)[first]
            counted = np.concatenate([counted, prior.counted], dtype=np.float64)[first]
        return ClueWeights(keys, fitted, counted, weights.intercept)
