"""Bringing a database up to date with the numbered migrations in sql/."""

import re
from pathlib import Path

from moderator.errors import ModeratorError
from moderator.resources import SQL
from moderator.store.database import Database


def _version(db: Database) -> int:
    rows = db.query("SELECT version FROM moderator_store") if db.has_table("moderator_store") else []
    return rows[0][0] if rows else 0


def _migrations() -> dict[int, Path]:
    return {int(path.name.partition("_")[0]): path for path in SQL.glob("*.sql")}


def is_up_to_date(db: Database) -> bool:
    """A store from a newer release is an error."""
    latest, found = max(_migrations()), _version(db)
    if found > latest:
        raise ModeratorError(
            f"{db.name} was written by a newer release (schema {found}; this one knows {latest}): upgrade moderator"
        )
    return found == latest


def migrate(db: Database) -> None:
    if is_up_to_date(db):
        return
    migrations = _migrations()
    with db.lock("migration", wait=True):
        for version in range(_version(db) + 1, max(migrations) + 1):
            script = re.sub("--.*", "", migrations[version].read_text("utf-8"))
            for statement in filter(str.strip, script.split(";")):
                db.define(statement.strip())
            if version == 1:
                db.query("INSERT INTO moderator_store VALUES (1, 0)")
            else:
                db.query("UPDATE moderator_store SET version = ?", [version])


def take_numbers(db: Database, count: int) -> range:
    """Numbers for new posts or labels, inside a transaction."""
    if not count:
        return range(0)
    [(last,)] = db.query("SELECT last_number FROM moderator_store")
    db.query("UPDATE moderator_store SET last_number = ?", [last + count])
    return range(last + 1, last + count + 1)
