"""What people have decided about each member's posts. Guests have no author, and so no record."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from moderator.store.database import Database
from moderator.store.records import HUMAN_SOURCES, encode


class AuthorRecord(NamedTuple):
    """How many of an author's posts have each label, in the order of LABELS. A flood counts once."""

    harmful: int
    harmless: int
    unsure: int


class Authors:
    def __init__(self, db: Database) -> None:
        self._db = db

    def records(self, authors: Iterable[tuple[str, str | None]]) -> dict[tuple[str, str], AuthorRecord]:
        """By site and author, for those with a post that a person has labelled."""
        wanted = {(site, author) for site, author in authors if author}
        rows = self._db.among(
            "SELECT p.site, p.author, l.label, COUNT(DISTINCT COALESCE(-p.flood, p.number)) FROM moderator_posts p"
            f" JOIN moderator_labels l ON l.number = p.entry WHERE p.entry > 0 AND l.source IN {HUMAN_SOURCES}"
            " AND p.author IN (...) GROUP BY p.site, p.author, l.label",
            {encode(author) for _, author in wanted},
        )
        counts = Counter({(site.decode(), author.decode(), label): posts for site, author, label, posts in rows})
        records = {key: AuthorRecord(*(counts[*key, label] for label in range(3))) for key in wanted}
        return {key: record for key, record in records.items() if any(record)}

    def posts(self, author: str) -> list[tuple[str, str]]:
        """The site and id of each stored post by an author with this id, on any site."""
        rows = self._db.query("SELECT site, id FROM moderator_posts WHERE author = ? ORDER BY number", [encode(author)])
        return [(site.decode(), id.decode()) for site, id in rows]
