"""Fitting the clues' log-odds, on all posts and once more for each fold."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.fitted import ClueWeights, FittedScorer
from moderator.classifier.formulas import Evidence, logit
from moderator.classifier.recipes import Fit, Recipe
from moderator.clues.hit_clues import CONTEXT, LOW_BITS
from moderator.parallel.workers import usable_cores
from moderator.training.corpus import FOLDS, Corpus
from moderator.training.design import Design, worth_a_weight
from moderator.training.logistic import LogisticProblem, fit_logistic

_CONTEXT_SCALE = 0.45  # what stands around a stop word, against the stop word itself


class Targets(NamedTuple):
    """What to fit: a value and a weight for each unit, which is a post or a single passage."""

    unit: Ints  # of each passage
    values: Floats
    weights: Floats
    folds: Ints
    logit_offsets: Floats
    passage_scale: Floats | float = 1.0


class FittedWeights(NamedTuple):
    weights: ClueWeights
    by_fold: list[ClueWeights]  # each fitted without that fold
    evidence: Evidence  # each passage's scores under the weights that were fitted without its fold


@dataclass(frozen=True)
class WeightFit:
    design: Design
    corpus: Corpus
    targets: Targets
    recipe: Recipe

    def run(self) -> FittedWeights:
        evidence = Evidence(*np.empty((2, len(self.design.post))))
        with ThreadPoolExecutor(usable_cores()) as threads:  # SciPy releases the GIL
            *by_fold, whole = threads.map(lambda fold: self._fit(fold, evidence), [*range(FOLDS), None])
        return FittedWeights(whole, by_fold, evidence)

    def _fit(self, fold: int | None, evidence: Evidence) -> ClueWeights:
        design, targets, settings = self.design, self.targets, self.recipe.fit
        holding = design.holding if fold is None else design.holding - design.holding_by_fold[fold]
        rows = design.labels if fold is None else design.labels[self.corpus.folds != fold]
        rate = np.array([1, 0, settings.unsure])[rows].mean().clip(1e-4, 1 - 1e-4)
        posts, harm = holding.sum(0), holding[0] + settings.unsure * holding[2]
        counted = logit((settings.smoothing * rate + harm) / (settings.smoothing + posts)) - logit(rate)

        used = worth_a_weight(design.keys, posts)
        scale = (settings.base + settings.slope * np.abs(counted)) * kind_scale(design.keys, settings) * used
        weights = targets.weights if fold is None else targets.weights * (targets.folds != fold)
        offsets = targets.logit_offsets[targets.unit]
        problem = LogisticProblem(design.matrix, targets.unit, targets.values, weights, offsets, targets.passage_scale)
        fitted, intercept = fit_logistic(problem, scale, settings.c)
        used &= np.abs(fitted) >= settings.least_weight
        result = ClueWeights(design.keys[used], fitted[used], counted[used], intercept)
        if fold is not None:
            self._score_held_out(result, used, (targets.folds[targets.unit] == fold).nonzero()[0], evidence)
        return result

    def _score_held_out(self, weights: ClueWeights, used: Flags, passages: Ints, evidence: Evidence) -> None:
        """`used` are the columns that have weights."""
        scorer = FittedScorer.of(weights._replace(intercept=0.0))
        rank_of_column = np.full(len(used), -1, np.int32)
        rank_of_column[used] = scorer.rank
        scale = np.broadcast_to(self.targets.passage_scale, len(self.design.post))
        for some, (size, owners, columns) in self.design.matrix.entries(passages):
            ranks = rank_of_column.take(columns)
            held_out = scorer.ranked_evidence(owners[ranks >= 0], ranks[ranks >= 0], size, self.recipe)
            evidence.graham[some] = held_out.graham * scale[some] + weights.intercept
            evidence.robinson[some] = held_out.robinson


def kind_scale(keys: Ints, settings: Fit) -> Floats:
    """How freely each clue may take a weight, by its kind."""
    scale: Floats = np.array([settings.characters, settings.words, settings.pairs, settings.stop_words])[keys & 3]
    scale[keys & LOW_BITS == CONTEXT] *= _CONTEXT_SCALE
    return scale
