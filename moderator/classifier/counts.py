"""How many posts of each label hold each clue."""

import mmap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moderator.arrays import Int32s, Ints, run_starts, sorted_pairs
from moderator.clues.reader import NO_CLUE, Clues, ClueSettings, Kind, post_clues
from moderator.post import Label

LABEL_ROW = {label: row for row, label in enumerate(Label)}
_ROWS_IN_MEMORY = 40_000_000  # unsummed rows, of 20 bytes each, from which their sum is moved to disk
_ROWS_PER_RANGE = 200_000  # rows merged at once, which fit the processor's cache


@dataclass(frozen=True)
class Counts:
    keys: Ints  # (n_clues,), sorted and distinct
    holding: Int32s  # (3, n_clues): the harmful, harmless and unsure posts that hold each clue
    posts: Ints  # (3,): all posts of those labels

    def __len__(self) -> int:
        return len(self.keys)

    def __neg__(self) -> "Counts":
        return Counts(self.keys, -self.holding, -self.posts)


class Holdings(NamedTuple):
    """The distinct (owner, clue) pairs of a batch, sorted by owner. An owner is a post or a passage."""

    keys: Ints  # (n_clues,), sorted and distinct
    owner: Ints  # (n_pairs,)
    clue: Ints  # (n_pairs,): positions in `keys`

    @classmethod
    def of(cls, clues: Clues) -> "Holdings":
        real = clues.key != NO_CLUE
        keys, clue = np.unique(clues.key.compress(real), return_inverse=True)
        return cls(keys, *sorted_pairs(clues.owner.compress(real), clue))


def count_posts(texts: Sequence[str], labels: Sequence[Label], settings: ClueSettings) -> Counts:
    rows = label_rows(labels)
    return sum_counts(
        count_holdings(Holdings.of(clues), rows[start : start + size])
        for start, size, clues in post_clues(texts, settings)
    )


def label_rows(labels: Sequence[Label]) -> Ints:
    return np.fromiter(map(LABEL_ROW.__getitem__, labels), np.int64, len(labels))


def count_holdings(holdings: Holdings, rows: Ints) -> Counts:
    """`rows` gives each post's label. Stop-word hits stay out of the dictionary."""
    size = len(holdings.keys)
    table = np.bincount(rows[holdings.owner] * size + holdings.clue, minlength=3 * size).reshape(3, size)
    kept = holdings.keys & 3 != Kind.STOP_WORD
    return Counts(holdings.keys[kept], table.astype(np.int32).compress(kept, 1), np.bincount(rows, minlength=3))


def sum_counts(parts: Iterable[Counts]) -> Counts:
    """Add a stream of counts. Partial sums wait on disk, so memory holds little more than the result."""
    spilled: list[Counts] = []
    waiting: list[Counts] = []
    rows = 0
    for part in parts:
        waiting.append(part)
        rows += len(part)
        if rows > _ROWS_IN_MEMORY:
            spilled.append(_on_disk(add_counts(waiting)))
            waiting, rows = [], 0
    return add_counts(spilled + waiting)


def _on_disk(counts: Counts) -> Counts:
    import tempfile

    with tempfile.TemporaryFile() as file:  # it has no name, and lasts as long as its mapping
        # Written first and mapped afterwards: on a full disk a write raises an error, but a mapped write crashes.
        file.writelines([counts.keys.data, counts.holding.data])
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    holding = np.frombuffer(mapped, np.int32, offset=counts.keys.nbytes).reshape(3, -1)
    return Counts(np.frombuffer(mapped, np.int64, len(counts)), holding, counts.posts)


def add_counts(parts: Sequence[Counts]) -> Counts:
    """The sum, less the clues that no post holds any more."""
    rows = sum(map(len, parts))
    # Keys are hashes, so equal ranges of keys hold about equally many rows. One range is merged at a time.
    pieces = rows // _ROWS_PER_RANGE + 1
    edges = np.array([2**64 * piece // pieces - 2**63 for piece in range(1, pieces)], np.int64)
    cuts = [[0, *part.keys.searchsorted(edges).tolist(), len(part)] for part in parts]
    keys, holding = [np.empty(0, np.int64)], [np.empty((3, 0), np.int32)]
    for piece in range(pieces if rows else 0):
        slices = [(part, slice(cut[piece], cut[piece + 1])) for part, cut in zip(parts, cuts, strict=True)]
        some_keys = np.concatenate([part.keys[some] for part, some in slices])
        order = some_keys.argsort()
        some_keys = some_keys.take(order)
        first = run_starts(some_keys).nonzero()[0]
        stacked = np.hstack([part.holding[:, some] for part, some in slices]).take(order, 1)
        sums = np.add.reduceat(stacked, first, axis=1, dtype=np.int32)
        held = sums.any(0)
        keys.append(some_keys.take(first[held]))
        holding.append(sums.compress(held, 1))
    return Counts(np.concatenate(keys), np.hstack(holding), sum((part.posts for part in parts), np.zeros(3, np.int64)))
