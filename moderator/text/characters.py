"""Functions of single characters, applied to whole arrays."""

from collections.abc import Callable

import numpy as np

from moderator.arrays import Codes

END = 0  # the code that follows each passage in a batch
GAP = ord(" ")  # in `letters`, anything that is no letter or digit
CENSOR = "○"  # stands for each of the signs that writers put in place of a letter
_CENSOR_SIGNS = "○◯〇●◎⚪⚫⭕*×✕✖❌■□"


class CharacterTable:
    """A lookup table of a function of one character. An entry is computed when first needed, so start-up is quick."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function
        self._values = np.zeros(0x110000, np.uint32)  # by code point: the value plus one, or 0 if not yet computed

    def __call__(self, codes: Codes) -> Codes:
        values = self._values.take(codes)
        if np.count_nonzero(values) < len(values):
            for code in np.bincount(codes[values == 0]).nonzero()[0].tolist():
                self._values[code] = self._function(chr(code)) + 1
            values = self._values.take(codes)
        values -= 1
        return values


def _letter(character: str) -> int:
    if "ァ" <= character <= "ヶ":
        return ord(character) - 0x60
    if character in _CENSOR_SIGNS:
        return ord(CENSOR)
    return ord(character) if character.isalnum() or character == chr(END) else GAP


# Folds katakana to hiragana, each censor sign to CENSOR, and all else that is no letter or digit to GAP.
letters = CharacterTable(_letter)
