"""MeCab's words, as arrays."""

import re
import shlex
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import MeCab
import numpy as np
import unidic_lite
from xxhash import xxh3_64_intdigest

from moderator.arrays import Flags, Ints
from moderator.text.characters import END
from moderator.text.passages import Passages

DICTIONARY = f"unidic-lite {unidic_lite.VERSION}"

Form = Literal["surface", "lemma"]
# UniDic's left context ids.
_FUNCTION_WORD_IDS = frozenset(map(str, range(9, 891)))  # 助動詞 and 助詞
_SUFFIX_IDS = frozenset(map(str, range(5692, 5930)))  # 接尾辞
_NAME_IDS = frozenset(map(str, range(4787, 4792)))  # 人名

# A sentence-final particle, an imperative, or an auxiliary verb that can end a sentence.
_FINISHED = re.compile("終助詞|命令形|助動詞-(?:デス|マス|タ)-|助動詞-.*(?:終止形|意志推量形)").search

# A tagger reuses its buffer, so each thread has its own.
_taggers = threading.local()


@dataclass
class Words:
    """The words of a batch in order. Each passage's END counts as a word, which keeps positions aligned."""

    passages: Passages
    forms: list[str]  # (n_words,): each word as written, or its lemma
    context_ids: list[str]  # (n_words,): UniDic's id for its part of speech and inflection
    starts: Ints  # (n_words,): positions in the passages' codes
    ends: Ints  # (n_words,)

    @cached_property
    def owner(self) -> Ints:
        """Shape (n_words,): the passage that each word belongs to."""
        return self.passages.owner[self.ends - 1]

    @cached_property
    def hashes(self) -> Ints:
        return word_hashes(self.forms)

    def grammar(self, positions: Ints) -> Ints:
        """A hash of each of these words' part of speech and inflection."""
        ids = map(self.context_ids.__getitem__, positions.tolist())
        return np.fromiter(map(_id_hash, ids), np.uint64, len(positions)).view(np.int64)

    def attaches_to_previous(self, position: int) -> bool:
        """Whether a word belongs to the one before it: a particle, an ending, or a title after a person's name."""
        own, before = self.context_ids[position], self.context_ids[position - 1]
        return own in _FUNCTION_WORD_IDS or (own in _SUFFIX_IDS and before in _NAME_IDS)

    def positions(self, function_words: bool) -> Ints:
        """Which entries are real words, with or without particles and auxiliary verbs."""
        real: Flags = self.passages.codes[self.ends - 1] != END
        if not function_words:
            real &= ~np.fromiter(map(_FUNCTION_WORD_IDS.__contains__, self.context_ids), bool, len(real))
        return real.nonzero()[0]


def word_hashes(words: list[str]) -> Ints:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, words)), np.uint64, len(words)).view(np.int64)


@cache
def _id_hash(context_id: str) -> int:
    return xxh3_64_intdigest(context_id.encode())


def split_words(passages: Passages, form: Form) -> Words:
    # One call for each passage: MeCab reads a word differently when another post stands before it.
    fields = "".join(map(_tagger(form).parse, passages.text.split(chr(END))[:-1])).split("\t")
    width = 3 if form == "lemma" else 2
    surfaces = fields[0:-1:width]
    lengths = np.fromiter(map(len, surfaces), np.int64, len(surfaces))
    # MeCab skips spaces and line breaks, and nothing else that normalising leaves.
    read = ((passages.codes != ord(" ")) & (passages.codes != ord("\n"))).nonzero()[0]
    ends = lengths.cumsum()
    forms = fields[2::width] if form == "lemma" else surfaces
    return Words(passages, forms, fields[1::width], read.take(ends - lengths), read.take(ends - 1) + 1)


def _tagger(form: Form) -> Any:
    if form == "lemma":
        return _formatting_tagger(r"%m\t%phl\t%f[7]\t", r"%m\t%phl\t%m\t", r"\a\t0\t\t")
    return _formatting_tagger(r"%m\t%phl\t", r"%m\t%phl\t", r"\a\t0\t")


def _formatting_tagger(known: str, unknown: str, end: str) -> Any:
    """This thread's tagger that prints known words, unknown words and the text's end in these formats."""
    if not hasattr(_taggers, known):
        folder = unidic_lite.DICDIR
        arguments = ["-r", f"{folder}/mecabrc", "-d", folder, "-O", "", "-F", known, "-U", unknown, "-E", end]
        setattr(_taggers, known, MeCab.Tagger(shlex.join(arguments)))
    return getattr(_taggers, known)


def dictionary_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each word that is in MeCab's dictionary."""
    return ((start, end) for start, end, features in _analysed(text) if features)


def clause_ends(text: str) -> Iterator[int]:
    """Where a new clause follows a finished one with no punctuation between them."""
    finished = False
    for start, _, features in _analysed(text):
        if finished and not features.startswith(("助詞", "助動詞", "接尾辞", "補助記号", "形状詞-助動詞語幹")):
            yield start
        finished = bool(_FINISHED(features))


def sounds_of(words: Iterable[str]) -> Iterator[str]:
    """Each word in kana. A part that is not in MeCab's dictionary stays as it is."""
    parse = _formatting_tagger("%f[17]", "%m", "").parse
    return map(parse, words)


def _analysed(text: str) -> Iterator[tuple[int, int, str]]:
    """Each word's start, end, and part of speech with inflection. The last is empty for an unknown word."""
    fields = _formatting_tagger(r"%M\t%F-[0,1,4,5]\t", r"%M\t\t", "").parse(text).split("\t")
    end = 0
    for spaced, features in zip(fields[0:-1:2], fields[1::2], strict=True):
        end += len(spaced)
        yield end - len(spaced.lstrip(" \n")), end, features
