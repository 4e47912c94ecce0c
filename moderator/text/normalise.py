"""One spelling for what readers see as the same text.

Width and case are folded (NFKC, lower case), invisible characters and stray accents are dropped, and each run of
white space becomes one space or line break. That also removes everything that makes MeCab lose text.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from moderator.arrays import Codes, Flags, ranges, run_starts, to_codes
from moderator.text.characters import END, CharacterTable
from moderator.text.passages import Passages

VERSION = 1  # part of every fingerprint: raise it with any change to the result

# Fillers and selectors that show nothing, though Unicode does not class them as format characters.
_BLANKS = "\u115f\u1160\u3164\uffa0"
_RESPELT = {"〜": "~", "−": "-", "゛": "\u3099", "゜": "\u309a", "\u2800": " "}
_SPACE = ord(" ")
# Markers past the end of Unicode, for characters that do not become exactly one character.
_DROPPED = 0x110000
_ACCENT = 0x110001  # a combining mark, which may join the character before it
_SEVERAL = 0x110002  # expands, as ㍉ does to ミリ


@cache
def _plain(character: str) -> str:
    if character in "\n\r\v\f\x85\u2028\u2029":
        return "\n"
    if character.isspace():
        return " "
    if character in _BLANKS or unicodedata.category(character) in ("Cc", "Cf", "Cs"):
        return ""
    plain = _RESPELT.get(character) or unicodedata.normalize("NFKC", character).lower()
    # NFKC spells a free-standing accent, as in (´・ω・`), as a space and a combining mark.
    return character if len(plain) > 1 and plain[0] == " " else plain


def _spelling(character: str) -> int:
    if character == chr(END):
        return END
    plain = _plain(character)
    if len(plain) != 1:
        return _SEVERAL if plain else _DROPPED
    return _ACCENT if unicodedata.category(plain) in ("Mn", "Me") else ord(plain)


_spellings = CharacterTable(_spelling)


def end_to_end(texts: Sequence[str]) -> str:
    """The texts as one string, each followed by END."""
    joined = "\0".join([*texts, ""])
    if joined.count("\0") == len(texts):
        return joined
    # A NUL inside a post would be taken for END, so it is replaced by a control character that is dropped.
    return "\0".join([*[text.replace("\0", "\1") for text in texts], ""])


def normalise(texts: Sequence[str], keep_origin: bool = False) -> Passages:
    """One passage for each text. `keep_origin` records where each character came from, for explanations."""
    raw = to_codes(end_to_end(texts))
    codes, origin = _spellings(raw), None
    if keep_origin:
        lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
        origin = np.array([ranges(np.full(len(texts), first), lengths) for first in (0, 1)], np.int32)

    special = (codes >= _DROPPED).nonzero()[0]
    if len(special):
        widths = np.ones(len(codes), np.int64)
        widths[special] = 0
        several = special[codes[special] == _SEVERAL]
        spelt = [_plain(chr(code)) for code in raw[several].tolist()]
        widths[several] = list(map(len, spelt))
        for base, accent in _attach_accents(raw, codes, special[codes[special] == _ACCENT].tolist()):
            if origin is not None:
                origin[1, base] = origin[1, accent]
        codes = codes.repeat(widths)
        codes[codes == _SEVERAL] = to_codes("".join(spelt))
        origin = None if origin is None else origin.repeat(widths, 1)
    return tidy_spaces(Passages(codes, np.arange(len(texts)), origin))


def _attach_accents(raw: Codes, codes: Codes, accents: list[int]) -> list[tuple[int, int]]:
    """Compose ｶ and ﾞ into ガ in `codes`. Returns the positions (base, accent) of each pair that was composed."""
    attached = []
    base = previous = -2
    for position in accents:
        if position != previous + 1:
            base = position - 1
            while base >= 0 and codes[base] == _DROPPED:
                base -= 1
        previous = position
        if base >= 0 and END < codes[base] < _DROPPED:
            joined = unicodedata.normalize("NFC", chr(codes[base]) + _plain(chr(raw[position])))
            if len(joined) == 1:
                codes[base] = ord(joined)
                attached.append((base, position))
    return attached


def tidy_spaces(passages: Passages) -> Passages:
    """Leave one character of each run of white space, a line break if it holds one, and none at a passage's ends."""
    codes = passages.codes
    blank = codes <= _SPACE
    if not len(codes) or not (blank[0] or np.count_nonzero(blank[1:] & blank[:-1])):
        return passages
    blanks = blank.nonzero()[0]
    values = codes[blanks]
    first = run_starts(blanks - np.arange(len(blanks))).nonzero()[0]
    strongest = np.minimum.reduceat(values, first)  # of each run; by code, END < line break < space
    inner = (strongest != END) & (blanks[first] > 0)
    kept: Flags = ~blank
    kept[blanks[values == END]] = True
    kept[blanks[first[inner]]] = True
    codes = codes.copy()
    codes[blanks[first[inner]]] = strongest[inner]
    return Passages(codes, passages.post, passages.origin).keeping(kept)


def normalised(texts: Sequence[str]) -> list[str]:
    return normalise(texts).text.split(chr(END))[:-1]
