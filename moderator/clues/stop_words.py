"""Finding stop words, however they are spelt, spaced or masked, but not inside innocent words."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moderator.arrays import Ints, to_text
from moderator.clues.finder import NOTHING, Finder
from moderator.clues.lexicon import STRENGTHS, Lexicon, Topic
from moderator.clues.masks import PEOPLE, PLACE, Masks
from moderator.text.characters import END, GAP, MASK
from moderator.text.normalise import normalise
from moderator.text.passages import Passages
from moderator.text.words import Words

_LONGEST_MASKED = 6  # writers mask a letter of a word, not of a phrase
_HIRAGANA, _KATAKANA = re.compile("[ぁ-ゖー]+").fullmatch, re.compile("[ァ-ヶー]+").fullmatch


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


class Hit(NamedTuple):
    term: Term
    fit: Fit
    start: int
    end: int
    first_word: int
    last_word: int


class Matches(NamedTuple):
    """Where the letters of stop words and of innocent words stand. Whether they make a word needs MeCab."""

    found: Ints  # 3 × n: pattern, start, end
    innocent: Ints  # 2 × n: start, end

    def owners(self, passages: Passages) -> Ints:
        owners: Ints = passages.owner[self.found[1]]
        return owners

    def moved(self, passages: Passages, selection: Passages, chosen: Ints) -> "Matches":
        """The same matches in `passages.select(chosen)`, which must hold all the stop words."""
        if selection is passages:
            return self
        shift = np.ones(len(passages), np.int64)  # passages only ever move down
        shift[chosen] = selection.starts - passages.starts[chosen]
        found = self.found + shift[self.owners(passages)] * np.array([[0], [1], [1]])
        shifts = shift[passages.owner[self.innocent[0]]]
        return Matches(found, (self.innocent + shifts)[:, shifts <= 0])


NO_MATCHES = Matches(NOTHING, NOTHING[1:])


class StopWords:
    def __init__(self, lexicon: Lexicon) -> None:
        # Posts come with the names of groups replaced, so a term that holds one is hostile to them all.
        groups = Masks(Lexicon(places=lexicon.places, peoples=lexicon.peoples))
        listed = [(text, topic) for topic in lexicon.topics for text in topic.terms]
        patterns: dict[str, Term | None] = {}  # None for an innocent word
        self._spellings: set[str] = set()
        for (text, topic), (plain, key) in zip(
            listed, _spelt(groups.apply(normalise([text for text, _ in listed]))), strict=True
        ):
            self._spellings.add(plain)
            patterns.setdefault(key, Term(text, key, topic))
        for term in list(patterns.values()):
            if term and term.topic.strength != "context" and len(term.letters) <= _LONGEST_MASKED:
                for key in _masked(term.letters):
                    patterns.setdefault(key, term)
        for _, key in _spelt(groups.apply(normalise(lexicon.innocent))):
            patterns.setdefault(key, None)
        patterns.update((key, None) for _, key in _spelt(normalise(lexicon.exempt)))
        for key in "", PLACE, PEOPLE:
            patterns.pop(key, None)
        self._terms = list(patterns.values())
        self._is_innocent = np.array([term is None for term in self._terms], bool)
        self._finder = Finder(patterns)

    def find(self, passages: Passages) -> Matches:
        places = (passages.letters != GAP).nonzero()[0]
        found = self._finder.find(passages.letters.take(places))
        if not found.size:
            return NO_MATCHES
        pattern, first, last = found
        matches = np.array([pattern, places[first], places[last - 1] + 1])
        innocent = self._is_innocent[pattern]
        shields = innocent & (matches[2] - matches[1] == last - first)  # an innocent word counts only unspaced
        # Longer matches come first, so one running maximum shows which lie inside an innocent word.
        exposed = ~innocent & (last > np.maximum.accumulate(last * shields))
        return Matches(matches[:, exposed], matches[1:, shields])

    def judge(self, matches: Matches, words: Words) -> list[Hit]:
        """The matches that may be more than an accident of neighbouring words, less those inside a longer one."""
        if not matches.found.size:
            return []
        _, starts, ends = matches.found
        first, last = words.ends.searchsorted(starts, "right"), words.ends.searchsorted(ends)
        columns = *matches.found, first, last, words.starts[first] == starts, words.ends[last] == ends
        hits, text = [], words.passages.text
        covered = dict.fromkeys(STRENGTHS, 0)  # how far whole hits reach that are at least this strong
        for pattern, start, end, first_word, last_word, opens, closes in np.array(columns).T.tolist():
            term = self._terms[pattern]
            if not term or end <= covered[term.topic.strength]:
                continue
            # 安い+し+ね and 田中+氏+ね do not begin a word.
            opens = opens and not (words.leans_back(first_word) and text[start - 1].isalnum())
            fit = self._fit(len(term.letters), text[start:end], opens, closes)
            if fit is not None:
                hits.append(Hit(term, fit, start, end, first_word, last_word))
            if fit is Fit.WHOLE:
                for strength in STRENGTHS[STRENGTHS.index(term.topic.strength) :]:
                    covered[strength] = max(covered[strength], end)
        return hits

    def _fit(self, length: int, written: str, opens: bool, closes: bool) -> Fit | None:
        """Hiragana needs the most care, as grammar is written in it and spells short words by chance."""
        as_listed = written in self._spellings
        if opens and closes:
            return Fit.RESPELT if not as_listed and length < 4 and _HIRAGANA(written) else Fit.WHOLE
        if len(written) > length or written.isascii():
            return None
        hiragana = _HIRAGANA(written)
        if length >= 5 or (length == 4 and opens and not hiragana):
            return Fit.WHOLE
        if length >= 3:
            return Fit.PART if opens or as_listed or not hiragana else Fit.FAINT
        return Fit.SHORT_PART if not hiragana and (as_listed or _KATAKANA(written)) else None


@lru_cache(maxsize=4)
def stop_words_of(lexicon: Lexicon) -> StopWords:
    return StopWords(lexicon)


def _spelt(plain: Passages) -> Iterator[tuple[str, str]]:
    """Each text, and its letters alone."""
    folded = to_text(plain.letters).replace(" ", "")
    return zip(plain.text.split(chr(END))[:-1], folded.split(chr(END))[:-1], strict=True)


def _masked(key: str) -> Iterator[str]:
    for position in range(1, len(key) - 1):
        yield key[:position] + MASK + key[position + 1 :]
    if len(key) == 2:
        yield MASK.join(key)
