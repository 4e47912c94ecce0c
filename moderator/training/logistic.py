"""L2 logistic regression in which a post is as harmful as any of its passages."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from moderator.arrays import Float32s, Floats, Ints, run_starts
from moderator.training.matrix import Matrix

_MEMORY = 8
_MAX_STEPS = 200
_TOLERANCE = 2e-4  # of the loss, gained over the last few steps
_MEASURING_STEPS = 0, 6, 14, 30, 62  # at which each clue's stride is set anew
_USUAL_BEND = 0.02  # p(1 − p), assumed until the first steps have found the rate of harm


class Problem(NamedTuple):
    matrix: Matrix
    post: Ints  # of each passage, ascending from 0
    targets: Floats  # by post
    weights: Floats  # by post
    offsets: Floats  # log-odds that each passage has already, from a prior


class _Spot(NamedTuple):
    point: Float32s
    loss: float
    gradient: Float32s
    curvature: Callable[[], Float32s]  # of the loss along each axis; it takes a pass over the matrix


def fit_logistic(problem: Problem, scale: Floats, c: float) -> tuple[Floats, float]:
    """Each clue's log-odds, and the intercept. A clue enters multiplied by its `scale`, so larger ones are freer."""
    matrix, post, targets, weights, offsets = problem
    first, reach = run_starts(post).nonzero()[0], scale.astype(np.float32)
    weights = c * weights

    def by_clue(values: Floats, factor: Float32s) -> Float32s:
        return np.append(matrix.column_sums(values.astype(np.float32)) * factor, np.float32(values.sum()))

    def curvature(bends: Floats) -> Float32s:
        return by_clue(bends, reach * reach) + 1

    def visit(point: Float32s) -> _Spot:
        passage_odds = matrix.passage_sums(point[:-1] * reach) + (offsets + point[-1])
        worst = np.maximum.reduceat(passage_odds, first)
        shares = np.exp(passage_odds - worst[post])
        totals = np.add.reduceat(shares, first)
        odds = worst + np.log(totals)
        chances, pulls = expit(odds), weights / totals
        loss = (weights * (np.logaddexp(0, odds) - targets * odds)).sum() + _dot(point[:-1], point[:-1]) / 2
        gradient = by_clue((pulls * (chances - targets))[post] * shares, reach)
        gradient[:-1] += point[:-1]
        return _Spot(point, float(loss), gradient, lambda: curvature((pulls * chances * (1 - chances))[post] * shares))

    start = visit(np.zeros(len(scale) + 1, np.float32))
    point = _minimise(visit, start._replace(curvature=lambda: curvature(_USUAL_BEND * weights[post])))
    return (point[:-1] * reach).astype(float), float(point[-1])


def _minimise(visit: Callable[[Float32s], _Spot], here: _Spot) -> Float32s:
    """L-BFGS. SciPy's is several times slower at this size, and its result changes with BLAS's threads."""
    history: deque[tuple[Float32s, Float32s, float]] = deque(maxlen=_MEMORY)
    losses = [here.loss]
    for step in range(_MAX_STEPS):
        if step in _MEASURING_STEPS:
            # Common clues move together, so dividing by the whole curvature would hold them back too much.
            stride = np.reciprocal(np.sqrt(here.curvature()))
        direction = _direction(here.gradient, stride, history)
        slope = _dot(direction, here.gradient)
        for _ in range(30):
            there = visit(here.point + direction)
            if there.loss <= here.loss + 1e-4 * slope:
                break
            direction *= 0.5
            slope *= 0.5
        else:
            break
        change = there.gradient - here.gradient
        if (curvature := _dot(direction, change)) > 0:
            history.append((direction, change, curvature))
        here = there
        losses.append(here.loss)
        if len(losses) > 4 and losses[-5] - here.loss <= _TOLERANCE * here.loss:
            break
    return here.point


def _direction(gradient: Float32s, stride: Float32s, history: deque[tuple[Float32s, Float32s, float]]) -> Float32s:
    direction, pulls = -gradient, []
    for step, change, curvature in reversed(history):
        pulls.append(_dot(step, direction) / curvature)
        direction -= pulls[-1] * change
    direction *= stride
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / _dot(change, change * stride)
    else:
        direction /= max(1, _dot(direction, -gradient) ** 0.5)
    for (step, change, curvature), pull in zip(history, reversed(pulls), strict=True):
        direction += (pull - _dot(change, direction) / curvature) * step
    return direction


def _dot(left: Float32s, right: Float32s) -> float:
    return float(np.einsum("i,i", left, right))
