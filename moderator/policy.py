"""From scores to a verdict."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.decisions import Thresholds
from moderator.classifier.results import Scores
from moderator.config import DEFAULT_POLICY, CategorySetting, ScoringSettings, ThresholdSettings
from moderator.verdicts import HARMFUL, OK, REVIEW

UNNAMED = -1.0

_OVERALL, _SELF_HARM = np.array([CATEGORIES.index(name) for name in OVERALL]), CATEGORIES.index("self_harm")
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


class Decisions(NamedTuple):
    verdict: Ints  # (n,)
    named: Floats  # (n, len(CATEGORIES)): the scores of those that made it more than `ok`, and UNNAMED for the others


class Policy:
    """The overall thresholds, and a rule for each category. Its arrays have a column for each of CATEGORIES."""

    def __init__(
        self, thresholds: Thresholds, learnt: Mapping[str, Thresholds], settings: Mapping[str, CategorySetting]
    ) -> None:
        """`learnt` has the thresholds of each category that the model has, in the order of its scores."""
        self.thresholds = thresholds
        rules = [_rule(name, settings.get(name), learnt.get(name, _UNLEARNT)) for name in CATEGORIES]
        self._ceiling = np.array([rule.ceiling for rule in rules])
        self._review, self._harmful = np.array([(rule.own.review, rule.own.harmful) for rule in rules]).T
        self._chosen = np.array([(rule.chosen.review or 0, rule.chosen.harmful or 0) for rule in rules]).T
        self._learnt = np.array([CATEGORIES.index(name) for name in learnt], np.int64)
        self._names_causes = learnt.keys() >= set(OVERALL)
        self._least_flagged = np.array([self.review_threshold(name) for name in learnt])

    def allows(self, category: str) -> bool:
        return bool(self._ceiling[CATEGORIES.index(category)] == OK)

    def review_threshold(self, category: str) -> float:
        return math.inf if self.allows(category) else self._review.item(CATEGORIES.index(category))

    def may_flag(self, scores: Scores) -> Flags:
        """Shape (n_posts,). The other posts are `ok`, unless they hold an added term."""
        flags = scores.score >= self.thresholds.review
        flags[(scores.category_scores >= self._least_flagged).nonzero()[0]] = True
        return flags

    def decide(self, score: Floats, by_category: Floats, added: Mapping[int, Collection[str | None]]) -> Decisions:
        """The arguments are as in `Scores`."""
        own = np.zeros((len(score), len(CATEGORIES)))
        own[:, self._learnt] = by_category
        overall = np.add(score >= self.thresholds.review, score >= self.thresholds.harmful, dtype=np.int64)
        reached = np.add(own >= self._review, own >= self._harmful, dtype=np.int64)
        if self._names_causes:
            reached[:, _OVERALL] = np.maximum(reached[:, _OVERALL], self._causes(overall, own))
        bound = (own >= self._chosen[0]) * np.where(own < self._chosen[1], REVIEW, HARMFUL)
        reached = np.minimum(np.minimum(reached, bound), self._ceiling)
        verdict = reached.max(1)
        if not self._names_causes:  # then only a policy that lowers all four categories lowers the overall verdict
            verdict = np.maximum(verdict, np.minimum(overall, self._ceiling[_OVERALL].max()))
        named = np.where(reached, own, UNNAMED)
        for row, names in added.items():
            for name in names:
                if name is None or not self.allows(name):
                    verdict[row] = max(verdict[row], REVIEW)
                    if name and not reached[row, column := CATEGORIES.index(name)]:
                        named[row, column] = max(own[row, column], self._review[column])
        return Decisions(verdict, named)

    def _causes(self, overall: Ints, own: Floats) -> Ints:
        """Shape (n, len(OVERALL)): the overall verdict for the categories behind it, as far as they bear it out."""
        scores = own[:, _OVERALL]
        likeliest = scores.max(1, keepdims=True)
        causes = scores >= np.minimum(likeliest, np.maximum(_SHARE_OF_LIKELIEST * likeliest, _LEAST_SECOND_CAUSE))
        # Abuse in sexual words, say, scores mostly as sexual.
        all_allowed = ~(causes & (self._ceiling[_OVERALL] != OK)).any(1, keepdims=True)
        causes = np.where(all_allowed, scores >= _LEAST_SECOND_CAUSE, causes)
        at_oneself = own[:, _SELF_HARM, None] >= np.maximum(_SELF_HARM_SHARE * likeliest, self._review[_SELF_HARM])
        verdicts: Ints = causes * np.minimum(overall[:, None], np.where(all_allowed | at_oneself, REVIEW, HARMFUL))
        return verdicts
