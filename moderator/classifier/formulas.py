"""Graham's and Robinson's formulas, on arrays.

b and g count the harmful and harmless posts that hold a clue, B and G all harmful and harmless posts, n = b + g.
Sums go through `bincount`, which adds in order, so that a post's numbers do not depend on its batch.
"""

from typing import NamedTuple

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.recipes import Graham, Robinson


class Evidence(NamedTuple):
    """The two scores of each passage or post, shape (n,)."""

    graham: Floats  # as log-odds: Graham's ∏p / (∏p + ∏(1−p)) is the sigmoid of the sum of the clues' log-odds
    robinson: Floats
    # For explanations: what each occurrence of a clue added to the log-odds. Repeats share their clue's weight.
    weights: Floats | None = None
    # From a fitted scorer, for the category models: the owner and the rank of each distinct clue, sorted.
    held: tuple[Ints, Ints] | None = None


def sigmoid(log_odds: Floats) -> Floats:
    probability: Floats = 1.0 / (1.0 + np.exp(np.minimum(-log_odds, 700.0)))
    return probability


def logit(probability: Floats) -> Floats:
    log_odds: Floats = np.log(probability / (1 - probability))
    return log_odds


def graham_probability(b: Floats, g: Floats, totals: tuple[float, float] | None, settings: Graham) -> Floats:
    """min(1, b/B) / (min(1, b/B) + min(1, bias·g/G)); without totals, Tanaka's b / n."""
    g = settings.bias * g
    bad, good = (np.minimum(1, b / totals[0]), np.minimum(1, g / totals[1])) if totals else (b, g)
    p = _share(bad, good).clip(settings.cutoff, 1 - settings.cutoff)
    return np.where(b + g < settings.threshold, settings.assumed, p)


def robinson_probability(b: Floats, g: Floats, totals: tuple[float, float] | None, settings: Robinson) -> Floats:
    """f = (robs·robx + n·p) / (robs + n), where p = (b/B) / (b/B + g/G); without totals, p = b / n."""
    p = _share(b / totals[0], g / totals[1]) if totals else _share(b, g)
    return (settings.robs * settings.robx + (b + g) * p) / (settings.robs + b + g)


def _share(part: Floats, rest: Floats) -> Floats:
    return part / np.maximum(part + rest, np.finfo(float).tiny)


def totals_of(owner: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(owner, values, size).astype(np.float64, copy=False)


def geometric(owner: Ints, log_f: Floats, log_not_f: Floats, size: int) -> Floats:
    """P = 1 − (∏(1−f))^(1/k) and Q = 1 − (∏f)^(1/k) give (1 + (P−Q)/(P+Q)) / 2, which is P / (P+Q)."""
    k = np.maximum(np.bincount(owner, minlength=size), 1)
    # With no clue P and Q are both zero. Adding a tiny number to each makes that score 0.5.
    p = 1e-300 - np.expm1(totals_of(owner, log_not_f, size) / k)
    q = 1e-300 - np.expm1(totals_of(owner, log_f, size) / k)
    return p / (p + q)


def fisher(owner: Ints, log_f: Floats, log_not_f: Floats, size: int) -> Floats:
    """S = χ²sf(−2 ln ∏f, 2k) and H = χ²sf(−2 ln ∏(1−f), 2k) give (1 + S − H) / 2."""
    # χ²sf(x, 2k) is the incomplete gamma function Q(k, x/2); its usual series underflows on long documents.
    from scipy.special import gammaincc

    k = np.maximum(np.bincount(owner, minlength=size), 1)
    result: Floats = (
        1 + gammaincc(k, -totals_of(owner, log_f, size)) - gammaincc(k, -totals_of(owner, log_not_f, size))
    ) / 2
    return result


def robinson(owner: Ints, log_f: Floats, log_not_f: Floats, size: int, settings: Robinson) -> Floats:
    return (geometric if settings.combine == "geometric" else fisher)(owner, log_f, log_not_f, size)
