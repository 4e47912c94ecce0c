"""L2 logistic regression in which a post is as harmful as any of its passages."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from moderator.arrays import Float32s, Floats, Ints, run_starts
from moderator.training.matrix import Matrix

_MEMORY = 8  # steps that L-BFGS remembers
_MAX_STEPS = 200
_TOLERANCE = 2e-4  # it stops once four steps have lowered the loss by less than this share
_PRECONDITIONING_STEPS = 0, 6, 14, 30, 62  # at which the Hessian's diagonal is measured again; each costs a pass
_USUAL_VARIANCE = 0.02  # p(1 − p), assumed until the first steps have found the rate of harm


class LogisticProblem(NamedTuple):
    """A passage's log-odds are its offset, plus the intercept, plus its clues' sum times its `passage_scale`."""

    matrix: Matrix
    post: Ints  # (n_passages,), ascending from 0
    targets: Floats  # (n_posts,)
    weights: Floats  # (n_posts,)
    offsets: Floats  # (n_passages,)
    passage_scale: Floats | float = 1.0  # (n_passages,)


class _Iterate(NamedTuple):
    point: Float32s  # (n_columns + 1,): the scaled coefficients, then the intercept
    loss: float
    gradient: Float32s
    hessian_diagonal: Callable[[], Float32s]


def fit_logistic(
    problem: LogisticProblem, scale: Floats, c: float, with_intercept: bool = True
) -> tuple[Floats, float]:
    """Each clue's log-odds, and the intercept. The larger a clue's `scale`, the less its log-odds are penalised."""
    matrix, post, targets, weights, offsets, passage_scale = problem
    first, column_scale = run_starts(post).nonzero()[0], scale.astype(np.float32)
    weights = c * weights

    def by_clue(values: Floats, power: int) -> Float32s:
        sums = matrix.column_sums((values * passage_scale**power).astype(np.float32)) * column_scale**power
        return np.append(sums, np.float32(values.sum() * with_intercept))

    def hessian_diagonal(variances: Floats) -> Float32s:
        return by_clue(variances, 2) + 1

    def evaluate(point: Float32s) -> _Iterate:
        passage_odds = matrix.passage_sums(point[:-1] * column_scale) * passage_scale + (offsets + point[-1])
        # A post's log-odds are the log-sum-exp of its passages', a smooth maximum.
        worst = np.maximum.reduceat(passage_odds, first)
        shares = np.exp(passage_odds - worst[post])
        totals = np.add.reduceat(shares, first)
        odds = worst + np.log(totals)
        p, per_share = expit(odds), weights / totals
        loss = (weights * (np.logaddexp(0, odds) - targets * odds)).sum() + _dot(point[:-1], point[:-1]) / 2
        gradient = by_clue((per_share * (p - targets))[post] * shares, 1)
        gradient[:-1] += point[:-1]
        return _Iterate(
            point, float(loss), gradient, lambda: hessian_diagonal((per_share * p * (1 - p))[post] * shares)
        )

    start = evaluate(np.zeros(len(scale) + 1, np.float32))
    start = start._replace(hessian_diagonal=lambda: hessian_diagonal(_USUAL_VARIANCE * weights[post]))
    point = _minimise(evaluate, start)
    return (point[:-1] * column_scale).astype(float), float(point[-1])


def _minimise(evaluate: Callable[[Float32s], _Iterate], here: _Iterate) -> Float32s:
    """L-BFGS. SciPy's is several times slower at this size, and its result changes with BLAS's threads."""
    history: deque[tuple[Float32s, Float32s, float]] = deque(maxlen=_MEMORY)
    losses = [here.loss]
    for step in range(_MAX_STEPS):
        if step in _PRECONDITIONING_STEPS:
            # Common clues occur together, so dividing by the whole diagonal would hold them back too much.
            preconditioner = np.reciprocal(np.sqrt(here.hessian_diagonal()))
        direction = _direction(here.gradient, preconditioner, history)
        slope = _dot(direction, here.gradient)
        for _ in range(30):  # a backtracking line search, with Armijo's condition
            there = evaluate(here.point + direction)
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


def _direction(
    gradient: Float32s, preconditioner: Float32s, history: deque[tuple[Float32s, Float32s, float]]
) -> Float32s:
    """The two-loop recursion. `history` has each step, its change of gradient, and their dot product."""
    direction, alphas = -gradient, []
    for step, change, curvature in reversed(history):
        alphas.append(_dot(step, direction) / curvature)
        direction -= alphas[-1] * change
    direction *= preconditioner
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / _dot(change, change * preconditioner)
    else:
        direction /= max(1, _dot(direction, -gradient) ** 0.5)
    for (step, change, curvature), alpha in zip(history, reversed(alphas), strict=True):
        direction += (alpha - _dot(change, direction) / curvature) * step
    return direction


def _dot(left: Float32s, right: Float32s) -> float:
    return float(np.einsum("i,i", left, right))
