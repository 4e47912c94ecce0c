"""Restoring listed words that have a few letters added or swapped, or that are spelt by their sound.

One ー or one 口 is too ordinary to be a sign of disguise. It counts only where undoing it reveals a listed word.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from crawler.markup import Edit
from moderator.arrays import Codes, Flags, Ints, run_starts, to_codes, to_text
from moderator.text.characters import END, CharacterTable
from moderator.text.finder import Finder
from moderator.text.kana import KATAKANA_LIKE, LARGE_OF, LENGTH_MARKS, SMALL_VOWELS, TO_HIRAGANA
from moderator.text.normalise import normalise
from moderator.text.passages import Passages
from moderator.text.words import dictionary_spans, sounds_of

_BOUNDARY = 1  # in a skeleton, for any run of characters that are not Japanese letters
_FILLER = 2
_FOLDED = TO_HIRAGANA | {ord(like): ord(kana.translate(TO_HIRAGANA)) for like, kana in KATAKANA_LIKE.items()}
_CONTEXT = 4  # characters on either side that MeCab is shown; few words that overlap a match reach further
_SURELY_DISGUISED = re.compile(r"w|[ー~]{2}|[っッ]{2}|(.)\1(.)\2").search  # no ordinary word has these
_HIRAGANA = re.compile("[ぁ-ゖー~]+").fullmatch
_KANJI = re.compile("[一-鿿]").search
_LEAST_SOUNDS = 3  # kana; shorter words turn up by chance in any hiragana
_LEAST_SOUNDS_IN_SHORT_POST = 4
_SHORT_POST = 16  # characters. Ordinary posts all in hiragana are nearly all shorter
_SAME_SOUND = TO_HIRAGANA | str.maketrans("をづぢヲヅヂ", "おずじおずじ")


def _skeleton_code(character: str) -> int:
    letter = LARGE_OF.get(character, character).translate(_FOLDED)
    if letter in f"{LENGTH_MARKS}w" or character in SMALL_VOWELS:
        return _FILLER
    if letter >= "ぁ" and letter.isalpha():
        return ord(letter)
    return END if letter == chr(END) else _BOUNDARY


_skeleton_codes = CharacterTable(_skeleton_code)
_is_kana_like = CharacterTable(KATAKANA_LIKE.__contains__)


def _skeleton(codes: Codes) -> tuple[Codes, Ints]:
    """The letters with kana and look-alikes folded, less length marks and repeats; and where each is in `codes`."""
    folded = _skeleton_codes(codes)
    positions = ((run_starts(folded) & (folded != _FILLER)) | (codes == END)).nonzero()[0]
    return folded.take(positions), positions


class Sightings(NamedTuple):
    """Where the skeletons of listed words are in a batch. All have shape (n_sightings,)."""

    skeleton: Ints  # which one
    starts: Ints  # in the batch's codes
    ends: Ints
    is_strong: Flags


class Respeller:
    def __init__(
        self, strong: Sequence[str], weak: Sequence[str] = (), common: Sequence[str] = (), known_sounds: str = ""
    ) -> None:
        """Takes stop words that are harmful as a rule, those that need a context, and words that often go with them.

        The last are restored only from their sound. Of words that share a skeleton or a sound, the first is preferred.
        `known_sounds` is what `sounds` gave for these words, or most of them, and only saves time.
        """
        plain = normalise([*strong, *weak])
        self._words, self._common_words = plain.text.split(chr(END))[:-1], common
        self._known_sounds = known_sounds
        skeletons = to_text(_skeleton(plain.codes)[0]).split(chr(END))
        by_skeleton: dict[str, list[str]] = {}
        for word, skeleton in zip(self._words, skeletons, strict=False):
            if len(skeleton) > 1 and chr(_BOUNDARY) not in skeleton:
                by_skeleton.setdefault(skeleton, []).append(word)
        self._strong_count = len(by_skeleton.keys() & skeletons[: len(strong)])
        self._spellings = list(by_skeleton.values())
        self._lengths = np.fromiter(map(len, by_skeleton), np.int64, len(by_skeleton))
        self._finder = Finder(by_skeleton)

    def sightings(self, plain: Passages) -> Sightings:
        skeleton, positions = _skeleton(plain.codes)
        word, first, last = self._finder.find(skeleton)
        return Sightings(word, positions[first], positions[last - 1] + 1, word < self._strong_count)

    def edits(self, plain: Passages, sightings: Sightings) -> dict[int, list[Edit]]:
        """For each passage that has disguised words, the edits that spell them as listed."""
        word, starts, ends, _ = sightings
        if not len(word):
            return {}
        kana_like = _is_kana_like(plain.codes).nonzero()[0]
        has_kana_like = kana_like.searchsorted(ends) > kana_like.searchsorted(starts)
        unusual = has_kana_like | (ends - starts > self._lengths[word])
        owners = plain.ends.searchsorted(starts)
        matches = np.array([word, starts, ends, owners, plain.starts[owners], plain.ends[owners]])[:, unusual]
        edits: dict[int, list[Edit]] = {}
        text, done_to = plain.text, 0
        for number, start, end, owner, left, right in matches.T.tolist():
            written = text[start:end]
            if start < done_to or written in self._spellings[number]:
                continue
            for listed in self._spellings[number]:
                if (added := _added_letters(written, listed)) is not None:
                    before, after = text[max(start - _CONTEXT, left) : start], text[end : min(end + _CONTEXT, right)]
                    if not _is_ordinary(before, written, after, added):
                        edits.setdefault(owner, []).append((start - left, end - left, listed))
                        done_to = end
                    break
        return edits

    def sounds(self) -> str:
        """Each word with kanji and then its sound, on lines of their own. MeCab takes a tenth of a second over them."""
        return "\n".join(chain.from_iterable(self._sounds().items()))

    def _sounds(self) -> dict[str, str]:
        lines = self._known_sounds.split("\n")
        known = dict(zip(lines[::2], lines[1::2], strict=False))
        words = list(filter(_KANJI, [*self._words, *self._common_words]))
        others = [word for word in words if word not in known]
        known.update(zip(others, [sound.translate(_SAME_SOUND) for sound in sounds_of(others)], strict=True))
        return {word: known[word] for word in words}

    @cached_property
    def _by_sound(self) -> tuple[Finder, list[str]]:
        by_sound: dict[str, str] = {}
        for word, sound in self._sounds().items():
            if len(sound) >= _LEAST_SOUNDS:
                by_sound.setdefault(sound, word)
        return Finder(by_sound), list(by_sound.values())

    def sound_edits(self, texts: Sequence[str]) -> list[list[Edit]]:
        """For each text, written all in hiragana: the edits that spell as listed whatever sounds like a listed word."""
        (finder, spellings), codes = self._by_sound, to_codes("\0".join(texts).translate(_SAME_SOUND))
        found, lefts = finder.find(codes), np.append(0, (codes == END).nonzero()[0] + 1)
        owners = lefts.searchsorted(found[1], "right") - 1
        edits: list[list[Edit]] = [[] for _ in texts]
        for owner, number, start, end in np.array([owners, found[0], *(found[1:] - lefts[owners])]).T.tolist():
            text, own = texts[owner], edits[owner]
            least = _LEAST_SOUNDS_IN_SHORT_POST if len(text) < _SHORT_POST else _LEAST_SOUNDS
            if end - start >= least and (not own or start >= own[-1][1]):
                before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
                # MeCab reads hiragana badly, so only words that are as long as the match overrule it.
                spans = dictionary_spans(before + text[start:end] + after)
                long_words = [(left, right) for left, right in spans if right - left >= end - start]
                if not _is_cut(long_words, len(before), len(before) + end - start):
                    own.append((start, end, spellings[number]))
        return edits


@lru_cache(maxsize=4096)
def _added_letters(written: str, listed: str) -> list[int] | None:
    """Where `written` has letters that the listed word lacks. None unless it is that word in disguise."""
    wanted = listed.translate(_FOLDED)
    added: list[int] = []
    for position, letter in enumerate(written.translate(_FOLDED)):
        if not wanted.startswith(letter, position - len(added)):
            added.append(position)
    is_changed = written.translate(TO_HIRAGANA) != listed.translate(TO_HIRAGANA)
    return added if is_changed and len(written) - len(added) == len(listed) else None


def _is_ordinary(before: str, written: str, after: str, added: list[int]) -> bool:
    """Whether these letters are a dictionary word, like ブース, or belong to some, like the 力ス of 努力スレ."""
    if _SURELY_DISGUISED(written):
        return False
    # Only a ー at the start of a phrase, as in しーね, is suspect even if MeCab can make words of it.
    is_suspect = "ー" in written and not before[-1:].isalpha()
    if len(added) == 1 and not is_suspect and _HIRAGANA(written):  # by far the commonest case: ばっか, しねーよ
        return True
    start, end = len(before), len(before) + len(written)
    spans = [(left, right) for left, right in dictionary_spans(before + written + after) if right - left > 1]
    if (start, end) in spans or _is_cut(spans, start, end):
        return True
    in_words = all(any(left <= start + position < right for left, right in spans) for position in added)
    return bool(added) and in_words and not is_suspect


def _is_cut(spans: list[tuple[int, int]], start: int, end: int) -> bool:
    return any(left < start < right or left < end < right for left, right in spans)
