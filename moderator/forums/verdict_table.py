"""A table of verdicts in the store, and the position that scoring has reached in the forum's table.

A position is not one key, for a row can appear below any key: committed late, restored, or with a random key.
It is a chain of pages, each with a digest of the keys that it held, so a page that has not changed can be passed over.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from moderator.errors import ModeratorError
from moderator.forums.table import ForumError, Key, checked_name, columns_of, id_of
from moderator.forums.table_site import Status
from moderator.store import BusyError, Store
from moderator.store.database import Row, quoted
from moderator.store.records import encode
from moderator.store.sqlite import SQLite

FORMAT_VERSION = 2
_FIRST_COLUMNS = {
    "verdict": "VARCHAR(7)",
    "score": "DOUBLE",
    "graham": "DOUBLE",
    "robinson": "DOUBLE",
    "error": "TEXT",
    "model": "VARCHAR(255) NOT NULL",
    "moderator_round": "INTEGER NOT NULL",
    "moderator_digest": "BIGINT NOT NULL",  # of the text that was scored
}
# Added to a table that lacks them, so each must allow NULL.
_LATER_COLUMNS = {
    "decision": "VARCHAR(7)",
    "categories": "VARCHAR(255)",
    "policy": "TEXT",
    "moderator_wording": "BIGINT",  # a digest of the title and name
    "moderator_status": "VARCHAR(7)",
}
_HEAD = "head"


class VerdictRow(NamedTuple):
    id: int | str
    model: str
    moderator_digest: int
    moderator_wording: int
    moderator_status: str | None
    policy: str
    verdict: str | None = None
    decision: str | None = None
    score: float | None = None
    graham: float | None = None
    robinson: float | None = None
    categories: str | None = None  # with commas between, as MySQL's FIND_IN_SET takes them
    error: str | None = None


class LastScored(NamedTuple):
    """How a row was when it got its verdict."""

    is_current: bool  # the verdict is of this round
    text_digest: int
    wording_digest: int | None
    status: Status | None


class Page(msgspec.Struct):
    """The rows after one key, which names the page."""

    through: int | str | None  # None for the last page, which has no end
    is_binary: bool = False  # then `through` is in hexadecimal
    digest: str = ""
    since: float = 0  # when it first had this digest
    read_at: float = 0  # when its texts were last read

    @classmethod
    def ending(cls, key: Key | None, digest: str = "", since: float = 0, read_at: float = 0) -> "Page":
        return cls(key.hex() if isinstance(key, bytes) else key, isinstance(key, bytes), digest, since, read_at)

    @property
    def end(self) -> Key | None:
        return bytes.fromhex(str(self.through)) if self.is_binary else self.through


class VerdictTableHead(msgspec.Struct):
    """What a table of verdicts is of."""

    site: str
    origin: str  # the forum's table and its key
    reading: str  # all that decides which text a row gives
    judge: str = ""  # the model, settings and policy
    round: int = 1  # a verdict of an earlier round is due again
    rows: int = 0  # in the table of verdicts
    version: int = FORMAT_VERSION


class VerdictTable:
    def __init__(self, store: Store, name: str, integer_ids: bool) -> None:
        # MySQL's connector takes ? and %s for placeholders even in a quoted name.
        if name.lower().startswith("moderator_") or {"?", "%"} & set(name) or not 0 < len(name) <= 64:
            raise ForumError(
                f"cannot keep verdicts in {name!r}: the name must have 1 to 64 characters, with no ? or %,"
                " and must not start with moderator_"
            )
        self._store, self._db, self.name, self._table = store, store.db, name, quoted(checked_name(name))
        self._integer_ids = integer_ids
        self._positions = f"verdicts:{name}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(self._db.lock(f"into-{xxh3_64_hexdigest(encode(self.name.lower()))}", wait=False))
            except BusyError:
                raise BusyError(f"another run is scoring into {self.name!r} in {self._db.name}") from None
            yield

    def start(self, wanted: VerdictTableHead, named: bool, everything: bool) -> None:
        """Create the table, or make sure that it is this site's. A site `named` by the user may have moved."""
        saved = self._store.positions.get(self._positions, _HEAD)
        if saved and saved["version"] > FORMAT_VERSION:
            raise ModeratorError(f"the table {self.name!r} was written by a newer release: upgrade moderator")
        head = msgspec.convert(saved, VerdictTableHead) if saved else None
        is_same = head is not None and head.site == wanted.site and (named or head.origin == wanted.origin)
        exists = self._db.has_table(self.name)
        if exists and (head is None or not {"id", *_FIRST_COLUMNS} <= columns_of(self._db, self.name).keys()):
            raise ForumError(f"{self._db.name} has a table {self.name!r} that moderator did not make: choose another")
        if exists and head and not is_same:
            raise ForumError(
                f"the table {self.name!r} holds the verdicts of {head.origin}, as site {head.site!r}: choose another,"
                " or if this is the same forum, give that name with --site"
            )
        if not named and not is_same and self._store.posts.has_site(wanted.site):
            raise ForumError(f"the store has other posts of a site {wanted.site!r}: name this one with --site")
        self._head = wanted
        if exists and head:
            is_stale = (head.origin, head.reading, head.judge) != (wanted.origin, wanted.reading, wanted.judge)
            wanted.round = head.round + (everything or is_stale)
            [(wanted.rows,)] = self._db.query(f"SELECT COUNT(*) FROM {self._table}")
            self._add_later_columns()
        if wanted != head or not exists:  # a new round, or someone has deleted verdicts: no page can be passed over
            with self._db.transaction():
                if exists and head and head.reading != wanted.reading:  # the rows have not changed, but their meaning
                    self._db.query(f"UPDATE {self._table} SET moderator_wording = NULL, moderator_status = NULL")
                self._store.positions.clear(self._positions)
                self._store.positions.save(self._positions, {_HEAD: wanted})
        if not exists:
            self._create()
        self._store.decisions.register(self.name, wanted.site, self._integer_ids)

    def _add_later_columns(self) -> None:
        present = columns_of(self._db, self.name)
        for column, kind in _LATER_COLUMNS.items():
            if column not in present:
                self._db.query(f"ALTER TABLE {self._table} ADD COLUMN {column} {kind}")

    def _create(self) -> None:
        is_sqlite = isinstance(self._db, SQLite)
        integer, string = ("INTEGER", "TEXT") if is_sqlite else ("BIGINT", "VARBINARY(2048)")
        columns = ", ".join(f"{name} {kind}" for name, kind in (_FIRST_COLUMNS | _LATER_COLUMNS).items())
        self._db.query(
            f"CREATE TABLE {self._table} (id {integer if self._integer_ids else string} PRIMARY KEY, {columns})"
            + ("" if is_sqlite else " ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4")
        )

    def page(self, after: Key | None) -> Page | None:
        saved = self._store.positions.get(self._positions, _page_name(after))
        return msgspec.convert(saved, Page) if saved else None

    def last_scored(self, keys: Sequence[Key]) -> dict[str, LastScored]:
        """By id, for the rows that have a verdict."""
        columns = "id, moderator_round, moderator_digest, moderator_wording, moderator_status"
        rows = self._db.among(f"SELECT {columns} FROM {self._table} WHERE id IN (...)", map(stored_id, keys))
        return {
            id_of(id_): LastScored(round_ == self._head.round, text, wording, status and Status(status))
            for id_, round_, text, wording, status in rows
        }

    def passed(self, site: str, keys: Sequence[Key]) -> dict[str, float]:
        """The scores of those whose verdict is `ok`, by id. It needs no `start`."""
        head = self._store.positions.get(self._positions, _HEAD)
        if not (head and head["site"] == site and self._db.has_table(self.name)):
            return {}
        sql = f"SELECT id, score FROM {self._table} WHERE verdict = 'ok' AND id IN (...)"
        return {id_of(id_): score for id_, score in self._db.among(sql, map(stored_id, keys))}

    def save(self, verdicts: Sequence[VerdictRow], replaced: Sequence[Key], pages: Mapping[Key | None, Page]) -> None:
        """`replaced` are the keys of the rows whose verdicts go, whether or not they get another."""
        with self._db.transaction():
            self._db.among(f"DELETE FROM {self._table} WHERE id IN (...)", map(stored_id, replaced))
            rows: list[Row] = [(*row, self._head.round) for row in verdicts]
            self._db.insert(self._table, ", ".join([*VerdictRow._fields, "moderator_round"]), rows)
            self._head.rows += len(verdicts) - len(replaced)
            positions = {_page_name(after): page for after, page in pages.items()}
            self._store.positions.save(self._positions, {**positions, _HEAD: self._head})


def _page_name(after: Key | None) -> str:
    return xxh3_128_hexdigest(repr(after).encode())


def stored_id(key: Key) -> int | str:
    if isinstance(key, int) and key >= 2**63:
        raise ForumError(f"the id {key} is too large for a table of verdicts")
    return key if isinstance(key, int) else id_of(key)
