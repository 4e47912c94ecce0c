"""The store's database as an SQLite file."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from moderator.errors import ModeratorError
from moderator.store.database import Columns, Database, Row, chunks

_BUSY_TIMEOUT_SECONDS = 300  # how long to wait for another writer: rewriting a large file for `forget` takes minutes
_ROWS_PER_INSERT = 20  # a third quicker than one at a time; more gain nothing
# Migrations add an index in MySQL's way, which needs no more rights than adding a column does.
_ADD_INDEX = re.compile(r"ALTER TABLE (\w+) ADD INDEX (\w+) (\((\w+).*\))")


class SQLite(Database):
    def __init__(self, path: Path, read_only: bool = False) -> None:
        super().__init__()
        self.name = str(path)
        self._path = path.resolve()
        with self._reporting():
            if not read_only and not self._path.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)  # SQLite gives its side files the same mode
            address = f"{self._path.as_uri()}?mode={'ro' if read_only else 'rw'}"
            self._connection = sqlite3.connect(
                address, _BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
        self._next_writer = self._file_lock("turn")
        self.query("PRAGMA page_size = 16384")  # of a new file
        self.query("PRAGMA cache_size = -131072")  # 128 MB
        self.query("PRAGMA wal_autocheckpoint = 5000")  # pages; each checkpoint rewrites much of the index of ids
        self.query("PRAGMA journal_size_limit = 100000000")
        if not read_only and self.query("PRAGMA journal_mode") != [("wal",)]:
            with self._reporting(), self._next_writer:  # this switch fails, rather than waits, if two try it at once
                self.query("PRAGMA journal_mode = WAL")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise ModeratorError(f"{self.name}: {error}") from error

    def _file_lock(self, name: str) -> FileLock:
        return FileLock(f"{self._path}-{name}.lock", mode=0o600, thread_local=False)

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        with self._reporting():
            return self._connection.execute(sql, values).fetchall()

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        with self._reporting():
            self._connection.executemany(sql, rows)

    def insert_integers(self, table: str, columns: Columns, ending: str = "") -> None:
        places = ",".join([f"({','.join('?' * len(columns))})"] * len(columns[0]))
        self.query(f"INSERT INTO {table} VALUES {places} {ending}", list(chain(*zip(*columns, strict=True))))

    def adding_on_conflict(self, key: str, columns: Sequence[str]) -> str:
        return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(f"{c} = {c} + excluded.{c}" for c in columns)

    def using_index(self, index: str) -> str:
        return f"INDEXED BY {index}"

    def has_table(self, table: str) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = ?", [table]))

    def define(self, statement: str) -> None:
        if index := _ADD_INDEX.fullmatch(statement):
            table, name, columns, first = index.groups()
            statement = f"CREATE INDEX IF NOT EXISTS {name} ON {table} {columns}"
            if self.query("SELECT 1 FROM pragma_table_info(?) WHERE name = ? AND NOT `notnull`", [table, first]):
                statement += f" WHERE {first} IS NOT NULL"
        # Only this spelling makes the key the row's address, with no second tree.
        try:
            self.query(statement.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY"))
        except ModeratorError as error:
            if "duplicate column name" not in str(error):
                raise

    def create_like(self, table: str, original: str) -> None:
        [(definition,)] = self.query("SELECT sql FROM sqlite_master WHERE name = ?", [original])
        with self.transaction():
            self.query(definition.replace(original, table, 1))

    def rename(self, tables: Mapping[str, str]) -> None:
        with self.transaction():
            for old, new in tables.items():
                self.query(f"ALTER TABLE {old} RENAME TO {new}")

    def scrub(self) -> None:
        with self._reporting(), self._next_writer:
            self.query("VACUUM")
            [(busy, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise ModeratorError(f"{self.name} is being read, so deleted text is still in its log: try again")

    def close(self) -> None:
        self._connection.close()

    def _insert(self, head: str, row: str, columns: Sequence[Sequence[Any]]) -> None:
        rows = list(zip(*map(self._bindable, columns), strict=True))
        if head.startswith("INSERT") and (grouped := len(rows) // _ROWS_PER_INSERT * _ROWS_PER_INSERT):
            # OR FAIL spares the journal that would undo half a statement: the transaction's rollback does that.
            sql = f"{head.replace('INSERT', 'INSERT OR FAIL', 1)} {','.join([row] * _ROWS_PER_INSERT)}"
            self.run_many(sql, [tuple(chain(*some)) for some in chunks(rows[:grouped], _ROWS_PER_INSERT)])
            del rows[:grouped]
        self.run_many(f"{head} {row}", rows)

    def _bindable(self, column: Sequence[Any]) -> Iterable[object]:
        # sqlite3 searches for an adapter for each `bytes`, but not for a `bytearray`.
        return map(bytearray, column) if set(map(type, column)) == {bytes} else column

    def _begin(self, write: bool) -> None:
        if not write:
            self.query("BEGIN")
            return
        # SQLite's waiting writers only poll, so a long job could win every time. So the one that waits holds a
        # lock, which the job needs for its next transaction.
        with self._reporting(), self._next_writer.acquire(_BUSY_TIMEOUT_SECONDS, poll_interval=0.005):
            self.query("BEGIN IMMEDIATE")

    @contextmanager
    def _hold(self, lock: str, wait: bool) -> Iterator[bool]:
        try:
            held = self._file_lock(lock).acquire(blocking=wait)
        except Timeout:
            yield False
        else:
            with held:
                yield True
