"""Queries that only the review page needs."""

from moderator.store.database import Database
from moderator.store.records import encode


def latest_entry(db: Database, post: int, author: str) -> int | None:
    """The number of an author's latest standing label on a post."""
    sql = "SELECT MAX(number) FROM moderator_labels WHERE post = ? AND author = ? AND withdrawn IS NULL"
    entry: int | None = db.query(sql, [post, encode(author)])[0][0]
    return entry
