"""Joachims's baseline: an RBF SVM on the words themselves, weighted by TF-IDF."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.formulas import Evidence, totals_of
from moderator.classifier.recipes import Recipe
from moderator.classifier.table import KeyTable
from moderator.clues.reader import Clues

Vectors = Any  # a SciPy csr_array, one row to a post. SciPy is imported late: other recipes start quicker without it
_KERNEL_CELLS = 250_000  # worked out at once


@dataclass(frozen=True)
class Vocabulary:
    table: KeyTable
    idf: Floats  # by row of the table: ln(posts / posts that hold the word)

    def vectors(self, clues: Clues, size: int) -> Vectors:
        """Each word's count times its IDF, scaled so that each owner's vector has length 1."""
        from scipy.sparse import csr_array

        found, rows = self.table.find(clues.key)
        vectors = csr_array((self.idf[rows], (clues.owner[found], rows)), (size, len(self.idf)))  # repeats add up
        vectors.data /= np.sqrt(_squared_lengths(vectors)).repeat(np.diff(vectors.indptr))
        return vectors


@dataclass(frozen=True)
class TfIdfScorer:
    """LIBSVM's model, with its support vectors as the three arrays of a compressed sparse matrix."""

    vocabulary: Vocabulary
    values: Floats
    columns: Ints
    row_starts: Ints
    coefficients: Floats
    intercept: float
    gamma: float

    def evidence(self, clues: Clues, size: int, recipe: Recipe, explain: bool = False) -> Evidence:
        """The SVM's log-odds stand where Graham's would. `Model.probabilities` keeps them from being shown as his."""
        vectors = self.vocabulary.vectors(clues, size)
        evidence = Evidence(self.margins(vectors), np.full(size, 0.5))
        return evidence._replace(weights=self._weights(clues, vectors)) if explain else evidence

    def margins(self, vectors: Vectors) -> Floats:
        margins = np.empty(vectors.shape[0])
        for rows in self._pieces(len(margins)):
            margins[rows] = self._votes(vectors[rows]).sum(1)  # not a matrix product: BLAS sums depend on the batch
        return margins + self.intercept

    @cached_property
    def _support(self) -> tuple[Vectors, Floats]:
        """The support vectors, one row to a word, and their squared lengths."""
        from scipy.sparse import csr_array

        shape = len(self.coefficients), len(self.vocabulary.idf)
        support = csr_array((self.values, self.columns, self.row_starts), shape, copy=True)
        return support.T.tocsr(), _squared_lengths(support)

    def _pieces(self, size: int) -> list[slice]:
        step = _KERNEL_CELLS // len(self.coefficients) + 1
        return [slice(start, start + step) for start in range(0, size, step)]

    def _votes(self, vectors: Vectors) -> Floats:
        """What each support vector adds to each margin: its coefficient times exp(−γ · squared distance)."""
        by_word, lengths = self._support
        distances = _squared_lengths(vectors)[:, None] + lengths - 2 * (vectors @ by_word).toarray()
        votes: Floats = np.exp(np.maximum(-self.gamma * distances, -600)) * self.coefficients
        return votes

    def _weights(self, clues: Clues, vectors: Vectors) -> Floats:
        """A kernel has no weight for a word, so each gets its value times the margin's slope along it."""
        shares = vectors.copy()
        for rows in self._pieces(vectors.shape[0]):
            piece = vectors[rows]
            owner = np.arange(piece.shape[0]).repeat(np.diff(piece.indptr))
            holders = self._support[0][piece.indices].tocoo()
            slopes = totals_of(
                holders.row, holders.data * self._votes(piece)[owner[holders.row], holders.col], piece.nnz
            )
            shares.data[vectors.indptr[rows.start] :][: piece.nnz] *= 2 * self.gamma * slopes
        found, words = self.vocabulary.table.find(clues.key)
        # The matrix's entries lie in this same order: by owner, then by word.
        _, entry, repeats = np.unique(clues.owner[found] << 32 | words, return_inverse=True, return_counts=True)
        weights = np.zeros(len(clues.key))
        weights[found] = (shares.data / repeats)[entry]
        return weights


def _squared_lengths(vectors: Vectors) -> Floats:
    size = vectors.shape[0]
    return totals_of(np.arange(size).repeat(np.diff(vectors.indptr)), np.square(vectors.data), size)
