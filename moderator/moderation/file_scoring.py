"""Scoring from files to a file, for the command and for Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from moderator.api import StrPath
from moderator.config import current_model_path
from moderator.files import Block, Input, ReadOptions, Rows, find_inputs, read_blocks
from moderator.files.fields import SCORED_FIELDS
from moderator.files.results import as_json_lines, as_table_part
from moderator.files.writing import TABLE_FORMATS, check_output, open_output, output_format
from moderator.moderation.batch import BlockScorer, Tally, score_blocks
from moderator.parallel.workers import usable_cores
from moderator.verdicts import Verdicts


def score_file(
    files: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    model: StrPath | None = None,
    settings: Mapping[str, Any] | StrPath | None = None,
    policy: str | None = None,
    explain: bool = False,
    all_categories: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Tally:
    """Do what `moderator score FILES -o OUTPUT` does, and return the number of posts with each verdict.

    `model` and `settings` are as in `Moderator.load`. The other arguments are the command's options, such as
    `text_column="本文"`. A row that cannot be scored gets an error in the output, and counts as `failed`.
    """
    inputs = find_inputs(map(Path, [files] if isinstance(files, str | os.PathLike) else files), or_stdin=False)
    check_output(Path(output), inputs, force, "results")
    run = ScoringRun(Path(model) if model else None, settings, policy, explain, jobs, scheduler)
    blocks = blocks_to_score(inputs, ReadOptions(**reading))
    with file_destination(Path(output), len(inputs) > 1, all_categories) as destination:
        return run.score(blocks, inputs, destination)


class Destination(NamedTuple):
    render: Callable[[Rows, Verdicts], Any]  # runs in a worker
    write: Callable[[Any], None]  # takes what that returns, in this process


@contextmanager
def file_destination(output: Path | None, name_files: bool, all_categories: bool) -> Iterator[Destination]:
    """None is standard output."""
    kind = output_format(output)
    render = partial(as_table_part, kind=kind) if kind in TABLE_FORMATS else partial(as_json_lines)
    with open_output(output) as write:
        yield Destination(partial(render, name_file=name_files, all_categories=all_categories), write)


def blocks_to_score(inputs: list[Input], options: ReadOptions) -> Iterator[Block]:
    """Times and links take long to read, and change no verdict."""
    return read_blocks(inputs, replace(options, fields=SCORED_FIELDS))


@dataclass(frozen=True)
class ScoringRun:
    model: Path | None
    settings: Mapping[str, Any] | StrPath | None
    policy: str | None
    explain: bool
    jobs: int | None
    scheduler: str | None
    fork: bool = False  # only for the command: a caller's process may hold libraries that do not survive a fork

    def score(
        self,
        blocks: Iterable[Block],
        inputs: list[Input],
        destination: Destination,
        report: Callable[[Tally], None] = lambda _: None,
    ) -> Tally:
        """`inputs` are the files that the blocks come from, if any. `report` gets the totals after each block."""
        model = (self.model or current_model_path()).absolute()
        scorer = BlockScorer(model, destination.render, self.explain, self.policy, settings=self.settings)
        live = any(source.is_live for source in inputs)
        size = sum(source.status().st_size for source in inputs)
        results = score_blocks(blocks, scorer, self.jobs or usable_cores(), live, self.scheduler, size, self.fork)
        total = Tally()
        with closing(results):
            for part, tally in results:
                destination.write(part)
                report(total := total.plus(tally))
        return total
