"""Reading a forum's own table by key. Each read is one short statement, so nothing there stays locked."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from moderator.errors import ModeratorError
from moderator.store import connect
from moderator.store.database import Database, Row, literal, quoted
from moderator.store.sqlite import SQLite

Key = int | str | bytes


class ForumError(ModeratorError):
    """A fault of one forum's table or its settings, as against one of the store."""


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


class ForumTable:
    def __init__(self, url: str, table: str) -> None:
        self._table = quoted(checked_name(table))
        try:
            self._db = connect(url, read_only=True)
        except ModeratorError as error:
            raise ForumError(str(error)) from None
        self._is_sqlite = isinstance(self._db, SQLite)
        self.name = f"table {table}"
        self.file = Path(self._db.name).resolve() if self._is_sqlite else None
        # Which table this is, whoever logs in.
        self.origin = f"{table} in {self.file or self._db.name.partition('@')[2]}"
        try:
            self.columns = columns_of(self._db, table)
            if not self.columns:
                raise ModeratorError(f"{self._db.name} has no table {table!r}")
        except ModeratorError as error:
            self.close()
            raise ForumError(str(error)) from None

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

    def as_bytes(self, column: str, as_stored: bool = False) -> str:
        """The SQL for a column, undecoded, so that bad bytes fail their own row and not the whole statement."""
        if self._is_sqlite:
            return f"CAST({quoted(column)} AS BLOB)"
        # Japanese in a latin1 column is another encoding's bytes, which conversion would garble.
        if as_stored or self.columns[column].charset in ("", "latin1", "utf8mb4"):
            return f"CAST({quoted(column)} AS BINARY)"
        return f"CAST(CONVERT({quoted(column)} USING utf8mb4) AS BINARY)"

    def encoding(self) -> str:
        """Of what `as_bytes` gives."""
        return str(self._query("PRAGMA encoding")[0][0]) if self._is_sqlite else "utf-8"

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
        try:
            return self._db.query(sql, values)
        except ModeratorError as error:
            raise ForumError(str(error)) from None
