"""Searching posts for listed terms with no model: for automatic labels, and for the terms that a user adds."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moderator.clues.lexicon import OFFENSIVE_FAMILY, STRENGTHS, Lexicon, Topic
from moderator.clues.masks import Masks
from moderator.clues.stop_words import Hit, MatchQuality, StopWords, stop_words_of
from moderator.config import AddedTerm, StopWordSettings
from moderator.text.normalise import normalise, normalised
from moderator.text.passages import Passages
from moderator.text.readings import Readings, read
from moderator.text.respelling import Respeller
from moderator.text.words import split_words

_IS_ADDRESS = re.compile(r"[!-~]*[./@][!-~]*").fullmatch
_PASSAGE_LIMIT = 1000  # characters; MeCab's time is quadratic in a run of one kind of character


def always_harmful_terms(
    texts: Sequence[str], lexicon: Lexicon, settings: StopWordSettings | None = None
) -> list[list[str]]:
    """For each text, the terms that the operator added, and the lexicon's always-harmful ones on word boundaries.

    Those that are only quoted, or only guessed at, are left out.
    """
    settings = settings or StopWordSettings()
    lexicon = lexicon.exempting(settings.exempt)
    readings = read(texts, respeller_of(lexicon, settings), passage_limit=None)
    terms: list[dict[str, None]] = [{} for _ in readings.texts]
    for position, added in AddedTerms(settings, lexicon.innocent).find(texts, readings).items() if settings.add else ():
        terms[position] = dict.fromkeys(hit.term.term for hit in added)
    passages, hits = _hits(Masks(lexicon).apply(normalise(readings.texts)), stop_words_of(lexicon))
    for hit in hits:
        if (
            hit.quality == MatchQuality.WHOLE
            and hit.term.topic.strength == "always"
            and hit.term.topic.family == OFFENSIVE_FAMILY
        ):
            terms[passages.post[passages.owner[hit.start]]][hit.term.text] = None
    for position, reading in readings.changed.items():
        if reading.doubtful:
            terms[position] = {}
        else:
            terms[reading.source] |= terms[position]
    return [list(held) for held in terms[: len(texts)]]


def respeller_of(lexicon: Lexicon, settings: StopWordSettings, known_sounds: str = "") -> Respeller:
    return _respeller_of(lexicon, tuple(entry.term for entry in settings.added), known_sounds)


@lru_cache(maxsize=4)
def _respeller_of(lexicon: Lexicon, added: tuple[str, ...], known_sounds: str) -> Respeller:
    # The other lists' `context` terms are everyday words, such as 大学, which nobody disguises.
    topics = [topic for topic in lexicon.topics if topic.strength != "context" or topic.family == OFFENSIVE_FAMILY]
    always, often, context = (
        [term for topic in topics if topic.strength == strength for term in topic.terms] for strength in STRENGTHS
    )
    common = [*(word for word, _ in lexicon.word_classes), *lexicon.places]
    return Respeller([*added, *always, *often], context, common, known_sounds)


class AddedHit(NamedTuple):
    start: int
    end: int
    term: AddedTerm


class AddedTerms:
    """The operator's terms. MeCab may not know a new term, so as typed it counts anywhere but in an innocent word."""

    def __init__(self, settings: StopWordSettings, innocent: Sequence[str]) -> None:
        added = settings.added
        self._terms = dict(zip(normalised([entry.term for entry in added]), added, strict=True))
        self._terms.pop("", None)
        # Stop words are matched by their letters, which would lose the emoji or signs that these are made of.
        signs = [term for term in self._terms if not _is_all_letters(term)]
        self._signs = re.compile("|".join(map(re.escape, signs))) if signs else None
        words = tuple(term for term in self._terms if term not in signs)
        self._addresses = [entry for term, entry in self._terms.items() if _IS_ADDRESS(term)]
        # A short Latin term must still be a whole word.
        self._as_typed = {term for term in words if len(term) > 4 or not term.isascii()}
        topic = Topic("user", "added", "always", words)
        self._stop_words = StopWords(Lexicon((topic,), tuple(innocent), exempt=settings.exempt))

    def find(self, texts: Sequence[str], readings: Readings) -> dict[int, list[AddedHit]]:
        """The hits in each reading that has any, in order. Their spans are in `texts` if the readings are traced."""
        found = self._search(readings.texts)
        for position in found.keys() & readings.changed.keys():
            to_original = readings.changed[position].traced.original_span
            found[position] = [AddedHit(*to_original(start, end), term) for start, end, term in found[position]]
        # Readings hide the letters of links and handles, so a term that is part of one is sought as typed.
        marked = [position for position in readings.changed if position < len(texts)] if self._addresses else []
        for position, hits in self._search([texts[position] for position in marked]).items() if marked else ():
            if addresses := [hit for hit in hits if hit.term in self._addresses]:
                found[marked[position]] = sorted(
                    {*addresses, *found.get(marked[position], ())}, key=lambda hit: hit[:2]
                )
        return found

    def _search(self, texts: Sequence[str]) -> dict[int, list[AddedHit]]:
        whole = normalise(texts, keep_origin=True)
        typed = [(*match.span(), match[0]) for match in self._signs.finditer(whole.text)] if self._signs else []
        for _, start, end in self._stop_words.find(whole).found.T.tolist():
            if whole.text[start:end] in self._as_typed:
                typed.append((start, end, whole.text[start:end]))
        passages, hits = _hits(whole, self._stop_words)
        respelt = [(hit.start, hit.end, hit.term.text) for hit in hits if hit.quality != MatchQuality.FAINT]
        by_post: dict[int, list[AddedHit]] = {}
        for post, start, end, term in sorted({*_located(whole, typed), *_located(passages, respelt)}):
            by_post.setdefault(post, []).append(AddedHit(start, end, self._terms[term]))
        return by_post


def _is_all_letters(term: str) -> bool:
    return any(map(str.isalnum, term)) and not any(unicodedata.category(sign) == "So" for sign in term)


def _located(passages: Passages, found: list[tuple[int, int, str]]) -> Iterator[tuple[int, int, int, str]]:
    """From (start, end, term) in the passages' codes to (post, start, end, term) in the original posts."""
    starts, ends = np.array([hit[:2] for hit in found], np.int64).reshape(-1, 2).T
    posts, (firsts, lasts) = passages.post[passages.owner[starts]], passages.original_spans(starts, ends).tolist()
    return zip(posts.tolist(), firsts, lasts, [term for *_, term in found], strict=True)


def _hits(whole: Passages, stop_words: StopWords) -> tuple[Passages, list[Hit]]:
    """Only the passages with a match go through MeCab."""
    passages = whole.cut(_PASSAGE_LIMIT)
    matches = stop_words.find(passages)
    chosen = np.unique(matches.owners(passages))
    matched = passages.select(chosen)
    return matched, stop_words.confirm(matches.moved(passages, matched, chosen), split_words(matched, "surface"))
