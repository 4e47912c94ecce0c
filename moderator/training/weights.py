"""Fitting the clues' log-odds, on all posts and once more for each fold."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import Evidence, logit, sigmoid
from moderator.classifier.recipes import Recipe
from moderator.clues.hit_clues import CONTEXT, LOW_BITS
from moderator.parallel.workers import usable_cores
from moderator.training.corpus import FOLDS, Corpus
from moderator.training.design import Design, worth_a_weight
from moderator.training.logistic import Problem, fit_logistic

_PRIOR_POSTS = 20  # how many posts' worth of trust a prior's counted log-odds get
_CONTEXT_SCALE = 0.45  # what stands around a stop word, against the stop word itself
_CORRECTION_FREEDOM = 0.25  # a prior knows more than most forums' labels do, so a correction is held closer
_LEAST_WEIGHT = 0.003  # most clues weigh less, and are left out of the model


class Targets(NamedTuple):
    """What to fit: a value and a weight for each unit, which is a post or a single passage."""

    unit: Ints  # of each passage
    values: Floats
    weights: Floats
    folds: Ints
    logit_offsets: Floats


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
    prior: FittedScorer | None
    # Labels that are no sample of the forum's traffic say nothing about how common harm is.
    keep_prior_intercept: bool

    def run(self) -> tuple[FittedScorer, Evidence]:
        """The scorer, and each passage's scores under the weights that were fitted without its fold."""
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
        found, rows = self.prior.table.find(self.design.keys)
        ranks = self.prior.rank[rows]
        columns.used[found] = True
        columns.fitted[found], columns.counted[found] = self.prior.fitted[ranks], self.prior.counted[ranks]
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
        rows = self.corpus.rows if fold is None else self.corpus.rows[self.corpus.folds != fold]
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
        problem = Problem(design.matrix, targets.unit, targets.values, weights, self._offsets)
        fitted, intercept = fit_logistic(problem, scale, settings.c * (_CORRECTION_FREEDOM if self.prior else 1))
        intercept = prior.intercept + (0.0 if self.keep_prior_intercept else intercept)
        used &= (np.abs(fitted) >= _LEAST_WEIGHT) | prior.used
        result = _Weights(used, prior.fitted + fitted, counted, intercept)
        if fold is not None:
            self._score_held_out(result, (targets.folds[targets.unit] == fold).nonzero()[0], evidence)
        return result

    def _score_held_out(self, weights: _Weights, passages: Ints, evidence: Evidence) -> None:
        used = weights.used
        scorer = FittedScorer.of(self.design.keys[used], weights.fitted[used], weights.counted[used], weights.intercept)
        rank_of_column = np.full(len(used), -1, np.int32)
        rank_of_column[used] = scorer.rank
        for some, (size, owners, columns) in self.design.matrix.entries(passages):
            ranks = rank_of_column.take(columns)
            held_out = scorer.ranked_evidence(owners[ranks >= 0], ranks[ranks >= 0], size, self.recipe)
            evidence.graham[some], evidence.robinson[some] = held_out.graham, held_out.robinson

    def _joined_with_prior(self, weights: _Weights) -> FittedScorer:
        used = weights.used
        keys, fitted, counted = self.design.keys[used], weights.fitted[used], weights.counted[used]
        if prior := self.prior:
            keys, first = np.unique(np.append(keys, prior.table.keys[:-1]), return_index=True)
            fitted = np.concatenate([fitted, prior.fitted[prior.rank]], dtype=np.float64)[first]
            counted = np.concatenate([counted, prior.counted[prior.rank]], dtype=np.float64)[first]
        return FittedScorer.of(keys, fitted, counted, weights.intercept)
