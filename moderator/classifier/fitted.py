"""Graham's and Robinson's scores from fitted probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moderator.arrays import Float32s, Floats, Int32s, Ints, leading, ranking, sorted_pairs
from moderator.classifier import formulas
from moderator.classifier.formulas import Evidence
from moderator.classifier.recipes import Recipe
from moderator.classifier.table import KeyTable
from moderator.clues.reader import Clues


class ClueWeights(NamedTuple):
    """What training learns for one score. The arrays have shape (n_clues,)."""

    keys: Ints  # sorted
    fitted: Floats  # log-odds from logistic regression, which Graham's score adds up
    counted: Floats  # log-odds from the dictionary's counts, which Robinson's score combines
    intercept: float


@dataclass(frozen=True)
class FittedScorer:
    """Clues are ranked by how extreme their counted log-odds are.

    Sorting a passage's ranks then does two jobs: repeated clues become neighbours, and the most extreme come first.
    """

    table: KeyTable
    rank: Int32s  # (n_rows,). Ranks from n_clues up are clues that only the category models use
    fitted: Float32s  # (n_clues,), by rank
    counted: Float32s  # (n_clues,), by rank
    intercept: float

    @classmethod
    def of(cls, weights: ClueWeights) -> "FittedScorer":
        order, rank = ranking(-np.abs(weights.counted))
        fitted, counted = weights.fitted[order].astype(np.float32), weights.counted[order].astype(np.float32)
        return cls(KeyTable.of(weights.keys), rank, fitted, counted, weights.intercept)

    def weights(self) -> ClueWeights:
        own = self.rank < len(self.fitted)
        fitted, counted = self.fitted[self.rank[own]].astype(float), self.counted[self.rank[own]].astype(float)
        return ClueWeights(self.table.keys[:-1][own], fitted, counted, self.intercept)

    @cached_property
    def _by_rank(self) -> tuple[Floats, Floats, Floats]:
        """Fitted log-odds, ln f and ln (1 − f)."""
        counted = self.counted.astype(np.float64)
        log_f = np.log(formulas.sigmoid(counted))
        return self.fitted.astype(np.float64), log_f, log_f - counted

    def evidence(self, clues: Clues, size: int, recipe: Recipe, explain: bool = False) -> Evidence:
        found, rows = self.table.find(clues.key)
        evidence = self.ranked_evidence(clues.owner.take(found), self.rank.take(rows), size, recipe)
        if not explain:
            return evidence
        ranks, shares = self.occurrences(clues)
        return evidence._replace(weights=self.fitted.take(ranks, mode="clip") * shares * (ranks < len(self.fitted)))

    def occurrences(self, clues: Clues) -> tuple[Int32s, Floats]:
        """Each occurrence's rank, and its share of its clue's weight: 1/n for n repeats, and 0 if it is unknown."""
        found, rows = self.table.find(clues.key)
        ranks, shares = np.zeros(len(clues.key), np.int32), np.zeros(len(clues.key))
        ranks[found] = self.rank.take(rows)
        _, group, sizes = np.unique(clues.owner[found] << 32 | ranks[found], return_inverse=True, return_counts=True)
        shares[found] = 1 / sizes[group]
        return ranks, shares

    def ranked_evidence(self, owners: Ints, ranks: Int32s, size: int, recipe: Recipe) -> Evidence:
        held = owner, rank = sorted_pairs(owners, ranks)
        if len(self.fitted) < len(self.rank):
            own = (rank < len(self.fitted)).nonzero()[0]
            owner, rank = owner.take(own), rank.take(own)
        fitted, log_f, log_not_f = self._by_rank
        graham = formulas.totals_of(owner, fitted.take(rank), size) + self.intercept
        if recipe.robinson.features and len(owner) > recipe.robinson.features:
            top = leading(owner, recipe.robinson.features).nonzero()[0]
            owner, rank = owner.take(top), rank.take(top)
        robinson = formulas.robinson(owner, log_f.take(rank), log_not_f.take(rank), size, recipe.robinson)
        return Evidence(graham, robinson, held=held)
