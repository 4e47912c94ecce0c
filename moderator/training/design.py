"""The training posts as a sparse matrix of passages by clues, read once for all folds."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Float32s, Int32s, Ints, sorted_pairs
from moderator.classifier.counts import LABEL_ROW, Counts, Holdings, count_holdings, sum_counts
from moderator.classifier.fitted import ClueWeights
from moderator.classifier.table import KeyTable
from moderator.clues.hit_clues import HIT, LOW_BITS
from moderator.clues.lexicon import Lexicon
from moderator.clues.reader import ClueSettings, Kind, batches, reader_for
from moderator.parallel.workers import ordered_map, workers_for
from moderator.post import Label
from moderator.training.corpus import FOLDS, Corpus
from moderator.training.matrix import Entries, Matrix


@dataclass(frozen=True)
class Design:
    """The design matrix: one row for each passage, one column for each clue, and the clues' counts."""

    keys: Ints  # (n_columns,), sorted
    matrix: Matrix
    post: Ints  # (n_passages,): each one's position in the corpus
    lengths: Ints  # (n_passages,), in characters
    labels: Ints  # (n_posts,): the row of `holding` in which each post is counted
    holding: Int32s  # (3, n_columns), as in Counts
    holding_by_fold: Int32s  # (FOLDS, 3, n_columns)

    def sums(self, weights: ClueWeights) -> Float32s:
        """Shape (n_passages,): the sum of the fitted log-odds of each one's clues."""
        by_column = np.zeros(len(self.keys), np.float32)
        found, columns = self._table.find(weights.keys)
        by_column[columns] = weights.fitted[found]
        return self.matrix.passage_sums(by_column)

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable.of(self.keys)

    def relabelled(self, labels: Ints, folds: Ints) -> "Design":
        """The same posts, counted under other labels, such as one category's. Most must be harmless."""
        harmless = LABEL_ROW[Label.HARMLESS]
        by_fold = np.zeros_like(self.holding_by_fold)
        passages = (labels[self.post] != harmless).nonzero()[0]
        pieces = [(self.post[some][part.passage], part.column) for some, part in self.matrix.entries(passages)]
        if pieces:
            posts, columns = zip(*pieces, strict=True)
            post, column = sorted_pairs(np.concatenate(posts), np.concatenate(columns))
            np.add.at(by_fold, (folds[post], labels[post], column), 1)
        by_fold[:, harmless] = self.holding_by_fold.sum(1) - by_fold.sum(1)
        return replace(self, labels=labels, holding=by_fold.sum(0, np.int32), holding_by_fold=by_fold)


class _Batch(NamedTuple):
    keys: Ints
    clue: Int32s  # positions in `keys`, passage after passage
    sizes: Ints  # clues in each passage
    post: Ints
    lengths: Ints

    def by_post(self) -> Holdings:
        return Holdings(self.keys, *sorted_pairs((self.post - self.post[0]).repeat(self.sizes), self.clue))


def read_design(
    corpus: Corpus,
    settings: ClueSettings,
    lexicon: Lexicon,
    counts: Counts | None,
    known: Ints,
    progress: Callable[[str], None],
) -> Design:
    """Columns are the clues worth a weight, and any of the `known` keys that the posts hold."""
    read, counts = _read_posts(corpus, settings, lexicon, counts, progress)
    counted = worth_a_weight(counts.keys, counts.holding.sum(0))
    counted[KeyTable.of(known).find(counts.keys)[0]] = True
    hits = np.unique(np.concatenate([batch.keys[batch.keys & 3 == Kind.STOP_WORD] for batch in read]))
    keys = np.sort(np.append(counts.keys[counted], hits))
    holding = np.zeros((3, len(keys)), np.int32)
    holding[:, keys & 3 != Kind.STOP_WORD] = counts.holding[:, counted]
    del counts

    table = KeyTable.of(keys)
    by_fold = np.zeros((FOLDS, 3, len(keys)), np.int32)
    post = np.concatenate([batch.post for batch in read])
    lengths = np.concatenate([batch.lengths for batch in read])
    cells = (corpus.folds * 3 + corpus.rows) * len(keys)

    def pieces() -> Iterator[Entries]:
        while read:
            batch = read.pop(0)
            column = np.full(len(batch.keys), -1, np.int32)
            found, rows = table.find(batch.keys)
            column[found] = rows
            held = batch.by_post()
            kept = column[held.clue] >= 0
            np.add.at(by_fold.reshape(-1), (cells[batch.post[0] + held.owner] + column[held.clue])[kept], np.int32(1))
            kept = column[batch.clue] >= 0
            yield Entries(
                len(batch.post), np.arange(len(batch.post)).repeat(batch.sizes)[kept], column[batch.clue[kept]]
            )

    matrix = Matrix.of(pieces(), holding.sum(0))
    # Stop-word hits are not in the dictionary.
    holding[:, keys & 3 == Kind.STOP_WORD] = by_fold[:, :, keys & 3 == Kind.STOP_WORD].sum(0)
    return Design(keys, matrix, post, lengths, corpus.rows, holding, by_fold)


def worth_a_weight(keys: Ints, posts: Ints | Int32s) -> Flags:
    """Pairs, runs of characters and the surroundings of stop words seen in one post only are left out."""
    worth: Flags = (posts > 1) | (posts > 0) & ((keys & 3 == Kind.WORD) | (keys & LOW_BITS == HIT))
    return worth


def _read_posts(
    corpus: Corpus, settings: ClueSettings, lexicon: Lexicon, counts: Counts | None, progress: Callable[[str], None]
) -> tuple[list[_Batch], Counts]:
    blocks = ((start, texts, corpus.rows[start:][: len(texts)]) for start, texts, _ in batches(corpus.texts, settings))
    read: list[_Batch] = []

    def keeping(results: Iterator[tuple[_Batch, Counts | None]]) -> Iterator[Counts]:
        for batch, own in results:
            progress(f"Reading posts: {batch.post[0]:,} of {len(corpus):,}")
            read.append(batch)
            if own is not None:
                yield own

    read_batch = partial(_read_batch, settings, lexicon, not counts)
    with closing(ordered_map(read_batch, blocks, workers_for(corpus.texts))) as results:
        recounted = sum_counts(keeping(results))
    return read, counts or recounted


def _read_batch(
    settings: ClueSettings, lexicon: Lexicon, count: bool, block: tuple[int, list[str], Ints]
) -> tuple[_Batch, Counts | None]:
    (start, texts, rows), reader = block, reader_for(settings, lexicon)
    passages = reader.labelled_passages(texts)
    held = Holdings.of(reader.clues(passages)[0])
    sizes = np.bincount(held.owner, minlength=len(passages))
    batch = _Batch(held.keys, held.clue.astype(np.int32), sizes, passages.post + start, passages.lengths)
    return batch, count_holdings(batch.by_post(), rows) if count else None
