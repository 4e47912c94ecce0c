"""Whether one model is significantly worse than another on the same posts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.decisions import Thresholds
from moderator.training.metrics import average_precision

LEAST_POSTS = 5  # of each label, for a comparison
STANDARD_ERRORS = 2.5  # more than the usual 2, since a night makes many comparisons
_RESAMPLES = 200


class Answers(NamedTuple):
    score: Floats
    thresholds: Thresholds

    def at(self, rows: Ints | Flags) -> "Answers":
        return Answers(self.score[rows], self.thresholds)


def _ranking(answers: Answers, harmful: Flags) -> float:
    return average_precision(answers.score, harmful)


def _f1(answers: Answers, harmful: Flags) -> float:
    found = answers.score >= answers.thresholds.harmful
    return float(2 * (found & harmful).sum() / (found.sum() + harmful.sum()))


def _balanced_accuracy(answers: Answers, harmful: Flags) -> float:
    flagged = answers.score >= answers.thresholds.review
    return float(flagged[harmful].mean() + (~flagged[~harmful]).mean()) / 2


# Bad labels can move every verdict and leave the order of posts as it was, so each threshold has its own measure.
MEASURES: dict[str, Callable[[Answers, Flags], float]] = {
    "average_precision": _ranking,
    "f1": _f1,
    "balanced_accuracy": _balanced_accuracy,
}


class Comparison:
    """Two models' answers, on the posts that both could score."""

    def __init__(self, before: Answers, after: Answers, harmful: Flags) -> None:
        both = np.isfinite(before.score) & np.isfinite(after.score)
        self._before, self._after, self._harmful = before.at(both), after.at(both), harmful[both]
        self.posts = len(self._harmful)
        enough = min(self._harmful.sum(), (~self._harmful).sum()) >= LEAST_POSTS
        self.figures = {name: self._measure(name, np.arange(self.posts)) for name in MEASURES if enough}

    def _measure(self, name: str, rows: Ints) -> tuple[float, float]:
        measure, harmful = MEASURES[name], self._harmful[rows]
        return measure(self._before.at(rows), harmful), measure(self._after.at(rows), harmful)

    @property
    def gain(self) -> float:
        return sum(after - before for before, after in self.figures.values())

    def losses(self, margin: float) -> Iterator[str]:
        """Each measure that fell by more than `margin`, and by more than a paired bootstrap puts down to chance."""
        for name, (before, after) in self.figures.items():
            if before - after > margin and before - after > STANDARD_ERRORS * self._standard_error(name):
                yield f"{name.replace('_', ' ').replace('f1', 'F1')} fell from {before:.3f} to {after:.3f}"

    def _standard_error(self, name: str) -> float:
        chance, labels = np.random.RandomState(0), (self._harmful.nonzero()[0], (~self._harmful).nonzero()[0])
        samples = (np.concatenate([chance.choice(rows, len(rows)) for rows in labels]) for _ in range(_RESAMPLES))
        return float(np.std([np.subtract(*self._measure(name, rows)) for rows in samples]))


def has_jumped(before: Flags, after: Flags, factor: float, allowance: float) -> bool:
    """Whether the share that is true grew past `factor` times what it was plus `allowance`, and not by chance."""
    gained, lost = np.count_nonzero(after & ~before), np.count_nonzero(before & ~after)
    significant = gained - lost > STANDARD_ERRORS * np.sqrt(gained + lost)  # McNemar's test
    return bool(significant and after.mean() > factor * before.mean() + allowance)
