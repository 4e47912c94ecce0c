"""Tanaka's selection: of each document's words, those that say most about its class."""

import numpy as np

from moderator.arrays import Floats, Int32s, Ints, leading, ranking, sorted_pairs


def chi2(b: Floats, g: Floats, totals: tuple[float, float]) -> Floats:
    """χ² = N(b(G−g) − g(B−b))² / (n(N−n)BG), where N = B + G. It is 0 for a clue that no post holds, or all do."""
    bad, good = map(float, totals)
    n, total = b + g, bad + good
    return total * np.square(b * (good - g) - g * (bad - b)) / np.maximum(n * (total - n) * bad * good, 1)


def chi2_selected(
    owners: Ints, clues: Int32s, b: Floats, g: Floats, totals: tuple[float, float], count: int
) -> tuple[Ints, Int32s]:
    """Each owner's `count` clues of highest χ². `clues` are positions in b and g. Ties: larger n, then smaller b."""
    order, rank = ranking(b, -(b + g), -chi2(b, g, totals))
    owner, ranks = sorted_pairs(owners, rank.take(clues), distinct=False)
    top = leading(owner, count)
    return owner[top], order.take(ranks[top]).astype(np.int32)
