"""The dictionary: for each clue, how many labelled posts hold it.

An update first stages the posts to add and subtract. It then applies their difference in order of key, so that each
page of a huge table is written once, in short transactions that record the key reached. Last, it marks the posts as
counted. Killed at any point, it resumes from what is staged.
"""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from moderator.arrays import Ints
from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.clues.reader import ClueSettings
from moderator.errors import ModeratorError
from moderator.post import Label
from moderator.store import clue_table
from moderator.store.database import Database, chunks
from moderator.store.records import LABELS, SOURCES, CountedPost

Counter = Callable[[Sequence[str], Sequence[Label], ClueSettings], Counts]
Report = Callable[[str], None]

ROWS_PER_TRANSACTION = 50_000
POSTS_PER_TRANSACTION = 4000

_SUBTRACTING, _COUNTED, _ADDING = -1, 0, 1
_LAST_KEY = 2**63 - 1
_TEXT = "COALESCE(l.text, p.text)"
_LABELLED = "moderator_posts p JOIN moderator_labels l ON l.number = p.entry"
_KEPT = "entry, site, id, text, label, source, author, time, batch"


class _Tables(NamedTuple):
    clues: str
    counted: str
    state: str


_LIVE, _NEXT, _OLD = (
    _Tables(*(f"moderator_{prefix}{name}" for name in ("dictionary", "counted", "counting")))
    for prefix in ("", "next_", "old_")
)


class State(NamedTuple):
    fingerprint: str
    settings: ClueSettings
    revision: str  # changes whenever the counted posts, or their labels' sources, do
    reached: int | None  # not None in the middle of an update


class Backlog(NamedTuple):
    """Labelled posts that the dictionary has yet to catch up with, by number."""

    new: list[int]
    changed: list[int]  # edited or relabelled
    removed: list[int]  # deleted, or no longer labelled

    @property
    def size(self) -> int:
        return len(self.new) + len(self.changed) + len(self.removed)


class Update(NamedTuple):
    new: int
    changed: int
    removed: int
    rebuilt: bool
    revision: str
    counts: Counts | None  # after a full build, all that the table holds


class Contents(NamedTuple):
    counts: Counts
    posts: list[CountedPost]
    revision: str


class Check(NamedTuple):
    clues: int
    wrong: int


class Dictionary:
    def __init__(self, db: Database) -> None:
        self._db = db

    def state(self) -> State | None:
        """None until the dictionary has been built."""
        return self._state(_LIVE)

    def built_state(self) -> State:
        """The state of a dictionary whose keys this release can make."""
        state = self.state()
        if state is None:
            raise ModeratorError(f"{self._db.name} has no dictionary yet: `moderator retrain` builds it")
        if state.fingerprint != state.settings.fingerprint():
            raise ModeratorError(f"another release counted {self._db.name}: `moderator retrain` recounts it")
        return state

    def _state(self, tables: _Tables) -> State | None:
        for row in self._db.query(f"SELECT fingerprint, settings, revision, reached FROM {tables.state}"):
            return State(row[0].decode(), msgspec.json.decode(row[1], type=ClueSettings), row[2].decode(), row[3])
        return None

    def backlog(self) -> Backlog:
        return self._backlog(_LIVE)

    def _backlog(self, tables: _Tables) -> Backlog:
        with self._db.snapshot():
            due = self._db.query(
                f"SELECT p.number, c.post FROM {_LABELLED}"
                f" LEFT JOIN {tables.counted} c ON c.step = {_COUNTED} AND c.post = p.number"
                f" WHERE c.post IS NULL OR c.entry <> p.entry OR c.text <> {_TEXT}"
            )
            removed = self._db.query(
                f"SELECT c.post FROM {tables.counted} c LEFT JOIN moderator_posts p ON p.number = c.post"
                f" WHERE c.step <= {_COUNTED} AND p.entry IS NULL"
            )
        new = sorted(post for post, counted in due if counted is None)
        return Backlog(new, [post for post, counted in due if counted is not None], [post for (post,) in removed])

    def update(
        self,
        settings: ClueSettings,
        *,
        rebuild: bool = False,
        count: Counter = count_posts,
        report: Report = lambda _: None,
    ) -> Update:
        """Count what is new, edited, relabelled or removed; or everything, if the clues are of another kind.

        Takes the run lock, unless the caller holds it. `count` can spread the counting over processes or machines.
        """
        db = self._db
        with db.lock("run", wait=False):
            self._drop(_NEXT, _OLD)
            rebuild = rebuild or not db.query(
                f"SELECT 1 FROM {_LIVE.state} WHERE fingerprint = ?", [settings.fingerprint().encode()]
            )
            tables = _NEXT if rebuild else _LIVE
            if rebuild:
                for table, original in zip(_NEXT, _LIVE, strict=True):
                    db.create_like(table, original)
                with db.transaction():
                    row = settings.fingerprint().encode(), msgspec.json.encode(settings), _new_revision()
                    db.insert(_NEXT.state, "fingerprint, settings, revision", [row])
            self._apply_staged(tables, count, report)
            backlog = self._backlog(tables)
            self._stage(tables, backlog)
            change = self._apply_staged(tables, count, report)
            if rebuild:
                db.rename(dict(zip(_LIVE + _NEXT, _OLD + _LIVE, strict=True)))
                self._drop(_OLD)
            new, changed, removed = map(len, backlog)
            return Update(new, changed, removed, rebuild, self.built_state().revision, change if rebuild else None)

    def purge(self) -> None:
        """Subtract the posts that have left the store, and drop every copy of their text. Needs the run lock."""
        self._drop(_NEXT, _OLD)
        state = self.state()
        if state is None:
            return
        if state.fingerprint != state.settings.fingerprint():  # their keys can no longer be made
            self.update(state.settings)
            return
        self._apply_staged(_LIVE)
        self._stage(_LIVE, Backlog([], [], self.backlog().removed))
        self._apply_staged(_LIVE)

    def _drop(self, *groups: _Tables) -> None:
        for tables in groups:
            for table in filter(self._db.has_table, tables):
                self._db.query(f"DROP TABLE {table}")

    def _stage(self, tables: _Tables, backlog: Backlog) -> None:
        db = self._db
        for posts in chunks(backlog.new + backlog.changed + backlog.removed, POSTS_PER_TRANSACTION):
            with db.transaction():
                db.among(f"UPDATE {tables.counted} SET step = {_SUBTRACTING} WHERE step = 0 AND post IN (...)", posts)
                db.among(
                    f"INSERT INTO {tables.counted} (post, step, {_KEPT}) SELECT p.number, {_ADDING}, p.entry, p.site,"
                    f" p.id, {_TEXT}, l.label, l.source, l.author, l.time, l.batch FROM {_LABELLED}"
                    " WHERE p.number IN (...)",
                    posts,
                )

    def _recount(self, tables: _Tables, step: int, settings: ClueSettings, count: Counter = count_posts) -> Counts:
        rows = self._db.query(f"SELECT text, label FROM {tables.counted} WHERE step = ?", [step])
        return count([text.decode() for text, _ in rows], [LABELS[label] for _, label in rows], settings)

    def _apply_staged(
        self, tables: _Tables, count: Counter = count_posts, report: Report = lambda _: None
    ) -> Counts | None:
        db, state = self._db, self._state(tables)
        assert state
        adding, subtracting = (
            [post for (post,) in db.query(f"SELECT post FROM {tables.counted} WHERE step = ?", [step])]
            for step in (_ADDING, _SUBTRACTING)
        )
        if not adding and not subtracting and state.reached is None:
            return None
        report(f"Counting the clues of {len(adding) + len(subtracting):,} posts")
        change = self._recount(tables, _ADDING, state.settings, count)
        if subtracting:
            change = add_counts([change, -self._recount(tables, _SUBTRACTING, state.settings, count)])
        for start in range(_applied(change, state), len(change), ROWS_PER_TRANSACTION):
            report(f"Writing the dictionary: {start:,} of {len(change):,} clues")
            part = slice(start, start + ROWS_PER_TRANSACTION)
            with db.transaction():
                clue_table.add(db, tables.clues, change.keys[part], change.holding[:, part], all_new=tables is _NEXT)
                db.query(f"UPDATE {tables.state} SET reached = ?", [int(change.keys[part][-1])])
        with db.transaction():
            db.query(f"UPDATE {tables.state} SET reached = ?, revision = ?", [_LAST_KEY, _new_revision()])
        for posts, statement in (
            (subtracting, f"DELETE FROM {tables.counted} WHERE step = {_SUBTRACTING}"),
            (adding, f"UPDATE {tables.counted} SET step = {_COUNTED} WHERE step = {_ADDING}"),
        ):
            for some in chunks(posts, POSTS_PER_TRANSACTION):
                with db.transaction():
                    db.among(f"{statement} AND post IN (...)", some)
        with db.transaction():
            db.query(f"UPDATE {tables.state} SET reached = NULL")
        return change

    def read(self, update: Update | None = None) -> Contents:
        """The whole table, and exactly the posts that it counts. What `update` has just built is not read back."""
        db = self._db
        with db.snapshot():
            state = self.built_state()
            if state.reached is not None:
                raise ModeratorError(f"the dictionary in {db.name} is being updated: `moderator retrain` finishes that")
            counts = update.counts if update and update.revision == state.revision else None
            counts = counts or Counts(*clue_table.read(db, _LIVE.clues), self._totals())
            return Contents(counts, self.counted_posts(), state.revision)

    def counted_posts(self) -> list[CountedPost]:
        rows = self._db.query(f"SELECT {_KEPT} FROM {_LIVE.counted} WHERE step <= {_COUNTED} ORDER BY step, post")
        return [
            CountedPost(
                site.decode(),
                id.decode(),
                text.decode(),
                LABELS[label],
                SOURCES[source],
                by.decode(),
                time,
                batch.decode(),
            )
            for _, site, id, text, label, source, by, time, batch in rows
        ]

    def posts_by_label(self) -> dict[Label, int]:
        sql = f"SELECT label, COUNT(*) FROM {_LIVE.counted} WHERE step <= {_COUNTED} GROUP BY label"
        found: dict[int, int] = dict(self._db.query(sql))
        return {label: found.get(code, 0) for code, label in enumerate(LABELS)}

    def _totals(self) -> Ints:
        return np.array(list(self.posts_by_label().values()), np.int64)

    def size(self) -> int:
        return int(self._db.query(f"SELECT COUNT(*) FROM {_LIVE.clues}")[0][0])

    def lookup(self, key: int) -> dict[Label, int]:
        rows = self._db.query(f"SELECT harmful, harmless, unsure FROM {_LIVE.clues} WHERE clue = ?", [key])
        return dict(zip(LABELS, rows[0] if rows else (0, 0, 0), strict=True))

    def check(self) -> Check:
        """Compare the table with a recount. Allows for an update that is running, or was killed."""
        with self._db.snapshot():
            state = self.built_state()
            counted, added, subtracted = (
                self._recount(_LIVE, step, state.settings) for step in (_COUNTED, _ADDING, _SUBTRACTING)
            )
            table = Counts(*clue_table.read(self._db, _LIVE.clues), counted.posts)
        added = _part(added, slice(_applied(added, state)))
        subtracted = _part(subtracted, slice(_applied(subtracted, state), None))
        difference = add_counts([counted, added, subtracted, -table])
        return Check(len(table), len(difference) + int(np.count_nonzero(~table.holding.any(0))))


def _applied(counts: Counts, state: State) -> int:
    """How many of these clues an unfinished update has already written."""
    return 0 if state.reached is None else int(counts.keys.searchsorted(state.reached, "right"))


def _part(counts: Counts, part: slice) -> Counts:
    return Counts(counts.keys[part], counts.holding[:, part], counts.posts)


def _new_revision() -> bytes:
    return secrets.token_hex(8).encode()
