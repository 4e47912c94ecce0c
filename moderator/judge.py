"""A model and the operator's settings together: the one way from posts to verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from moderator.arrays import Flags, Floats, Ints, run_starts
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.formulas import logit
from moderator.classifier.model import Model
from moderator.classifier.results import Scores
from moderator.classifier.scoring import Classifier
from moderator.config import DEFAULT_POLICY, ScoringSettings
from moderator.policy import UNNAMED, Decisions, Policy
from moderator.post import Post
from moderator.verdicts import HARMFUL, REVIEW, Verdicts

_JUST_UNDER = 0.001  # enough to survive the rounding of scores in results


class Judge:
    """Neither the model nor the settings ever change; `Moderator` makes a new Judge when their files do."""

    def __init__(self, model: Model, settings: ScoringSettings | None = None, model_id: str = "") -> None:
        self.model, self.model_id = model, model_id
        self.settings = settings = settings or ScoringSettings()
        self.settings_id = xxh3_64_hexdigest(msgspec.json.encode(settings, order="deterministic"))
        self.thresholds = model.thresholds.overruled(settings.thresholds)
        shared = settings.policies.get(DEFAULT_POLICY, {})
        self._policies = {
            name: Policy(self.thresholds, model.category_thresholds, shared | own)
            for name, own in ({DEFAULT_POLICY: shared} | settings.policies).items()
        }
        lowest = {name: min(policy.review_threshold(name) for policy in self._policies.values()) for name in CATEGORIES}
        self.classifier = Classifier(model.screened_for(self.thresholds.review, lowest), settings.stop_words)

    def policy(self, name: str | None = None) -> Policy:
        """An unknown name is an error that lists the valid ones."""
        return self._policies[self.settings.checked_policy(DEFAULT_POLICY if name is None else name)]

    def policy_name(self, site: str | None, board: str | None) -> str:
        """The policy that the settings give to a board: that of the first rule which fits."""
        return self.settings.policy_name(site, board)

    def decide(
        self,
        posts: Sequence[Post | str],
        explain: bool = False,
        policy: str | Sequence[str | None] | None = None,
        site: str | None = None,
    ) -> Verdicts:
        """`policy` names one for all posts, or one for each. Where it is None, the post's site and board choose."""
        names = self._policy_names(posts, policy, site)
        verdicts = self.apply_policies(self.classifier.score(posts, explain), names)
        if verdicts.explanations and any(verdicts.categories.values()):
            wanted = {post: list(named) for post, named in verdicts.categories.items() if named}
            for post, clues in self.classifier.explain_categories(posts, wanted).items():
                verdicts.explanations[post]["category_clues"] = clues
        return verdicts

    def _policy_names(
        self, posts: Sequence[Post | str], policy: str | Sequence[str | None] | None, site: str | None
    ) -> list[str]:
        if isinstance(policy, str):
            return [self.settings.checked_policy(policy)] * len(posts)
        if policy is None and not self.settings.policy_rules:
            return [DEFAULT_POLICY] * len(posts)
        boards = [None if isinstance(post, str) else post.board for post in posts]
        by_board = {board: self.policy_name(site, board) for board in set(boards)}
        return [
            by_board[board] if name is None else self.settings.checked_policy(name)
            for name, board in zip(policy or [None] * len(posts), boards, strict=True)
        ]

    def apply_policies(self, scores: Scores, names: list[str]) -> Verdicts:
        """`names` gives each post's policy."""
        verdict, categories = np.zeros(len(names), np.int64), dict[int, dict[str, float]]()
        distinct = set(names)
        for name in distinct:
            # Most posts are far below every threshold.
            policy = self._policies[name]
            candidate = policy.may_flag(scores)
            if scores.added_terms or scores.errors:
                candidate[list(scores.added_terms)], candidate[list(scores.errors)] = True, False
            if len(distinct) > 1:
                candidate &= np.fromiter(map(name.__eq__, names), bool, len(names))
            if len(posts := candidate.nonzero()[0]):
                verdict[posts], named = self._decide(scores, candidate, policy)
                categories |= _by_post(posts, named)
        for post in scores.added_terms.keys() - scores.errors.keys():
            policy = self._policies[names[post]]
            if any(name is None or (name in OVERALL and not policy.allows(name)) for name in scores.added_terms[post]):
                self._raise_to_review(scores, post)
        for post in scores.errors:
            verdict[post] = REVIEW
        return Verdicts(
            **vars(replace(scores, readings=None) if scores.readings else scores),
            verdict=verdict,
            categories=categories,
            policies=names,
            model_id=self.model_id,
            settings_id=self.settings_id,
        )

    def _decide(self, scores: Scores, chosen: Flags, policy: Policy) -> Decisions:
        """For each chosen post: the worst verdict of its readings, and the categories that any of them names."""
        post, score, by_category, doubtful = scores.by_reading(chosen)
        rows = enumerate(post.tolist()) if scores.added_terms else ()
        added = {row: scores.added_terms[own] for row, own in rows if own in scores.added_terms}
        verdict, named = policy.decide(score, by_category, added)
        if not scores.readings:
            return Decisions(verdict, named)
        first, is_capped = run_starts(post).nonzero()[0], doubtful & (verdict == HARMFUL)
        verdict = np.maximum.reduceat(np.where(is_capped, REVIEW, verdict), first)
        # The score falls too, for programs that read only the score.
        capped = post[first[np.logical_or.reduceat(is_capped, first) & (verdict == REVIEW)]]
        ceiling = max(self.thresholds.harmful - _JUST_UNDER, self.thresholds.review)
        scores.score[capped] = np.minimum(scores.score[capped], ceiling)
        return Decisions(verdict, np.maximum.reduceat(named, first))

    def _raise_to_review(self, scores: Scores, post: int) -> None:
        """An added term raises the score with the verdict, for programs that read only the score."""
        before = scores.score[post]
        scores.score[post] = max(before, self.thresholds.review)
        if scores.explanations:
            low, high = logit(np.clip([before, scores.score[post]], 1e-9, 1 - 1e-9)).tolist()
            scores.explanations[post]["clues"][0]["weight"] = round(high - low, 3)


def _by_post(posts: Ints, named: Floats) -> dict[int, dict[str, float]]:
    by_post: dict[int, dict[str, float]] = {post: {} for post in posts.tolist()}
    rows, columns = (named != UNNAMED).nonzero()
    for post, column, score in zip(posts[rows].tolist(), columns.tolist(), named[rows, columns].tolist(), strict=True):
        by_post[post][CATEGORIES[column]] = score
    return by_post
