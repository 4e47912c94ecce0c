"""Graham's and Robinson's scores from counted probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from moderator.arrays import Floats, Int32s, Ints, leading, ranking, sorted_pairs
from moderator.classifier import formulas
from moderator.classifier.chi2 import chi2_selected
from moderator.classifier.counts import Holdings
from moderator.classifier.formulas import Evidence
from moderator.classifier.recipes import Recipe
from moderator.classifier.table import KeyTable
from moderator.clues.reader import Clues


@dataclass(frozen=True)
class CountedScorer:
    """A clue's probability depends only on its (harmful, harmless) counts, so it is computed once for each distinct
    pair of counts. Such a pair is called a class.
    """

    table: KeyTable
    classes: Int32s  # (n_clues,): the class of each row of the table. Class 0, (0, 0), is an unseen clue's
    harmful: Ints  # (n_classes,)
    harmless: Ints  # (n_classes,)
    harmful_posts: int
    harmless_posts: int

    @classmethod
    def of(cls, keys: Ints, harmful: Int32s, harmless: Int32s, posts: tuple[int, int]) -> "CountedScorer":
        return cls(KeyTable.of(keys), *count_classes(harmful, harmless), *posts)

    @cached_property
    def _class_scores(self) -> dict[Recipe, "ClassScores"]:
        return {}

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
        if recipe not in self._class_scores:
            counts = self.harmful.astype(float), self.harmless.astype(float)
            self._class_scores[recipe] = ClassScores(*counts, (self.harmful_posts, self.harmless_posts), recipe)
        evidence, by_class = self._class_scores[recipe].evidence(owner, classes, size)
        if not explain:
            return evidence
        # Only the most extreme clues count. If that cut falls within a class, its clues share the counted ones' weight.
        taken_owner, taken_class, log_odds = by_class
        groups, group = np.unique(clues.owner << 32 | self.classes_of(clues.key), return_inverse=True)
        totals_taken = np.bincount(groups.searchsorted(taken_owner << 32 | taken_class), log_odds, len(groups))
        return evidence._replace(weights=(totals_taken / np.bincount(group, minlength=len(groups)))[group])


def count_classes(harmful: Int32s | Ints, harmless: Int32s | Ints) -> tuple[Int32s, Ints, Ints]:
    """Each clue's class, and each class's two counts."""
    packed = harmful.astype(np.int64) << 32 | harmless
    distinct = np.union1d(np.unique(packed), [0])
    return distinct.searchsorted(packed).astype(np.int32), distinct >> 32, distinct & 0xFFFFFFFF


class ClassScores:
    """Each class's probabilities, and its rank from most to least extreme. They serve any number of batches."""

    def __init__(self, b: Floats, g: Floats, totals: tuple[float, float], recipe: Recipe) -> None:
        self._counts, self._recipe = (b, g, totals), recipe
        rates = totals if recipe.probability == "rate" else None
        p = formulas.graham_probability(b, g, rates, recipe.graham)
        f = formulas.robinson_probability(b, g, rates, recipe.robinson)
        self._log_odds, self._by_graham = formulas.logit(p), _most_extreme_first(p, b + g)
        # If Robinson's score takes all clues, their order only has to be the same in every batch, so Graham's will do.
        self._by_robinson = _most_extreme_first(f, b + g) if recipe.robinson.features else self._by_graham
        order, _ = self._by_robinson
        self._log_f, self._log_not_f = np.log(f)[order], np.log1p(-f)[order]

    def evidence(self, owners: Ints, classes: Int32s, size: int) -> tuple[Evidence, tuple[Ints, Ints, Floats]]:
        """Scores from each owner's distinct clues, given by class; and the owner, class and log-odds of those used."""
        recipe = self._recipe
        if recipe.chi2.features:
            owners, classes = chi2_selected(owners, classes, *self._counts, recipe.chi2.features)
        order, rank = self._by_graham
        owner, ranks = sorted_pairs(owners, rank.take(classes), distinct=False)
        top = leading(owner, recipe.graham.features)
        taken = order.take(ranks[top])
        graham_part = owner[top], taken, self._log_odds[taken]
        graham = formulas.totals_of(owner[top], graham_part[2], size)

        if recipe.robinson.features:
            order, rank = self._by_robinson
            owner, ranks = sorted_pairs(owners, rank.take(classes), distinct=False)
            top = leading(owner, recipe.robinson.features)
            owner, ranks = owner[top], ranks[top]
        log_f, log_not_f = self._log_f.take(ranks), self._log_not_f.take(ranks)
        evidence = Evidence(graham, formulas.robinson(owner, log_f, log_not_f, size, recipe.robinson))
        return evidence, (owner, order.take(ranks), log_f - log_not_f) if recipe.decision == "robinson" else graham_part


def _most_extreme_first(probability: Floats, posts: Floats) -> tuple[Ints, Int32s]:
    # Rounded, or 0.01 and 0.99 would not tie in their distance from 0.5.
    return ranking(probability, -posts, -np.abs(probability - 0.5).round(12))
