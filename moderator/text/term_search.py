"""Searching posts for listed terms with no model: for automatic labels, and for the terms that a user adds."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from moderator.text.lexicon import Lexicon
from moderator.text.masks import Masks
from moderator.text.normalise import normalise, normalised
from moderator.text.passages import Passages
from moderator.text.stop_words import Fit, Hit, StopWords, stop_words_of
from moderator.text.words import split_words

_PASSAGE_LIMIT = 1000


def always_harmful_terms(texts: Sequence[str], lexicon: Lexicon) -> list[list[str]]:
    """For each text, the always-harmful terms that it holds on word boundaries."""
    passages, hits = _hits(Masks(lexicon).apply(normalise(texts)), stop_words_of(lexicon))
    terms: list[dict[str, None]] = [{} for _ in texts]
    for hit in hits:
        if hit.fit == Fit.WHOLE and hit.term.topic.strength == "always":
            terms[passages.post[passages.owner[hit.start]]][hit.term.text] = None
    return [list(held) for held in terms]


class AddedTerms:
    """MeCab may not know a new term, so as typed it counts anywhere but in an innocent word."""

    def __init__(self, terms: Sequence[str], innocent: Sequence[str], exempt: Sequence[str]) -> None:
        plain = [term for term in normalised(terms) if term]
        # Stop words are matched by their letters, which would lose the emoji or signs that these are made of.
        signs = [term for term in plain if not _is_all_letters(term)]
        self._signs = re.compile("|".join(map(re.escape, signs))) if signs else None
        words = [term for term in plain if term not in signs]
        # A short Latin term must still be a whole word.
        self._as_typed = {term for term in words if len(term) > 4 or not term.isascii()}
        self._stop_words = StopWords(Lexicon(innocent=tuple(innocent)).customised(words, exempt))

    def find(self, texts: Sequence[str]) -> dict[int, list[list[int]]]:
        """The spans of the hits, by post."""
        whole = normalise(texts, keep_origin=True)
        spans = {match.span() for match in self._signs.finditer(whole.text)} if self._signs else set()
        for _, start, end in self._stop_words.find(whole).found.T.tolist():
            if whole.text[start:end] in self._as_typed:
                spans.add((start, end))
        passages, hits = _hits(whole, self._stop_words)
        respelt = _located(passages, [(hit.start, hit.end) for hit in hits if hit.fit != Fit.FAINT])
        by_post: dict[int, list[list[int]]] = {}
        for post, *span in sorted({*_located(whole, list(spans)), *respelt}):
            by_post.setdefault(post, []).append(span)
        return by_post


def _is_all_letters(term: str) -> bool:
    return any(map(str.isalnum, term)) and not any(unicodedata.category(sign) == "So" for sign in term)


def _located(passages: Passages, spans: list[tuple[int, int]]) -> list[tuple[int, ...]]:
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    columns = np.array([passages.post[passages.owner[starts]], *passages.original_spans(starts, ends)])
    return list(map(tuple, columns.T.tolist()))


def _hits(whole: Passages, stop_words: StopWords) -> tuple[Passages, list[Hit]]:
    """Only the passages with a match go through MeCab."""
    passages = whole.cut(_PASSAGE_LIMIT)
    matches = stop_words.find(passages)
    chosen = np.unique(matches.owners(passages))
    matched = passages.select(chosen)
    return matched, stop_words.judge(matches.moved(passages, matched, chosen), split_words(matched, "surface"))
