"""Reading a forum's own table by key. Each read is one short statement, so nothing there stays locked."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from moderator.errors import ModeratorError
from moderator.store import connect
from moderator.store.database import Database, Row, literal, quoted
from moderator.store.sqlite import SQLite

Key = int | str | bytes
Cells = dict[str, str]  # a row's values as text, by column; "" for NULL

_MOST_WORDS = 20  # of one search: enough to find a pasted post
_INTEGER = re.compile("-?[0-9]{1,18}")


class ForumError(ModeratorError):
    """A fault of one forum's table or its settings, as against one of the store."""


@contextmanager
def _as_forum_error() -> Iterator[None]:
    try:
        yield
    except ModeratorError as error:
        raise ForumError(str(error)) from None


class Column(NamedTuple):
    is_integer: bool
    is_primary: bool
    charset: str = ""  # MySQL's, for a column of characters


def checked_name(name: str) -> str:
    if not name or not name.replace("\u3000", " ").isprintable():
        raise ForumError(f"{name!r} cannot be the name of a table or column")
    return name


def columns_of(db: Database, table: str) -> dict[str, Column]:
    if isinstance(db, SQLite):
        rows = db.query("SELECT name, type, pk FROM pragma_table_xinfo(?)", [table])
        return {name: Column("int" in kind.lower(), key > 0) for name, kind, key in rows}
    described = db.query(f"SHOW FULL COLUMNS FROM {quoted(table)}")
    rows = [tuple(cell.decode() if isinstance(cell, bytes) else cell for cell in row[:5]) for row in described]
    return {
        name: Column("int" in kind.partition("(")[0], key == "PRI", (collation or "").partition("_")[0])
        for name, kind, collation, _, key in rows
    }


def id_of(key: Key) -> str:
    """A binary key is written in hexadecimal, unless it is text."""
    if not isinstance(key, bytes):
        return str(key)
    text = key.decode(errors="surrogateescape")
    return text if text.isprintable() else key.hex()


class ForumTable:
    def __init__(self, db: Database, table: str, text_encoding: str | None) -> None:
        """`text_encoding` is that of the bytes in its columns of text, if not what the database says."""
        self._db, self._name, self._table, self._text_encoding = db, table, quoted(table), text_encoding
        self._is_sqlite = isinstance(db, SQLite)
        self._others: dict[str, ForumTable | None] = {}
        self.name = f"table {table}"
        self.file = Path(db.name).resolve() if self._is_sqlite else None
        # Which table this is, whoever logs in.
        self.origin = f"{table} in {self.file or db.name.partition('@')[2]}"
        self.columns = columns_of(db, table)
        if not self.columns:
            raise ModeratorError(f"{db.name} has no table {table!r}")
        own_encoding = str(db.query("PRAGMA encoding")[0][0]) if self._is_sqlite else "utf-8"
        encoding = codecs.lookup(text_encoding or own_encoding).name
        self.encoding = "cp932" if encoding == "shift_jis" else encoding  # of what `as_bytes` gives

    @classmethod
    def open(cls, url: str, table: str, text_encoding: str | None) -> "ForumTable":
        checked_name(table)
        with _as_forum_error(), ExitStack() as on_failure:
            db = on_failure.enter_context(closing(connect(url, read_only=True)))
            opened = cls(db, table, text_encoding)
            on_failure.pop_all()
        return opened

    def beside(self, ending: str, other: str, *columns: str) -> "ForumTable | None":
        """The table whose name ends in `other` where this one's ends in `ending`, if we may read those columns."""
        name = self._name.removesuffix(ending) + other
        if name not in self._others:
            with _as_forum_error():
                is_there = self._name.endswith(ending) and self._db.has_table(name)
                self._others[name] = ForumTable(self._db, name, self._text_encoding) if is_there else None
        table = self._others[name]
        return table if table and table.columns.keys() >= set(columns) else None

    def close(self) -> None:
        self._db.close()

    def check_key(self, column: str) -> None:
        """Paging by a column that repeats, or is NULL, would pass over rows."""
        key, problem = quoted(column), None
        if self._query(f"SELECT 1 FROM {self._table} WHERE {key} IS NULL LIMIT 1"):
            problem = "is NULL in some rows"
        elif self.primary_key != column:
            [(repeated,)] = self._query(f"SELECT COUNT(*) - COUNT(DISTINCT {key}) FROM {self._table}")
            problem = "is the same in several rows" if repeated else None
        if problem:
            raise ForumError(f"{self.name}: {column!r} {problem}; name a unique key with --id-column")

    @property
    def primary_key(self) -> str | None:
        names = [name for name, column in self.columns.items() if column.is_primary]
        return names[0] if len(names) == 1 else None

    def as_bytes(self, column: str) -> str:
        """The SQL for a column, undecoded, so that bad bytes fail their own row and not the whole statement."""
        if self._is_sqlite:
            return f"CAST({quoted(column)} AS BLOB)"
        # Japanese in a latin1 column is another encoding's bytes, which conversion would garble.
        if self._text_encoding or self.columns[column].charset in ("", "latin1", "utf8mb4"):
            return f"CAST({quoted(column)} AS BINARY)"
        return f"CAST(CONVERT({quoted(column)} USING utf8mb4) AS BINARY)"

    def checksum(self, column: str) -> str:
        """The SQL for a value that changes with the column. SQLite has no checksum, but no network to spare either."""
        return self.as_bytes(column) if self._is_sqlite else f"CRC32({quoted(column)})"

    def cells(self, columns: Sequence[str], values: Sequence[bytes | None]) -> Cells:
        """From what `as_bytes` selected."""
        encoding = self.encoding
        return {name: (value or b"").decode(encoding, "replace") for name, value in zip(columns, values, strict=True)}

    def look_up(
        self,
        columns: Iterable[str],
        by: str,
        values: Iterable[Key],
        limit: int | None = None,
        only: tuple[str, str] | None = None,
    ) -> list[Cells]:
        """Those of `columns` that exist, of the rows where `by` is among `values`. `only` is a column and its value."""
        present = [name for name in dict.fromkeys(columns) if name in self.columns]
        condition, bound = self._among(by, values)
        if only:
            second, more = self._among(only[0], only[1:])
            condition, bound = f"{condition} AND {second}", bound + more
        sql = f"SELECT {', '.join(map(self.as_bytes, present))} FROM {self._table} WHERE {condition}"
        return [self.cells(present, row) for row in self._query(sql + (f" LIMIT {limit}" if limit else ""), bound)]

    def lowest(self, column: str, group: str, groups: Iterable[str]) -> list[Key]:
        """The lowest value of `column` in each group."""
        condition, bound = self._among(group, groups)
        sql = f"SELECT MIN({quoted(column)}) FROM {self._table} WHERE {condition} GROUP BY {quoted(group)}"
        return [key for (key,) in self._query(sql, bound)]

    def search(self, column: str, others: Sequence[str], words: str, searched: Sequence[str], limit: int) -> list[Row]:
        """As `rows` gives them: the row whose key is `words`, then the last that hold them all in `searched`."""
        select = f"SELECT {', '.join([quoted(column), *others])} FROM {self._table} WHERE"
        condition, bound = self._among(column, [words])
        rows = self._query(f"{select} {condition}", bound)
        if searched:
            sought = [literal(word.encode(self.encoding, "replace")) for word in words.split()[:_MOST_WORDS]]
            places = (" OR ".join(f"INSTR({expression}, {word}) > 0" for expression in searched) for word in sought)
            holding = " AND ".join(f"({place})" for place in places)
            rows += self._query(f"{select} {holding} ORDER BY {quoted(column)} DESC LIMIT {limit}")
        return rows

    def _among(self, column: str, values: Iterable[Key]) -> tuple[str, list[Key]]:
        """A condition, and the values to bind to it."""
        keys = list(values)
        if self.columns[column].is_integer:
            keys = [int(key) for key in keys if isinstance(key, int) or _INTEGER.fullmatch(str(key))]
        listed = ", ".join("?" if self._is_sqlite else literal(key) for key in keys)
        return f"{quoted(column)} IN ({listed})" if keys else "0 = 1", keys if self._is_sqlite else []

    def rows(self, column: str, others: Sequence[str], after: Key | None, through: Key | None, limit: int) -> list[Row]:
        """The key and the expressions `others`, in order of key. None leaves that end of the range open."""
        key = quoted(column)
        bounds = {sign: bound for sign, bound in ((">", after), ("<=", through)) if bound is not None}
        # MySQL's connector would take a %s in a quoted name for a placeholder, so there we use none.
        conditions = [f"{key} {sign} {'?' if self._is_sqlite else literal(bound)}" for sign, bound in bounds.items()]
        rows = self._query(
            f"SELECT {', '.join([key, *others])} FROM {self._table} WHERE {' AND '.join(conditions) or '1 = 1'}"
            f" ORDER BY {key} LIMIT {limit}",
            list(bounds.values()) if self._is_sqlite else [],
        )
        if not {type(row[0]) for row in rows} <= ({int} if self.columns[column].is_integer else {int, str, bytes}):
            raise ForumError(f"{self.name}: {column!r} must hold integers or strings; name the key with --id-column")
        return rows

    def _query(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        with _as_forum_error():
            return self._db.query(sql, values)
