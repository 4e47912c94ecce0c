"""Showing things to a person: safe text, progress, and records as a table or as JSON Lines."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.text import Text

    from moderator.classifier.results import Clue

_FAILURES_SHOWN = 20  # about a screenful
# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep_lines: bool = False) -> str:
    """`text` with one harmless character in place of each that a terminal would obey, so that spans still hold."""
    replacements = {"\n": "\n" if keep_lines else "⏎", "\t": " ", "\r": " "}
    return _UNSAFE.sub(lambda match: replacements.get(match[0], "\ufffd"), text)


def highlighted(text: str, clues: Iterable["Clue"], keep_lines: bool = False, field: str = "text") -> "Text":
    """`text` is that `field` of a post."""
    from rich.text import Text

    shown = Text(printable(text, keep_lines))
    for clue in clues:
        if clue["weight"] >= 0 and clue.get("field", "text") == field:
            for start, end in clue["spans"]:
                shown.stylize("bold underline red", start, end)
    return shown


def say(message: str) -> None:
    print(printable(message, keep_lines=True), file=sys.stderr)


def say_failures(failures: Sequence[str]) -> None:
    for failure in failures[:_FAILURES_SHOWN]:
        say(failure)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what is going on, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("")
        yield lambda message: display.update(task, description=printable(message))


def show_records(records: Iterable[Mapping[str, object]]) -> None:
    """Write to standard output: a table on a terminal, JSON Lines otherwise."""
    if not sys.stdout.isatty():
        import msgspec

        for record in records:
            sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
        sys.stdout.buffer.flush()
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        return Text(printable(f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)))

    rows = list(records)
    table = Table(box=box.SIMPLE_HEAD, show_header=len(rows) > 1)
    if len(rows) == 1:  # one record reads better down the page than across it
        for name, value in rows[0].items():
            table.add_row(cell(name), cell(value))
    else:
        names = list(dict.fromkeys(name for row in rows for name in row))
        for name in names:
            table.add_column(cell(name), overflow="fold")
        for row in rows:
            table.add_row(*(cell(row.get(name)) for name in names))
    Console().print(table)
