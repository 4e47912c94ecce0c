"""The human labels that a kept model was promoted with, and its cross-fitted scores of those posts."""

from typing import NamedTuple

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.decisions import Thresholds
from moderator.errors import ModeratorError
from moderator.nightly import registry
from moderator.nightly.versioned import Versioned, read_record, write_record


class _Stored(Versioned, kw_only=True):
    keys: bytes  # little-endian int64
    scores: bytes  # little-endian float64
    review: float
    harmful: float
    on_bundled: bool


class Snapshot(NamedTuple):
    """It holds no text, so a post that is forgotten can no longer be found from it."""

    keys: Ints  # see `label_keys`; sorted and distinct
    score: Floats
    thresholds: Thresholds
    on_bundled: bool  # the bundled model was its prior

    def save(self, model_id: str) -> None:
        stored = _Stored(
            keys=self.keys.astype("<i8").tobytes(),
            scores=self.score.astype("<f8").tobytes(),
            review=float(self.thresholds.review),
            harmful=float(self.thresholds.harmful),
            on_bundled=self.on_bundled,
        )
        write_record(stored, registry.folder() / f"{model_id}.snapshot")

    @classmethod
    def load(cls, model_id: str) -> "Snapshot":
        path = registry.folder() / f"{model_id}.snapshot"
        if not (stored := read_record(path, _Stored)):
            raise ModeratorError(f"{path} is missing: restore it from a backup, or start afresh with --force")
        keys, score = np.frombuffer(stored.keys, "<i8"), np.frombuffer(stored.scores, "<f8")
        return cls(keys, score, Thresholds(stored.review, stored.harmful), stored.on_bundled)


def label_keys(hashes: Ints, harmful: list[bool]) -> Ints:
    """A text's hash, with its label in the lowest bit."""
    keys: Ints = (hashes & ~1) | np.array(harmful, np.int64)
    return keys


def looked_up(keys: Ints, values: Floats, wanted: Ints) -> Floats:
    """The value of each wanted key, or NaN."""
    if not len(keys):
        return np.full(len(wanted), np.nan)
    order = keys.argsort(kind="stable")
    places = order[keys.searchsorted(wanted, sorter=order).clip(max=len(keys) - 1)]
    return np.where(keys[places] == wanted, values[places], np.nan)
