import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from moderator.training import matrix as layout
from moderator.training.logistic import LogisticProblem, fit_logistic
from moderator.training.matrix import Entries, Matrix


def matrix_of(table):
    pieces = [Entries(len(part), *part.nonzero()) for part in np.array_split(table, 3)]
    return Matrix.of(pieces, table.sum(0))


@pytest.mark.parametrize("common", [0, 5, 100])
@pytest.mark.parametrize("seed", range(5))
def test_the_matrix_behaves_as_a_plain_table_however_it_is_split(monkeypatch, seed, common):
    monkeypatch.setattr(layout, "_COMMON_CLUES", common)
    monkeypatch.setattr(layout, "_PASSAGES_AT_ONCE", 4)
    draw = np.random.default_rng(seed)
    plain = draw.random((30, 20)) < draw.random(20) ** 3
    matrix = matrix_of(plain)
    by_passage, by_column = (draw.integers(-9, 9, size).astype(np.float32) for size in plain.shape)
    assert matrix.passage_sums(by_column).tolist() == (plain @ by_column).tolist()
    assert matrix.column_sums(by_passage).tolist() == (by_passage @ plain).tolist()
    wanted, found = draw.random(30) < 0.5, np.zeros_like(plain)
    for passages, entries in matrix.entries(wanted.nonzero()[0]):
        found[passages[entries.passage], entries.column] = True
    assert found.tolist() == (plain & wanted[:, None]).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_reaches_the_minimum_that_scipy_finds(seed):
    draw = np.random.default_rng(seed)
    table, scale, offsets = draw.random((240, 12)) < 0.3, draw.random(12) + 0.2, draw.normal(size=240)
    targets, weights = table[::2, 0] * draw.choice([1, 0.4, 0], 120), draw.random(120)

    def loss(point):
        odds = logsumexp((table @ point[:-1] + point[-1] + offsets).reshape(120, 2), axis=1)
        return 2 * (weights * (np.logaddexp(0, odds) - targets * odds)).sum() + ((point[:-1] / scale) ** 2).sum() / 2

    fitted = fit_logistic(LogisticProblem(matrix_of(table), np.arange(240) // 2, targets, weights, offsets), scale, 2)
    assert np.append(*fitted) == pytest.approx(minimize(loss, np.zeros(13)).x, abs=0.02)
