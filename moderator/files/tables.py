"""What CSV files and spreadsheets share: a header somewhere near the top, then rows of cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from moderator.errors import ModeratorError
from moderator.files.columns import ID, LABEL, TEXT
from moderator.files.fields import field_columns, make_posts
from moderator.files.rows import ReadOptions, Record, Rows

HEADER_SEARCH_ROWS = 30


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
    """The position of the header among a table's first rows. What stands above it is a title, and is not read."""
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
