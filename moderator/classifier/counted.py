"""Graham's and Robinson's scores from counted probabilities."""

from dataclasses import dataclass

import numpy as np

from moderator.classifier import formulas
from moderator.classifier.chi2 import chi2_selected
from moderator.classifier.counts import Holdings
from moderator.classifier.formulas import Evidence
from moderator.classifier.recipes import Recipe
from moderator.classifier.table import KeyTable
from moderator.text.arrays import Floats, Int32s, Ints, leading, ranking, sorted_pairs
from moderator.text.clues import Clues


@dataclass(frozen=True)
class CountedScorer:
    """Clues with the same counts are alike, so each has a class, and only the few classes are worked out."""

    table: KeyTable
    classes: Int32s  # by row of the table; class 0 is that of an unseen clue
    harmful: Ints  # by class
    harmless: Ints
    harmful_posts: int
    harmless_posts: int

    @classmethod
    def of(cls, keys: Ints, harmful: Int32s, harmless: Int32s, posts: tuple[int, int]) -> "CountedScorer":
        return cls(KeyTable.of(keys), *count_classes(harmful, harmless), *posts)

    def classes_of(self, keys: Ints) -> Int32s:
        classes = np.zeros(len(keys), np.int32)
        found, rows = self.table.find(keys)
        classes[found] = self.classes.take(rows)
        return classes

    def distinct_classes(self, clues: Clues, recipe: Recipe) -> tuple[Ints, Int32s]:
        """The owner and class of each clue, once for each owner that holds it."""
        if recipe.clues.repeats_none:
            return clues.owner, self.classes_of(clues.key)
        held = Holdings.of(clues)
        return held.owner, self.classes_of(held.keys)[held.clue]

    def evidence(self, clues: Clues, size: int, recipe: Recipe, explain: bool = False) -> Evidence:
        owner, classes = self.distinct_classes(clues, recipe)
        counts = self.harmful.astype(float), self.harmless.astype(float)
        totals = self.harmful_posts, self.harmless_posts
        evidence, by_class = counted_evidence(owner, classes, *counts, totals, size, recipe)
        if not explain:
            return evidence
        # Where a limit falls among clues of one class, they share the weight of those that were taken.
        taken_owner, taken_class, log_odds = by_class
        groups, group = np.unique(clues.owner << 32 | self.classes_of(clues.key), return_inverse=True)
        totals_taken = np.bincount(groups.searchsorted(taken_owner << 32 | taken_class), log_odds, len(groups))
        return evidence._replace(weights=(totals_taken / np.bincount(group, minlength=len(groups)))[group])


def count_classes(harmful: Int32s | Ints, harmless: Int32s | Ints) -> tuple[Int32s, Ints, Ints]:
    """Each clue's class, and each class's two counts."""
    packed = harmful.astype(np.int64) << 32 | harmless
    distinct = np.union1d(np.unique(packed), [0])
    return distinct.searchsorted(packed).astype(np.int32), distinct >> 32, distinct & 0xFFFFFFFF


def counted_evidence(
    owners: Ints, classes: Int32s, b: Floats, g: Floats, totals: tuple[float, float], size: int, recipe: Recipe
) -> tuple[Evidence, tuple[Ints, Ints, Floats]]:
    """Scores from each owner's distinct clues, given by class; and the owner, class and log-odds of those used."""
    if recipe.chi2.features:
        owners, classes = chi2_selected(owners, classes, b, g, totals, recipe.chi2.features)
    rates = totals if recipe.probability == "rate" else None
    p = formulas.graham_probability(b, g, rates, recipe.graham)
    # Rounded, or 0.01 and 0.99 would not tie in their distance from 0.5.
    order, rank = ranking(p, -(b + g), -np.abs(p - 0.5).round(12))
    owner, ranks = sorted_pairs(owners, rank.take(classes), distinct=False)
    top = leading(owner, recipe.graham.features)
    taken = order.take(ranks[top])
    graham_part = owner[top], taken, formulas.logit(p)[taken]
    graham = formulas.totals_of(owner[top], graham_part[2], size)

    f = formulas.robinson_probability(b, g, rates, recipe.robinson)
    # Otherwise Graham's order serves, as any order that does not depend on the batch would.
    if recipe.robinson.features:
        order, rank = ranking(f, -(b + g), -np.abs(f - 0.5).round(12))
        owner, ranks = sorted_pairs(owners, rank.take(classes), distinct=False)
        top = leading(owner, recipe.robinson.features)
        owner, ranks = owner[top], ranks[top]
    log_f, log_not_f = np.log(f)[order].take(ranks), np.log1p(-f)[order].take(ranks)
    evidence = Evidence(graham, formulas.robinson(owner, log_f, log_not_f, size, recipe.robinson))
    return evidence, (owner, order.take(ranks), log_f - log_not_f) if recipe.decision == "robinson" else graham_part
