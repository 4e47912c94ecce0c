"""Cutting run-on sentences into clauses, so that harmless filler around an insult does not outweigh it."""

import re
from collections.abc import Iterator

import numpy as np

from crawler.markup import Edit
from moderator.arrays import Ints
from moderator.text.characters import CharacterTable
from moderator.text.passages import Passages
from moderator.text.words import clause_ends

# Commas, spaces between Japanese words, laughter, emoji and other signs; but not the brackets and dots inside a clause.
_PAUSE = re.compile(r"(?<=[^\0-~])(?:[^\w「」『』()・%○*-]|w++(?![a-z]))++|(?:[^\w「」『』()・%○*-]++)(?=[^\0-~])")
_MECAB_LIMIT = 1000  # characters; MeCab's time is quadratic in a run of one kind of character
# These four lengths are in characters, and are guesses. Lower limits cost much time on ordinary posts.
_SHORTEST_CLAUSE = 5
_LONGEST_CLAUSE = 32  # MeCab looks for more cuts in a longer one
_LONGEST_SUSPECT_SENTENCE = 40  # for one that has a stop word and ends in no full stop
_LONGEST_SENTENCE = 96
_ends_sentence = CharacterTable("。!?\n\0".__contains__)


def run_ons(plain: Passages, limit: int, stop_words: Ints) -> dict[int, list[tuple[int, int]]]:
    """The spans of the run-on sentences in each passage longer than `limit`. `stop_words` gives where those start."""
    if len(plain.codes) <= limit:
        return {}
    ends = _ends_sentence(plain.codes).nonzero()[0]
    starts = np.append(0, ends[:-1] + 1)
    longest = np.full(len(ends), _LONGEST_SENTENCE)
    suspect = ends.searchsorted(stop_words)
    longest[suspect[plain.codes[ends[suspect]] != ord("。")]] = _LONGEST_SUSPECT_SENTENCE
    spans = np.array([starts, ends])[:, ends - starts > longest]
    owners = plain.ends.searchsorted(spans[1])
    found: dict[int, list[tuple[int, int]]] = {}
    rows = np.array([owners, *(spans - plain.starts[owners])])[:, plain.ends[owners] - plain.starts[owners] > limit]
    for owner, start, end in rows.T.tolist():
        found.setdefault(owner, []).append((start, end))
    return found


def clause_edits(text: str, sentences: list[tuple[int, int]], limit: int) -> Iterator[Edit]:
    """Puts each clause of these sentences on a line of its own.

    The other sentences are dropped, to save reading them twice, unless too little would be left to be cut into lines.
    """
    drops_others, done_to = sum(end - start for start, end in sentences) > 2 * limit, 0
    for start, end in sentences:
        if drops_others:
            yield done_to, start, "\n"
        left, done_to = start, end
        for pause in _PAUSE.finditer(text, start, end):
            yield from _cuts(text, left, pause.start())
            yield *pause.span(), "\n"
            left = pause.end()
        yield from _cuts(text, left, end)
    if drops_others:
        yield done_to, len(text), ""


def _cuts(text: str, start: int, end: int) -> Iterator[Edit]:
    for left in range(start, end, _MECAB_LIMIT) if end - start > _LONGEST_CLAUSE else ():
        previous = 0
        for cut in clause_ends(text[left : min(left + _MECAB_LIMIT, end)]):
            if cut - previous >= _SHORTEST_CLAUSE:
                yield left + cut, left + cut, "\n"
                previous = cut
