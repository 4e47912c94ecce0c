"""Finding stop words, however they are spelt, spaced or censored, but not inside innocent words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from moderator.arrays import Codes, Ints, to_text
from moderator.clues.lexicon import OFFENSIVE_FAMILY, STRENGTHS, Lexicon, Topic
from moderator.clues.masks import PEOPLE, PLACE, Masks
from moderator.text.characters import CENSOR, END, GAP
from moderator.text.finder import NONE_FOUND, Finder, in_order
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


_WHOLE = MatchQuality.WHOLE  # looking up an enum's member is slow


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
        """Those of the matches that are in `passages.select(chosen)`, at their places there."""
        if selection is passages:
            return self
        shift = np.ones(len(passages), np.int64)  # a chosen passage's shift is never positive, so 1 means left out
        shift[chosen] = selection.starts - passages.starts[chosen]
        of_found, of_innocent = shift[self.owners(passages)], shift[passages.owner[self.innocent[0]]]
        found = self.found + of_found * np.array([[0], [1], [1]])
        return Matches(found[:, of_found <= 0], (self.innocent + of_innocent)[:, of_innocent <= 0])


NO_MATCHES = Matches(NONE_FOUND, NONE_FOUND[1:])


class StopWords:
    """Start-up must be quick, so whatever only a match needs is worked out at the first match."""

    def __init__(self, lexicon: Lexicon) -> None:
        # Groups' names are masked in terms as they are in posts, so a term that names one group matches any group.
        groups = Masks(Lexicon(places=lexicon.places, peoples=lexicon.peoples))
        self._listed = [(text, topic) for topic in lexicon.topics for text in topic.terms]
        spellings, keys = _spelt(groups.apply(normalise([text for text, _ in self._listed])))
        self._spellings = set(spellings)
        self._entries: dict[str, list[int]] = {}  # by their letters, positions in `_listed`
        for position, key in enumerate(keys):
            self._entries.setdefault(key, []).append(position)
        innocent_spellings, innocent_keys = _spelt(groups.apply(normalise(lexicon.innocent)))
        self._innocent_spellings = set(innocent_spellings)
        self._exempt = set(_spelt(normalise(lexicon.exempt))[1])
        innocent = self._exempt.union(
            key for key in innocent_keys if key not in self._entries or OFFENSIVE_FAMILY not in self._listed_terms(key)
        )
        # A match's pattern is its position here, or for a censored form, a larger number.
        self._keys = [key for key in dict.fromkeys([*self._entries, *innocent]) if key not in ("", PLACE, PEOPLE)]
        self._is_term = np.array([key in self._entries and key not in self._exempt for key in self._keys], bool)
        self._is_innocent = np.fromiter(map(innocent.__contains__, self._keys), bool, len(self._keys))
        self._finder = Finder(self._keys)
        self._listed_censored = {key for key in self._keys if CENSOR in key}
        self._censored: dict[str, dict[str, list[str]]] = {}
        self._censored_keys: dict[int, str] = {}
        self._terms: dict[int, list[tuple[str, int, Term]]] = {}

    def _listed_terms(self, key: str) -> dict[str, Term]:
        """For each family, the first term that is listed with these letters."""
        terms: dict[str, Term] = {}
        for text, topic in map(self._listed.__getitem__, self._entries.get(key, ())):
            terms.setdefault(topic.family, Term(text, key, topic))
        return terms

    @cached_property
    def _censorable(self) -> dict[str, list[str]]:
        """By their first letter, the letters of the terms that may be censored."""
        by_first: dict[str, list[str]] = {}
        for key in self._entries:
            if len(key) <= _LONGEST_CENSORED:
                by_first.setdefault(key[:1], []).append(key)
        return by_first

    def _censored_from(self, first: str) -> dict[str, list[str]]:
        """For each censored form that starts with this letter, the letters of the terms that it could be."""
        if first not in self._censored:
            sources: dict[str, list[str]] = {}
            for key in self._censorable.get(first, ()):
                for form in _censored_forms(key):
                    sources.setdefault(form, []).append(key)
            self._censored[first] = sources
        return self._censored[first]

    def _censored_pattern(self, form: str) -> int | None:
        """None if the automaton finds this form as it stands, or it is only of terms that need a context."""
        if form in self._listed_censored:
            return None
        pattern = len(self._keys) + xxh3_64_intdigest(form.encode()) // 4
        self._censored_keys[pattern] = form
        return pattern if self.terms_of(pattern) else None

    def terms_of(self, pattern: int) -> list[tuple[str, int, Term]]:
        """The terms that a pattern stands for, each after its family and its place in STRENGTHS."""
        if pattern not in self._terms:
            key = self._keys[pattern] if pattern < len(self._keys) else self._censored_keys[pattern]
            terms = self._listed_terms(key)
            for source in self._censored_from(key[0]).get(key, ()) if CENSOR in key else ():
                for family, term in self._listed_terms(source).items():
                    if term.topic.strength != "context":
                        terms.setdefault(family, term)
            ranked = [(family, STRENGTHS.index(term.topic.strength), term) for family, term in terms.items()]
            self._terms[pattern] = [] if key in self._exempt else ranked
        return self._terms[pattern]

    def _with_censored(self, found: Ints, letters: Codes) -> Ints:
        """Adds the censored forms, which are too many for the automaton, by looking around each censor sign."""
        signs = (letters == ord(CENSOR)).nonzero()[0]
        if not len(signs):
            return found
        text = to_text(letters)
        more = {
            (pattern, start, end)
            for sign in signs.tolist()
            for start in range(max(sign - _LONGEST_CENSORED + 2, 0), sign)
            if (forms := self._censored_from(text[start]))
            for end in range(sign + 2, min(start + _LONGEST_CENSORED, len(text)) + 1)
            if text[start:end] in forms and (pattern := self._censored_pattern(text[start:end]))
        }
        return in_order(np.hstack([found, np.array(list(more)).T])) if more else found

    def find(self, passages: Passages) -> Matches:
        places = (passages.letters != GAP).nonzero()[0]
        letters = passages.letters.take(places)
        found = self._finder.find(letters)
        found = self._with_censored(found, letters) if self._keys else found
        if not found.size:
            return NO_MATCHES
        pattern, first, last = found
        matches = np.array([pattern, places[first], places[last - 1] + 1])
        # An innocent word counts only unspaced, or spaced as it is listed: セックス・ピストルズ.
        is_censored = pattern >= len(self._keys)
        protects = self._is_innocent.take(pattern, mode="clip") & ~is_censored
        for spaced in (protects & (matches[2] - matches[1] != last - first)).nonzero()[0].tolist():
            protects[spaced] = passages.text[matches[1, spaced] : matches[2, spaced]] in self._innocent_spellings
        # Longer matches come first, so one running maximum shows which lie inside an innocent word.
        exposed = self._is_term.take(pattern, mode="clip") | is_censored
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
        # By family, and by place in STRENGTHS: where the last WHOLE hit of at least that strength ends.
        covered: dict[str, list[int]] = defaultdict(lambda: [0] * len(STRENGTHS))
        for pattern, start, end, first_word, last_word, starts_word, ends_word in zip(
            *map(np.ndarray.tolist, columns), strict=True
        ):
            for family, strength, term in self._terms.get(pattern) or self.terms_of(pattern):
                if end <= (reach := covered[family])[strength]:
                    continue
                # 安い+し+ね and 田中+氏+ね do not begin a word.
                begins = starts_word and not (words.attaches_to_previous(first_word) and text[start - 1].isalnum())
                quality = self._quality(len(term.letters), text[start:end], begins, ends_word)
                if quality is not None:
                    hits.append(Hit(term, quality, start, end, first_word, last_word))
                    for weaker in range(strength, len(reach)) if quality is _WHOLE else ():
                        if reach[weaker] < end:
                            reach[weaker] = end
        return hits

    def _quality(self, length: int, written: str, starts_word: bool, ends_word: bool) -> MatchQuality | None:
        """Hiragana needs the most care, as grammar is written in it and spells short words by chance."""
        as_listed = written in self._spellings
        if starts_word and ends_word:
            return MatchQuality.RESPELT if not as_listed and length < 4 and _HIRAGANA(written) else _WHOLE
        if len(written) > length or written.isascii():
            return None
        hiragana = _HIRAGANA(written)
        if length >= 5 or (length == 4 and starts_word and not hiragana):
            return _WHOLE
        if length >= 3:
            return MatchQuality.PART if starts_word or as_listed or not hiragana else MatchQuality.FAINT
        return MatchQuality.SHORT_PART if not hiragana and (as_listed or _KATAKANA(written)) else None


@lru_cache(maxsize=4)
def stop_words_of(lexicon: Lexicon) -> StopWords:
    return StopWords(lexicon)


def _spelt(plain: Passages) -> tuple[list[str], list[str]]:
    """The passages' texts, and their letters alone."""
    folded = to_text(plain.letters).replace(" ", "")
    return plain.text.split(chr(END))[:-1], folded.split(chr(END))[:-1]


def _censored_forms(key: str) -> Iterator[str]:
    """The word with a censor sign in place of an inner letter, or between its only two."""
    for position in range(1, len(key) - 1):
        yield key[:position] + CENSOR + key[position + 1 :]
    if len(key) == 2:
        yield CENSOR.join(key)
