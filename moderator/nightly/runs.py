"""The record that each run of `retrain` leaves: one JSON file in the home folder's runs/."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import field

from moderator.config import home
from moderator.nightly.versioned import Versioned, read_record, write_record

KEPT_RUNS = 400

# `unfinished` stays on the record of a run that is still going, or was killed. `held` passed, but a model is pinned.
Decision = Literal["promoted", "held", "unchanged", "refused", "failed", "unfinished"]
GOOD: tuple[Decision, ...] = ("promoted", "unchanged")


class Suspect(msgspec.Struct):
    """A batch of labels, and how many of them contradict the model in use."""

    batch: str | None  # None for labels that the author gave one by one
    author: str
    source: str
    labels: int
    contrary: int
    undo: str  # the command that withdraws them


class Run(Versioned, kw_only=True):
    started: datetime
    store: str | None = None  # None if it could not be opened
    decision: Decision = "unfinished"
    reasons: list[str] = field(default_factory=list)
    model: str | None = None  # the id of the model that it made and kept
    recipe: str | None = None
    forced: bool = False
    suspects: list[Suspect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what went wrong without stopping the run
    counts: dict[str, int] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    inputs: str | None = None  # a digest of all that the decision depends on

    def summary(self) -> dict[str, Any]:
        """Flat, to suit a table."""
        return {
            "started": self.started.astimezone().isoformat(timespec="seconds"),
            "store": self.store,
            "decision": self.decision,
            "model": self.model,
            "recipe": self.recipe,
            "reasons": "; ".join(self.reasons) or None,
            "suspects": ", ".join(suspect.batch or suspect.author for suspect in self.suspects) or None,
            "notes": "; ".join(self.notes) or None,
            "seconds": round(sum(self.seconds.values()), 1),
        }

    def save(self) -> None:
        write_record(self, home() / "runs" / f"{self.started:%Y%m%d-%H%M%S-%f}.json")
        for path in _paths()[KEPT_RUNS:]:
            path.unlink(missing_ok=True)


def _paths() -> list[Path]:
    return sorted((home() / "runs").glob("*.json"), reverse=True)


def read_runs(limit: int = KEPT_RUNS) -> list[Run]:
    """Newest first."""
    return [run for path in _paths()[:limit] if (run := read_record(path, Run))]


def recent_runs(limit: int) -> list[dict[str, Any]]:
    """The latest runs as plain records, newest first."""
    return [msgspec.to_builtins(run) for run in read_runs(limit)]
