"""How far each site has been read: named JSON values, saved in the same transaction as the posts."""

from collections.abc import Mapping
from typing import Any

import msgspec

from moderator.store.database import Database
from moderator.store.records import encode, now

_CRAWLED_EDIT = "edits:", "latest"  # in place of a site and a name


class Positions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, site: str, name: str) -> Any:
        """One position, or None. A large site has too many to load at once."""
        sql = "SELECT value FROM moderator_positions WHERE site = ? AND name = ?"
        rows = self._db.query(sql, [encode(site), encode(name)])
        return msgspec.json.decode(rows[0][0]) if rows else None

    def all(self, site: str) -> dict[str, Any]:
        rows = self._db.query("SELECT name, value FROM moderator_positions WHERE site = ?", [encode(site)])
        return {name.decode(): msgspec.json.decode(value) for name, value in rows}

    def save(self, site: str, positions: Mapping[str, Any]) -> None:
        """None removes a position."""
        db, key = self._db, encode(site)
        rows = [(key, encode(name), msgspec.json.encode(v)) for name, v in positions.items() if v is not None]
        with db.transaction():
            db.among("DELETE FROM moderator_positions WHERE site = ? AND name IN (...)", map(encode, positions), [key])
            db.insert("moderator_positions", "site, name, value", rows)

    def note_crawled_edit(self) -> None:
        """An edit makes no new post, so the server would otherwise have to search the store to learn of it."""
        self.save(_CRAWLED_EDIT[0], {_CRAWLED_EDIT[1]: now()})

    def last_crawled_edit(self) -> Any:
        return self.get(*_CRAWLED_EDIT)

    def clear(self, site: str) -> None:
        self._db.query("DELETE FROM moderator_positions WHERE site = ?", [encode(site)])
