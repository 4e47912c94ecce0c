"""Estimating from the random sample how much harm the model missed."""

from collections import Counter
from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from moderator.arrays import Floats
from moderator.post import Label
from moderator.verdicts import Verdict

_DRAWS = 40_000  # enough to fix an interval's ends to about a hundredth of its width
_INTERVAL = 0.025, 0.975


class Estimate(TypedDict):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Missed(TypedDict):
    """An estimate is None until people have judged the sampled posts that it needs."""

    drawn: int  # posts in the random sample
    judged: int  # those that a person called harmful or harmless
    judged_ok: int  # those among them whose verdict was `ok`
    found: int  # those among them that were harmful
    share_of_ok: Estimate | None  # of the posts that passed as `ok`, the share that is harmful
    posts: Estimate | None  # the number of harmful posts that passed
    share: Estimate | None  # of all harmful posts, the share that passed


def estimate_missed(traffic: Mapping[Verdict, int], sample: Mapping[tuple[Verdict, Label | None], int]) -> Missed:
    """Flagged posts are judged sooner, so each verdict's rate of harm is estimated apart and weighted by its traffic.

    The intervals come from drawing each rate from its Jeffreys posterior, which holds up when few posts are harmful.
    """
    counts, chance = Counter(sample), np.random.default_rng(0)

    def tally(*verdicts: Verdict) -> tuple[int, int]:
        harmful, harmless = (sum(counts[v, label] for v in verdicts) for label in (Label.HARMFUL, Label.HARMLESS))
        return harmful, harmful + harmless

    def rates(harmful: int, judged: int) -> Floats:
        """Shape (1 + _DRAWS,): the rate in the sample, and then the draws."""
        return np.r_[harmful / judged, chance.beta(harmful + 0.5, judged - harmful + 0.5, _DRAWS)]  # type: ignore[no-any-return]

    (found, judged_ok), flagged = tally("ok"), tally("review", "harmful")
    missed = Missed(
        drawn=counts.total(),
        judged=judged_ok + flagged[1],
        judged_ok=judged_ok,
        found=found,
        share_of_ok=None,
        posts=None,
        share=None,
    )
    if not judged_ok:
        return missed
    rate = rates(found, judged_ok)
    passed = rate * traffic.get("ok", 0)
    missed["share_of_ok"], missed["posts"] = _estimate(rate), _estimate(passed, digits=0)
    if flagged[1]:
        # A verdict of which no sampled post was judged borrows the other flagged verdict's rate.
        verdicts: tuple[Verdict, ...] = "review", "harmful"
        all_harmful = passed + sum(traffic.get(v, 0) * rates(*(tally(v) if tally(v)[1] else flagged)) for v in verdicts)
        missed["share"] = _estimate(passed / all_harmful) if all_harmful[0] else None
    return missed


def _estimate(values: Floats, digits: int = 5) -> Estimate:
    value, (low, high) = float(values[0]), np.quantile(values[1:], _INTERVAL).tolist()
    return Estimate(
        value=round(value, digits), low=round(min(low, value), digits), high=round(max(high, value), digits)
    )
