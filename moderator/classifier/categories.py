"""The category models. Each has the overall model's shape, and all share its table of clues."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from moderator.arrays import Floats, Int32s, Ints, leading, ranges, run_starts
from moderator.classifier import formulas
from moderator.classifier.decisions import GridDecision, Thresholds
from moderator.classifier.recipes import Recipe

# Log-odds are stored as whole numbers of these steps, which keeps the model small and makes sums exact.
FITTED_STEP = 1 / 2048
COUNTED_STEP = 1 / 12

_USUAL_LENGTH = 28  # characters: a passage this long is not scaled
_LENGTH_PADDING = 3  # keeps the scale of a one-word passage moderate
# Robinson's score is costly. It is not worked out where Graham's alone gives less than this share of `review`.
_NEGLIGIBLE_SHARE = 0.15


@dataclass(frozen=True)
class CategoryModel:
    name: str
    intercept: float
    decision: GridDecision
    thresholds: Thresholds


@dataclass(frozen=True)
class Categories:
    """A clue's row in both arrays is its rank in the overall scorer. A model that does not use it has zeros there."""

    models: tuple[CategoryModel, ...]  # most urgent first
    fitted: NDArray[np.int16]  # (n_clues, n_categories): fitted log-odds, in FITTED_STEPs
    counted: NDArray[np.int8]  # (n_clues, n_categories): counted log-odds, in COUNTED_STEPs

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(model.name for model in self.models)

    @cached_property
    def _intercepts(self) -> Floats:
        return np.array([model.intercept for model in self.models])

    @cached_property
    def _floors(self) -> tuple[Floats, Floats]:
        """For each category, the Graham log-odds under which its score is negligible, and the score there."""
        floors = []
        for model in self.models:
            axis = model.decision.graham_axis
            scores = model.decision.score(axis, np.full(len(axis), 0.5))
            row = max(int(scores.searchsorted(_NEGLIGIBLE_SHARE * model.thresholds.review)) - 1, 0)
            floors.append((axis[row], scores[row]))
        graham, score = np.array(floors).T
        return graham, score

    def graham(self, owner: Ints, rank: Ints, lengths: Ints, recipe: Recipe) -> Floats:
        """Shape (n_passages, n_categories). `owner` and `rank` list each passage's distinct clues, by passage."""
        sums = np.zeros((len(lengths), len(self.models)))
        first = run_starts(owner).nonzero()[0]
        sums[owner[first]] = np.add.reduceat(self.fitted.take(rank, 0), first, dtype=np.int32)
        sums *= (FITTED_STEP * length_scale(lengths, recipe))[:, None]
        return sums + self._intercepts

    def log_odds(self, ranks: Int32s, name: str) -> Floats:
        """These clues' fitted log-odds in one category."""
        log_odds: Floats = self.fitted[ranks, self.names.index(name)] * FITTED_STEP
        return log_odds

    def scores(self, graham: Floats, passage: Ints, owner: Ints, rank: Ints, recipe: Recipe) -> Floats:
        """`graham` and `passage`, shape (n_posts, n_categories), are each post's deciding passage in each category."""
        floor, least = self._floors
        # Under the floor a score only has to keep posts in order, so it follows Graham's log-odds alone.
        scores: Floats = least * np.exp(np.minimum(graham - floor, 0))
        columns, posts = (graham > floor).T.nonzero()
        if not len(posts):
            return scores
        robinson = self._robinson(passage[posts, columns], columns, owner, rank, recipe)
        for column in set(columns.tolist()):
            own = columns == column
            scores[posts[own], column] = self.models[column].decision.score(graham[posts[own], column], robinson[own])
        return scores

    def _robinson(self, passages: Ints, columns: Ints, owner: Ints, rank: Ints, recipe: Recipe) -> Floats:
        """Robinson's score of each passage in one category, from its most extreme counted log-odds."""
        starts = owner.searchsorted(passages)
        sizes = owner.searchsorted(passages, "right") - starts
        cells = rank.take(ranges(starts, sizes)) * len(self.models) + columns.repeat(sizes)
        counted = self.counted.take(cells).astype(np.int64)
        # One sort orders them by passage and then by extremeness. The low byte carries the value itself.
        packed = (np.arange(len(passages)).repeat(sizes) << 16 | (128 - abs(counted)) << 8 | counted + 128)[
            counted != 0
        ]
        packed.sort()
        if recipe.robinson.features and len(packed) > recipe.robinson.features:
            packed = packed[leading(packed >> 16, recipe.robinson.features)]
        log_odds = ((packed & 255) - 128) * COUNTED_STEP
        log_f = np.log(formulas.sigmoid(log_odds))
        return formulas.robinson(packed >> 16, log_f, log_f - log_odds, len(passages), recipe.robinson)


def length_scale(lengths: Ints, recipe: Recipe) -> Floats:
    """What a passage's sum of log-odds is multiplied by: each word says more in a short post than in a long one."""
    scale: Floats = (_USUAL_LENGTH / (lengths + _LENGTH_PADDING)) ** recipe.categories.length_exponent
    return scale
