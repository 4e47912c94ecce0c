"""Finding stop words, however they are spelt, spaced or censored, but not inside innocent words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moderator.arrays import Ints, to_text
from moderator.clues.lexicon import OFFENSIVE_FAMILY, STRENGTHS, Lexicon, Topic
from moderator.clues.masks import PEOPLE, PLACE, Masks
from moderator.text.characters import CENSOR, END, GAP
from moderator.text.finder import NONE_FOUND, Finder
from moderator.text.normalise import normalise
from moderator.text.passages import Passages
from moderator.text.words import Words

_LONGEST_CENSORED = 6  # letters; writers censor a letter of a word, not of a phrase. A guess
_HIRAGANA = re.compile("[ぁ-ゖー]+").fullmatch
_KATAKANA = re.compile("[ァ-ヶー]+").fullmatch


class MatchQuality(IntEnum):
    """How sure it is that matching letters are the stop word, surest first. The numbers are hashed into clues."""

    WHOLE = 0  # on word boundaries, or too long to be an accident
    RESPELT = 1  # on word boundaries, but short, and in hiragana where the list has katakana
    PART = 2  # three letters or more of what MeCab takes for other words; it knows little slang
    SHORT_PART = 3  # like PART, but one or two letters, and not in hiragana
    FAINT = 4  # hiragana in the middle of other words


class Term(NamedTuple):
    text: str  # as listed
    letters: str  # normalised, with kana folded and all but letters removed
    topic: Topic


class Hit(NamedTuple):
    """A match that was checked against MeCab's words."""

    term: Term
    quality: MatchQuality
    start: int  # in the passages' codes
    end: int
    first_word: int  # in the batch's words
    last_word: int


class Matches(NamedTuple):
    """Where the letters of stop words and of innocent words stand. Whether they make a word needs MeCab."""

    found: Ints  # (3, n_matches): each stop word's pattern, and its start and end in the passages' codes
    innocent: Ints  # (2, n_innocent): each innocent word's start and end

    def owners(self, passages: Passages) -> Ints:
        owners: Ints = passages.owner[self.found[1]]
        return owners

    def moved(self, passages: Passages, selection: Passages, chosen: Ints) -> "Matches":
        """The same matches in `passages.select(chosen)`, which must hold all the stop words."""
        if selection is passages:
            return self
        shift = np.ones(len(passages), np.int64)  # a chosen passage's shift is never positive, so 1 means left out
        shift[chosen] = selection.starts - passages.starts[chosen]
        found = self.found + shift[self.owners(passages)] * np.array([[0], [1], [1]])
        shifts = shift[passages.owner[self.innocent[0]]]
        return Matches(found, (self.innocent + shifts)[:, shifts <= 0])


NO_MATCHES = Matches(NONE_FOUND, NONE_FOUND[1:])


class StopWords:
    def __init__(self, lexicon: Lexicon) -> None:
        # Groups' names are masked in terms as they are in posts, so a term that names one group matches any group.
        groups = Masks(Lexicon(places=lexicon.places, peoples=lexicon.peoples))
        listed = [(text, topic) for topic in lexicon.topics for text in topic.terms]
        terms: dict[str, dict[str, Term]] = defaultdict(dict)  # by their letters, then by family
        self._spellings: set[str] = set()
        for (text, topic), (plain, key) in zip(
            listed, _spelt(groups.apply(normalise([text for text, _ in listed]))), strict=True
        ):
            self._spellings.add(plain)
            terms[key].setdefault(topic.family, Term(text, key, topic))
        for term in [term for same in terms.values() for term in same.values()]:
            if term.topic.strength != "context" and len(term.letters) <= _LONGEST_CENSORED:
                for key in _censored(term.letters):
                    terms[key].setdefault(term.topic.family, term)
        self._innocent_spellings = dict(_spelt(groups.apply(normalise(lexicon.innocent))))
        innocent = {key for key in self._innocent_spellings.values() if OFFENSIVE_FAMILY not in terms[key]}
        for _, key in _spelt(normalise(lexicon.exempt)):
            terms[key] = {}
            innocent.add(key)
        for key in "", PLACE, PEOPLE:
            terms.pop(key, None)
        self._terms = list(terms.values())
        self._is_term = np.array(list(map(bool, self._terms)), bool)
        self._is_innocent = np.array([key in innocent for key in terms], bool)
        self._finder = Finder(terms)

    def find(self, passages: Passages) -> Matches:
        places = (passages.letters != GAP).nonzero()[0]
        found = self._finder.find(passages.letters.take(places))
        if not found.size:
            return NO_MATCHES
        pattern, first, last = found
        matches = np.array([pattern, places[first], places[last - 1] + 1])
        # An innocent word counts only unspaced, or spaced as it is listed: セックス・ピストルズ.
        protects = self._is_innocent[pattern]
        for spaced in (protects & (matches[2] - matches[1] != last - first)).nonzero()[0].tolist():
            protects[spaced] = passages.text[matches[1, spaced] : matches[2, spaced]] in self._innocent_spellings
        # Longer matches come first, so one running maximum shows which lie inside an innocent word.
        exposed = self._is_term[pattern]
        exposed[1:] &= last[1:] > np.maximum.accumulate(last * protects)[:-1]
        return Matches(matches[:, exposed], matches[1:, protects])

    def confirm(self, matches: Matches, words: Words) -> list[Hit]:
        """The matches that may be more than an accident of neighbouring words, less those inside a longer one."""
        if not matches.found.size:
            return []
        _, starts, ends = matches.found
        first, last = words.ends.searchsorted(starts, "right"), words.ends.searchsorted(ends)
        columns = *matches.found, first, last, words.starts[first] == starts, words.ends[last] == ends
        hits, text = [], words.passages.text
        # By family and strength: where the last WHOLE hit of at least that strength ends.
        covered: dict[tuple[str, str], int] = {}
        for pattern, start, end, first_word, last_word, starts_word, ends_word in np.array(columns).T.tolist():
            for family, term in self._terms[pattern].items():
                if end <= covered.get((family, term.topic.strength), 0):
                    continue
                # 安い+し+ね and 田中+氏+ね do not begin a word.
                begins = starts_word and not (words.attaches_to_previous(first_word) and text[start - 1].isalnum())
                quality = self._quality(len(term.letters), text[start:end], begins, ends_word)
                if quality is not None:
                    hits.append(Hit(term, quality, start, end, first_word, last_word))
                if quality is MatchQuality.WHOLE:
                    for strength in STRENGTHS[STRENGTHS.index(term.topic.strength) :]:
                        covered[family, strength] = max(covered.get((family, strength), 0), end)
        return hits

    def _quality(self, length: int, written: str, starts_word: bool, ends_word: bool) -> MatchQuality | None:
        """Hiragana needs the most care, as grammar is written in it and spells short words by chance."""
        as_listed = written in self._spellings
        if starts_word and ends_word:
            return MatchQuality.RESPELT if not as_listed and length < 4 and _HIRAGANA(written) else MatchQuality.WHOLE
        if len(written) > length or written.isascii():
            return None
        hiragana = _HIRAGANA(written)
        if length >= 5 or (length == 4 and starts_word and not hiragana):
            return MatchQuality.WHOLE
        if length >= 3:
            return MatchQuality.PART if starts_word or as_listed or not hiragana else MatchQuality.FAINT
        return MatchQuality.SHORT_PART if not hiragana and (as_listed or _KATAKANA(written)) else None


@lru_cache(maxsize=4)
def stop_words_of(lexicon: Lexicon) -> StopWords:
    return StopWords(lexicon)


def _spelt(plain: Passages) -> Iterator[tuple[str, str]]:
    """For each passage: its text, and its letters alone."""
    folded = to_text(plain.letters).replace(" ", "")
    return zip(plain.text.split(chr(END))[:-1], folded.split(chr(END))[:-1], strict=True)


def _censored(key: str) -> Iterator[str]:
    """The word with a censor sign in place of an inner letter, or between its only two."""
    for position in range(1, len(key) - 1):
        yield key[:position] + CENSOR + key[position + 1 :]
    if len(key) == 2:
        yield CENSOR.join(key)
