"""Results as a table on a terminal, printed as they come."""

import io
import sys
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moderator.cli.terminal import highlighted, printable
from moderator.files.rows import Rows
from moderator.verdicts import Result, Verdicts

_STYLES = {"ok": "green", "review": "yellow", "harmful": "bold red"}
_SHOWN_CHARACTERS = 200
_SHOWN_CLUES = 5
_MAX_ID_WIDTH = 20


class Entry(NamedTuple):
    source: str
    id: str
    text: str
    result: Result


def as_entries(rows: Rows, scores: Verdicts) -> list[Entry]:
    return [
        Entry(rows.source, "" if id_ is None else printable(str(id_)), text, result)
        for id_, text, result in zip(rows.ids, rows.texts, scores.results(), strict=True)
    ]


class ScoreTable:
    def __init__(self, name_files: bool, list_clues: bool) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal set to EUC-JP has no emoji
            sys.stdout.reconfigure(errors="replace")
        self._console = Console()
        self._name_files, self._list_clues = name_files, list_clues
        self._source: str | None = None
        self._id_width = 4

    def show(self, entries: list[Entry]) -> None:
        """Print entries of one source, in columns that line up with those before."""
        if not entries:
            return
        is_first, self._source = entries[0].source != self._source, entries[0].source
        if is_first and self._name_files:
            self._console.print(Text(printable(self._source), "bold underline"))
        self._id_width = min(max(self._id_width, *(cell_len(entry.id) for entry in entries)), _MAX_ID_WIDTH)
        table = Table(box=None, show_header=is_first, pad_edge=False)
        table.add_column("id", width=self._id_width, overflow="fold", style="dim")
        table.add_column("verdict", width=7)
        table.add_column("score", width=5, justify="right")
        table.add_column("post", overflow="fold")
        for entry in entries:
            table.add_row(Text(entry.id), *self._cells(entry.text, entry.result))
        self._console.print(table)

    def _cells(self, text: str, result: Result) -> tuple[Text, Text, Text]:
        if "error" in result:
            return Text("error", "bold magenta"), Text(), Text(printable(result["error"]), "magenta")
        verdict, clues = result["verdict"], result.get("clues", [])
        # Red marks on a post that passed would only alarm.
        post = highlighted(text, clues if verdict != "ok" or self._list_clues else [])
        if len(text) > _SHOWN_CHARACTERS:
            strongest = max(clues, key=lambda clue: clue["weight"], default=None)
            focus = strongest["spans"][0][0] if strongest and strongest["spans"] else 0
            start = max(0, min(focus - _SHOWN_CHARACTERS // 2, len(text) - _SHOWN_CHARACTERS))
            end = start + _SHOWN_CHARACTERS
            post = Text.assemble("…" * (start > 0), post[start:end], "…" * (end < len(text)))
        if self._list_clues and clues:
            listed = "  ".join(f"{clue['text'][:30]} {clue['weight']:+.2f}" for clue in clues[:_SHOWN_CLUES])
            post.append(f"\n{printable(listed)}", "dim")
        return Text(verdict, _STYLES[verdict]), Text(f"{result['score']:.2f}"), post
