"""How well scores separate harmful posts from harmless ones."""

from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints


class Curve(NamedTuple):
    """What each distinct score would flag as a threshold, from the highest down."""

    thresholds: Floats
    caught: Ints
    false_alarms: Ints

    @classmethod
    def of(cls, scores: Floats, harmful: Flags) -> "Curve":
        order = np.argsort(-scores)
        last = np.append((np.diff(scores[order]) != 0).nonzero()[0], len(scores) - 1)
        caught = harmful[order].cumsum()[last]
        return cls(scores[order][last], caught, last + 1 - caught)

    @property
    def precision(self) -> Floats:
        precision: Floats = self.caught / (self.caught + self.false_alarms)
        return precision

    @property
    def recall(self) -> Floats:
        recall: Floats = self.caught / max(self.caught[-1], 1)
        return recall

    @property
    def f1(self) -> Floats:
        f1: Floats = 2 * self.caught / (self.caught + self.false_alarms + self.caught[-1])
        return f1

    @property
    def bayes_errors(self) -> Floats:
        """The miss rate plus the false-alarm rate."""
        errors: Floats = 1 - self.recall + self.false_alarms / max(self.false_alarms[-1], 1)
        return errors

    @property
    def average_precision(self) -> float:
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())


def average_precision(scores: Floats, harmful: Flags) -> float:
    return Curve.of(scores, harmful).average_precision


def calibration_bins(scores: Floats, harmful: Flags, bins: int = 10) -> tuple[Ints, Floats, Floats]:
    """For each equal range of scores that holds posts: how many, their mean score, and the share that is harmful."""
    place = np.minimum((scores * bins).astype(int), bins - 1)
    sizes = np.bincount(place)
    held = sizes > 0
    return sizes[held], np.bincount(place, scores)[held] / sizes[held], np.bincount(place, harmful)[held] / sizes[held]


def calibration_error(scores: Floats, harmful: Flags) -> float:
    """The mean gap, over posts, between their bin's mean score and its share of harm."""
    sizes, predicted, observed = calibration_bins(scores, harmful)
    return float(np.average(np.abs(predicted - observed), weights=sizes))
