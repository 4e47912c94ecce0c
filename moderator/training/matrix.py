"""Which passages hold which clues, laid out so that sums over millions of both stay in the processor's cache."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from moderator.arrays import Float32s, Int32s, Ints

_COMMON_CLUES = 2**17  # a value for each fits the second-level cache
_PASSAGES_AT_ONCE = 20_000  # bounds the memory that listing their clues takes


class Entries(NamedTuple):
    """The clues of some passages, which are numbered from 0."""

    passages: int
    passage: Ints
    column: Int32s | Ints


@dataclass(frozen=True)
class Matrix:
    """Passages × clues, of ones. Common clues are stored by passage, and the far more numerous rare ones by clue."""

    common: Ints  # columns, ascending
    by_passage: Any  # csr_array, passages × common
    by_clue: Any  # csc_array, passages × all columns, with the common ones empty

    @classmethod
    def of(cls, pieces: Iterable[Entries], frequency: Ints) -> "Matrix":
        """Each piece must be sorted by passage. `frequency` says roughly how many passages hold each column."""
        common = np.sort(np.argsort(-frequency, kind="stable")[:_COMMON_CLUES])
        place = np.full(len(frequency), -1, np.int32)
        place[common] = np.arange(len(common))
        dense, rare = _Stack(), _Stack()
        for passages, passage, column in pieces:
            places = place.take(column)
            is_common = places >= 0
            dense.add(passages, passage.compress(is_common), places.compress(is_common))
            rare.add(passages, passage.compress(~is_common), column.compress(~is_common))
        by_clue = _with_floats(csc_array, rare.take(len(frequency)).tocsc())
        return cls(common, _with_floats(csr_array, dense.take(len(common))), by_clue)

    @classmethod
    def of_columns(cls, by_column: Any) -> "Matrix":
        """From a csc_array, for a matrix that is small enough not to need both layouts."""
        return cls(np.empty(0, np.int64), csr_array((by_column.shape[0], 0), dtype=np.float32), by_column)

    def by_column(self) -> Any:
        """All of it as one csc_array."""
        part = self.by_passage
        common = csr_array((part.data, self.common.astype(np.int32)[part.indices], part.indptr), self.by_clue.shape)
        return self.by_clue + common.tocsc()

    def passage_sums(self, by_column: Float32s) -> Float32s:
        sums: Float32s = self.by_passage @ by_column.take(self.common) + self.by_clue @ by_column
        return sums

    def column_sums(self, by_passage: Float32s) -> Float32s:
        sums: Float32s = self.by_clue.T @ by_passage
        sums[self.common] = self.by_passage.T @ by_passage
        return sums

    def entries(self, passages: Ints) -> Iterator[tuple[Ints, Entries]]:
        """These passages some at a time, with their clues in no order."""
        by_clue = self.by_clue[passages].tocsr()
        for start in range(0, len(passages), _PASSAGES_AT_ONCE):
            some = slice(start, start + _PASSAGES_AT_ONCE)
            dense, rare = self.by_passage[passages[some]].tocoo(), by_clue[some].tocoo()
            passage = np.concatenate([dense.row, rare.row], dtype=np.int64)
            yield passages[some], Entries(dense.shape[0], passage, np.append(self.common[dense.col], rare.col))


class _Stack:
    def __init__(self) -> None:
        self._columns: list[Int32s | Ints] = []
        self._sizes: list[Ints] = []

    def add(self, passages: int, passage: Ints, column: Int32s | Ints) -> None:
        self._columns.append(column)
        self._sizes.append(np.bincount(passage, minlength=passages))

    def take(self, width: int) -> Any:
        starts = np.concatenate([[0], *self._sizes]).cumsum()
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts  # or SciPy widens every index
        columns, self._columns = np.concatenate(self._columns), []
        return csr_array((np.ones(len(columns), bool), columns, starts), (len(starts) - 1, width))


def _with_floats(layout: Any, matrix: Any) -> Any:
    """Its own `astype` would copy and sort the indices too."""
    return layout((matrix.data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
