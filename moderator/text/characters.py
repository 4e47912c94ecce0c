"""Functions of single characters, applied to whole arrays."""

from collections.abc import Callable

import numpy as np

from moderator.arrays import Codes

END = 0  # follows each passage
GAP = ord(" ")
MASK = "○"  # stands for each of the signs that writers put in place of a letter
_MASKS = "○◯〇●◎⚪⚫⭕*×✕✖❌■□"


class CharacterTable:
    """A function of a character, applied to arrays. Each is worked out when first met, to keep start-up quick."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function
        self._values = np.zeros(0x110000, np.uint32)  # one more than the value; zero until it is known

    def __call__(self, codes: Codes) -> Codes:
        values = self._values.take(codes)
        if np.count_nonzero(values) < len(values):
            for code in set(codes[values == 0].tolist()):
                self._values[code] = self._function(chr(code)) + 1
            values = self._values.take(codes)
        values -= 1
        return values


def _letter(character: str) -> int:
    if "ァ" <= character <= "ヶ":
        return ord(character) - 0x60
    if character in _MASKS:
        return ord(MASK)
    return ord(character) if character.isalnum() or character == chr(END) else GAP


# Katakana as hiragana, every mask as MASK, and GAP for whatever else is no letter or digit.
letters = CharacterTable(_letter)
