"""Finding any of many words in an array of code points."""

from collections.abc import Collection
from itertools import chain, pairwise

import numpy as np
from ahocorasick_rs import BytesAhoCorasick

from moderator.arrays import Codes, Ints, to_codes, to_text

NONE_FOUND = np.empty((3, 0), np.int64)


class Finder:
    """Searches the low 16 bits of each code point, which is twice as quick as searching a string's UTF-8.

    Characters beyond U+FFFF share those bits with others, so matches that may involve one are compared in full.
    """

    def __init__(self, words: Collection[str]) -> None:
        self._words = list(words)
        codes = to_codes("".join(words))
        ends = np.fromiter(map(len, words), np.int64, len(words)).cumsum()
        self._is_wide = np.zeros(len(words), bool)
        self._is_wide[ends.searchsorted((codes > 0xFFFF).nonzero()[0], "right")] = True
        self._any_wide = bool(self._is_wide.any())
        joined = _low_bits(codes)
        self._automaton = BytesAhoCorasick([joined[start:end] for start, end in pairwise([0, *(2 * ends).tolist()])])

    def find(self, codes: Codes) -> Ints:
        """Shape (3, n_matches): each match's word, start and end, by start and then longest first."""
        matches = self._automaton.find_matches_as_indexes(_low_bits(codes), overlapping=True)
        if not matches:
            return NONE_FOUND
        found = np.fromiter(chain.from_iterable(matches), np.int64, 3 * len(matches)).reshape(-1, 3)
        found = found[found[:, 1] & 1 == 0].T  # a match at an odd byte starts in the middle of a character
        found[1:] >>= 1
        if self._any_wide or codes.max() > 0xFFFF:
            wide = (codes > 0xFFFF).nonzero()[0]
            is_sure = (wide.searchsorted(found[1]) == wide.searchsorted(found[2])) & ~self._is_wide[found[0]]
            for match in (~is_sure).nonzero()[0].tolist():
                word, start, end = found[:, match].tolist()
                is_sure[match] = to_text(codes[start:end]) == self._words[word]
            found = found[:, is_sure]
        return in_order(found)


def in_order(found: Ints) -> Ints:
    """Matches, shape (3, n_matches), by start and then longest first."""
    ordered: Ints = found.take(((found[1] << 32) - found[2]).argsort(kind="stable"), 1)
    return ordered


def _low_bits(codes: Codes) -> bytes:
    return codes.astype("<u2").tobytes()
