import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import db_option, reading_options
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import progress, say, show_records

if TYPE_CHECKING:
    from moderator.files import Block, ReadOptions
    from moderator.forums.table_site import TableSite
    from moderator.moderation.batch import Tally
    from moderator.moderation.file_scoring import ScoringRun

_ANY = {"model", "db", "policy"}
_WORKING = _ANY | {"jobs", "scheduler"}
_WRITING = _WORKING | {"output", "force", "explain", "all_categories"}
_TABLE = {"source", "table", "id_column", "text_column", "html", "encoding"}
_FILES = {"files", "id_column", "text_column", "label_column", "html", "encoding", "format", "delimiter", "no_header"}
# The options of each way to run. Another would have no effect, so it is refused.
_MODES = {
    "with --stored": _ANY | {"stored", "site", "everything"},
    "with --into": _WORKING | _TABLE | {"into", "updated_column", "link", "site", "everything"},
    "with --source and no --into": _WRITING | _TABLE | {"everything"},
    "with a site from config.toml": _WORKING | {"site", "everything"},
    "without --source": _WRITING | _FILES | {"sheet"},
}


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write to a .jsonl, .json, .csv, .tsv or .xlsx file; add .gz to compress.",
)
@click.option("--force", is_flag=True, help="Replace a file that is not earlier results, or a spreadsheet.")
@click.option("--model", type=click.Path(path_type=Path), metavar="FILE", help="Default: the current model.")
@click.option("--explain", is_flag=True, help="Add the clues that made each score.")
@click.option("--policy", metavar="NAME", help="A policy in config.toml. Default: that of each post's board.")
@click.option("--all-categories", is_flag=True, help="Give every category's score, flagged or not.")
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="Processes to use. Default: one a core.")
@click.option("--scheduler", metavar="ADDRESS", help="Score on this Dask cluster, such as tcp://10.0.0.5:8786.")
@click.option("--source", metavar="URL", help="A forum's database: mysql://user:password@host/database, or SQLite.")
@click.option("--table", metavar="NAME", help="Its table of posts, which is only read.")
@click.option("--into", metavar="TABLE", help="Keep its verdicts in this table of the store; a rerun takes new rows.")
@click.option("--updated-column", metavar="NAME", help="A column that changes at each edit; a rerun takes edited rows.")
@click.option("--link", metavar="TEMPLATE", help="Where its posts are, such as https://forum.example/posts/{id}.")
@click.option("--site", metavar="NAME", help="A table in config.toml; with --into or --stored, the posts' site.")
@click.option("--stored", is_flag=True, help="Score the posts in the store, and feed the review queue.")
@click.option("--all", "everything", is_flag=True, help="Score again what has been scored already.")
@db_option
@reading_options
def command(
    files: tuple[str, ...],
    output: Path | None,
    force: bool,
    model: Path | None,
    explain: bool,
    policy: str | None,
    all_categories: bool,
    jobs: int | None,
    scheduler: str | None,
    source: str | None,
    table: str | None,
    into: str | None,
    updated_column: str | None,
    link: str | None,
    site: str | None,
    stored: bool,
    everything: bool,
    db: str | None,
    options: "ReadOptions",
) -> None:
    """Judge the posts in files, standard input, a forum's table or the store.

    \b
    moderator score posts.csv -o verdicts.xlsx
    moderator score --source mysql://reader@localhost/blog --table wp_comments --into verdicts
    """
    _check_options([stored, into is not None, source is not None, site is not None, True])
    # Unwinding removes the half-written output.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    forum = None
    if source is not None or into is not None:
        from moderator.forums.table_site import TableSite

        if source is None or table is None:
            raise click.UsageError("a forum's table needs both --source and --table")
        forum = TableSite(
            name=site or into or table,
            source=source,
            table=table,
            id_column=options.id_column,
            text_column=options.text_column,
            updated_column=updated_column or "",
            into=into,
            link=link,
            html=options.html,
            encoding=options.encoding,
        )
    if stored:
        total = _score_stored(db, site, model, everything, policy)
    elif into is not None or site is not None:
        from moderator.forums.table_verdicts import score_table
        from moderator.store import Store

        forum = forum or _configured_table(site)
        with Store.open(db) as store, progress() as show:
            summary = score_table(store, forum, site is not None, everything, model, jobs, scheduler, show, policy)
            send_waiting(store)
        total = summary.tally
        show_records([{"site": forum.name, **_counts(total), "queued": summary.queued}])
    else:
        from moderator.moderation.file_scoring import ScoringRun

        run = ScoringRun(model, None, policy, explain, jobs, scheduler, fork=True)
        total = _write_results(files, forum, options, output, force, run, all_categories)
    if total.failed:
        first = f"; the first: {total.first_error}" if total.first_error else ""
        say(f"moderator: {total.failed:,} of {total.posts:,} rows could not be scored{first}")
        sys.exit(SOME_ROWS_FAILED)


def _check_options(modes_asked: list[bool]) -> None:
    mode, allowed = list(_MODES.items())[modes_asked.index(True)]
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) is click.core.ParameterSource.COMMANDLINE
        if is_given and option.name not in allowed:
            raise click.UsageError(f"{'a file' if option.name == 'files' else option.opts[-1]} cannot be used {mode}")


def _configured_table(name: str | None) -> "TableSite":
    from moderator.config import Config
    from moderator.forums.sites import choose_sites, load_sites
    from moderator.forums.table_site import TableSite

    [site] = choose_sites(load_sites(Config.load()), (), name)
    if not isinstance(site, TableSite):
        raise click.UsageError(f"the site {name!r} is crawled, not a table: add --stored")
    return site


def _score_stored(
    db: str | None, site: str | None, model: Path | None, everything: bool, policy: str | None
) -> "Tally":
    from moderator.api import Moderator
    from moderator.errors import ModeratorError
    from moderator.moderation.batch import Tally
    from moderator.moderation.pipeline import Pipeline
    from moderator.store import Store

    with Store.open(db) as store, progress() as show:
        if not (store.posts.recent(1) if site is None else store.posts.has_site(site)):
            raise ModeratorError(f"{store.name} has no posts{'' if site is None else f' of site {site!r}'}")
        counts = Pipeline(store).score_stored(
            Moderator.load(model).judge, site=site, everything=everything, policy=policy, report=show
        )
        send_waiting(store)
    total = Tally(counts["ok"], counts["review"], counts["harmful"], counts["error"])
    show_records([_counts(total)])
    return total


def _counts(total: "Tally") -> dict[str, int]:
    return {"scored": total.posts} | {name: getattr(total, name) for name in ("harmful", "review", "ok", "failed")}


def _write_results(
    files: tuple[str, ...],
    forum: "TableSite | None",
    options: "ReadOptions",
    output: Path | None,
    force: bool,
    run: "ScoringRun",
    all_categories: bool,
) -> "Tally":
    from moderator.files import find_inputs
    from moderator.files.writing import check_output
    from moderator.moderation.file_scoring import Destination, blocks_to_score, file_destination

    output = None if str(output) in ("-", "/dev/stdout") else output
    inputs = [] if forum else find_inputs(files)
    check_output(output, inputs, force, "results")
    with ExitStack() as stack:
        blocks = _table_blocks(stack, forum, output) if forum else blocks_to_score(inputs, options)
        if any(source.path is None for source in inputs) and sys.stdin.isatty():
            say("Type one post a line; Ctrl-D ends.")
        if output is None and sys.stdout.isatty():
            from moderator.cli.score_table import ScoreTable, as_entries

            table = ScoreTable(len(inputs) > 1, run.explain, all_categories)
            total = replace(run, explain=True).score(blocks, inputs, Destination(as_entries, table.show))
        else:
            destination = stack.enter_context(file_destination(output, len(inputs) > 1, all_categories))
            total = run.score(blocks, inputs, destination, _late_progress(stack))
    if sys.stderr.isatty():
        say(_summary(total))
    return total


def _late_progress(stack: ExitStack) -> Callable[["Tally"], None]:
    """Shows the totals once the work has taken a second. Posts that trickle in one by one are not long work."""
    show, started, posts = None, time.monotonic(), 0

    def report(total: "Tally") -> None:
        nonlocal show, posts
        if total.posts > posts + 1 and time.monotonic() - started > 1:
            show = show or stack.enter_context(progress())
            show(_summary(total))
        posts = total.posts

    return report


def _table_blocks(stack: ExitStack, forum: "TableSite", output: Path | None) -> Iterator["Block"]:
    from moderator.files import find_inputs
    from moderator.files.writing import check_output
    from moderator.forums.table_rows import open_table

    reader = stack.enter_context(open_table(forum))
    if reader.table.file:
        check_output(output, find_inputs([reader.table.file]), True, "results")
    return reader.blocks()


def _summary(total: "Tally") -> str:
    failed = f", {total.failed:,} failed" if total.failed else ""
    posts = "1 post" if total.posts == 1 else f"{total.posts:,} posts"
    return f"{posts}: {total.harmful:,} harmful, {total.review:,} to review, {total.ok:,} ok{failed}"
