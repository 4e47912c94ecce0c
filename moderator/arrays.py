"""Array types, and the few operations on runs that numpy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]  # Unicode code points
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Float32s = NDArray[np.float32]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def to_codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def to_text(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start … start + length - 1`, end to end."""
    positions: Ints = (starts + lengths - lengths.cumsum()).repeat(lengths)
    positions += np.arange(len(positions))
    return positions


def run_starts(values: NDArray[Any]) -> Flags:
    """True wherever a value differs from the one before it."""
    flags = np.empty(len(values), bool)
    flags[:1] = True
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def sorted_pairs(owners: Ints, items: Ints | Int32s, distinct: bool = True) -> tuple[Ints, Ints]:
    """Sort (owner, item) pairs, and drop repeated ones if `distinct`. Both values must be under 2³¹.

    Each pair is packed into one integer, which sorts many times faster than `lexsort`.
    """
    packed = owners << 32
    packed |= items
    packed.sort()
    if distinct:
        packed = packed.compress(run_starts(packed))
    return packed >> 32, packed & 0xFFFFFFFF


def leading(owners: Ints, count: int) -> Flags:
    """True for the first `count` entries of each run of equal values. `owners` must be sorted."""
    flags = np.empty(len(owners), bool)
    flags[:count] = True
    np.not_equal(owners[count:], owners[:-count], out=flags[count:])
    return flags


def ranking(*keys: Floats) -> tuple[Ints, Int32s]:
    """The indices that sort by these keys (the last key is the primary one), and each item's rank in that order."""
    order = np.lexsort(keys)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return order, rank


def sorted_distinct(values: Ints) -> Ints:
    """As `np.unique`, which hashes the values first and is several times slower for it."""
    values = np.sort(values)
    return values[run_starts(values)]
