"""Training the two-feature SVM, its probability, and the thresholds."""

from itertools import pairwise

import numpy as np
from libsvm.svmutil import svm_train
from scipy.optimize import minimize
from scipy.special import expit

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.decisions import GridDecision, SupportVectors, Thresholds
from moderator.classifier.formulas import logit
from moderator.classifier.recipes import Svm
from moderator.errors import ModeratorError
from moderator.training.metrics import Curve

MAX_SVM_ROWS = 16_000  # LIBSVM's time grows with the square of this
MISSED_SHARE = 0.1  # of harmful posts, that `ok` may let through

_TOLERATED_ERROR = 0.01  # thresholds whose miss rate plus false-alarm rate differ by less are equally good. A guess
_GRID_STEPS = 97, 33  # along Graham's axis, which matters more, and Robinson's
_KNOTS = 0.15, 0.45  # quantiles of the harmful posts' margins at which the calibration's slope may change
_TIE_BREAK = 0.02  # of Graham's log-odds: keeps posts in order where the SVM has gone flat


def svm_sample(harmful: Flags) -> Ints:
    """A seeded sample of rows at their own rate of harm, with some of each label however rare."""
    if len(harmful) <= MAX_SVM_ROWS:
        return np.arange(len(harmful))
    shuffled = np.random.RandomState(0).permutation(len(harmful))  # RandomState's stream is frozen across versions
    total = int(harmful.sum())
    wanted = int(np.clip(total * MAX_SVM_ROWS // len(harmful), 200, MAX_SVM_ROWS - 200))
    sample = np.append(shuffled[harmful[shuffled]][:wanted], shuffled[~harmful[shuffled]][: MAX_SVM_ROWS - wanted])
    return np.sort(sample)


def fit_svm(x: Floats, y: Floats, harmful: Flags, settings: Svm) -> SupportVectors:
    features = np.column_stack([x, y])
    # LIBSVM would answer either with an empty model and no error.
    if not np.isfinite(features).all() or harmful.all() or not harmful.any():
        raise ModeratorError("the SVM needs finite scores of both harmful and harmless posts")
    options = f"-q -m 400 -t 2 -g {settings.gamma} -c {settings.c} -w1 {settings.harmful_weight}"
    model = svm_train(np.where(harmful, 1.0, -1.0), features, options)  # with ±1, positive margins mean +1
    vectors = features[np.array(model.get_sv_indices()) - 1].T.copy()
    return SupportVectors(vectors, np.array(model.get_sv_coef())[:, 0], float(model.rho[0]), settings.gamma)


def fit_sigmoid(margins: Floats, harmful: Flags) -> tuple[float, float]:
    """Platt's slope and offset. LIBSVM's own are drawn without a seed."""
    slopes, offset = _fit_slopes(margins[None], harmful)
    return float(slopes[0]), offset


def _fit_slopes(segments: Floats, harmful: Flags) -> tuple[Floats, float]:
    """Platt scaling with one positive slope for each segment of the margin, `segments` being (n_segments, n_posts).

    A penalty on their spread keeps the slopes alike where posts are few.
    """
    positives, negatives = harmful.sum(), (~harmful).sum()
    targets = np.where(harmful, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        odds = (point[:-1, None] * segments).sum(0) + point[-1]
        errors, spread = expit(odds) - targets, point[:-1] - point[:-1].mean()
        loss = (np.logaddexp(0, odds) - targets * odds).sum() + (spread**2).sum()
        return loss, np.append((errors * segments).sum(1) + 2 * spread, errors.sum())

    bounds = [(1e-3, None)] * len(segments) + [(None, None)]
    point = minimize(loss_and_gradient, [1.0] * len(segments) + [0.0], jac=True, bounds=bounds).x
    return point[:-1], float(point[-1])


def fit_grid(graham: Floats, robinson: Floats, harmful: Flags, settings: Svm) -> GridDecision:
    """An SVM on the two standardised log-odds, evaluated on a grid and calibrated to a probability."""
    features = np.array([graham, logit(robinson)])
    centre, spread = features.mean(1), np.maximum(features.std(1), 1e-6)
    x, y = (features - centre[:, None]) / spread[:, None]
    sample = svm_sample(harmful)
    svm = fit_svm(x[sample], y[sample], harmful[sample], settings)

    # In standard deviations: close together where posts are, and reaching far beyond them.
    x_axis, y_axis = (2 * np.sinh(np.linspace(-3.5, 3.5, steps)) for steps in _GRID_STEPS)
    margins = svm.margin(x_axis.repeat(len(y_axis)), np.tile(y_axis, len(x_axis))).reshape(_GRID_STEPS)
    # Far from its support vectors an RBF margin returns to the intercept. Make it monotonic, from the boundary out.
    margins = _rising(margins, int(x_axis.searchsorted((x[harmful].mean() + x[~harmful].mean()) / 2)))
    margins = _rising(margins.T, int(y_axis.searchsorted((y[harmful].mean() + y[~harmful].mean()) / 2))).T
    axes = centre[0] + spread[0] * x_axis, centre[1] + spread[1] * y_axis
    margins = margins + _TIE_BREAK * axes[0][:, None]

    raw = logit(GridDecision(*axes, margins).score(graham, robinson).clip(1e-15, 1 - 1e-15))
    # One slope would be too sure of high scores and not sure enough of low ones.
    knots = [-np.inf, *np.quantile(raw[harmful], _KNOTS), np.inf]
    slopes, offset = _fit_slopes(np.array([raw.clip(*ends) for ends in pairwise(knots)]), harmful)
    log_odds = sum(slope * margins.clip(*ends) for slope, ends in zip(slopes, pairwise(knots), strict=True)) + offset
    return GridDecision(*axes, np.ascontiguousarray(log_odds))


def _rising(grid: Floats, anchor: int) -> Floats:
    anchor = min(anchor, len(grid) - 1)
    return np.vstack([np.minimum.accumulate(grid[anchor::-1])[:0:-1], np.maximum.accumulate(grid[anchor:])])


def choose_thresholds(scores: Floats, harmful: Flags, boundary: float | None = None) -> Thresholds:
    """`harmful` at the best F1, or at a given boundary; `review` where `ok` misses a tenth of the harmful posts."""
    curve = Curve.of(scores, harmful)
    if boundary is None:
        near_best = _near_best_f1(curve)
        boundary = float(near_best[len(near_best) // 2])
    review = float(_between(curve)[curve.recall.searchsorted(1 - MISSED_SHARE)])
    return Thresholds(min(review, boundary), boundary)


def _between(curve: Curve) -> Floats:
    """Half way from each score to the next one down, so that a gap between the classes is shared."""
    between: Floats = np.maximum((curve.thresholds + np.append(curve.thresholds[1:], 0)) / 2, np.finfo(float).tiny)
    return between


def _near_best_f1(curve: Curve) -> Floats:
    """F1 is flat and noisy at its top: the thresholds that come close to the best, from the highest down."""
    near: Floats = _between(curve)[curve.f1 >= 0.99 * curve.f1.max()]
    return near


def cautious_thresholds(scores: Floats, harmful: Flags) -> Thresholds:
    """As `choose_thresholds`, but of the thresholds that do about equally well, those that flag the fewest posts."""
    curve = Curve.of(scores, harmful)
    thresholds = choose_thresholds(scores, harmful, float(_near_best_f1(curve)[0]))
    # Where harm is rare, one slip in a hundred labels makes a fifth of the harmful ones wrong, and catching nine in
    # ten of those would flag half of the forum.
    errors = curve.bayes_errors[curve.thresholds >= thresholds.review]
    if not len(errors) or errors[-1] <= errors.min() + _TOLERATED_ERROR:
        return thresholds
    review = curve.thresholds[(errors <= errors.min() + _TOLERATED_ERROR).argmax()]  # of the good ones, the highest
    return Thresholds(min(float(review), thresholds.harmful), thresholds.harmful)
