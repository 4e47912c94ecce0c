"""The figures of the report and of tuning. Words from posts stay out of them, so they need no Japanese font."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter

from moderator.classifier.formulas import logit
from moderator.evaluation.outcomes import Outcome
from moderator.evaluation.tanaka import LearningCurves
from moderator.evaluation.tuning import OBJECTIVES, SweepResult, Tuned
from moderator.training.metrics import Curve, calibration_bins
from moderator.verdicts import VERDICTS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_HARMFUL, _HARMLESS = "#d55e00", "#0072b2"
_LINES = [_HARMLESS, _HARMFUL, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_REGIONS = "#dcebf5", "#fbeeb8", "#f0b48a"
_SCORES = {"graham": "Graham's score", "robinson": "Robinson's score", "svm": "the SVM"}
_BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14), "ncols": 3, "frameon": False}
_UNIT = -0.02, 1.02
_REGION_STEPS = 250
_NARROW_INCHES = 4.0  # across a phone, its 10-point text is then 11 pixels high


def rendered(figure: Figure, kind: str) -> bytes:
    """As "svg", whose text the browser draws, or as "png"."""
    content = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a recipe file may have a Japanese name
        figure.savefig(content, format=kind, dpi=130)
    return content.getvalue()


def plane(outcome: Outcome) -> list[Figure]:
    """The paper's two figures: the posts by their two probabilities, and the verdict that each point would get."""
    assert outcome.svm
    figures, (posts, regions) = _pair()
    for label, rows, colour in ("harmless", ~outcome.harmful, _HARMLESS), ("harmful", outcome.harmful, _HARMFUL):
        faint = float(np.clip(12 / np.sqrt(rows.sum()), 0.15, 0.7))
        posts.plot(
            outcome.graham[rows], outcome.robinson[rows], ".", ms=4, mew=0, c=colour, alpha=faint, rasterized=True
        )
        posts.plot([], [], "o", c=colour, label=f"{label} ({rows.sum():,})")
    posts.legend(**_BELOW)

    steps = np.linspace(1e-4, 1 - 1e-4, _REGION_STEPS)
    x, y = np.meshgrid(steps, steps)
    scores = outcome.svm.score(logit(x.ravel()), y.ravel()).reshape(x.shape)
    regions.set_facecolor(_REGIONS[0])
    for threshold, colour in (outcome.thresholds.review, _REGIONS[1]), (outcome.thresholds.harmful, _REGIONS[2]):
        regions.contourf(x, y, scores, [threshold, 2], colors=[colour])
    regions.legend(handles=[Patch(fc=c, ec="grey", label=v) for c, v in zip(_REGIONS, VERDICTS, strict=True)], **_BELOW)
    names = {"xlabel": "Graham probability", "ylabel": "Robinson probability"}
    posts.set(title="Posts, by their label", xlim=_UNIT, ylim=_UNIT, **names)
    regions.set(title="The SVM's decision regions", xlim=(0, 1), ylim=(0, 1), **names)
    return figures


def curves(outcomes: Sequence[Outcome]) -> list[Figure]:
    figures, (found, calibration) = _pair()
    calibration.plot([0, 1], [0, 1], ":", c="grey")
    lines = []
    for outcome in outcomes:
        curve = Curve.of(outcome.score, outcome.harmful)
        recall, precision = np.append(0, curve.recall), np.append(curve.precision[0], curve.precision)
        lines += found.plot(recall, precision, drawstyle="steps-pre")
        sizes, predicted, observed = calibration_bins(outcome.score, outcome.harmful)
        calibration.plot(predicted, observed, lw=1)
        calibration.scatter(predicted, observed, s=12 * np.log1p(sizes), c=lines[-1].get_color())
    names = [outcome.name.replace("$", r"\$") for outcome in outcomes]
    for figure in figures:
        figure.legend(lines, names, loc="outside lower center", ncols=2, frameon=False)
    found.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", xlim=_UNIT, ylim=_UNIT)
    calibration.set(title="Calibration", xlabel="Score", ylabel="Share that is harmful", xlim=_UNIT, ylim=_UNIT)
    return figures


def learning(learnt: LearningCurves) -> list[Figure]:
    figures, (errors, unseen) = _pair()
    for name, values in learnt.errors.items():
        errors.plot(learnt.sizes, values, "o-", label=name)
    errors.legend(frameon=False)
    unseen.plot(learnt.sizes, learnt.unseen, "o-", c="#555555")
    unseen.yaxis.set_major_formatter(PercentFormatter(1))
    for axes, title in (errors, "Minimum Bayes error"), (unseen, "Words not seen in training"):
        axes.set(title=title, xlabel="Training posts", ylim=(0, 1.05 * axes.get_ylim()[1]))
        _log_ticks(axes, learnt.sizes)
    return figures


def sweeps(tuned: Tuned) -> Figure:
    figure, panels = _panels(len(tuned.sweeps))
    figure.suptitle(f"{OBJECTIVES[tuned.objective]}, cross-validated. ○ start, ★ best of the sweep")
    for axes, swept in zip(panels, tuned.sweeps, strict=True):
        _draw_sweep(axes, swept)
    return figure


def _draw_sweep(axes: Axes, swept: SweepResult) -> None:
    """A grid is drawn as a line for each value of its second setting."""
    (key, values), *second = swept.sweep.values.items()
    lines: dict[str, tuple[float, ...]]
    lines = {f"{name} {value:g}": (value,) for name, others in second for value in others} or {"": ()}
    for label, rest in lines.items():
        xs = sorted(point[0] for point in swept.results if point[1:] == rest)
        axes.plot(xs, [swept.results[x, *rest] for x in xs], ".-", label=label)
    axes.plot(swept.start[0], swept.results[swept.start], "o", ms=13, mfc="none", c="black")
    axes.plot(swept.chosen[0], swept.results[swept.chosen], "*", ms=11, c="black")
    axes.set(title=f"Judged by {_SCORES[swept.sweep.stage]}", xlabel=f"[{swept.sweep.table}] {key}")
    axes.ticklabel_format(axis="y", useOffset=False)
    if second:
        axes.legend(**_BELOW | {"ncols": 4, "fontsize": "small"})
    if values[-1] > 20 * values[0] > 0:
        _log_ticks(axes, values)


def _pair() -> tuple[list[Figure], list[Axes]]:
    """Two figures of one panel each, which a page can put side by side, or on a phone one above the other."""
    figures = [Figure((_NARROW_INCHES, _NARROW_INCHES), layout="constrained") for _ in range(2)]
    return figures, [_styled(figure.add_subplot()) for figure in figures]


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    rows, columns = (count + 1) // 2, min(count, 2)
    figure = Figure((max(4.8 * columns, 6.4), 4.2 * rows), layout="constrained")
    return figure, [_styled(figure.add_subplot(rows, columns, number + 1)) for number in range(count)]


def _styled(axes: Axes) -> Axes:
    axes.set_prop_cycle(color=_LINES)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _log_ticks(axes: Axes, values: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(values, [f"{value:,.0f}" if value >= 1 else f"{value:.2g}" for value in values], rotation=30)
