"""The figures that sum up an outcome."""

from typing import Any

import numpy as np

from moderator.arrays import Ints
from moderator.errors import ModeratorError
from moderator.evaluation.outcomes import CategoryOutcome, Outcome
from moderator.training.metrics import Curve, average_precision
from moderator.verdicts import HARMFUL, VERDICTS

MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "average_precision": "Average precision",
    "min_bayes_error": "Minimum Bayes error",
}
BAYES_NOTE = "the minimum Bayes error takes the best threshold for these same posts, so it flatters"
LEFT_OUT = {
    "trained_on": "trained on",
    "unsure": "labelled unsure",
    "automatic_label": "labelled automatically",
    "other_category": "counted by category alone",
    "unreadable": "could not be scored",
}
CATEGORY_MEASURES = {
    "flagged": "flagged",
    "named": "flagged for it",
    "false_alarms": "harmless flagged for it",
    "average_precision": "average precision",
}
RESAMPLES = 1000  # enough to place the ends of a 95% interval within about a hundredth


def summary(outcome: Outcome) -> dict[str, Any]:
    """A post counts as found if its verdict is `harmful`. A measure that these posts leave undefined is None."""
    if not len(outcome.score):
        reasons = ", ".join(f"{count:,} {LEFT_OUT[reason]}" for reason, count in outcome.left_out.items() if count)
        hint = ". Label new posts, or cross-validate with --recipe default" if outcome.left_out["trained_on"] else ""
        raise ModeratorError(f"no post is left to judge {outcome.name} on ({reasons}){hint}")
    measured = _WeightedMeasures(outcome)
    values = dict(zip(MEASURES, map(_defined, measured(np.ones(len(outcome.score), np.int64))), strict=True))
    curve = Curve.of(outcome.score, outcome.harmful)
    best = float(curve.thresholds[curve.bayes_errors.argmin()])
    labels = {"harmful": outcome.harmful, "harmless": ~outcome.harmful}
    return {
        "name": outcome.name,
        "posts": len(outcome.score),
        **values,
        "min_bayes_threshold": None if values["min_bayes_error"] is None else best,
        "note": BAYES_NOTE,
        "intervals": dict(zip(MEASURES, measured.intervals(), strict=True)),
        "confusion": {
            label: dict(zip(VERDICTS, np.bincount(outcome.verdict[rows], minlength=3).tolist(), strict=True))
            for label, rows in labels.items()
        },
        "categories": {name: _category_summary(own) for name, own in outcome.categories.items()},
        "left_out": outcome.left_out,
        "train_seconds": outcome.train_seconds,
        "classify_seconds": outcome.classify_seconds,
    }


def _category_summary(outcome: CategoryOutcome) -> dict[str, float | None]:
    harmful = outcome.harmful
    shares = outcome.flagged[harmful], outcome.named[harmful], outcome.named[~harmful]
    can_rank = harmful.any() and not harmful.all() and np.isfinite(outcome.score).all()
    values = [float(flags.mean()) if len(flags) else None for flags in shares]
    values.append(average_precision(outcome.score, harmful) if can_rank else None)
    return {"posts": int(harmful.sum()), **dict(zip(CATEGORY_MEASURES, values, strict=True))}


def _summary_rows(record: dict[str, Any]) -> dict[str, str]:
    """A summary in words, for the terminal and the report."""
    rows = {"Posts judged": f"{record['posts']:,}"}
    for key, title in MEASURES.items():
        value, interval = record[key], record["intervals"][key]
        rows[title] = (
            "–" if value is None else f"{value:.3f}" + (" ({:.3f}–{:.3f})".format(*interval) if interval else "")
        )
    rows["… at threshold"] = "–" if record["min_bayes_threshold"] is None else f"{record['min_bayes_threshold']:.4g}"
    for label, verdicts in record["confusion"].items():
        rows |= {f"{label.title()}, judged {verdict}": f"{verdicts[verdict]:,}" for verdict in reversed(VERDICTS)}
    for name, own in record["categories"].items():
        rows[f"{name}: posts"] = f"{own['posts']:,}"
        for key, title in CATEGORY_MEASURES.items():
            rows[f"{name}: {title}"] = "–" if own[key] is None else f"{own[key]:.3f}"
    rows |= {f"Left out: {LEFT_OUT[reason]}": f"{count:,}" for reason, count in record["left_out"].items()}
    if record["train_seconds"] is not None:
        rows["Seconds to train"] = f"{record['train_seconds']:.2f}"
    return rows | {"Seconds to classify": f"{record['classify_seconds']:.3f}"}


def summary_table(records: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Each row's title and its cell for each record, less the reasons for which nothing was left out."""
    columns = [_summary_rows(record) for record in records]
    table = {title: [column[title] for column in columns] for title in columns[0]}
    return {title: cells for title, cells in table.items() if not title.startswith("Left out") or set(cells) != {"0"}}


class _WeightedMeasures:
    """The measures of one bootstrap sample after another, with the scores sorted only once."""

    def __init__(self, outcome: Outcome) -> None:
        order = np.argsort(-outcome.score, kind="stable")
        self._family = np.unique(outcome.family, return_inverse=True)[1][order]
        self._harmful, self._found = outcome.harmful[order], outcome.verdict[order] == HARMFUL
        curve = Curve.of(outcome.score, outcome.harmful)
        # Only a threshold that catches another harmful post can change a measure for the better.
        steps = np.diff(curve.caught, prepend=0) > 0
        steps[-1] = True
        self._thresholds, self._last = curve.thresholds[steps], (curve.caught + curve.false_alarms - 1)[steps]

    def __call__(self, times: Ints) -> list[float]:
        """`times`: shape (n_posts,), how often each post was drawn, from the highest score down."""
        bad = times * self._harmful
        caught, flagged = bad.cumsum()[self._last], times.cumsum()[self._last]
        curve = Curve(self._thresholds[flagged > 0], caught[flagged > 0], (flagged - caught)[flagged > 0])
        right, found, harmful = bad @ self._found, times @ self._found, caught[-1]
        both_labels = 0 < harmful < flagged[-1]
        return [
            right / found if found else np.nan,
            right / harmful if harmful else np.nan,
            2 * right / (found + harmful) if harmful else np.nan,
            curve.average_precision if both_labels else np.nan,
            curve.bayes_errors.min() if both_labels else np.nan,
        ]

    def intervals(self) -> list[list[float] | None]:
        """95% of seeded bootstrap samples. Copies and groups are drawn whole, as their posts are not independent."""
        chance, families = np.random.RandomState(0), int(self._family.max()) + 1
        draws = (np.bincount(chance.randint(families, size=families), minlength=families) for _ in range(RESAMPLES))
        samples = np.array([self(times[self._family]) for times in draws]).T
        return [None if np.isnan(row).all() else np.nanquantile(row, [0.025, 0.975]).tolist() for row in samples]


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
