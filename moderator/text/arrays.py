"""Array types, and the few operations on runs that numpy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint32]  # Unicode code points
Ints = NDArray[np.int64]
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


def sorted_pairs(owners: Ints, items: Ints | NDArray[np.int32], distinct: bool = True) -> tuple[Ints, Ints]:
    """Sort by owner and then by item, both under 2³¹. One packed sort is many times quicker than `lexsort`."""
    packed = owners << 32
    packed |= items
    packed.sort()
    if distinct:
        packed = packed.compress(run_starts(packed))
    return packed >> 32, packed & 0xFFFFFFFF


def leading(owners: Ints, count: int) -> Flags:
    """True for the first `count` entries of each owner, in sorted `owners`."""
    flags = np.empty(len(owners), bool)
    flags[:count] = True
    np.not_equal(owners[count:], owners[:-count], out=flags[count:])
    return flags
