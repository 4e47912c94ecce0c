"""Finding stop words, however they are spelt, spaced or masked, but not inside innocent words."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import AhoCorasick

from moderator.text.arrays import Ints, to_text
from moderator.text.characters import END, GAP, MASK
from moderator.text.lexicon import STRENGTHS, Lexicon, Topic
from moderator.text.normalise import normalise
from moderator.text.passages import Passages
from moderator.text.words import Words, split_words

_HIRAGANA, _KATAKANA = re.compile("[ぁ-ゖー]+").fullmatch, re.compile("[ァ-ヶー]+").fullmatch
_PASSAGE_LIMIT = 1000


class Fit(IntEnum):
    """How surely some matching letters are the stop word."""

    WHOLE = 0  # on word boundaries, or too long to be an accident
    RESPELT = 1  # on word boundaries, but short, and in hiragana where the list has katakana
    PART = 2  # three letters or more of what MeCab takes for other words; it knows little slang
    SHORT_PART = 3
    FAINT = 4  # hiragana in the middle of other words


class Term(NamedTuple):
    text: str
    letters: str
    topic: Topic


class Match(NamedTuple):
    start: int
    end: int
    term: Term
    spaced: bool  # other signs stand between its letters
    as_listed: bool  # in one of the list's own spellings


class Hit(NamedTuple):
    match: Match
    fit: Fit
    first_word: int
    last_word: int


class Matches(NamedTuple):
    found: list[Match]
    innocent: list[tuple[int, int]]


class StopWords:
    def __init__(self, lexicon: Lexicon) -> None:
        listed = [(text, topic) for topic in lexicon.topics for text in topic.terms]
        self._terms: dict[str, Term | None] = {}  # by their letters; None for an innocent word
        self._spellings: set[str] = set()
        terms = []
        for (text, topic), (plain, key) in zip(listed, _spelt([text for text, _ in listed]), strict=True):
            self._spellings.add(plain)
            terms.append(self._terms.setdefault(key, Term(text, key, topic)))
        for term in terms:
            if term and term.topic.strength != "context":
                for key in _masked(term.letters):
                    self._terms.setdefault(key, term)
        for _, key in _spelt(lexicon.innocent):
            self._terms.setdefault(key, None)
        self._terms.update((key, None) for _, key in _spelt(lexicon.exempt))
        self._terms.pop("", None)
        self._by_pattern = list(self._terms.values())
        self._automaton = AhoCorasick(self._terms, store_patterns=False)

    def find(self, passages: Passages) -> Matches:
        """Matching letters. Whether they make a word is for `judge`, which needs MeCab."""
        folded = passages.letters
        places = (folded != GAP).nonzero()[0]
        raw = self._automaton.find_matches_as_indexes(to_text(folded[places]), overlapping=True)
        if not raw:
            return Matches([], [])
        pattern, first, last = np.array(raw).T
        starts, ends = places[first], places[last - 1] + 1
        spaced = ends - starts > last - first
        # Longer matches come first, so that one pass sees which lie inside an innocent word.
        order = np.lexsort((-ends, starts))
        matches, text, covered = Matches([], []), passages.text, 0
        for index, start, end, apart in zip(*(a[order].tolist() for a in (pattern, starts, ends, spaced)), strict=True):
            term = self._by_pattern[index]
            if term is None:
                if not apart:
                    matches.innocent.append((start, end))
                    covered = max(covered, end)
            elif end > covered:
                matches.found.append(Match(start, end, term, apart, text[start:end] in self._spellings))
        return matches


def judge(matches: Sequence[Match], words: Words) -> list[Hit]:
    """The matches that may be more than an accident of neighbouring words, less those inside a longer one."""
    if not matches:
        return []
    starts, ends = _bounds(matches)
    first, last = words.ends.searchsorted(starts, "right"), words.ends.searchsorted(ends)
    columns = first, last, words.starts[first] == starts, words.ends[last] == ends
    hits, text = [], words.passages.text
    covered = [0] * len(STRENGTHS)  # how far whole hits reach that are at least this strong
    for match, first_word, last_word, opens, closes in zip(matches, *(c.tolist() for c in columns), strict=True):
        strength = STRENGTHS.index(match.term.topic.strength)
        if match.end <= covered[strength]:
            continue
        # 安い+し+ね and 田中+氏+ね do not begin a word.
        opens = opens and not (text[match.start - 1].isalnum() and words.leans_back(first_word))
        fit = _fit(match, text[match.start : match.end], opens, closes)
        if fit is not None:
            hits.append(Hit(match, fit, first_word, last_word))
        if fit == Fit.WHOLE:
            covered[strength:] = [max(reach, match.end) for reach in covered[strength:]]
    return hits


def _fit(match: Match, written: str, opens: bool, closes: bool) -> Fit | None:
    """Hiragana needs the most care, as grammar is written in it and spells short words by chance."""
    length, hiragana = len(match.term.letters), _HIRAGANA(written)
    if opens and closes:
        return Fit.RESPELT if hiragana and length < 4 and not match.as_listed else Fit.WHOLE
    if match.spaced or written.isascii():
        return None
    if length >= 5 or (length == 4 and opens and not hiragana):
        return Fit.WHOLE
    if length >= 3:
        return Fit.PART if opens or match.as_listed or not hiragana else Fit.FAINT
    return Fit.SHORT_PART if not hiragana and (match.as_listed or _KATAKANA(written)) else None


@lru_cache(maxsize=4)
def stop_words_of(lexicon: Lexicon) -> StopWords:
    return StopWords(lexicon)


def always_harmful_terms(texts: Sequence[str], lexicon: Lexicon) -> list[list[str]]:
    """For each text, the always-harmful terms that it holds on word boundaries."""
    passages, hits = _hits(texts, lexicon)
    terms: list[dict[str, None]] = [{} for _ in texts]
    for match, fit, *_ in hits:
        if fit == Fit.WHOLE and match.term.topic.strength == "always":
            terms[passages.post[passages.owner[match.start]]][match.term.text] = None
    return [list(held) for held in terms]


def added_terms(texts: Sequence[str], lexicon: Lexicon) -> list[tuple[int, int, int]]:
    """The post, start and end of each hit. MeCab may not know a new term, so one inside a word counts too."""
    passages, hits = _hits(texts, lexicon)
    sure = [hit.match for hit in hits if hit.fit != Fit.FAINT]
    starts, ends = _bounds(sure)
    columns = passages.post[passages.owner[starts]], *passages.original_spans(starts, ends)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _hits(texts: Sequence[str], lexicon: Lexicon) -> tuple[Passages, list[Hit]]:
    stop_words = stop_words_of(lexicon)
    passages = normalise(texts, keep_origin=True).cut(_PASSAGE_LIMIT)
    passages = passages.select(np.unique(owners(stop_words.find(passages).found, passages)))
    return passages, judge(stop_words.find(passages).found, split_words(passages, "surface"))


def owners(matches: Sequence[Match], passages: Passages) -> Ints:
    return passages.owner[[match.start for match in matches]]


def _bounds(matches: Sequence[Match]) -> Ints:
    return np.array([match[:2] for match in matches], np.int64).reshape(-1, 2).T


def _spelt(texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each text normalised, and its letters alone."""
    plain = normalise(texts)
    folded = to_text(plain.letters).replace(" ", "")
    return zip(plain.text.split(chr(END))[:-1], folded.split(chr(END))[:-1], strict=True)


def _masked(key: str) -> Iterator[str]:
    for position in range(1, len(key) - 1):
        yield key[:position] + MASK + key[position + 1 :]
    if len(key) == 2:
        yield MASK.join(key)
