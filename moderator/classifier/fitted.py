"""Graham's and Robinson's scores from fitted probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from moderator.arrays import Float32s, Floats, Int32s, Ints, leading, ranking, sorted_pairs
from moderator.classifier import formulas
from moderator.classifier.formulas import Evidence
from moderator.classifier.recipes import Recipe
from moderator.classifier.table import KeyTable
from moderator.clues.reader import Clues


@dataclass(frozen=True)
class FittedScorer:
    """Clues are ranked by how extreme their counted log-odds are, so one sort removes repeats and finds the top."""

    table: KeyTable
    rank: Int32s  # by row of the table
    fitted: Float32s  # log-odds, by rank
    counted: Float32s  # log-odds, by rank
    intercept: float

    @classmethod
    def of(cls, keys: Ints, fitted: Floats, counted: Floats, intercept: float) -> "FittedScorer":
        order, rank = ranking(-np.abs(counted))
        fitted32, counted32 = fitted[order].astype(np.float32), counted[order].astype(np.float32)
        return cls(KeyTable.of(keys), rank, fitted32, counted32, intercept)

    @cached_property
    def _by_rank(self) -> tuple[Floats, Floats, Floats]:
        """Fitted log-odds, ln f and ln (1 − f)."""
        counted = self.counted.astype(np.float64)
        log_f = np.log(formulas.sigmoid(counted))
        return self.fitted.astype(np.float64), log_f, log_f - counted

    def evidence(self, clues: Clues, size: int, recipe: Recipe, explain: bool = False) -> Evidence:
        found, rows = self.table.find(clues.key)
        owners, ranks = clues.owner.take(found), self.rank.take(rows)
        evidence = self.ranked_evidence(owners, ranks, size, recipe)
        if not explain:
            return evidence
        weights = np.zeros(len(clues.key))
        weights[found] = self.fitted[ranks] / _repeats(owners, ranks)
        return evidence._replace(weights=weights)

    def ranked_evidence(self, owners: Ints, ranks: Int32s, size: int, recipe: Recipe) -> Evidence:
        owner, rank = sorted_pairs(owners, ranks)
        fitted, log_f, log_not_f = self._by_rank
        graham = formulas.totals_of(owner, fitted.take(rank), size) + self.intercept
        if recipe.robinson.features and len(owner) > recipe.robinson.features:
            top = leading(owner, recipe.robinson.features).nonzero()[0]
            owner, rank = owner.take(top), rank.take(top)
        return Evidence(graham, formulas.robinson(owner, log_f.take(rank), log_not_f.take(rank), size, recipe.robinson))


def _repeats(owners: Ints, items: Int32s) -> Ints:
    _, group, sizes = np.unique(owners << 32 | items, return_inverse=True, return_counts=True)
    return sizes[group]
