"""From Graham's and Robinson's scores to the probability that a post is harmful."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from moderator.arrays import Floats
from moderator.classifier.formulas import logit, sigmoid
from moderator.config import ThresholdSettings

_ROWS_AT_ONCE = 64  # so that their kernel values stay in the processor's cache


@dataclass(frozen=True)
class Thresholds:
    """The least score for each verdict."""

    review: float
    harmful: float

    def overruled(self, chosen: ThresholdSettings) -> "Thresholds":
        """With the user's. The model's own gives way where it would cross one of those."""
        review = self.review if chosen.review is None else chosen.review
        harmful = max(self.harmful, review) if chosen.harmful is None else chosen.harmful
        return Thresholds(min(review, harmful), harmful)


@dataclass(frozen=True)
class SupportVectors:
    """A two-feature RBF model as LIBSVM trained it. Using it needs only numpy."""

    vectors: Floats  # (2, n_vectors)
    coefficients: Floats  # (n_vectors,)
    rho: float
    gamma: float

    def margin(self, x: Floats, y: Floats) -> Floats:
        """Positive on the harmful side."""
        margins = np.empty(len(x))
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            kernel = np.square(x[rows, None] - self.vectors[0])
            kernel += np.square(y[rows, None] - self.vectors[1])
            kernel *= -self.gamma
            # exp(−600) is as good as zero, and numpy is slow on smaller results.
            np.exp(np.maximum(kernel, -600, out=kernel), out=kernel)
            kernel *= self.coefficients
            margins[rows] = kernel.sum(1)  # not a matrix product: BLAS sums depend on the batch
        return margins - self.rho


@dataclass(frozen=True)
class SvmDecision:
    """The paper's: an SVM on the two probabilities as they are, and a sigmoid of its margin."""

    svm: SupportVectors
    slope: float
    offset: float

    def score(self, graham: Floats, robinson: Floats) -> Floats:
        return sigmoid(self.slope * self.svm.margin(sigmoid(graham), robinson) + self.offset)


@dataclass(frozen=True)
class GridDecision:
    """An SVM on the two log-odds, calibrated and tabulated. It never falls along either axis."""

    graham_axis: Floats  # (n_rows,), ascending log-odds
    robinson_axis: Floats  # (n_columns,), ascending log-odds
    log_odds: Floats  # (n_rows, n_columns): of harm, at each point of the grid

    @cached_property
    def _cells(self) -> tuple[Floats, Floats, Floats]:
        """For bilinear interpolation: the indices along each axis, and each cell's four coefficients, (4, n_cells)."""
        grid = np.pad(self.log_odds, ((0, 1), (0, 1)), "edge")
        down, across = np.diff(grid, axis=0), np.diff(grid, axis=1)
        terms = np.array([self.log_odds, down[:, :-1], across[:-1], np.diff(down, axis=1)]).reshape(4, -1)
        return np.arange(float(len(self.graham_axis))), np.arange(float(len(self.robinson_axis))), terms

    def score(self, graham: Floats, robinson: Floats) -> Floats:
        rows, columns, terms = self._cells
        x, row = np.modf(np.interp(graham, self.graham_axis, rows))
        y, column = np.modf(np.interp(logit(robinson), self.robinson_axis, columns))
        cell = terms.take((row * len(columns) + column).astype(int), 1)
        return sigmoid(cell[0] + cell[1] * x + (cell[2] + cell[3] * x) * y)

    def graham_under(self, score: float, robinson: float) -> float:
        """The highest of Graham's log-odds, to a twentieth, that gives less than this score; or minus infinity."""
        graham = np.arange(-30, 30, 0.05)
        return float(graham[self.score(graham, np.full(len(graham), robinson)) < score].max(initial=-np.inf))


@dataclass(frozen=True)
class SingleDecision:
    """One of the two scores is the score."""

    by_graham: bool

    def score(self, graham: Floats, robinson: Floats) -> Floats:
        return sigmoid(graham) if self.by_graham else robinson


Decision = SvmDecision | GridDecision | SingleDecision
