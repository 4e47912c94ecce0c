"""Saving, finding and removing posts."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from moderator.errors import ModeratorError
from moderator.post import LabelSource
from moderator.store.database import Database, Row
from moderator.store.labels import Labels, erase_posts
from moderator.store.records import LABELS, SOURCES, Batch, Post, StoredPost, encode, encode_name, now
from moderator.store.schema import take_numbers
from moderator.verdicts import VERDICTS

POST_COLUMNS = """p.number, p.site, p.id, p.text, p.link, p.time, p.deleted,
    l.label, l.source, l.author, l.time, l.text IS NOT NULL, s.score, s.verdict, s.model"""
_SELECT = f"""SELECT {POST_COLUMNS} FROM moderator_posts p
    LEFT JOIN moderator_labels l ON l.number = p.entry LEFT JOIN moderator_scores s ON s.post = p.number"""
_PAGE = 2000


def stored_post(row: Row) -> StoredPost:
    number, site, id, text, link, time, deleted, label, source, author, labelled_at, edited, score, verdict, model = row
    post = number, site.decode(), id.decode(), text.decode(), link and link.decode(), time, bool(deleted)
    labelled = (None, None, None) if label is None else (LABELS[label], SOURCES[source], author.decode())
    scored = (None, None) if verdict is None else (VERDICTS[verdict], model.decode())
    return StoredPost._make((*post, *labelled, labelled_at, bool(edited), score, *scored))


def _digest(site: bytes, id: bytes) -> bytes:
    return hashlib.sha256(b"%d:%b%b" % (len(site), site, id)).hexdigest()[:32].encode()


@dataclass
class Saved:
    added: int = 0
    edited: int = 0
    relabelled: int = 0  # held posts that got a new label from the batch
    labelled: int = 0  # those, and new posts with a label
    unchanged: int = 0
    deleted: int = 0  # gone, or marked as deleted and kept for their label
    forgotten: int = 0  # not saved, because they were forgotten earlier
    refused: dict[str, str] = field(default_factory=dict)  # ids that were not saved, and why
    numbers: dict[str, int] = field(default_factory=dict)  # of every post given that the store now holds


class Posts:
    def __init__(self, db: Database, labels: Labels) -> None:
        self._db = db
        self._labels = labels

    def save(
        self,
        site: str,
        posts: Iterable[Post] = (),
        *,
        deleted: Iterable[str] = (),
        positions: Mapping[str, Any] | None = None,
        batch: Batch | None = None,
        corrections: bool = False,
    ) -> Saved:
        """Save new and edited posts, the ids that the forum has deleted, and positions, in one transaction.

        Labels on `posts` belong to `batch`, by default a board's. A position is any JSON value; None removes it.
        An edited post keeps its label, which goes on teaching the text that was judged, and returns to the review
        queue. With `corrections`, the labels apply to the new text instead.
        """
        saved, name = Saved(), encode_name(site, "a site")
        incoming = {}
        for post in posts:
            if fault := post.fault():
                saved.refused[post.id] = fault
            else:
                incoming[encode(post.id)] = post
        batch = batch or Batch.start(LabelSource.BOARD, site)
        with self._db.transaction():
            held = self._held(name, incoming, "number, text, link, time, deleted")
            self._add(name, {id: post for id, post in incoming.items() if id not in held}, batch, saved)
            self._update([(incoming[id], row) for id, row in held.items()], batch, corrections, saved)
            gone = self._held(name, map(encode, deleted), "number, deleted").values()
            saved.deleted = sum(not already for _, already in gone)
            self.mark_deleted([number for number, _ in gone])
            self._save_positions(name, positions or {})
        return saved

    def _held(self, site: bytes, ids: Iterable[bytes], columns: str) -> dict[bytes, Row]:
        sql = f"SELECT id, {columns} FROM moderator_posts WHERE site = ? AND id IN (...)"
        rows = self._db.among(sql, sorted(ids), [site])
        return {bytes(row[0]): row[1:] for row in rows}

    def _add(self, site: bytes, posts: dict[bytes, Post], batch: Batch, saved: Saved) -> None:
        if posts and self._db.query("SELECT 1 FROM moderator_forgotten LIMIT 1"):
            ids = {_digest(site, id): id for id in posts}
            for (digest,) in self._db.among("SELECT digest FROM moderator_forgotten WHERE digest IN (...)", ids):
                del posts[ids[bytes(digest)]]
                saved.forgotten += 1
        numbered = list(zip(take_numbers(self._db, len(posts)), posts, posts.values(), strict=True))
        time = now()
        labels = [(number, post.label, time) for number, _, post in numbered if post.label]
        entries = iter(self._labels.record(batch, labels))
        rows = [
            (n, site, id, encode(p.text), encode(p.link) if p.link else None, p.time, p.label and next(entries))
            for n, id, p in numbered
        ]
        self._db.insert("moderator_posts", "number, site, id, text, link, time, entry", rows)
        saved.added = len(rows)
        saved.labelled += len(labels)
        saved.numbers |= {post.id: number for number, _, post in numbered}

    def _update(self, posts: Sequence[tuple[Post, Row]], batch: Batch, corrections: bool, saved: Saved) -> None:
        db, rows, edited = self._db, [], {}
        for post, (number, text, link, time, deleted) in posts:
            saved.numbers[post.id] = number
            new = encode(post.text), encode(post.link) if post.link else link, time if post.time is None else post.time
            if new != (text, link, time) or (deleted and not corrections):
                rows.append((*new, deleted if corrections else 0, number))
            if new[0] != text:
                edited[number] = new[0]
        if not corrections:
            db.among(
                "UPDATE moderator_labels SET text = (SELECT p.text FROM moderator_posts p WHERE p.number = post)"
                " WHERE source <> ? AND text IS NULL AND post IN (...)",
                edited,
                [SOURCES.index(LabelSource.BOARD)],
            )
        db.run_many("UPDATE moderator_labels SET text = NULL WHERE post = ? AND text = ?", list(edited.items()))
        db.run_many("UPDATE moderator_posts SET text = ?, link = ?, time = ?, deleted = ? WHERE number = ?", rows)
        db.among("DELETE FROM moderator_scores WHERE post IN (...)", edited)
        relabelled = self._labels.give(batch, {row[0]: post.label for post, row in posts if post.label})
        saved.edited, saved.relabelled = len(edited), len(relabelled)
        saved.labelled += len(relabelled)
        saved.unchanged = len(posts) - len(edited.keys() | relabelled.keys())

    def mark_deleted(self, numbers: Sequence[int]) -> None:
        """Their forum has deleted these posts. They go, except those that a person labelled."""
        with self._db.transaction():
            self._db.among("UPDATE moderator_posts SET deleted = 1 WHERE number IN (...)", numbers)
            self._labels.drop_abandoned(numbers)

    def _save_positions(self, site: bytes, positions: Mapping[str, Any]) -> None:
        self._db.among(
            "DELETE FROM moderator_positions WHERE site = ? AND name IN (...)", map(encode, positions), [site]
        )
        rows = [
            (site, encode(key), msgspec.json.encode(value)) for key, value in positions.items() if value is not None
        ]
        self._db.insert("moderator_positions", "site, name, value", rows)

    def positions(self, site: str) -> dict[str, Any]:
        rows = self._db.query("SELECT name, value FROM moderator_positions WHERE site = ?", [encode(site)])
        return {name.decode(): msgspec.json.decode(value) for name, value in rows}

    def texts(self, site: str, ids: Iterable[str]) -> dict[str, str]:
        """The text of each of `ids` that the store holds."""
        return {
            id.decode(): text.decode() for id, (text,) in self._held(encode(site), map(encode, ids), "text").items()
        }

    def where(self, condition: str, values: Sequence[object] = ()) -> list[StoredPost]:
        """Posts by a condition on `p` (the post), `l` (its label in force) and `s` (its score)."""
        return [stored_post(row) for row in self._db.query(f"{_SELECT} WHERE {condition}", values)]

    def get(self, number: int) -> StoredPost | None:
        return next(iter(self.where("p.number = ?", [number])), None)

    def find(self, id: str, site: str | None = None) -> StoredPost:
        """The one post with this id; an error if there is none, or if several sites have one."""
        found = [post for post in self.where("p.id = ?", [encode(id)]) if site in (None, post.site)]
        if not found:
            raise ModeratorError(f"no post {id!r}{f' of site {site!r}' if site else ''} in {self._db.name}")
        if len(found) > 1:
            sites = ", ".join(sorted(post.site for post in found))
            raise ModeratorError(f"the id {id!r} is ambiguous: choose one of the sites {sites} with --site")
        return found[0]

    def pages(self, site: str | None = None, not_scored_by: str | None = None) -> Iterator[list[StoredPost]]:
        """Every post, oldest first. The store may be written to between pages."""
        conditions = {"p.site = ?": site, "(s.model IS NULL OR s.model <> ?)": not_scored_by}
        given = {condition: encode(value) for condition, value in conditions.items() if value is not None}
        sql = " AND ".join([*given, f"p.number > ? ORDER BY p.number LIMIT {_PAGE}"])
        last = 0
        while page := self.where(sql, [*given.values(), last]):
            yield page
            last = page[-1].number

    def count(self) -> int:
        return int(self._db.query("SELECT COUNT(*) FROM moderator_posts")[0][0])

    def has_site(self, site: str) -> bool:
        return bool(self._db.query("SELECT 1 FROM moderator_posts WHERE site = ? LIMIT 1", [encode(site)]))

    def sample_unlabelled(self, size: int) -> list[str]:
        """Texts spread evenly over the unlabelled posts; a post stays in the sample as long as it can."""
        # Multiplying by the golden ratio, modulo 2³¹, scatters consecutive numbers evenly.
        sql = "SELECT number FROM moderator_posts WHERE entry IS NULL ORDER BY (number * 1327217885) % 2147483648"
        with self._db.snapshot():
            numbers = sorted(number for (number,) in self._db.query(f"{sql} LIMIT {int(size)}"))
            rows = self._db.among("SELECT text FROM moderator_posts WHERE number IN (...) ORDER BY number", numbers)
        return [text.decode() for (text,) in rows]

    def recent(self, size: int) -> list[StoredPost]:
        """The posts that arrived last, labelled or not."""
        return self.where("1 = 1 ORDER BY p.number DESC LIMIT ?", [size])

    def forget(self, posts: Sequence[StoredPost]) -> None:
        """Erase posts for good. The dictionary keeps its own copy until it has subtracted them."""
        with self._db.transaction():
            erase_posts(self._db, [post.number for post in posts])
            self.add_forgotten(_digest(encode(post.site), encode(post.id)).decode() for post in posts)

    def was_forgotten(self, site: str, id: str) -> bool:
        digest = _digest(encode(site), encode(id))
        return bool(self._db.query("SELECT 1 FROM moderator_forgotten WHERE digest = ?", [digest]))

    def forgotten(self) -> list[str]:
        """Digests of the forgotten posts' sites and ids."""
        return [digest.decode() for (digest,) in self._db.query("SELECT digest FROM moderator_forgotten ORDER BY 1")]

    def add_forgotten(self, digests: Iterable[str]) -> None:
        with self._db.transaction():
            self._db.insert("moderator_forgotten", "digest", [(encode(digest),) for digest in digests], "REPLACE")
