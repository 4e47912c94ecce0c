"""Links, e-mail addresses, handles, phone numbers and street addresses, each read as one placeholder word.

Their letters and digits differ from post to post, so only the fact that one is there can be learnt.
"""

import re

import numpy as np

from moderator.arrays import Codes
from moderator.text.characters import CharacterTable
from moderator.text.links import LINK_PATTERNS, LINK_START, has_link_sign
from moderator.text.passages import Passages
from moderator.text.words import Words

# Kanji too rare to be met in a post, which MeCab's dictionary has as nouns.
PLACEHOLDERS = {"email": "牋", "link": "鏈", "handle": "觚", "phone": "氈", "address": "邨"}

# By UniDic's left context id.
_KINDS_OF_WORD = dict.fromkeys(["4788", "4789", "4790"], "<person>") | {"4792": "<place>"} | {"4794": "<number>"}

_ZERO = "[0〇零]|ぜろ|ゼロ"
_DIGIT = (
    f"{_ZERO}|[1-9○一二三四五六七八九]|れい|レイ|まる|マル|いち|イチ|にー?|ニー?|さん|サン|よん|ヨン|ごー?|ゴー?"
    "|ろく|ロク|なな|ナナ|はち|ハチ|きゅ[うー]|キュ[ウー]"
)
_DASH = "[-ー‐–—―の]"
_BETWEEN_DIGITS = rf"(?:{_DASH}|[ \n().・、_])"
# The text is normalised, so it is in lower case and half width. No repeat gives back what it took: time is linear.
_NUMBER_PATTERNS = {
    # Ten or eleven digits from a zero, or from Japan's country code, however they are spaced or spelt.
    "phone": rf"(?<![0-9.,])(?!0\.\d\d)(?:{_ZERO}|\+81)(?:{_BETWEEN_DIGITS}{{0,3}}+(?:{_DIGIT})){{9,10}}(?![0-9])",
    "address": r"〒 ?\d{3}-?\d{4}|(?<![0-9])\d{1,4}番地\d*"
    rf"|(?<![0-9])\d{{1,2}}丁目(?:\d{{1,4}}(?:{_DASH}|番地?)?){{0,3}}号?"
    r"|(?<=[一-鿿])\d{1,2}-\d{1,2}-\d{1,3}(?![0-9-])|(?<=[市区町村丘台坂])\d{1,4}-\d{1,3}(?![0-9-])",
}
_LINKS, _NUMBERS = (
    "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
    for patterns in (LINK_PATTERNS, _NUMBER_PATTERNS)
)
_NUMBER_START = "[0-9〇零ぜゼ+〒]"
_ENTITY = re.compile(f"{LINK_START}(?:{_LINKS})|(?={_NUMBER_START})(?:{_NUMBERS})", re.ASCII)
# For text with no link. A pattern that starts with a set of characters is sought many times faster, so this one takes
# a number's first character, and looks for the whole from there.
_NUMBER = re.compile(f"{_NUMBER_START}(?<=(?={_NUMBERS}).)", re.ASCII)

# The patterns are slow, so they are tried only on passages whose characters' weights add up to this.
_LEAST_WEIGHT = 3
_WEIGHTS = dict.fromkeys("0123456789-", 1) | dict.fromkeys("/番丁", 2) | dict.fromkeys("@.〇零ぜゼ", 3)
_weights_of = CharacterTable(lambda character: _WEIGHTS.get(character, 0))


def fold_entities(passages: Passages) -> Passages:
    weights = _weights_of(passages.codes)
    signs = weights.nonzero()[0]
    if not len(signs):
        return passages
    # A full stop matters only before a Latin letter, as in a host's name.
    signs = signs[(passages.codes[signs] != ord(".")) | (passages.codes[signs + 1] - np.uint32(ord("a")) < 26)]
    likely = (np.bincount(passages.owner[signs], weights[signs]) >= _LEAST_WEIGHT).nonzero()[0]
    bounds = zip(passages.starts[likely].tolist(), passages.ends[likely].tolist(), strict=True)
    text = passages.text
    found = [
        match
        for start, end in bounds
        for match in (_ENTITY if has_link_sign(text, start, end) else _NUMBER).finditer(text, start, end)
    ]
    return passages.replacing((*match.span(kind := str(match.lastgroup)), PLACEHOLDERS[kind]) for match in found)


def digits_as_zero(letters: Codes) -> Codes:
    return np.where(letters - np.uint32(ord("0")) < 10, np.uint32(ord("0")), letters)


def fold_names(words: Words) -> None:
    """Give each personal name, place name and number the form of its kind. Runs of letters still tell them apart."""
    words.forms = list(map(_KINDS_OF_WORD.get, words.context_ids, words.forms))
