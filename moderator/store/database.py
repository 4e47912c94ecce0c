"""What the store needs of an SQL database. Statements take `?` placeholders, and text travels as bytes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

from moderator.errors import ModeratorError

T = TypeVar("T")
Row = tuple[Any, ...]
Columns = Sequence[Sequence[int]]

_VALUES_PER_LIST = 900  # from 1,000 on, MariaDB turns a list into a join, and may then read the whole table
_LONGEST_LITERAL_BYTES = 100


class BusyError(ModeratorError):
    """Another process holds the lock."""


def chunks(values: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


# How each type of value is written out in SQL. Text goes as hex, so it needs no escaping; `str` is for MySQL alone.
_LITERALS: dict[type, Callable[[Any], str]] = {
    bytes: lambda value: f"X'{value.hex()}'",
    str: lambda value: f"_utf8mb4 X'{value.encode().hex()}'",
    type(None): lambda _: "NULL",
    **dict.fromkeys([int, float, bool], repr),
}


def literal(value: object) -> str:
    return _LITERALS[type(value)](value)


def _literal_or_placeholder(value: object) -> str:
    """SQLite may read a float's digits inexactly, and has no use for a long statement."""
    is_short = isinstance(value, bytes) and len(value) < _LONGEST_LITERAL_BYTES
    return literal(value) if is_short or value is None or type(value) is int else "?"


def quoted(name: str) -> str:
    """A table's or column's name. SQLite takes backquotes too, and unlike double quotes never as a string."""
    return "`" + name.replace("`", "``") + "`"


class Database(ABC):
    """One connection, for one thread at a time. Every failure is a ModeratorError that names the database."""

    name: str  # safe to show: it holds no password

    def __init__(self) -> None:
        self._in_transaction = False
        self._locks: set[str] = set()

    @abstractmethod
    def query(self, sql: str, values: Sequence[object] = ()) -> list[Row]:
        """Run one statement, and return its rows if it has any."""

    @abstractmethod
    def run_many(self, sql: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def insert_integers(self, table: str, columns: Columns, ending: str = "") -> None:
        """Insert a few thousand whole rows in one statement, much quicker than `insert`."""

    @abstractmethod
    def adding_on_conflict(self, key: str, columns: Sequence[str]) -> str:
        """The end of an INSERT that adds to `columns` where `key` is there already."""

    @abstractmethod
    def using_index(self, index: str) -> str:
        """What follows a table in a FROM, to have it read by this index."""

    @abstractmethod
    def has_table(self, table: str) -> bool: ...

    @abstractmethod
    def define(self, statement: str) -> None:
        """Run one statement of a migration. Adding a column or an index that is there already does nothing."""

    @abstractmethod
    def create_like(self, table: str, original: str) -> None: ...

    @abstractmethod
    def rename(self, tables: Mapping[str, str]) -> None:
        """Rename tables in order, all or none."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave nothing of deleted rows in the database's files, as far as a client can."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _insert(self, head: str, row: str, columns: Sequence[Sequence[Any]]) -> None:
        """`row` has a placeholder for each of the columns."""

    @abstractmethod
    def _begin(self, write: bool) -> None: ...

    @abstractmethod
    def _hold(self, lock: str, wait: bool) -> AbstractContextManager[bool]: ...

    def _bindable(self, column: Sequence[Any]) -> Iterable[object]:
        """Values of one kind, in the form that the driver takes quickest."""
        return column

    def among(self, sql: str, members: Iterable[object], before: Sequence[object] = ()) -> list[Row]:
        """Run `sql`, whose last values are an `IN (...)`, over any number of members."""
        head, _, tail = sql.rpartition("(...)")
        rows = []
        for chunk in chunks(list(members), _VALUES_PER_LIST):
            rows += self.query(f"{head}({','.join('?' * len(chunk))}){tail}", [*before, *self._bindable(chunk)])
        return rows

    def insert(self, table: str, columns: str, rows: Sequence[Row], verb: str = "INSERT") -> None:
        if not rows:
            return
        # Both drivers spend most of their time on binding values, so one that all rows share is written out once.
        first, *others = zip(*rows, strict=True)
        places = [
            _literal_or_placeholder(column[0]) if column.count(column[0]) == len(rows) else "?" for column in others
        ]
        bound = [column for column, place in zip(others, places, strict=True) if place == "?"]
        self._insert(f"{verb} INTO {table} ({columns}) VALUES", f"({','.join(['?', *places])})", [first, *bound])

    def fill(self, table: str, parts: Sequence[Columns]) -> None:
        """Insert into a table that is being built under a lock, and that is thrown away if this fails."""
        for columns in parts:
            self.insert_integers(table, columns)

    def transaction(self) -> AbstractContextManager[None]:
        """Write all or nothing. Writers take turns, so what one reads stays true until it commits. May be nested."""
        return self._transaction(write=True)

    def snapshot(self) -> AbstractContextManager[None]:
        """Read the store as it is at one moment, without holding up writers."""
        return self._transaction(write=False)

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        try:
            self._begin(write)
            self._in_transaction = True
            yield
            self.query("COMMIT")
        except BaseException:
            with suppress(ModeratorError):  # a full disk or a lost connection has rolled back already
                self.query("ROLLBACK")
            raise
        finally:
            self._in_transaction = False

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[None]:
        """Hold a lock that dies with this process. May be nested."""
        if name in self._locks:
            yield
            return
        with self._hold(name, wait) as held:
            if not held:
                raise BusyError(f"another {name} is in progress on {self.name}")
            self._locks.add(name)
            try:
                yield
            finally:
                self._locks.remove(name)
