"""Finding any of many words in an array of code points."""

from collections.abc import Collection
from itertools import accumulate, chain, pairwise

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
        self._has_wide = bool((codes > 0xFFFF).any())
        joined, bounds = _low_bits(codes), pairwise(accumulate((2 * len(word) for word in words), initial=0))
        self._automaton = BytesAhoCorasick([joined[start:end] for start, end in bounds])

    def find(self, codes: Codes) -> Ints:
        """Shape (3, n_matches): each match's word, start and end, by start and then longest first."""
        matches = self._automaton.find_matches_as_indexes(_low_bits(codes), overlapping=True)
        if not matches:
            return NONE_FOUND
        found = np.fromiter(chain.from_iterable(matches), np.int64, 3 * len(matches)).reshape(-1, 3)
        found = found[found[:, 1] & 1 == 0].T  # a match at an odd byte starts in the middle of a character
        found[1:] >>= 1
        if self._has_wide or codes.max() > 0xFFFF:
            text = to_text(codes)
            found = found[:, [text[start:end] == self._words[word] for word, start, end in found.T.tolist()]]
        ordered: Ints = found[:, np.lexsort((-found[2], found[1]))]
        return ordered


def _low_bits(codes: Codes) -> bytes:
    return codes.astype("<u2").tobytes()
