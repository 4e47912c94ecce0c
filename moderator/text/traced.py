"""Rewriting a text while remembering where each character came from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from crawler.markup import Edit, edited
from moderator.arrays import Int32s, Ints, ranges


class Traced(NamedTuple):
    text: str
    # (2, len(text)): each character's start and end in the original. Only explanations need it.
    origin: Int32s | None = None

    @classmethod
    def of(cls, text: str, keep_origin: bool) -> "Traced":
        return cls(text, np.arange(len(text), dtype=np.int32) + np.array([[0], [1]], np.int32) if keep_origin else None)

    def edited(self, edits: Iterable[Edit]) -> "Traced":
        if not (edits := list(edits)):
            return self
        if self.origin is None:
            return Traced(edited(self.text, edits))
        # The result is made of pieces, by turns kept and replaced.
        bounds = np.array([0, *(bound for edit in edits for bound in edit[:2]), len(self.text)])
        starts, old_lengths = bounds[:-1], np.diff(bounds)
        lengths = old_lengths.copy()
        lengths[1::2] = [len(edit[2]) for edit in edits]
        # Where a piece keeps its length, characters correspond one to one. Otherwise each stands for the whole piece.
        one_to_one, positions = (lengths == old_lengths).repeat(lengths), ranges(starts, lengths)
        first = np.where(one_to_one, positions, starts.repeat(lengths))
        last = np.where(one_to_one, positions, np.maximum(bounds[1:] - 1, starts).repeat(lengths))
        return self.rewritten(edited(self.text, edits), first, last)

    def rewritten(self, text: str, first: Ints | Int32s, last: Ints | Int32s) -> "Traced":
        """`first` and `last`, shape (len(text),): the characters of this text that each new one stands for."""
        if self.origin is None:
            return Traced(text)
        return Traced(text, np.array([self.origin[0].take(first, mode="clip"), self.origin[1].take(last, mode="clip")]))

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self.origin is None:
            return start, end
        return int(self.origin[0, start:end].min()), int(self.origin[1, start:end].max())
