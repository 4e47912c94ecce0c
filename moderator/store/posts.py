"""Saving, finding and removing posts."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from crawler.names import without_addresses
from moderator.errors import ModeratorError
from moderator.post import Label, LabelSource, Post, member_id, taught_text
from moderator.store.database import Database, Row
from moderator.store.edits import Edits
from moderator.store.labels import Labels
from moderator.store.positions import Positions
from moderator.store.records import (
    HUMAN_SOURCES,
    LABELS,
    SOURCES,
    Annotation,
    Batch,
    StoredPost,
    decode_categories,
    decode_optional,
    decode_scores,
    encode,
    encode_name,
    now,
    storage_fault,
)
from moderator.store.schema import take_numbers
from moderator.verdicts import VERDICTS

# In every query here and in queue.py, `p` is a post, `l` its label in force, and `s` its verdict.
_COLUMNS = """p.number, p.site, p.id, p.text, p.link, p.time, p.title, p.name, p.author, p.board, p.deleted,
    p.arrived, p.revised, p.policy, p.queued, p.flood,
    p.entry, l.label, l.source, l.author, l.time, l.categories, l.text IS NOT NULL, l.follows IS NOT NULL,
    s.score, s.verdict, s.categories, s.policy, s.model"""
_SELECT = f"""SELECT {_COLUMNS} FROM moderator_posts p
    LEFT JOIN moderator_labels l ON l.number = p.entry LEFT JOIN moderator_scores s ON s.post = p.number"""
_FIELDS = "text", "title", "name", "author", "board", "link", "time"  # the first three are the wording
_POSTS_PER_PAGE = 2000  # enough to score at full speed, and few enough for a short transaction

# A post that we hid looks deleted to a crawler, and must stay so that it can be restored.
_ABANDONED = f"""SELECT number FROM moderator_posts p WHERE deleted = 1
    AND NOT EXISTS (SELECT 1 FROM moderator_labels l WHERE l.number = p.entry AND l.source IN {HUMAN_SOURCES})
    AND NOT EXISTS (SELECT 1 FROM moderator_actions a WHERE a.post = p.number AND a.live = 1)
    AND number IN (...)"""
# The tables with a column `post`, whose rows go when the post is erased.
_DEPENDENT_TABLES = "labels", "scores", "earlier", "actions", "alerts"


class UnknownPostError(ModeratorError):
    """The store has no post with this id."""


class AmbiguousPostError(ModeratorError):
    """Several sites have a post with this id."""

    def __init__(self, id: str, sites: Sequence[str]) -> None:
        super().__init__(f"the id {id[:80]!r} is ambiguous: choose one of the sites {', '.join(sites)} with --site")
        self.id, self.sites = id, sites


def _stored_post(row: Row) -> StoredPost:
    """From a row of _COLUMNS. It runs for every post in the store, so it calls as little as it can."""
    number, site, id, text, link, time, title, name, author, board, deleted = row[:11]
    arrived, revised, named_policy, queued, flood = row[11:16]
    entry, label, source, labeller, labelled_at, named, edited, copied = row[16:24]
    score, verdict, categories, policy, model = row[24:]
    is_labelled, is_scored = label is not None, verdict is not None
    return StoredPost(
        number,
        site.decode(),
        id.decode(),
        text.decode(),
        link.decode() if link else None,
        time,
        title.decode() if title else None,
        name.decode() if name else None,
        author.decode() if author else None,
        board.decode() if board else None,
        deleted == 1,
        arrived,
        revised,
        named_policy.decode() if named_policy else None,
        queued,
        flood,
        entry,
        LABELS[label] if is_labelled else None,
        SOURCES[source] if is_labelled else None,
        labeller.decode() if is_labelled else None,
        labelled_at,
        decode_categories(named) if named else (),
        edited == 1,
        copied == 1,
        score,
        VERDICTS[verdict] if is_scored else None,
        decode_scores(categories) if categories else {},
        policy.decode() if policy else None,
        model.decode() if is_scored else None,
    )


def _encoded(post: Post) -> Row:
    """The values of _FIELDS."""
    return (
        encode(post.text),
        encode(post.title) if post.title else b"",
        encode(post.name) if post.name else b"",
        encode(post.author) if post.author and member_id(post.author) else None,
        encode(post.board) if post.board else None,
        encode(post.link) if post.link else None,
        post.time,
    )


def _forgotten_digest(site: bytes, id: bytes) -> bytes:
    return hashlib.sha256(b"%d:%b%b" % (len(site), site, id)).hexdigest()[:32].encode()


@dataclass
class Saved:
    added: int = 0
    edited: int = 0
    relabelled: int = 0  # posts stored before that got a new label from the batch
    labelled: int = 0  # those, and new posts with a label
    unchanged: int = 0
    deleted: int = 0  # gone, or marked as deleted and kept for their label
    forgotten: int = 0  # not saved, because they were forgotten earlier
    refused: dict[str, str] = field(default_factory=dict)  # ids that were not saved, and why
    numbers: dict[str, int] = field(default_factory=dict)  # of every post given that the store now holds
    changed: set[int] = field(default_factory=set)  # the numbers of the edited and the relabelled posts


class Posts:
    def __init__(self, db: Database, labels: Labels, edits: Edits, positions: Positions) -> None:
        self._db, self._labels, self._edits, self._positions = db, labels, edits, positions

    def save(
        self,
        site: str,
        posts: Mapping[str, Post] | None = None,
        *,
        labels: Mapping[str, Label | Annotation | None] | None = None,
        batch: Batch | None = None,
        deleted: Iterable[str] = (),
        positions: Mapping[str, Any] | None = None,
        partial: bool = False,
    ) -> Saved:
        """Save new and edited posts by id, the ids that the forum has deleted, and positions, in one transaction.

        `labels` are for these posts, and belong to `batch`, by default a board's. An id with None gets no new label.
        `partial` says that the posts come from a file or with a label, not from the forum as it now is: then a
        missing title or name is not an edit, and a post that the forum has deleted stays marked so.
        """
        saved, name = Saved(), encode_name(site, "a site")
        incoming = {}
        for id, post in (posts or {}).items():
            if fault := storage_fault(id, post):
                saved.refused[id] = fault
            else:
                incoming[encode(id)] = id, replace(post, name=without_addresses(post.name)) if post.name else post
        given = {id: Annotation.of(label) for id, label in (labels or {}).items() if label}
        batch = batch or Batch.start(LabelSource.BOARD, site)
        with self._db.transaction():
            stored = self._by_id(name, incoming, f"number, deleted, {', '.join(_FIELDS)}")
            self._add(name, {key: new for key, new in incoming.items() if key not in stored}, given, batch, saved)
            self._update([(*incoming[key], row) for key, row in stored.items()], given, batch, partial, saved)
            self._note_boards(name, {post.board for _, post in incoming.values()})
            gone = self._by_id(name, map(encode, deleted), "number, deleted").values()
            saved.deleted = sum(not already for _, already in gone)
            self.mark_deleted([number for number, _ in gone])
            self._positions.save(site, positions or {})
        return saved

    def _note_boards(self, site: bytes, boards: Iterable[str | None]) -> None:
        names = {encode(board or "") for board in boards}
        known = self._db.among("SELECT board FROM moderator_boards WHERE site = ? AND board IN (...)", names, [site])
        new = names.difference(bytes(board) for (board,) in known)
        self._db.insert("moderator_boards", "site, board", [(site, board) for board in new])

    def boards(self) -> dict[str, list[str]]:
        """Every site that has had a stored post, with its boards."""
        found: dict[str, list[str]] = {}
        for site, board in self._db.query("SELECT site, board FROM moderator_boards ORDER BY site, board"):
            found.setdefault(site.decode(), []).extend([board.decode()] if board else [])
        return found

    def _by_id(self, site: bytes, ids: Iterable[bytes], columns: str) -> dict[bytes, Row]:
        sql = f"SELECT id, {columns} FROM moderator_posts WHERE site = ? AND id IN (...)"
        return {bytes(row[0]): row[1:] for row in self._db.among(sql, sorted(ids), [site])}

    def _add(
        self,
        site: bytes,
        posts: dict[bytes, tuple[str, Post]],
        given: dict[str, Annotation],
        batch: Batch,
        saved: Saved,
    ) -> None:
        if posts and self._db.query("SELECT 1 FROM moderator_forgotten LIMIT 1"):
            keys = {_forgotten_digest(site, key): key for key in posts}
            for (digest,) in self._db.among("SELECT digest FROM moderator_forgotten WHERE digest IN (...)", keys):
                del posts[keys[bytes(digest)]]
                saved.forgotten += 1
        numbers = dict(zip([id for id, _ in posts.values()], take_numbers(self._db, len(posts)), strict=True))
        time, labelled = now(), [id for id in numbers if id in given]
        recorded = self._labels.record(batch, [(numbers[id], given[id], time) for id in labelled])
        entries = dict(zip(labelled, recorded, strict=True))
        rows = [(numbers[id], site, key, entries.get(id), time, *_encoded(post)) for key, (id, post) in posts.items()]
        self._db.insert("moderator_posts", f"number, site, id, entry, arrived, {', '.join(_FIELDS)}", rows)
        saved.added, saved.labelled, saved.numbers = len(rows), len(labelled), numbers

    def _update(
        self,
        posts: list[tuple[str, Post, Row]],
        given: dict[str, Annotation],
        batch: Batch,
        partial: bool,
        saved: Saved,
    ) -> None:
        rows, edited, completed = [], {}, []
        for id, post, (number, deleted, *old) in posts:
            saved.numbers[id] = number
            new = list(_encoded(post))
            if new == old and not deleted:
                continue
            new = [before if value is None else value for value, before in zip(new, old, strict=True)]
            if partial:
                new[1:3] = new[1] or old[1], new[2] or old[2]
            if new != old or (deleted and not partial):
                rows.append((*new, deleted if partial else 0, number))
            if any(before not in (None, value) for value, before in zip(new[:3], old[:3], strict=True)):
                edited[number] = new[0], new[1] or b"", new[2] or b""
            elif any((new[field] or None) != (old[field] or None) for field in (1, 2, 4)):
                completed.append(number)  # the title, name or board has changed its verdict, but was not edited
        self._edits.prepare(edited)
        columns = ", ".join(f"{column} = ?" for column in (*_FIELDS, "deleted"))
        self._db.run_many(f"UPDATE moderator_posts SET {columns} WHERE number = ?", rows)
        board = "SELECT board FROM moderator_posts WHERE number = post"
        self._db.among(f"UPDATE moderator_scores SET settings = X'', board = ({board}) WHERE post IN (...)", completed)
        relabelled = self._labels.give(batch, {row[0]: given[id] for id, _, row in posts if id in given})
        saved.edited, saved.relabelled, saved.changed = len(edited), len(relabelled), {*edited, *relabelled}
        saved.labelled += len(relabelled)
        saved.unchanged = len(posts) - len(saved.changed)

    def rename(self, names: Mapping[int, str]) -> None:
        """Change the name that posts show, by their number, without counting it as an edit."""
        with self._db.transaction():
            rows = [(encode(name), number) for number, name in names.items()]
            self._db.run_many("UPDATE moderator_posts SET name = ? WHERE number = ?", rows)

    def mark_deleted(self, numbers: Sequence[int]) -> None:
        """Their forum has deleted these posts. They go, except those that a person labelled or that we acted on."""
        with self._db.transaction():
            self._db.among("UPDATE moderator_posts SET deleted = 1 WHERE number IN (...)", numbers)
            self.erase([number for (number,) in self._db.among(_ABANDONED, numbers)])

    def erase(self, numbers: Collection[int]) -> None:
        """Remove posts and all that belongs to them, inside a transaction. Unlike forgotten ones, they may return."""
        self._db.among("DELETE FROM moderator_posts WHERE number IN (...)", numbers)
        for table in _DEPENDENT_TABLES:
            self._db.among(f"DELETE FROM moderator_{table} WHERE post IN (...)", numbers)

    def texts(self, site: str, ids: Iterable[str]) -> dict[str, str]:
        """The text of each of `ids` that the store holds."""
        rows = self._by_id(encode(site), map(encode, ids), "text")
        return {id.decode(): text.decode() for id, (text,) in rows.items()}

    def by_id(self, site: str, ids: Iterable[str]) -> dict[str, StoredPost]:
        """Those of `ids` that the store holds."""
        numbers = [number for (number,) in self._by_id(encode(site), map(encode, ids), "number").values()]
        return {post.id: post for post in self.get_many(numbers).values()}

    def numbers(self, site: str, ids: Iterable[str]) -> dict[str, int]:
        """The number of each of `ids` that the store holds."""
        return {id.decode(): number for id, (number,) in self._by_id(encode(site), map(encode, ids), "number").items()}

    def numbers_with_prefix(self, site: str, prefix: str) -> dict[str, int]:
        """By id, for the posts whose id starts with `prefix`."""
        sql = "SELECT id, number FROM moderator_posts WHERE id >= ? AND id < ? AND site = ?"
        rows = self._db.query(sql, [encode(prefix), encode(prefix) + b"\xff", encode(site)])
        return {id.decode(): number for id, number in rows}

    def where(self, condition: str, values: Sequence[object] = ()) -> list[StoredPost]:
        """Posts by a condition in SQL, for the store's own modules."""
        return [_stored_post(row) for row in self._db.query(f"{_SELECT} WHERE {condition}", values)]

    def get(self, number: int) -> StoredPost | None:
        return self.get_many([number]).get(number)

    def get_many(self, numbers: Iterable[int]) -> dict[int, StoredPost]:
        """Those that are still stored."""
        return {row[0]: _stored_post(row) for row in self._db.among(f"{_SELECT} WHERE p.number IN (...)", numbers)}

    def refreshed(self, posts: Sequence[StoredPost]) -> dict[int, StoredPost]:
        """As `get_many`, for posts that were read a moment ago: only those that have changed are read again."""
        found, changed = {}, []
        before = {post.number: post for post in posts}
        for number, revised, entry, queued, flood, deleted, score, title, name, board in self._db.among(
            "SELECT p.number, p.revised, p.entry, p.queued, p.flood, p.deleted, s.score, p.title, p.name, p.board"
            " FROM moderator_posts p LEFT JOIN moderator_scores s ON s.post = p.number WHERE p.number IN (...)",
            before,
        ):
            p = found[number] = before[number]
            is_same = (revised, entry, queued, flood, deleted, score) == (
                p.revised,
                p.entry,
                p.queued,
                p.flood,
                p.deleted,
                p.score,
            )
            if not is_same or (
                (title or name or board)
                and (p.title, p.name, p.board) != tuple(map(decode_optional, (title, name, board)))
            ):
                changed.append(number)
        return found | self.get_many(changed)

    def find(self, id: str, site: str | None = None) -> StoredPost:
        """The one post with this id. Raises UnknownPostError or AmbiguousPostError."""
        found = [post for post in self.where("p.id = ?", [encode(id)]) if site in (None, post.site)]
        if not found:
            raise UnknownPostError(f"no post {id[:80]!r}{f' of site {site!r}' if site else ''} in {self._db.name}")
        if len(found) > 1:
            raise AmbiguousPostError(id, sorted(post.site for post in found))
        return found[0]

    def pages(self, site: str | None = None, stale_for: tuple[str, str] | None = None) -> Iterator[list[StoredPost]]:
        """Every post, oldest first. The store may be written to between pages.

        `stale_for`, the ids of a model and of settings, leaves out the posts whose verdict those two made.
        """
        conditions, values = "", []
        if site is not None:
            conditions, values = "p.site = ? AND ", [encode(site)]
        if stale_for:
            conditions += "(s.post IS NULL OR s.model <> ? OR s.settings <> ?) AND "
            values += map(encode, stale_for)
        last = 0
        while page := self.where(
            f"{conditions}p.number > ? ORDER BY p.number LIMIT {_POSTS_PER_PAGE}", [*values, last]
        ):
            yield page
            last = page[-1].number

    def count(self, site: str | None = None) -> int:
        condition, values = ("", []) if site is None else (" WHERE site = ?", [encode(site)])
        return int(self._db.query(f"SELECT COUNT(*) FROM moderator_posts{condition}", values)[0][0])

    def newest_number(self) -> int:
        """0 if the store is empty."""
        return int(self._db.query("SELECT MAX(number) FROM moderator_posts")[0][0] or 0)

    def has_site(self, site: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM moderator_posts WHERE site = ? LIMIT 1", [encode(site)]))

    def check_site(self, site: str) -> None:
        if not self.has_site(site):
            raise ModeratorError(f"no site {site!r} in {self._db.name}; it has {', '.join(self.sites()) or 'none'}")

    def sites(self) -> list[str]:
        return sorted(site.decode() for (site,) in self._db.query("SELECT DISTINCT site FROM moderator_posts"))

    def sample_unlabelled(self, size: int) -> list[str]:
        """Texts spread evenly over the unlabelled posts; a post stays in the sample as long as it can."""
        # Multiplying by the golden ratio, modulo 2³¹, scatters consecutive numbers evenly.
        sql = "SELECT number FROM moderator_posts WHERE entry IS NULL ORDER BY (number * 1327217885) % 2147483648"
        with self._db.snapshot():
            numbers = sorted(number for (number,) in self._db.query(f"{sql} LIMIT {int(size)}"))
            sql = "SELECT text, title FROM moderator_posts WHERE number IN (...) ORDER BY number"
            return [taught_text(text.decode(), decode_optional(title)) for text, title in self._db.among(sql, numbers)]

    def recent(self, size: int) -> list[StoredPost]:
        """The posts that arrived last, labelled or not."""
        return self.where("1 = 1 ORDER BY p.number DESC LIMIT ?", [size])

    def forget(self, posts: Collection[tuple[str, str]]) -> None:
        """Erase posts by site and id, and keep them out for good, whether or not they have arrived yet.

        The dictionary keeps its own copy until it has subtracted them.
        """
        keys = [(encode(site), encode(id)) for site, id in posts]
        with self._db.transaction():
            self.erase([number for site, id in keys for (number,) in self._by_id(site, [id], "number").values()])
            self._db.among("DELETE FROM moderator_recent WHERE site IN (...)", {site for site, _ in keys})
            self.add_forgotten(_forgotten_digest(*key).decode() for key in keys)

    def forgotten(self) -> list[str]:
        """Digests of the forgotten posts' sites and ids."""
        return [digest.decode() for (digest,) in self._db.query("SELECT digest FROM moderator_forgotten ORDER BY 1")]

    def add_forgotten(self, digests: Iterable[str]) -> None:
        with self._db.transaction():
            self._db.insert("moderator_forgotten", "digest", [(encode(digest),) for digest in digests], "REPLACE")
