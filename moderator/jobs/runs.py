"""The record that each run of `retrain` leaves: one JSON file in the home folder's runs/."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from moderator.config import home
from moderator.jobs.versioned import Versioned, read_record, write_record

KEPT_RUNS = 400

# `unfinished` stays on the record of a run that is still going, or was killed. `held` passed, but a model is pinned.
Decision = Literal["promoted", "held", "unchanged", "refused", "failed", "unfinished"]
GOOD: tuple[Decision, ...] = ("promoted", "held", "unchanged")


class Suspect(msgspec.Struct):
    """A batch of labels, and how many of them contradict the model in use."""

    batch: str
    author: str
    source: str
    labels: int
    contrary: int


class Run(Versioned, kw_only=True):
    started: datetime
    store: str
    decision: Decision = "unfinished"
    reasons: list[str] = []
    model: str | None = None  # the id of the model that it made and kept
    recipe: str | None = None
    forced: bool = False
    suspects: list[Suspect] = []
    notes: list[str] = []  # what went wrong without stopping the run
    counts: dict[str, int] = {}
    figures: dict[str, float] = {}
    seconds: dict[str, float] = {}  # by stage
    inputs: str | None = None  # a digest of all that the decision depends on

    @classmethod
    def start(cls, store: str) -> "Run":
        run = cls(started=datetime.now(UTC), store=store)
        run.save()
        for path in _paths()[KEPT_RUNS:]:
            path.unlink()
        return run

    def save(self) -> None:
        write_record(self, home() / "runs" / f"{self.started:%Y%m%d-%H%M%S-%f}.json")


def _paths() -> list[Path]:
    return sorted((home() / "runs").glob("*.json"), reverse=True)


def read_runs(limit: int = KEPT_RUNS) -> list[Run]:
    """Newest first."""
    return [run for path in _paths()[:limit] if (run := read_record(path, Run))]


def recent_runs(limit: int) -> list[dict[str, Any]]:
    """The latest runs as plain records, newest first."""
    return [msgspec.to_builtins(run) for run in read_runs(limit)]
