"""A batch of normalised text in one array, and cutting its long posts into passages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from crawler.markup import Edit
from moderator.arrays import Codes, Flags, Int32s, Ints, ranges, to_text
from moderator.text.characters import END, letters

# A line or a sentence. One of under four characters is joined to the next, so a word written vertically stays whole.
_SENTENCE = re.compile(r"(?=\S).{0,3}(?:[^。!?.\n]+|[。!?](?=[。!?」)])|\.(?! ))*+[。!?.]?", re.DOTALL)


@dataclass
class Passages:
    """Pieces of text that are scored separately: each a whole short post, or a sentence of a long one."""

    codes: Codes  # (n_codes,): all passages end to end, each followed by END
    post: Ints  # (n_passages,): the position in the batch of each passage's post, ascending
    origin: Int32s | None = None  # (2, n_codes), for explanations: each code's start and end in the original post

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
        return np.array([self.origin[0, starts], self.origin[1, ends - 1]], np.int64)

    def keeping(self, kept: Flags) -> "Passages":
        """The same passages with only these codes, which must include every END."""
        return Passages(self.codes.compress(kept), self.post, None if self.origin is None else self.origin[:, kept])

    def replacing(self, edits: Iterable[Edit]) -> "Passages":
        """With each of these spans replaced by one character. Of spans that overlap, the first counts."""
        codes, kept, done_to = self.codes.copy(), np.ones(len(self.codes), bool), 0
        for start, end, character in edits:
            if start >= done_to:
                codes[start], kept[start + 1 : end], done_to = ord(character), False, end
                if self.origin is not None:
                    self.origin[1, start] = self.origin[1, end - 1]
        return Passages(codes, self.post, self.origin).keeping(kept) if done_to else self

    def select(self, chosen: Ints) -> "Passages":
        """Only the passages at these positions, which must be ascending."""
        if len(chosen) == len(self):
            return self
        return self._slices(self.starts[chosen], self.ends[chosen], self.post[chosen])

    def parts(self, limit: int) -> list[Ints]:
        """The positions of consecutive passages, in as many parts as are needed to split posts of over `limit` codes.

        Where a post is split depends only on that post.
        """
        positions = np.arange(len(self))
        if len(self.codes) <= limit:
            return [positions]
        part_of_post = (self.starts - self.starts[self.post.searchsorted(self.post)]) // limit
        return np.split(positions, (np.diff(part_of_post) > 0).nonzero()[0] + 1)

    def cut(self, limit: int) -> "Passages":
        """Split whatever is longer than `limit` into sentences, and overlong sentences into overlapping windows."""
        if len(self.codes) <= limit:
            return self
        long = self.ends - self.starts > limit
        if not long.any():
            return self
        bounds = zip(self.starts[long].tolist(), self.ends[long].tolist(), strict=True)
        sentences = chain.from_iterable(_SENTENCE.finditer(self.text, start, end) for start, end in bounds)
        spans = np.fromiter(chain.from_iterable(map(re.Match.span, sentences)), np.int64)
        lefts, rights = _windows(self.codes, spans[0::2], spans[1::2], limit)
        starts, ends = np.append(self.starts[~long], lefts), np.append(self.ends[~long], rights)
        order = starts.argsort(kind="stable")
        return self._slices(starts[order], ends[order], self.post[self.ends.searchsorted(starts[order])])

    def _slices(self, starts: Ints, ends: Ints, post: Ints) -> "Passages":
        lengths = ends - starts + 1
        positions = ranges(starts, lengths)
        codes = self.codes[positions]
        codes[lengths.cumsum() - 1] = END
        return Passages(codes, post, None if self.origin is None else self.origin[:, positions])


def _windows(codes: Codes, starts: Ints, ends: Ints, limit: int) -> tuple[Ints, Ints]:
    """The starts and ends of windows of at most `limit` that cover these spans, in no order and with ends trimmed."""
    step = limit * 3 // 4  # windows overlap by a quarter, which is longer than nearly any word
    spaces = np.append(-1, (codes == ord(" ")).nonzero()[0])
    lefts, rights = [], []
    while True:  # each round takes the next window of every span
        is_last = ends - starts <= limit
        lefts.append(starts[is_last])
        rights.append(ends[is_last])
        if not len(starts := starts[~is_last]):
            break
        ends = ends[~is_last]
        # Latin text is cut between words; Japanese overlaps, so that each word is whole in some window.
        space = spaces[spaces.searchsorted(starts + limit) - 1]
        has_space = space >= starts + step
        lefts.append(starts)
        rights.append(np.where(has_space, space, starts + limit))
        starts = np.where(has_space, space + 1, starts + step)
    left, right = np.concatenate(lefts), np.concatenate(rights)
    return left + (codes[left] <= ord(" ")), right - (codes[right - 1] <= ord(" "))
