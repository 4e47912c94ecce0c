"""A batch of normalised text in one array, and cutting its long posts into passages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from moderator.arrays import Codes, Flags, Ints, ranges, to_text
from moderator.text.characters import END, letters

# A line or a sentence. One of under four characters is joined to the next, so a word written vertically stays whole.
_SENTENCE = re.compile(r"(?=\S).{0,3}(?:[^。!?.\n]+|[。!?](?=[。!?」)])|\.(?! ))*+[。!?.]?", re.DOTALL)


@dataclass
class Passages:
    """Pieces of text that are scored separately: each a whole short post, or a sentence of a long one."""

    codes: Codes  # (n_codes,): all passages end to end, each followed by END
    post: Ints  # (n_passages,): the position in the batch of each passage's post, ascending
    origin: Ints | None = None  # (2, n_codes), for explanations: each code's start and end in the original post

    def __len__(self) -> int:
        return len(self.post)

    @cached_property
    def text(self) -> str:
        return to_text(self.codes)

    @cached_property
    def letters(self) -> Codes:
        return letters(self.codes)

    @cached_property
    def ends(self) -> Ints:
        """Shape (n_passages,): the position in `codes` of each passage's END."""
        return np.equal(self.codes, END).nonzero()[0]

    @cached_property
    def starts(self) -> Ints:
        starts = np.zeros(len(self), np.int64)
        starts[1:] = self.ends[:-1] + 1
        return starts

    @cached_property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    @cached_property
    def owner(self) -> Ints:
        """Shape (n_codes,): the passage that each code belongs to."""
        owner = np.zeros(len(self.codes), np.int64)
        np.logical_not(self.codes[:-1], out=owner[1:])
        return np.add.accumulate(owner, out=owner)

    def original_spans(self, starts: Ints, ends: Ints) -> Ints:
        """Shape (2, n_spans): these spans of `codes`, as starts and ends in the original posts."""
        assert self.origin is not None
        return np.array([self.origin[0, starts], self.origin[1, ends - 1]])

    def keeping(self, kept: Flags) -> "Passages":
        """The same passages with only these codes, which must include every END."""
        return Passages(self.codes.compress(kept), self.post, None if self.origin is None else self.origin[:, kept])

    def select(self, chosen: Ints) -> "Passages":
        """Only the passages at these positions, which must be ascending."""
        if len(chosen) == len(self):
            return self
        return self._slices(self.starts[chosen], self.ends[chosen], self.post[chosen])

    def cut(self, limit: int) -> "Passages":
        """Split whatever is longer than `limit` into sentences, and overlong sentences into overlapping windows."""
        if len(self.codes) <= limit:
            return self
        long = self.ends - self.starts > limit
        if not long.any():
            return self
        bounds = zip(self.starts[long].tolist(), self.ends[long].tolist(), strict=True)
        pieces = np.array([piece for start, end in bounds for piece in _pieces(self.text, start, end, limit)])
        starts = np.concatenate([self.starts[~long], pieces[:, 0]])
        ends = np.concatenate([self.ends[~long], pieces[:, 1]])
        order = starts.argsort(kind="stable")
        return self._slices(starts[order], ends[order], self.post[self.ends.searchsorted(starts[order])])

    def _slices(self, starts: Ints, ends: Ints, post: Ints) -> "Passages":
        lengths = ends - starts + 1
        positions = ranges(starts, lengths)
        codes = self.codes[positions]
        codes[lengths.cumsum() - 1] = END
        return Passages(codes, post, None if self.origin is None else self.origin[:, positions])


def _pieces(text: str, start: int, end: int, limit: int) -> Iterator[tuple[int, int]]:
    step = limit * 3 // 4  # windows overlap by a quarter, which is longer than nearly any word
    for sentence in _SENTENCE.finditer(text, start, end):
        left, right = sentence.span()
        while right - left > limit:
            # Latin text is cut between words; Japanese overlaps, so that each word is whole in some window.
            space = text.rfind(" ", left + step, left + limit)
            yield _trimmed(text, left, space if space > 0 else left + limit)
            left = space + 1 if space > 0 else left + step
        yield _trimmed(text, left, right)


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    return start + (text[start] in " \n"), end - (text[end - 1] in " \n")
