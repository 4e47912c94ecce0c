import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import reading_options
from moderator.cli.terminal import progress, say

if TYPE_CHECKING:
    from moderator.files import ReadOptions
    from moderator.jobs.batch import Tally


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write to a .jsonl, .json, .csv, .tsv or .xlsx file; add .gz to compress.",
)
@click.option("--force", is_flag=True, help="Replace an existing spreadsheet.")
@click.option("--model", type=click.Path(path_type=Path), metavar="FILE", help="Default: the current model.")
@click.option("--explain", is_flag=True, help="Add the clues that made each score.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Processes to use. Default: one a core.")
@reading_options
def command(
    files: tuple[str, ...],
    output: Path | None,
    force: bool,
    model: Path | None,
    explain: bool,
    jobs: int | None,
    options: "ReadOptions",
) -> None:
    """Judge the posts in files, folders or standard input.

    \b
    moderator score posts.csv -o verdicts.xlsx
    """
    from moderator.config import current_model_path
    from moderator.files import find_inputs, read_blocks
    from moderator.files.writing import check_output
    from moderator.jobs.batch import Scorer, Tally, score_blocks
    from moderator.jobs.workers import usable_cores

    # Unwinding removes the half-written output.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    output = None if str(output) in ("-", "/dev/stdout") else output
    inputs = find_inputs(files)
    check_output(output, inputs, force)
    on_terminal = output is None and sys.stdout.isatty()
    total = Tally()
    with ExitStack() as stack:
        render, write = _destination(stack, output, on_terminal, len(inputs) > 1, explain)
        scorer = Scorer((model or current_model_path()).absolute(), render, explain or on_terminal)
        live = any(source.is_live for source in inputs)
        results = score_blocks(read_blocks(inputs, options), scorer, jobs or usable_cores(), live)
        if any(source.path is None for source in inputs) and sys.stdin.isatty():
            say("Type one post a line; Ctrl-D ends.")
        show, started = None, time.monotonic()
        for part, tally in stack.enter_context(closing(results)):
            write(part)
            total = total.plus(tally)
            # Results on a terminal are their own progress, and a trickle of posts is not long work.
            if not on_terminal and not (live and tally.posts == 1) and time.monotonic() - started > 1:
                show = show or stack.enter_context(progress())
                show(_summary(total))
    if sys.stderr.isatty():
        say(_summary(total))
    if total.failed:
        say(f"moderator: {total.failed:,} of {total.posts:,} rows could not be scored; the first: {total.first_error}")
        sys.exit(SOME_ROWS_FAILED)


def _destination(
    stack: ExitStack, output: Path | None, on_terminal: bool, name_files: bool, explain: bool
) -> tuple[Callable[..., Any], Callable[[Any], None]]:
    """The function with which a worker renders its results, and the one that takes them here."""
    from moderator.files.writing import TABLE_FORMATS, open_output, output_format
    from moderator.jobs.batch import as_json_lines, as_table_part

    if on_terminal:
        from moderator.cli.score_table import ScoreTable, as_entries

        return as_entries, ScoreTable(name_files, explain).show
    kind = output_format(output)
    render = partial(as_table_part, kind=kind) if kind in TABLE_FORMATS else partial(as_json_lines)
    return partial(render, name_file=name_files), stack.enter_context(open_output(output))


def _summary(total: "Tally") -> str:
    failed = f", {total.failed:,} failed" if total.failed else ""
    posts = "1 post" if total.posts == 1 else f"{total.posts:,} posts"
    return f"{posts}: {total.harmful:,} harmful, {total.review:,} to review, {total.ok:,} ok{failed}"
