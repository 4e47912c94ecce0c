"""A forum's table as blocks of posts."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import msgspec

from moderator.files.columns import Role
from moderator.files.fields import make_posts
from moderator.files.rows import Rows
from moderator.forums.table import Cells, ForumError, ForumTable, Key, id_of
from moderator.forums.table_layouts import FieldValues, layout_of
from moderator.forums.table_site import Status, TableSite
from moderator.store.database import Row

PAGE_ROWS = 2000
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_UNDECODABLE = "its {} is not {}; name the right encoding with --encoding"


class TableRow(msgspec.Struct, gc=False):
    key: Key
    body: bytes | None
    wording: tuple[bytes, ...]  # the columns of its title and name, as stored
    cells: Cells  # the other columns that are of use
    status: Status | None  # None if the settings do not explain it


@dataclass(frozen=True)
class ForumBlock:
    source: str
    ids: list[int | str]
    bodies: list[bytes | None]
    fields: FieldValues
    faults: dict[int, str]  # by position
    encoding: str
    to_text: Callable[[str], str] | None

    def parse(self) -> Rows:
        texts, errors = [], dict(self.faults)
        for position, body in enumerate(self.bodies):
            try:
                texts.append("" if body is None else body.decode(self.encoding))
                if body is None:
                    errors[position] = "its text is NULL"
            except UnicodeError:
                texts.append("")
                errors[position] = _UNDECODABLE.format("text", self.encoding)
        posts = make_posts(list(map(self.to_text, texts)) if self.to_text else texts, self.fields, iter)
        places: Any = self.ids

        def records() -> list[dict[str, Any]]:
            shown = ["text", *(field for field in ("title", "name") if field in self.fields)]
            pairs = zip(self.ids, posts, strict=True)
            return [{"id": id_, **{field: getattr(post, field) for field in shown}} for id_, post in pairs]

        rows = Rows(self.source, self.ids, posts, {}, True, places, records, unit="id")
        for position, reason in errors.items():
            rows.fail(position, reason)
        return rows


class TableReader:
    """A row's marks are its key, its status, and what changes when it is edited: enough to tell that it has changed."""

    def __init__(self, table: ForumTable, site: TableSite) -> None:
        self.table, self.site = table, site
        self.layout = layout = layout_of(table, site)
        self.key = layout.key
        table.check_key(self.key)
        linked = [name for name in _PLACEHOLDER.findall(site.link or "") if name != "id"]
        if unknown := [name for name in linked if name not in table.columns]:
            raise ForumError(f"{table.name} has no column {unknown[0]!r}, which the link names")
        self._cell_columns = list(dict.fromkeys([*layout.columns, *linked]))
        worded = [layout.text, *layout.wording_columns]
        self._searched = list(map(table.as_bytes, worded))
        # No known forum has a column that changes at every edit.
        self._stamps = list(map(table.checksum, worded)) if layout.KEY or site.updated_column is None else []
        if site.updated_column:
            self._stamps[:1] = [table.as_bytes(layout.column(Role("updated", ()), site.updated_column))]
        self._selected = [*self._stamps, *map(table.as_bytes, [layout.text, *self._cell_columns])]

    @property
    def follows_edits(self) -> bool:
        return bool(self._stamps)

    @property
    def reading(self) -> str:
        """All that decides which post a row gives."""
        return repr((self.table.origin, self.table.encoding, self.layout.meaning))

    def blocks(self) -> Iterator[ForumBlock]:
        """The whole table, less its private rows."""
        after = None
        while rows := self.page(after, None)[0]:
            if public := [row for row in rows if row.status != Status.PRIVATE]:
                yield self.block(public)
            after = rows[-1].key

    def marks(self, after: Key | None, through: Key | None) -> list[Row]:
        """Those of a page, which take less reading than its rows."""
        columns, marked = self.layout.status_columns, 1 + len(self._stamps)
        selected = [*self._stamps, *map(self.table.as_bytes, columns)]
        rows = self.table.rows(self.key, selected, after, through, PAGE_ROWS + 1)
        if not columns:
            return rows
        statuses = self.layout.statuses([self.table.cells(columns, row[marked:]) for row in rows])
        return [(*row[:marked], status) for row, status in zip(rows, statuses, strict=True)]

    def page(self, after: Key | None, through: Key | None) -> tuple[list[TableRow], list[Row]]:
        """A page's rows, and their marks."""
        found, marked = self.table.rows(self.key, self._selected, after, through, PAGE_ROWS), 1 + len(self._stamps)
        rows = self._table_rows(found)
        if not self.layout.status_columns:
            return rows, [row[:marked] for row in found]
        return rows, [(*values[:marked], row.status) for values, row in zip(found, rows, strict=True)]

    def matching(self, words: str, limit: int, ids_only: bool) -> list[TableRow]:
        """The row whose id is `words`, and the last rows that hold them."""
        searched = [] if ids_only else self._searched
        return self._table_rows(self.table.search(self.key, self._selected, words, searched, limit))

    def _table_rows(self, found: Sequence[Row]) -> list[TableRow]:
        body, columns, worded = 1 + len(self._stamps), self._cell_columns, self.layout.wording_columns
        if not columns:  # the common case, kept quick
            return [TableRow(row[0], row[body], (), {}, Status.VISIBLE) for row in found]
        cells = [self.table.cells(columns, row[body + 1 :]) for row in found]
        places = [body + 1 + columns.index(name) for name in worded]
        return [
            TableRow(row[0], row[body], tuple(row[place] or b"" for place in places), own, status)
            for row, own, status in zip(found, cells, self.layout.statuses(cells), strict=True)
        ]

    def block(self, rows: Sequence[TableRow]) -> ForumBlock:
        ids = [row.key if isinstance(row.key, int) else id_of(row.key) for row in rows]
        faults = {n: fault for n, row in enumerate(rows) if self._cell_columns and (fault := self._fault(row))}
        fields = (
            self.layout.field_values(list(map(str, ids)), [row.cells for row in rows]) if self._cell_columns else {}
        )
        if self.site.link:
            fields["link"] = [list(map(self._link, rows))]
        return ForumBlock(
            self.table.name, ids, [row.body for row in rows], fields, faults, self.table.encoding, self.layout.to_text
        )

    def _fault(self, row: TableRow) -> str | None:
        if row.status is None:
            return f"its status {row.cells[self.layout.status_columns[0]][:40]!r} is not among the site's `statuses`"
        try:
            for part in row.wording:
                part.decode(self.table.encoding)
        except UnicodeError:
            return _UNDECODABLE.format("title or name", self.table.encoding)
        return None

    def _link(self, row: TableRow) -> str | None:
        values = row.cells | {"id": id_of(row.key)}
        return _PLACEHOLDER.sub(lambda match: quote(values[match[1]], safe=""), self.site.link or "")


@contextmanager
def open_table(site: TableSite) -> Iterator[TableReader]:
    site.check()
    with closing(ForumTable.open(site.source, site.table, site.encoding)) as table:
        yield TableReader(table, site)
