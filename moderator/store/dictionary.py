"""The dictionary: for each clue, how many labelled posts hold it.

An update first stages the posts to add and subtract. It then applies their difference in order of key, so that each
page of a huge table is written once, in short transactions that record the key reached. Last, it marks the posts as
counted. Killed at any point, it resumes from what is staged.

A second, sparse table counts the harmful posts whose labels name each category. It changes in the last step, in the
same transactions that mark the posts.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from moderator.arrays import Int32s, Ints
from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.clues.reader import ClueSettings
from moderator.errors import ModeratorError
from moderator.post import Label, taught_text
from moderator.store import clue_table
from moderator.store.database import Database, chunks
from moderator.store.labels import JUDGED_TEXT, JUDGED_TITLE, TEACHES
from moderator.store.queue import Queue
from moderator.store.records import (
    CATEGORY_CODES,
    LABEL_CODES,
    LABELS,
    SOURCES,
    CountedPost,
    decode_categories,
    decode_optional,
)

CountPosts = Callable[[Sequence[str], Sequence[Label], ClueSettings], Counts]
Report = Callable[[str], None]

# Each takes well under a second, so that labelling goes on meanwhile.
ROWS_PER_TRANSACTION = 50_000
POSTS_PER_TRANSACTION = 4000

_SUBTRACTING, _COUNTED, _ADDING = -1, 0, 1  # the column `step` of a counted post
_LAST_KEY = 2**63 - 1
_LABELLED = f"moderator_posts p JOIN moderator_labels l ON l.number = p.entry AND {TEACHES}"
_NAMING = f"label = {LABEL_CODES[Label.HARMFUL]} AND categories <> X''"
_KEPT = "post, entry, site, id, text, title, label, source, author, time, batch, categories, allowed"


class _Tables(NamedTuple):
    clues: str
    counted: str
    state: str
    categories: str


# The tables in use; those of a full build, which then take their place; and those that have just been replaced.
_LIVE, _NEXT, _OLD = (
    _Tables(*(f"moderator_{prefix}{name}" for name in ("dictionary", "counted", "counting", "category_counts")))
    for prefix in ("", "next_", "old_")
)


class DictionaryState(NamedTuple):
    fingerprint: str
    settings: ClueSettings
    revision: str  # changes whenever the counted posts, or their labels' sources, do
    reached: int | None  # in the middle of an update: the last key whose numbers have been written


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


class CategoryCounts(NamedTuple):
    """Of the harmful posts whose labels name one category."""

    keys: Ints  # (n_clues,), sorted
    holding: Int32s  # (n_clues,), the number of those posts that hold each clue


class Check(NamedTuple):
    clues: int
    wrong: int


class Dictionary:
    def __init__(self, db: Database, queue: Queue) -> None:
        self._db, self._queue = db, queue

    def state(self) -> DictionaryState | None:
        """None until the dictionary has been built."""
        return self._state(_LIVE)

    def built_state(self) -> DictionaryState:
        """The state of a dictionary whose keys this release can make."""
        state = self.state()
        if state is None:
            raise ModeratorError(f"{self._db.name} has no dictionary yet: `moderator retrain` builds it")
        if state.fingerprint != state.settings.fingerprint():
            raise ModeratorError(f"another release counted {self._db.name}: `moderator retrain` recounts it")
        return state

    def _state(self, tables: _Tables) -> DictionaryState | None:
        for row in self._db.query(f"SELECT fingerprint, settings, revision, reached FROM {tables.state}"):
            return DictionaryState(
                row[0].decode(), msgspec.json.decode(row[1], type=ClueSettings), row[2].decode(), row[3]
            )
        return None

    def backlog(self) -> Backlog:
        return self._backlog(_LIVE)

    def _backlog(self, tables: _Tables) -> Backlog:
        with self._db.snapshot():
            due = self._db.query(
                f"SELECT p.number, c.post FROM {_LABELLED}"
                f" LEFT JOIN {tables.counted} c ON c.step = {_COUNTED} AND c.post = p.number"
                f" WHERE c.post IS NULL OR c.entry <> p.entry OR c.text <> {JUDGED_TEXT}"
                f" OR COALESCE(c.title, X'') <> {JUDGED_TITLE}"
            )
            removed = self._db.query(
                f"SELECT c.post FROM {tables.counted} c LEFT JOIN moderator_posts p ON p.number = c.post"
                " LEFT JOIN moderator_labels l ON l.number = p.entry"
                f" WHERE c.step <= {_COUNTED} AND (l.number IS NULL OR NOT ({TEACHES}))"
            )
        new = sorted(post for post, counted in due if counted is None)
        return Backlog(new, [post for post, counted in due if counted is not None], [post for (post,) in removed])

    def update(
        self,
        settings: ClueSettings,
        *,
        rebuild: bool = False,
        count: CountPosts = count_posts,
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
                    f"INSERT INTO {tables.counted} (step, {_KEPT}) SELECT {_ADDING}, p.number, p.entry, p.site, p.id,"
                    f" {JUDGED_TEXT}, {JUDGED_TITLE}, l.label, l.source, l.author, l.time, l.batch, l.categories,"
                    f" l.allowed FROM {_LABELLED}"
                    " WHERE p.number IN (...)",
                    posts,
                )

    def _recount(self, tables: _Tables, step: int, settings: ClueSettings, count: CountPosts = count_posts) -> Counts:
        rows = self._db.query(f"SELECT text, title, label FROM {tables.counted} WHERE step = ?", [step])
        texts = [taught_text(text.decode(), decode_optional(title)) for text, title, _ in rows]
        return count(texts, [LABELS[row[2]] for row in rows], settings)

    def _named(self, tables: _Tables, condition: str, posts: Sequence[int] | None = None) -> dict[str, list[str]]:
        """By category, the texts of the harmful posts that name it, among the rows that meet `condition`."""
        sql = f"SELECT text, title, categories FROM {tables.counted} WHERE {condition} AND {_NAMING}"
        texts = defaultdict(list)
        for text, title, names in (
            self._db.query(sql) if posts is None else self._db.among(f"{sql} AND post IN (...)", posts)
        ):
            for name in decode_categories(names):
                texts[name].append(taught_text(text.decode(), decode_optional(title)))
        return texts

    def _apply_staged(
        self, tables: _Tables, count: CountPosts = count_posts, report: Report = lambda _: None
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
        for step, posts, statement in (
            (_SUBTRACTING, subtracting, f"DELETE FROM {tables.counted}"),
            (_ADDING, adding, f"UPDATE {tables.counted} SET step = {_COUNTED}"),
        ):
            for some in chunks(posts, POSTS_PER_TRANSACTION):
                by_category = _count_each(self._named(tables, f"step = {step}", some), state.settings)
                with db.transaction():
                    db.among(f"{statement} WHERE step = {step} AND post IN (...)", some)
                    for name, (keys, holding) in by_category.items():
                        clue_table.add_category(db, tables.categories, CATEGORY_CODES.index(name), keys, step * holding)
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
        sample = self._queue.random_sample()
        return [
            CountedPost(
                site.decode(),
                id.decode(),
                taught_text(text.decode(), decode_optional(title)),
                LABELS[label],
                SOURCES[source],
                by.decode(),
                time,
                batch.decode(),
                entry,
                decode_categories(categories),
                decode_categories(allowed),
                post in sample,
            )
            for post, entry, site, id, text, title, label, source, by, time, batch, categories, allowed in rows
        ]

    def posts_by_category(self) -> dict[str, int]:
        """The number of counted harmful posts that name each category, for those that any names."""
        sql = f"SELECT categories, COUNT(*) FROM {_LIVE.counted} WHERE step <= {_COUNTED} AND {_NAMING} GROUP BY 1"
        totals = dict.fromkeys(CATEGORY_CODES, 0)
        for names, posts in self._db.query(sql):
            for name in decode_categories(names):
                totals[name] += posts
        return {name: posts for name, posts in totals.items() if posts}

    def _read_category(self, name: str) -> CategoryCounts:
        keys, holding = clue_table.read(self._db, _LIVE.categories, CATEGORY_CODES.index(name))
        return CategoryCounts(keys, holding[0])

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

    def lookup_categories(self, key: int) -> dict[str, int]:
        """For each category that has any, the number of its posts that hold the clue."""
        sql = f"SELECT category, posts FROM {_LIVE.categories} WHERE clue = ? AND category IN (...) ORDER BY category"
        return {CATEGORY_CODES[code]: posts for code, posts in self._db.among(sql, range(len(CATEGORY_CODES)), [key])}

    def check(self) -> Check:
        """Compare the table with a recount. Allows for an update that is running, or was killed."""
        with self._db.snapshot():
            state = self.built_state()
            counted, added, subtracted = (
                self._recount(_LIVE, step, state.settings) for step in (_COUNTED, _ADDING, _SUBTRACTING)
            )
            table = Counts(*clue_table.read(self._db, _LIVE.clues), counted.posts)
            recounted = _count_each(self._named(_LIVE, f"step <= {_COUNTED}"), state.settings)
            wrong = sum(_differing(self._read_category(name), recounted.get(name)) for name in CATEGORY_CODES)
        added = _part(added, slice(_applied(added, state)))
        subtracted = _part(subtracted, slice(_applied(subtracted, state), None))
        difference = add_counts([counted, added, subtracted, -table])
        return Check(len(table), wrong + len(difference) + int(np.count_nonzero(~table.holding.any(0))))


def _count_each(texts: dict[str, list[str]], settings: ClueSettings) -> dict[str, CategoryCounts]:
    counted = {name: count_posts(some, [Label.HARMFUL] * len(some), settings) for name, some in texts.items()}
    return {name: CategoryCounts(counts.keys, counts.holding[0]) for name, counts in counted.items()}


def _differing(stored: CategoryCounts, recounted: CategoryCounts | None) -> int:
    """The number of clues that are in only one of the two, or have different counts."""
    if recounted is None:
        return len(stored.keys)
    shared, one, other = np.intersect1d(stored.keys, recounted.keys, assume_unique=True, return_indices=True)
    unequal = int(np.count_nonzero(stored.holding[one] != recounted.holding[other]))
    return len(stored.keys) + len(recounted.keys) - 2 * len(shared) + unequal


def _applied(counts: Counts, state: DictionaryState) -> int:
    """How many of these clues an unfinished update has already written."""
    return 0 if state.reached is None else int(counts.keys.searchsorted(state.reached, "right"))


def _part(counts: Counts, part: slice) -> Counts:
    return Counts(counts.keys[part], counts.holding[:, part], counts.posts)


def _new_revision() -> bytes:
    return secrets.token_hex(8).encode()
