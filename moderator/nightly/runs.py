"""The record that each run of `retrain` leaves: one JSON file in the home folder's runs/."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import field

from moderator.config import home
from moderator.errors import ModeratorError
from moderator.nightly.versioned import Versioned, read_record, write_record

KEPT_RUNS = 400  # over a year of nights

# `unfinished` stays on the record of a run that is still going, or was killed. `held` passed, but a model is pinned.
Decision = Literal["promoted", "held", "unchanged", "refused", "failed", "unfinished"]
GOOD: tuple[Decision, ...] = ("promoted", "unchanged")


class Suspect(msgspec.Struct):
    """Labels of one batch that may have caused a refusal."""

    batch: str | None  # None for labels that the author gave one by one
    author: str
    source: str
    labels: int  # how many of the batch's labels are new to the model in use
    contrary: int  # how many of those are suspect
    undo: str  # the command that withdraws the suspect ones
    entries: list[int] = field(default_factory=list)  # their numbers in the store


class Run(Versioned, kw_only=True):
    started: datetime
    store: str | None = None  # None if it could not be opened
    decision: Decision = "unfinished"
    reasons: list[str] = field(default_factory=list)
    # For each reason of a check, its `code` and its values, so that a page can say it in another language.
    causes: list[dict[str, str | float]] = field(default_factory=list)
    model: str | None = None  # the id of the model that it made and kept
    recipe: str | None = None
    forced: bool = False
    suspects: list[Suspect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what went wrong without stopping the run
    counts: dict[str, int] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    inputs: str | None = None  # a digest of all that the decision depends on

    @property
    def name(self) -> str:
        return f"{self.started:%Y%m%d-%H%M%S-%f}"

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
        write_record(self, home() / "runs" / f"{self.name}.json")
        for path in _paths()[KEPT_RUNS:]:
            path.unlink(missing_ok=True)


def _paths() -> list[Path]:
    return sorted((home() / "runs").glob("*.json"), reverse=True)


def read_runs(limit: int = KEPT_RUNS) -> list[Run]:
    """Newest first."""
    return [run for path in _paths()[:limit] if (run := read_record(path, Run))]


def recent_runs(limit: int) -> list[dict[str, Any]]:
    """The latest runs as plain records, newest first."""
    records = [msgspec.to_builtins(run) for run in read_runs(limit)]
    for record in records:
        for suspect in record["suspects"]:
            del suspect["entries"]  # there may be thousands
    return records


def suspect_entries(name: str, store: str) -> list[int]:
    """The labels that a refusal suggested withdrawing with `--suspect NAME`."""
    for run in read_runs():
        for suspect in run.suspects:
            if suspect.undo.endswith(f"--suspect {name}"):
                if run.store != store:
                    raise ModeratorError(f"the suspect {name} is about the store {run.store}, and this is {store}")
                return suspect.entries
    raise ModeratorError(f"no run names the suspect {name!r}: see `moderator status --runs 1`")
