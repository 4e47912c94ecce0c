"""What CSV files and spreadsheets share: a header somewhere near the top, then rows of cells."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from moderator.errors import ModeratorError
from moderator.files.columns import ID, LABEL, TEXT, fold
from moderator.files.fields import field_columns, make_posts
from moderator.files.rows import Note, ReadOptions, Record, Rows

HEADER_SEARCH_ROWS = 30  # room for a title and blank rows, and some posts below the header
_MAX_TITLE_ROWS = 10  # a guess at the longest heading of a report
_MAX_SUMMARY_CELL = 24  # characters; this spares most posts a closer look
_TOTAL_WORDS = {
    "合計",
    "総計",
    "小計",
    "計",
    "総数",
    "件数",
    "平均",
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
}
_NUMBER = re.compile(r"[-+¥$]?[\d,.]*[%件円]?|=(?:sum|counta?|subtotal|average)\([\w:,$]*\)", re.ASCII)
_UNIT = re.compile(r"[(\[]?(?:-|%|#|件|円|人|回|点|文字|文字列|数値|単位|units?|count|chars|jpy|jst|utc|kg|mm?)[)\]]?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    text: int
    id: int | None
    fields: dict[str, list[int]]  # the columns of each optional field

    @classmethod
    def of(cls, cells: Sequence[str], options: ReadOptions, source: str) -> "Header":
        if options.no_header:
            names = [str(number) for number in range(1, len(cells) + 1)]
            text = TEXT.find(names, options.text_column or ("1" if len(names) == 1 else None), source)
        else:
            names = _distinct(cells)
            text = TEXT.find(map(str.strip, cells), options.text_column, source)
            if options.text_column in names:
                text = options.text_column
        if text is None:
            raise ModeratorError(TEXT.missing(names, options.text_column, source))
        for role, chosen in ((ID, options.id_column), (LABEL, options.label_column)):
            if chosen and not role.candidates(names, chosen):
                raise ModeratorError(role.missing(names, chosen, source))
        id_ = ID.find(names, options.id_column, source)
        fields = {
            name: list(map(names.index, columns))
            for name, columns in field_columns(names, options.fields, (text, id_)).items()
        }
        return cls(names, names.index(text), None if id_ is None else names.index(id_), fields)


@dataclass
class TableBlock:
    source: str
    header: Header
    first: int  # the number of its first post
    unit: str
    cells: list[list[Any]] = field(default_factory=list)  # as wide as the header; the text and the id are strings
    lines: list[int] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)

    def parse(self) -> Rows:
        text, id_ = self.header.text, self.header.id
        numbers = range(self.first, self.first + len(self.cells))
        ids = numbers if id_ is None else [row[id_].strip() or None for row in self.cells]
        posts = make_posts(self._column(text), self.header.fields, self._column)
        rows = Rows(self.source, ids, posts, {}, id_ is not None, self.lines, self._records, self.unit)
        for position, reason in self.reasons.items():
            rows.fail(position, reason)
        return rows

    def drop_summary_rows(self) -> Iterator[Note]:
        """Take out a row of units below the header, and rows of totals. Only rows of fixed words and numbers go."""
        if len(self.header.names) == 1:
            return
        dropped = {}
        for position, row in enumerate(self.cells):
            is_suspect = self.first + position == 1 or row[0] == "" or str(row[0]).lower() in _TOTAL_WORDS
            if not is_suspect or len(row[self.header.text]) > _MAX_SUMMARY_CELL:
                continue
            first, *others = [fold(str(cell)) for cell in row if str(cell).strip()] or [""]
            if first in _TOTAL_WORDS and all(map(_NUMBER.fullmatch, others)):
                dropped[position] = "totals"
            elif self.first + position == 1 and all(map(_UNIT.fullmatch, [first, *others])):
                dropped[position] = "units"
        for position, content in dropped.items():
            yield Note(f"{self.source}, {self.unit} {self.lines[position]}: skipped a row of {content}")
        if dropped:
            kept = [position for position in range(len(self.cells)) if position not in dropped]
            self.reasons = {new: self.reasons[old] for new, old in enumerate(kept) if old in self.reasons}
            self.cells, self.lines = [self.cells[old] for old in kept], [self.lines[old] for old in kept]

    def _column(self, position: int) -> list[Any]:
        return [row[position] for row in self.cells]

    def _records(self) -> list[Record]:
        return [dict(zip(self.header.names, row, strict=False)) for row in self.cells]


def known_names(cells: Sequence[str], options: ReadOptions) -> int:
    """How many of the text, the id and the label the cells name; 0 without the text."""
    if not TEXT.candidates(cells, options.text_column):
        return 0
    return 1 + bool(ID.candidates(cells, options.id_column)) + bool(LABEL.candidates(cells, options.label_column))


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> int | None:
    """The position of the header among a table's first rows."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if options.no_header:
        return next((position for position, count in enumerate(filled) if count), None)
    known = [known_names(row, options) for row in rows]
    for position, count in enumerate(known):
        above = [cells for cells in filled[:position] if cells]
        # A title may be the very word コメント, and so may a post in a file with no header.
        is_title = filled[position] == 1 and max(known[position:]) > 1
        under_title = all(cells < filled[position] for cells in above) or above in ([1], [1, 1])
        if count > 1 or (count and under_title and not is_title):
            return position
    return None


def check_title(rows: Sequence[Sequence[str]], position: int, header: Header, source: str) -> Iterator[Note]:
    """Report what stands above the header, which is at `position`. Refuse the table if that could be posts."""
    above = [row for row in rows[:position] if "".join(row).strip()]
    shown = [" ".join(filter(None, row))[:40] for row in above]
    could_be_posts = [text for text, row in zip(shown, above, strict=True) if _could_be_post(row, header)]
    if could_be_posts or len(above) > _MAX_TITLE_ROWS:
        raise ModeratorError(
            f"{source}: {(could_be_posts or shown)[0]!r} could be a post, but stands above what looks like the header, "
            f"in row {position + 1}; delete the rows above that or, if there is no header, add --no-header"
        )
    if above:
        yield Note(f"{source}: skipped the title above the header: {', '.join(map(repr, shown))}")


def _could_be_post(row: Sequence[str], header: Header) -> bool:
    cells = [cell.strip() for cell in row] + [""] * len(header.names)
    if header.id is not None:  # 出力日,2026/04/01 has no id
        return bool(cells[header.text] and re.fullmatch(r"[!-~]*\d[!-~]*", cells[header.id]))
    return bool(cells[header.text]) and 2 * sum(map(bool, cells)) > len(header.names)


def no_header_found(rows: Sequence[Sequence[str]], options: ReadOptions, source: str) -> ModeratorError:
    widest = max(rows, key=lambda row: sum(map(bool, row)))
    problem = TEXT.missing(filter(None, widest), options.text_column, source)
    return ModeratorError(f"{problem}; if there is no header, add --no-header and give the column's number")


def _distinct(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell.strip() or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)
