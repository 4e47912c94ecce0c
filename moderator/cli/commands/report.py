import os
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moderator.cli.options import db_option
from moderator.cli.terminal import printable, say
from moderator.cli.times import parse_time
from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.moderation.report import Report

_FORMATS = {".html": "html", ".htm": "html", ".json": "json", ".txt": "table"}
_MARK = b"moderator_report"  # near the start of every page and JSON file that this command writes
_FILE_COLUMNS = 100


@click.command("report")
@click.option("--month", metavar="YYYY-MM", help="The month, or `last`. Default: this month.")
@click.option("--since", metavar="TIME", callback=parse_time, help="Instead of a month, from this time on.")
@click.option("--until", metavar="TIME", callback=parse_time, help="With --since, up to but not including this time.")
@click.option("--site", metavar="NAME", help="Only this site.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["table", "json", "html"], case_sensitive=False),
    help="Default: by the file's name; a table on a terminal; else JSON.",
)
@click.option(
    "--language", "--lang", type=click.Choice(["ja", "en"], case_sensitive=False), help="Default: your locale's."
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="A .html, .json or .txt file to write."
)
@click.option("--force", is_flag=True, help="Replace a file that is not a report.")
@db_option
def command(
    month: str | None,
    since: float | None,
    until: float | None,
    site: str | None,
    kind: str | None,
    language: str | None,
    output: Path | None,
    force: bool,
    db: str | None,
) -> None:
    """Report what was seen, flagged, hidden, overruled and missed, in a month or any span.

    \b
    moderator report
    moderator report --month last --language ja -o report.html
    moderator report --since 2027-01-10 --until 2027-01-17 --format json
    """
    from moderator.atomic import replacing
    from moderator.moderation.report import build_report
    from moderator.store import Store

    span = _span(month, since, until)
    kind = kind or (_FORMATS.get(output.suffix.lower()) if output else "table" if sys.stdout.isatty() else "json")
    if kind is None:
        raise ModeratorError(f"cannot tell the format for {output}: end its name with .html, .json or .txt")
    if output and not force and output.is_file() and not _is_report(output):
        raise ModeratorError(f"{output} exists and holds something other than a report: add --force to replace it")
    with Store.open(db) as store:
        report = build_report(store, *span, site)
    if not report["seen"]:
        say(f"No new post was scored in that span, in {store.name}")
    content = _rendered(report, kind, language or _local_language(), on_terminal=not output and sys.stdout.isatty())
    if output:
        with replacing(output) as file:
            file.write(content.encode())
        say(f"Wrote {output}")
    else:
        sys.stdout.buffer.write(content.encode())
        sys.stdout.buffer.flush()


def _span(month: str | None, since: float | None, until: float | None) -> tuple[float, float]:
    from moderator.moderation.report import month_span

    if (month is not None and since is not None) or (since is None and until is not None):
        raise click.UsageError("give either --month, or --since with any --until")
    if since is not None:
        if since >= (until := time.time() if until is None else until):
            raise click.UsageError("--since must be before --until, which by default is now")
        return since, until
    if month in (None, "last"):
        month = f"{date.today().replace(day=1) - timedelta(month == 'last'):%Y-%m}"
    try:
        return month_span(str(month))
    except (ValueError, OverflowError):
        raise click.BadParameter("give a month such as 2027-01, or last", param_hint="--month") from None


def _local_language() -> str:
    locale = next(filter(None, map(os.environ.get, ["LC_ALL", "LC_MESSAGES", "LANG"])), "")
    return "ja" if locale.startswith("ja") else "en"


def _is_report(path: Path) -> bool:
    from moderator.moderation.report_tables import LANGUAGES, words

    with path.open("rb") as file:
        head = file.read(100)
    return not head or _MARK in head or any(head.startswith(words(name)["title"].encode()) for name in LANGUAGES)


def _rendered(report: "Report", kind: str, language: str, on_terminal: bool) -> str:
    import json

    from moderator.moderation.report_page import render_page

    if kind == "table":
        return _as_text(report, language, on_terminal)
    # On a terminal, a board's name must not hold what the terminal would obey.
    text = render_page(report, language) if kind == "html" else json.dumps(report, ensure_ascii=False) + "\n"
    return printable(text, keep_lines=True) if on_terminal else text


def _as_text(report: "Report", language: str, on_terminal: bool) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from moderator.moderation.report_tables import scope, tables, words

    options = {} if on_terminal else {"width": _FILE_COLUMNS, "color_system": None}
    console = Console(highlight=False, markup=False, emoji=False, **options)  # type: ignore[arg-type]
    with console.capture() as captured:
        console.print(f"{words(language)['title']}: {printable(scope(report, language))}", style="bold")
        for title, note, header, rows in tables(report, language):
            table = Table(box=box.SIMPLE_HEAD, show_header=bool(header), show_edge=False)
            for position, name in enumerate(header or [""] * len(rows[0])):
                table.add_column(name, justify="right" if position else "left", overflow="fold")
            for row in rows:
                table.add_row(*map(printable, row))
            console.print(f"\n{title}", style="bold")
            console.print(table)
            if note:
                console.print(note, style="dim")
    return captured.get()
