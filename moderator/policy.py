"""From scores to a verdict."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.decisions import Thresholds
from moderator.classifier.results import Scores
from moderator.config import DEFAULT_POLICY, CategorySetting, ScoringSettings, ThresholdSettings
from moderator.verdicts import HARMFUL, OK, REVIEW

_CEILINGS = {"allow": OK, "review": REVIEW, "harmful": HARMFUL}
_DEFAULT_CEILINGS = dict.fromkeys(CATEGORIES, REVIEW) | dict.fromkeys(OVERALL, HARMFUL) | {"profanity": OK}
# A category is a cause of the overall score if it scores at least this share of the likeliest one. A guess.
_SHARE_OF_LIKELIEST = 0.5
# Under this score only the likeliest is a cause. Chosen by cross-validation, for boards that allow the likeliest.
_LEAST_SECOND_CAUSE = 0.035
# Self-harm that scores this share of the likeliest keeps a post from being `harmful`. Lower would shield more abuse.
_SELF_HARM_SHARE = 0.7
# For a category that the model lacks, which only an added term can flag.
_UNLEARNT = Thresholds(review=0.5, harmful=math.inf)


class _Rule(NamedTuple):
    """How a policy treats one category."""

    ceiling: int  # the highest verdict that it may reach
    own: Thresholds  # on the category's own score
    chosen: ThresholdSettings  # those of them that the operator gave, which bind the overall score's verdict too

    def verdict(self, score: float, overall: int) -> int:
        """`overall` is the overall score's verdict if this category is a cause of it, and otherwise OK."""
        if score < (self.chosen.review or 0):
            return OK
        own = (score >= self.own.review) + (score >= self.own.harmful)
        return min(max(own, overall), REVIEW if score < (self.chosen.harmful or 0) else HARMFUL, self.ceiling)


def _rule(category: str, setting: CategorySetting | None, learnt: Thresholds) -> _Rule:
    chosen = setting if isinstance(setting, ThresholdSettings) else ThresholdSettings()
    if isinstance(setting, str):
        ceiling = _CEILINGS[setting]
    elif setting is None:
        ceiling = _DEFAULT_CEILINGS[category]
    else:
        ceiling = HARMFUL if chosen.harmful else max(_DEFAULT_CEILINGS[category], REVIEW)
    # The overall score is the better judge of `harmful` for its four categories.
    own = Thresholds(learnt.review, math.inf) if category in OVERALL else learnt
    return _Rule(ceiling, own.overruled(chosen), chosen)


def allowed_categories(settings: ScoringSettings, policy: str) -> tuple[str, ...]:
    """Those that the policy never flags. No model is needed to tell."""
    own = settings.policies.get(DEFAULT_POLICY, {}) | settings.policies.get(policy, {})
    return tuple(name for name in CATEGORIES if _rule(name, own.get(name), _UNLEARNT).ceiling == OK)


class Policy:
    """The overall thresholds, and a rule for each category."""

    def __init__(
        self, thresholds: Thresholds, learnt: Mapping[str, Thresholds], settings: Mapping[str, CategorySetting]
    ) -> None:
        """`learnt` has the thresholds of each category that the model has, in the order of its scores."""
        self.thresholds = thresholds
        self._rules = {name: _rule(name, settings.get(name), learnt.get(name, _UNLEARNT)) for name in CATEGORIES}
        self._names_causes = learnt.keys() >= set(OVERALL)
        self._review_thresholds = {name: self.review_threshold(name) for name in CATEGORIES}
        self._least_flagged = np.array([self._review_thresholds[name] for name in learnt])

    def allows(self, category: str) -> bool:
        return self._rules[category].ceiling == OK

    def review_threshold(self, category: str) -> float:
        return math.inf if self.allows(category) else self._rules[category].own.review

    def may_flag(self, scores: Scores) -> Flags:
        """Shape (n_posts,). The other posts are `ok`, unless they hold an added term."""
        flags: Flags = (scores.score >= self.thresholds.review) | (scores.category_scores >= self._least_flagged).any(1)
        return flags

    def decide(
        self, score: float, by_category: Mapping[str, float], added: Collection[str | None] = ()
    ) -> tuple[int, dict[str, float]]:
        """One post's verdict, and the categories that made it more than `ok`. `added` is as in `Scores.added_terms`."""
        overall = (score >= self.thresholds.review) + (score >= self.thresholds.harmful)
        verdict, causes = OK, list[str]()
        if not self._names_causes:  # then only a policy that lowers all four categories lowers the overall verdict
            verdict = min(overall, max(self._rules[name].ceiling for name in OVERALL))
        elif overall:
            overall, causes = self._causes(overall, by_category)
        named = {}
        for name, least in self._review_thresholds.items():
            own = by_category.get(name, 0.0)
            if own < least and name not in causes and name not in added:
                continue
            rule = self._rules[name]
            reached = rule.verdict(own, overall if name in causes else OK)
            if name in added and not reached and rule.ceiling:
                reached, own = REVIEW, max(own, least)
            if reached:
                verdict, named[name] = max(verdict, reached), own
        return max(verdict, REVIEW) if None in added else verdict, named

    def _causes(self, overall: int, by_category: Mapping[str, float]) -> tuple[int, list[str]]:
        """The categories behind the overall score's verdict, and that verdict as far as they bear it out."""
        likeliest = max(map(by_category.__getitem__, OVERALL))
        least = min(likeliest, max(_SHARE_OF_LIKELIEST * likeliest, _LEAST_SECOND_CAUSE))
        causes = [name for name in OVERALL if by_category[name] >= least]
        if all(map(self.allows, causes)):  # abuse in sexual words, say, scores mostly as sexual
            return REVIEW, [name for name in OVERALL if by_category[name] >= _LEAST_SECOND_CAUSE]
        if by_category.get("self_harm", 0) >= max(_SELF_HARM_SHARE * likeliest, self._rules["self_harm"].own.review):
            return REVIEW, causes  # the harsh words may well be aimed at the writer
        return overall, causes
