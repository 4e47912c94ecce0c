"""Scoring a stream of posts: blocks in, rendered results out, in order."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from moderator.api import Moderator, StrPath
from moderator.files.rows import Block, Rows
from moderator.judge import Judge
from moderator.parallel.workers import ordered_map
from moderator.verdicts import REVIEW, VERDICTS, Verdicts

T = TypeVar("T")

_BYTES_WORTH_WORKERS = 1_000_000  # about a tenth of a second of scoring, which is what forking a pool has to save


class Tally(NamedTuple):
    """The number of posts with each verdict."""

    ok: int = 0
    review: int = 0
    harmful: int = 0
    failed: int = 0
    first_error: str | None = None

    @property
    def posts(self) -> int:
        return self.ok + self.review + self.harmful + self.failed

    def plus(self, later: "Tally") -> "Tally":
        return Tally(
            self.ok + later.ok,
            self.review + later.review,
            self.harmful + later.harmful,
            self.failed + later.failed,
            self.first_error or later.first_error,
        )


@dataclass(frozen=True)
class BlockScorer(Generic[T]):
    """All that is done to one block. It can be pickled, so it runs as well in a worker or on a cluster."""

    model: Path = field(compare=False)
    render: Callable[[Rows, Verdicts], T] = field(compare=False)
    explain: bool = False
    policy: str | None = None  # if None, the site and each post's board choose
    site: str | None = None
    settings: Mapping[str, Any] | StrPath | None = field(default=None, compare=False)  # as in `Moderator.load`
    # Copies of one scorer are equal, so a process loads the model once for a run, and again for the next run.
    run_id: bytes = field(default_factory=lambda: os.urandom(16))

    @property
    def moderator(self) -> Moderator:
        return _loaded(self)

    @property
    def judge(self) -> Judge:
        return self.moderator.judge

    def __call__(self, block: Block, judge: Judge | None = None) -> tuple[T, Tally]:
        """A machine that has neither the model file nor config.toml brings its own `judge`."""
        rows = block.parse()
        verdicts = (judge or self.judge).decide(rows.posts, self.explain, self.policy, self.site)
        errors = {position: f"{rows.place(position)}: {reason}" for position, reason in verdicts.errors.items()}
        verdicts = replace(verdicts, errors=errors | rows.errors)
        verdicts.verdict[list(rows.errors)] = REVIEW
        return self.render(rows, verdicts), _tally(verdicts)


def score_blocks(
    blocks: Iterable[Block],
    scorer: BlockScorer[T],
    jobs: int,
    live: bool = False,
    scheduler: str | None = None,
    size: int = 0,
    fork: bool = True,
) -> Generator[tuple[T, Tally], None, None]:
    """Score on `jobs` processes, or on a Dask cluster.

    `live` says that the blocks come from a pipe; `size` is their bytes, if known; `fork` is as in `process_pool`.
    """
    scorer.judge.policy(scorer.policy)  # a damaged model or a misspelt policy is reported before any input is awaited
    if scheduler is not None:
        from moderator.parallel.cluster import map_with_judge

        return map_with_judge(scorer, blocks, scorer.moderator, scheduler, live)
    return ordered_map(scorer, blocks, jobs, live, fork, long=size > _BYTES_WORTH_WORKERS)


@lru_cache(maxsize=1)
def _loaded(scorer: BlockScorer[Any]) -> Moderator:
    return Moderator.load(scorer.model, scorer.settings)


def _tally(scores: Verdicts) -> Tally:
    verdicts = scores.verdict.copy()
    verdicts[list(scores.errors)] = -1
    ok, review, harmful = (int((verdicts == verdict).sum()) for verdict in range(len(VERDICTS)))
    return Tally(ok, review, harmful, len(scores.errors), scores.errors[min(scores.errors)] if scores.errors else None)
