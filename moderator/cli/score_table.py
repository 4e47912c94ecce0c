"""Results as a table on a terminal, printed as they come."""

import io
import sys
from itertools import chain
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from moderator.categories import CATEGORIES
from moderator.classifier.results import Clue
from moderator.cli.terminal import highlighted, printable
from moderator.files.rows import Rows
from moderator.post import Post
from moderator.verdicts import Result, Verdicts

_STYLES = {"ok": "green", "review": "yellow", "harmful": "bold red"}
_SHOWN_CHARACTERS = 200  # a few lines of a terminal
_SHOWN_CLUES = 5  # about one line
_MAX_ID_WIDTH = 20  # the digits of a 64-bit id; longer ones are folded


class ScoredRow(NamedTuple):
    source: str
    id: str
    post: Post
    result: Result
    all_categories: dict[str, float]


def as_entries(rows: Rows, verdicts: Verdicts) -> list[ScoredRow]:
    columns = rows.ids, rows.posts, verdicts.results(), verdicts.categories_by_post(all_categories=True)
    return [
        ScoredRow(rows.source, "" if id_ is None else printable(str(id_)), post, result, categories)
        for id_, post, result, categories in zip(*columns, strict=True)
    ]


class ScoreTable:
    def __init__(self, name_files: bool, list_clues: bool, all_categories: bool) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal set to EUC-JP has no emoji
            sys.stdout.reconfigure(errors="replace")
        self._console = Console()
        self._name_files, self._list_clues = name_files, list_clues
        self._all_categories = all_categories
        self._source: str | None = None
        self._id_width = 4

    def show(self, entries: list[ScoredRow]) -> None:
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
        table.add_column("categories", width=max(map(len, CATEGORIES)))
        table.add_column("post", overflow="fold")
        for entry in entries:
            table.add_row(Text(entry.id), *self._cells(entry))
        self._console.print(table)

    def _cells(self, entry: ScoredRow) -> tuple[Text, Text, Text, Text]:
        result = entry.result
        if "error" in result:
            return Text("error", "bold magenta"), Text(), Text(), Text(printable(result["error"]), "magenta")
        verdict, by_category = result["verdict"], result.get("category_clues", {})
        # Red marks on a post that passed would only alarm.
        marked = (
            [*result.get("clues", []), *chain(*by_category.values())] if verdict != "ok" or self._list_clues else []
        )
        lines = [
            Text.assemble((f"{field}: ", "dim"), _excerpt(text, marked, field))
            for field, text in (("title", entry.post.title), ("name", entry.post.name))
            # A name is shown only where it counts against the post.
            if text and (field == "title" or any(clue.get("field") == field and clue["weight"] > 0 for clue in marked))
        ]
        lines.append(_excerpt(entry.post.text, marked, "text"))
        notes = []
        if self._list_clues:
            notes += [_listed(result.get("clues", [])), *(f"{name}: {_listed(of)}" for name, of in by_category.items())]
        if self._all_categories:
            notes.append("  ".join(f"{name}\xa0{score:.2f}" for name, score in entry.all_categories.items()))
        lines += [Text(printable(note), "dim") for note in notes if note]
        categories = Text("\n".join(result["categories"]))
        return Text(verdict, _STYLES[verdict]), Text(f"{result['score']:.2f}"), categories, Text("\n").join(lines)


def _listed(clues: list[Clue]) -> str:
    return "  ".join(f"{clue['text'][:30]} {clue['weight']:+.2f}" for clue in clues[:_SHOWN_CLUES])


def _excerpt(text: str, clues: list[Clue], field: str) -> Text:
    """One field of a post with its clues marked; if it is long, the part around the strongest."""
    shown = highlighted(text, clues, field=field)
    if len(text) <= _SHOWN_CHARACTERS:
        return shown
    here = [clue for clue in clues if clue["spans"] and clue.get("field", "text") == field]
    focus = max(here, key=lambda clue: clue["weight"])["spans"][0][0] if here else 0
    start = max(0, min(focus - _SHOWN_CHARACTERS // 2, len(text) - _SHOWN_CHARACTERS))
    end = start + _SHOWN_CHARACTERS
    return Text.assemble("…" * (start > 0), shown[start:end], "…" * (end < len(text)))
