"""L2 logistic regression in which a post is as harmful as any of its passages."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from moderator.text.arrays import Float32s, Floats, Ints, run_starts

Matrix = Any  # scipy.sparse.csr_array, which has no type stubs

_MEMORY = 8
_MAX_STEPS = 200
_TOLERANCE = 2e-4  # of the loss, gained over the last few steps


class Problem(NamedTuple):
    matrix: Matrix  # passages × clues, ones
    post: Ints  # of each passage, ascending from 0
    targets: Floats  # by post
    weights: Floats  # by post
    offsets: Floats  # log-odds that each passage has already, from a prior


def fit_logistic(problem: Problem, scale: Floats, c: float) -> tuple[Floats, float]:
    """Each clue's log-odds, and the intercept. A clue enters multiplied by its `scale`, so larger ones are freer."""
    matrix, post, targets, weights, offsets = problem
    first = run_starts(post).nonzero()[0]
    transposed = matrix.T
    # Dividing by the root of the loss's likely curvature along each clue cuts the steps to a fraction.
    curvature = c * 0.02 * (transposed @ weights[post].astype(np.float32)) * scale**2
    damping = (1 / np.sqrt(1 + curvature)).astype(np.float32)
    reach, penalty = damping * scale.astype(np.float32), damping * damping
    intercept_reach = 1 / float(np.sqrt(1 + c * 0.02 * weights.sum()))

    def loss_and_gradient(point: Float32s) -> tuple[float, Float32s]:
        passage_odds = matrix @ (point[:-1] * reach) + (offsets + point[-1] * intercept_reach)
        worst = np.maximum.reduceat(passage_odds, first)
        shares = np.exp(passage_odds - worst[post])
        totals = np.add.reduceat(shares, first)
        odds = worst + np.log(totals)
        errors = (c * weights * (expit(odds) - targets) / totals)[post] * shares
        pull = point[:-1] * penalty
        loss = c * (weights * (np.logaddexp(0, odds) - targets * odds)).sum() + _dot(pull, point[:-1]) / 2
        gradient = np.empty_like(point)
        gradient[:-1] = (transposed @ errors.astype(np.float32)) * reach + pull
        gradient[-1] = errors.sum() * intercept_reach
        return float(loss), gradient

    point = _minimise(loss_and_gradient, np.zeros(matrix.shape[1] + 1, np.float32))
    return (point[:-1] * reach).astype(float), float(point[-1]) * intercept_reach


def _minimise(function: Callable[[Float32s], tuple[float, Float32s]], point: Float32s) -> Float32s:
    """L-BFGS. SciPy's is several times slower at this size, and its result changes with BLAS's threads."""
    loss, gradient = function(point)
    history: deque[tuple[Float32s, Float32s, float]] = deque(maxlen=_MEMORY)
    losses = [loss]
    for _ in range(_MAX_STEPS):
        direction = _direction(gradient, history)
        slope = _dot(direction, gradient)
        for _ in range(30):
            new_loss, new_gradient = function(point + direction)
            if new_loss <= loss + 1e-4 * slope:
                break
            direction *= 0.5
            slope *= 0.5
        else:
            break
        change = new_gradient - gradient
        if (curvature := _dot(direction, change)) > 0:
            history.append((direction, change, curvature))
        point, loss, gradient = point + direction, new_loss, new_gradient
        losses.append(loss)
        if len(losses) > 4 and losses[-5] - loss <= _TOLERANCE * loss:
            break
    return point


def _direction(gradient: Float32s, history: deque[tuple[Float32s, Float32s, float]]) -> Float32s:
    if not history:
        return gradient / np.float32(-max(1, _dot(gradient, gradient) ** 0.5))
    direction, pulls = -gradient, []
    for step, change, curvature in reversed(history):
        pulls.append(_dot(step, direction) / curvature)
        direction -= pulls[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / _dot(change, change)
    for (step, change, curvature), pull in zip(history, reversed(pulls), strict=True):
        direction += (pull - _dot(change, direction) / curvature) * step
    return direction


def _dot(left: Float32s, right: Float32s) -> float:
    return float(np.einsum("i,i", left, right))
