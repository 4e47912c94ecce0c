"""Which posts form a flood, and what a moderator decided about it as a whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from moderator.store.database import Database
from moderator.store.posts import Posts
from moderator.store.records import StoredPost, encode, now


class FloodSize(NamedTuple):
    posts: int
    waiting: int  # those that nobody has judged


class Floods:
    def __init__(self, db: Database, posts: Posts) -> None:
        self._db, self._posts = db, posts

    def recent(self, site: str) -> bytes | None:
        """What the search for floods last saved."""
        rows = self._db.query("SELECT state FROM moderator_recent WHERE site = ?", [encode(site)])
        return bytes(rows[0][0]) if rows else None

    def save_recent(self, site: str, state: bytes) -> None:
        self._db.query("REPLACE INTO moderator_recent VALUES (?, ?)", [encode(site), state])

    def add(self, site: str, members: Mapping[str, int]) -> list[int]:
        """Put posts, by id, in floods, inside a transaction. Returns the numbers of those that were in none."""
        db, ids, joined = self._db, defaultdict(list), []
        for id, flood in members.items():
            ids[flood].append(encode(id))
        known = {flood for (flood,) in db.among("SELECT number FROM moderator_floods WHERE number IN (...)", ids)}
        db.insert("moderator_floods", "number, site, time", [(n, encode(site), now()) for n in ids.keys() - known])
        for flood, some in ids.items():
            rows = db.among(
                "SELECT number, flood FROM moderator_posts WHERE site = ? AND id IN (...)", some, [encode(site)]
            )
            numbers = [number for number, before in rows if before is None]
            db.among("UPDATE moderator_posts SET flood = ? WHERE number IN (...)", numbers, [flood])
            joined += numbers
        return joined

    def members(self, flood: int) -> list[StoredPost]:
        return self._posts.where("p.flood = ? ORDER BY p.number", [flood])

    def sizes(self, floods: Iterable[int]) -> dict[int, FloodSize]:
        rows = self._db.among(
            "SELECT p.flood, COUNT(*), SUM(s.judged) FROM moderator_posts p"
            " LEFT JOIN moderator_scores s ON s.post = p.number WHERE p.flood IN (...) GROUP BY p.flood",
            set(floods),
        )
        return {flood: FloodSize(posts, posts - int(judged or 0)) for flood, posts, judged in rows}

    def decide(self, flood: int, entry: int) -> None:
        self._db.query("UPDATE moderator_floods SET entry = ? WHERE number = ?", [entry, flood])

    def decisions(self, floods: Collection[int]) -> dict[int, StoredPost]:
        """For each flood that was judged as a whole, the post that got the label, while that label is in force."""
        rows = self._db.among(
            "SELECT f.number, p.number FROM moderator_floods f JOIN moderator_labels l ON l.number = f.entry"
            " JOIN moderator_posts p ON p.number = l.post WHERE p.entry = f.entry AND f.number IN (...)",
            floods,
        )
        posts = self._posts.get_many(post for _, post in rows)
        return {flood: posts[post] for flood, post in rows}
