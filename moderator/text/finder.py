"""Finding any of many words in an array of code points."""

from collections.abc import Collection
from itertools import accumulate, pairwise

import numpy as np
from ahocorasick_rs import BytesAhoCorasick

from moderator.text.arrays import Codes, Ints, to_codes

NOTHING = np.empty((3, 0), np.int64)


class Finder:
    """It reads the low 16 bits of each code point, which is twice as quick as searching a string's UTF-8."""

    def __init__(self, words: Collection[str]) -> None:
        joined = _low_bits(to_codes("".join(words)))
        bounds = pairwise(accumulate((2 * len(word) for word in words), initial=0))
        self._automaton = BytesAhoCorasick([joined[start:end] for start, end in bounds])

    def find(self, codes: Codes) -> Ints:
        """The word, start and end of every match, 3 × n, by start and then longest first."""
        matches = self._automaton.find_matches_as_indexes(_low_bits(codes), overlapping=True)
        if not matches:
            return NOTHING
        found = np.array(matches)
        found = found[found[:, 1] & 1 == 0].T  # the others straddle characters
        found[1:] >>= 1
        ordered: Ints = found[:, np.lexsort((-found[2], found[1]))]
        return ordered


def _low_bits(codes: Codes) -> bytes:
    return codes.astype("<u2").tobytes()
