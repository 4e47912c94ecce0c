"""The store's database on a MySQL or MariaDB server."""

import hashlib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec
import mysql.connector
from mysql.connector.errorcode import ER_DUP_FIELDNAME, ER_DUP_KEYNAME

from moderator.errors import ModeratorError
from moderator.store.database import Columns, Database, Row, literal

# The password runs to the last @, so that one with an unescaped / # or @ is never taken for a host and shown.
_ADDRESS = re.compile(
    r"\w+://(?:(?P<user>[^:@/]*)(?::(?P<password>.*))?@)?(?P<host>[\w.-]*|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?"
    r"/(?P<database>[^/?@]+)(?:\?(?P<options>[^@]*))?",
    re.DOTALL,
)
_SESSION = (
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    # The run lock lives on a connection that is idle while a model trains.
    "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', wait_timeout = 86400,"
    " innodb_lock_wait_timeout = 300, group_concat_max_len = 16000000",
)
_BYTES_PER_STATEMENT = 1_000_000  # and then one more row; a server may accept as little as 4 MB
_NO_ANSWER = 2003, 2013, 3024  # the errors that a timeout gives
_IDLE_SECONDS = 5  # a connection unused for this long is tested before use, which costs a round trip
_CONNECT_SECONDS = 10
# How long the server may stay silent, so that a stalled one cannot hold a job and its lock for ever.
_FORUM_TIMEOUT_SECONDS = 120  # a forum's table is only read, a page at a time
_STORE_TIMEOUT_SECONDS = 900  # a write may wait 300 s for its turn, and a dictionary update has long statements


def _arguments(url: str, read_only: bool) -> dict[str, Any]:
    address = _ADDRESS.fullmatch(url)
    if not address:
        raise ModeratorError("the database address must look like mysql://USER:PASSWORD@HOST:PORT/DATABASE")
    options: dict[str, Any] = dict(parse_qsl(address["options"] or ""))
    if options.keys() - {"unix_socket", "ssl_ca", "timeout"}:
        raise ModeratorError("the database address can take only the options unix_socket, ssl_ca and timeout")
    timeout = options.pop("timeout", str(_FORUM_TIMEOUT_SECONDS if read_only else _STORE_TIMEOUT_SECONDS))
    if not re.fullmatch("[1-9][0-9]{0,5}", timeout):
        raise ModeratorError("the timeout in the database address must be a whole number of seconds, from 1")
    if "ssl_ca" in options:
        options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    return options | {
        "user": unquote(address["user"] or ""),
        "password": unquote(address["password"] or ""),
        "host": address["host"].strip("[]") or "localhost",
        "port": int(address["port"] or 3306),
        "database": unquote(address["database"]),
        "connection_timeout": min(int(timeout), _CONNECT_SECONDS),
        "read_timeout": int(timeout),
        "write_timeout": int(timeout),
    }


class MySQL(Database):
    def __init__(self, url: str, read_only: bool = False) -> None:
        super().__init__()
        self._arguments = _arguments(url, read_only)
        self.name = "mysql://{user}@{host}:{port}/{database}".format_map(self._arguments)
        self._url, self._read_only = url, read_only
        self._second: MySQL | None = None
        self._connect()

    def _connect(self) -> None:
        self._used = 0.0
        with self._reporting():
            # The connector's default collation is one that MariaDB lacks.
            self._connection = mysql.connector.connect(
                **self._arguments, autocommit=True, charset="utf8mb4", collation="utf8mb4_bin"
            )
            self._cursor: Any = self._connection.cursor()
            for statement in _SESSION:
                self._cursor.execute(statement)
            if self._read_only:
                self._cursor.execute("SET SESSION TRANSACTION READ ONLY")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except mysql.connector.Error as error:
            self._used, seconds = 0.0, time.monotonic() - started
            stalled = seconds >= self._arguments["connection_timeout"] and error.errno in _NO_ANSWER
            cause = f"no answer in {seconds:.0f} s" if stalled else error.msg
            raise ModeratorError(f"{self.name}: {cause}") from None
        self._used = time.monotonic()

    def _revive(self) -> None:
        """Replace a lost connection, unless a transaction or a lock went with it."""
        suspect = time.monotonic() - self._used > _IDLE_SECONDS
        if suspect and not self._in_transaction and not self._locks and not self._connection.is_connected():
            self._connect()

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        self._revive()
        with self._reporting():
            self._cursor.execute(sql.replace("?", "%s") if values else sql, tuple(values))
            rows: list[Row] = self._cursor.fetchall() if self._cursor.description else []
        return rows

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        for row in rows:
            self.query(sql, row)

    def _insert(self, head: str, row: str, columns: Sequence[Sequence[Any]]) -> None:
        # The connector takes five times as long to put values into a statement.
        rows = list(
            map(row.replace("?", "%s").__mod__, zip(*(map(literal, column) for column in columns), strict=True))
        )
        start = size = 0
        for end, length in enumerate(map(len, rows), 1):
            size += length
            if size > _BYTES_PER_STATEMENT or end == len(rows):
                self._send(f"{head} {','.join(rows[start:end])}")
                start, size = end, 0

    def _send(self, sql: str) -> None:
        """For a long statement with no reply, which a cursor would first search for others."""
        self._revive()
        with self._reporting():
            self._connection.cmd_query(sql)

    def insert_integers(self, table: str, columns: Columns, ending: str = "") -> None:
        # JSON is the quickest way to spell out numbers.
        rows = msgspec.json.encode(list(zip(*columns, strict=True)))[1:-1].translate(bytes.maketrans(b"[]", b"()"))
        self._send(f"INSERT INTO {table} VALUES {rows.decode()} {ending}")

    def fill(self, table: str, parts: Sequence[Columns]) -> None:
        """On two connections, as the server gives each only one core."""
        if not (half := len(parts) // 2):
            super().fill(table, parts)
            return
        self._second = second = self._second or MySQL(self._url)
        # Its transaction must not wait for the writers' turn, which is ours.
        with second._transaction(write=False), ThreadPoolExecutor(1) as thread:
            shared = thread.submit(Database.fill, second, table, parts[half:])
            super().fill(table, parts[:half])
            shared.result()
            self.query("DO 0")  # had this connection been lost with its lock, the table might be another run's

    def adding_on_conflict(self, key: str, columns: Sequence[str]) -> str:
        return "ON DUPLICATE KEY UPDATE " + ", ".join(f"{c} = {c} + VALUES({c})" for c in columns)

    def using_index(self, index: str) -> str:
        return f"FORCE INDEX ({index})"

    def has_table(self, table: str) -> bool:
        sql = "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?"
        return bool(self.query(sql, [table]))

    def define(self, statement: str) -> None:
        with self._reporting():
            try:
                self._cursor.execute(statement)
            except mysql.connector.Error as error:
                if error.errno not in (ER_DUP_FIELDNAME, ER_DUP_KEYNAME):
                    raise

    def create_like(self, table: str, original: str) -> None:
        self.query(f"CREATE TABLE {table} LIKE {original}")

    def rename(self, tables: Mapping[str, str]) -> None:
        self.query("RENAME TABLE " + ", ".join(f"{old} TO {new}" for old, new in tables.items()))

    def scrub(self) -> None:
        """The server's files and logs are its administrator's to purge."""

    def close(self) -> None:
        if self._second:
            self._second.close()
        with suppress(mysql.connector.Error):
            self._connection.close()

    def _begin(self, write: bool) -> None:
        self.query("START TRANSACTION" if write else "START TRANSACTION WITH CONSISTENT SNAPSHOT")
        self._in_transaction = True
        if write:
            # The transaction's view of the data is fixed by its first plain read, which comes after this wait.
            self.query("SELECT version FROM moderator_store FOR UPDATE")

    @contextmanager
    def _hold(self, lock: str, wait: bool) -> Iterator[bool]:
        # Locks belong to the whole server, and their names are short.
        name = f"moderator-{lock}-{hashlib.sha256(self._arguments['database'].encode()).hexdigest()[:24]}"
        seconds = self._arguments["read_timeout"] / 2 if wait else 0  # a longer wait would look like a stall
        while (answer := self.query("SELECT GET_LOCK(?, ?)", [name, seconds])) == [(0,)] and wait:
            pass
        held = answer == [(1,)]
        try:
            yield held
        finally:
            with suppress(ModeratorError):
                self.query("SELECT RELEASE_LOCK(?)", [name])
