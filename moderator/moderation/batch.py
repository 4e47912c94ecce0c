"""Scoring a stream of posts: blocks in, encoded results out, in order."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from moderator.api import Moderator
from moderator.files.rows import Block, Id, Rows
from moderator.judge import Judge
from moderator.parallel.workers import ordered_map
from moderator.verdicts import VERDICTS, Verdicts

T = TypeVar("T")

_BYTES_WORTH_WORKERS = 1_000_000
_JSON = msgspec.json.Encoder(decimal_format="number")


class Tally(NamedTuple):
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
class Scorer(Generic[T]):
    """All that is done to one block. It can be pickled, so it runs as well in a worker or on a cluster."""

    model: Path
    render: Callable[[Rows, Verdicts], T]
    explain: bool = False

    @property
    def moderator(self) -> Moderator:
        return _loaded(self.model)

    def __call__(self, block: Block, judge: Judge | None = None) -> tuple[T, Tally]:
        """A machine that has neither the model file nor config.toml brings its own `judge`."""
        rows = block.parse()
        scores = (judge or self.moderator.judge).decide(rows.posts, self.explain)
        errors = {position: f"{rows.place(position)}: {reason}" for position, reason in scores.errors.items()}
        scores = replace(scores, errors=errors | rows.errors)
        return self.render(rows, scores), _tally(scores)


def score_blocks(
    blocks: Iterable[Block],
    scorer: Scorer[T],
    jobs: int,
    live: bool = False,
    scheduler: str | None = None,
    size: int = 0,
) -> Generator[tuple[T, Tally], None, None]:
    """Score on `jobs` processes, or on a Dask cluster.

    `live` says that the blocks come from a pipe; `size` is their bytes, if that is known.
    """
    _loaded(scorer.model)  # a damaged model is reported before any input is awaited
    if scheduler is not None:
        from moderator.parallel.cluster import score_on_cluster

        return score_on_cluster(blocks, scorer, scheduler, live)
    return ordered_map(scorer, blocks, jobs, live, fork=True, long=size > _BYTES_WORTH_WORKERS)


class _Plain(msgspec.Struct, gc=False, omit_defaults=True):
    id: Id | None
    verdict: str
    score: float
    graham: float
    robinson: float
    categories: dict[str, float]
    file: str | None = None


def as_json_lines(rows: Rows, scores: Verdicts, name_file: bool = False) -> bytes:
    file = {"file": rows.source} if name_file else {}
    if scores.explanations is not None:
        results = zip(rows.ids, scores.results(), strict=True)
        return _JSON.encode_lines([{"id": id_, **result, **file} for id_, result in results])
    lines: list[object] = list(
        map(_Plain, rows.ids, *_columns(scores).values(), scores.categories_by_post(), repeat(file.get("file")))
    )
    for position, message in scores.errors.items():
        lines[position] = {"id": rows.ids[position], "error": message, **file}
    return _JSON.encode_lines(lines)


def as_table_part(rows: Rows, scores: Verdicts, kind: str, name_file: bool = False) -> bytes:
    from moderator.files.table_writing import table_part

    added = _columns(scores)
    if scores.explanations is not None:
        clues = (explanation.get("clues", ()) for explanation in scores.explanations)
        added["clues"] = [", ".join(f"{clue['text']} ({clue['weight']:+.2f})" for clue in post) for post in clues]
    for column in added.values():
        for position in scores.errors:
            column[position] = None
    added["error"] = list(map(scores.errors.get, range(len(rows))))
    if name_file:
        added["file"] = [rows.source] * len(rows)
    return table_part(kind, rows.records(), rows.texts, added)


def _columns(scores: Verdicts) -> dict[str, list[Any]]:
    return {
        "verdict": [VERDICTS[verdict] for verdict in scores.verdict.tolist()],
        "score": scores.score.tolist(),
        "graham": scores.graham.tolist(),
        "robinson": scores.robinson.tolist(),
    }


@lru_cache(maxsize=1)
def _loaded(model: Path) -> Moderator:
    return Moderator.load(model)


def _tally(scores: Verdicts) -> Tally:
    verdicts = scores.verdict.copy()
    verdicts[list(scores.errors)] = -1
    ok, review, harmful = (int((verdicts == verdict).sum()) for verdict in range(len(VERDICTS)))
    return Tally(ok, review, harmful, len(scores.errors), scores.errors[min(scores.errors)] if scores.errors else None)
