"""A model and the operator's settings together: the one way from posts to verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.formulas import logit
from moderator.classifier.model import Model
from moderator.classifier.results import Scores
from moderator.classifier.scoring import Classifier
from moderator.config import DEFAULT_POLICY, ScoringSettings
from moderator.policy import Policy
from moderator.post import Post
from moderator.verdicts import HARMFUL, OK, REVIEW, Verdicts

_JUST_UNDER = 0.001  # enough to survive the rounding of scores in results


class Judge:
    """Neither the model nor the settings ever change; `Moderator` makes a new Judge when their files do."""

    def __init__(self, model: Model, settings: ScoringSettings | None = None, model_id: str = "") -> None:
        self.model, self.model_id = model, model_id
        self.settings = settings = settings or ScoringSettings()
        self.settings_id = xxh3_64_hexdigest(msgspec.json.encode(settings, order="deterministic"))
        self.thresholds = model.thresholds.overruled(settings.thresholds)
        self.classifier = Classifier(model, settings.stop_words)
        shared = settings.policies.get(DEFAULT_POLICY, {})
        self._policies = {
            name: Policy(self.thresholds, model.category_thresholds, shared | own)
            for name, own in ({DEFAULT_POLICY: shared} | settings.policies).items()
        }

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
        verdict, categories = np.zeros(len(names), np.int64), {}
        # Most posts are far below every threshold, and only the others are looked at one by one.
        candidates = set(scores.added_terms)
        for name in set(names):
            candidates.update(self._policies[name].may_flag(scores).nonzero()[0].tolist())
        for post in candidates - scores.errors.keys():
            policy, added = self._policies[names[post]], scores.added_terms.get(post, ())
            verdict[post], categories[post] = self._decide_post(scores, post, policy)
            if any(name is None or (name in OVERALL and not policy.allows(name)) for name in added):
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

    def _decide_post(self, scores: Scores, post: int, policy: Policy) -> tuple[int, dict[str, float]]:
        """The worst verdict of the post's readings, and the categories that any of them is flagged for."""
        names, added = scores.category_names, scores.added_terms.get(post, ())
        if not (readings := scores.readings and scores.readings.of(post)):
            by_category = dict(zip(names, scores.category_scores[post].tolist(), strict=True))
            return policy.decide(scores.score.item(post), by_category, added)
        verdict, is_capped = OK, False
        named: dict[str, float] = {}
        for score, row, is_doubtful in readings:
            reached, own = policy.decide(score, dict(zip(names, row, strict=True)), added)
            if is_doubtful and reached == HARMFUL:
                reached, is_capped = REVIEW, True
            verdict = max(verdict, reached)
            named |= {name: max(value, named.get(name, 0)) for name, value in own.items()}
        if is_capped and verdict == REVIEW:  # the score falls too, for programs that read only the score
            ceiling = max(self.thresholds.harmful - _JUST_UNDER, self.thresholds.review)
            scores.score[post] = min(scores.score[post], ceiling)
        return verdict, {name: named[name] for name in CATEGORIES if name in named}

    def _raise_to_review(self, scores: Scores, post: int) -> None:
        """An added term raises the score with the verdict, for programs that read only the score."""
        before = scores.score[post]
        scores.score[post] = max(before, self.thresholds.review)
        if scores.explanations:
            low, high = logit(np.clip([before, scores.score[post]], 1e-9, 1 - 1e-9)).tolist()
            scores.explanations[post]["clues"][0]["weight"] = round(high - low, 3)
