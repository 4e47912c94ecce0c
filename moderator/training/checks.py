"""Whether a new model has lost anything that its baseline had. `train` and `retrain` both ask this."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Ints
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.model import Model
from moderator.config import ScoringSettings, ThresholdSettings
from moderator.judge import Judge
from moderator.training.written import reference_posts
from moderator.verdicts import HARMFUL, OK, REVIEW

MARGIN = 0.03  # of a kind of reference post. A guess at what no operator would notice
RECENT_POSTS = 5000  # enough to hold a hundred flagged posts on most forums
_SPARE_POSTS = 3  # on top of the margin: any retraining tips a few posts that lay near a threshold
_REMOVAL_LEEWAY = 2  # times the margin, for harmful posts that fall to `review`, where a person still sees them
# A share of recent posts may reach this many times the other model's, plus the allowance. A guess,
# which leaves room for a forum that teaches a new kind of post.
_TIMES_AS_MANY = {REVIEW: 2.0, HARMFUL: 1.5}
_ALLOWANCE = 0.01
_LEAST_CHANGE = 10  # posts; a smaller change is chance
_CODES = {REVIEW: "flagged", HARMFUL: "removed"}


class Loss(NamedTuple):
    message: str
    cause: dict[str, str | float]  # the same for programs: a `code`, and the values in the message
    too_strict: bool  # the new model flags too much, rather than too little


class Findings(NamedTuple):
    losses: list[Loss]
    figures: dict[str, float]


def check_model(
    model: Model, baseline: Model, recent: Sequence[str], thresholds: ThresholdSettings, margin: float = MARGIN
) -> Findings:
    """`recent` are the forum's own posts, if there are any. `thresholds` are the operator's."""
    settings = ScoringSettings(thresholds, policies={"profanity": {"profanity": "review"}})
    judges = Judge(baseline, settings), Judge(model, settings)
    findings = Findings(list(_on_reference(judges, margin)), {})
    if recent:
        before, after = (judge.decide(recent).verdict for judge in judges)
        findings.losses.extend(_on_recent_posts(before, after))
        for suffix, verdict in ("_before", before), ("", after):
            findings.figures[f"flagged_share{suffix}"] = float(np.mean(verdict != OK))
            findings.figures[f"harmful_share{suffix}"] = float(np.mean(verdict == HARMFUL))
    return findings


def _on_reference(judges: tuple[Judge, Judge], margin: float) -> Iterator[Loss]:
    posts = reference_posts()
    # The default policy allows profanity, so posts of that kind alone are judged under one that does not.
    policies = ["profanity" if post.clear == {"profanity"} else None for post in posts]
    before, after = (judge.decide([post.text for post in posts], policy=policies).verdict for judge in judges)

    def compare(kind: str, chosen: Flags, least: int, too_strict: bool) -> Iterator[Loss]:
        old, new, size = int((before[chosen] >= least).sum()), int((after[chosen] >= least).sum()), int(chosen.sum())
        allowed = margin * size * (_REMOVAL_LEEWAY if (least, too_strict) == (HARMFUL, False) else 1) + _SPARE_POSTS
        if (new - old if too_strict else old - new) > allowed:
            action, change = "would remove" if least == HARMFUL else "flags", "up" if too_strict else "down"
            message = f"it {action} {new} of the {size} {kind} reference posts, {change} from {old}"
            code = f"reference_{_CODES[least]}"
            yield Loss(message, {"code": code, "kind": kind, "posts": size, "before": old, "after": new}, too_strict)

    for category in CATEGORIES:
        yield from compare(category, np.array([category in post.clear for post in posts]), REVIEW, False)
    removable = np.array([not post.clear.isdisjoint(OVERALL) for post in posts])
    yield from compare("harmful", removable, HARMFUL, False)
    harmless = np.array([not post.grades for post in posts])
    yield from compare("harmless", harmless, REVIEW, True)
    yield from compare("harmless", harmless, HARMFUL, True)


def _on_recent_posts(before: Ints, after: Ints) -> Iterator[Loss]:
    """The two models' verdicts, each of shape (n_posts,)."""
    for least, times in _TIMES_AS_MANY.items():
        old, new = float(np.mean(before >= least)), float(np.mean(after >= least))
        if max(old, new) > times * min(old, new) + _ALLOWANCE and abs(new - old) * len(before) >= _LEAST_CHANGE:
            message = f"the share of your recent posts that is {_CODES[least]} goes from {old:.1%} to {new:.1%}"
            yield Loss(message, {"code": f"recent_{_CODES[least]}", "before": old, "after": new}, new > old)
