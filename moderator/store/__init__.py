"""Posts, their labels, verdicts and actions, and the dictionary, in SQLite, MariaDB or MySQL."""

import os
import re
from contextlib import AbstractContextManager, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from moderator.config import Config, home
from moderator.errors import ModeratorError
from moderator.store.actions import Actions
from moderator.store.alerts import Alerts
from moderator.store.authors import Authors
from moderator.store.database import BusyError, Database
from moderator.store.decisions import Decisions
from moderator.store.edits import Edits
from moderator.store.floods import Floods
from moderator.store.labels import Labels
from moderator.store.positions import Positions
from moderator.store.posts import AmbiguousPostError, Posts, UnknownPostError
from moderator.store.queue import Queue, QueueFilter
from moderator.store.records import Annotation, Batch, StoredPost
from moderator.store.schema import is_up_to_date, migrate
from moderator.store.verdicts import StoredVerdicts

if TYPE_CHECKING:
    from moderator.store.dictionary import Dictionary

__all__ = [
    "AmbiguousPostError",
    "Annotation",
    "Batch",
    "BusyError",
    "QueueFilter",
    "Store",
    "StoredPost",
    "UnknownPostError",
    "connect",
]

# Addresses as other programs write them: other://…, user:password@host, and host=…;password=…
_NOT_A_PATH = re.compile(r"://|:.*@|\b(?:host|server|user|uid|dbname|password|passwd|pwd)\s*=", re.I | re.DOTALL)


def connect(url: str, read_only: bool = False) -> Database:
    """Connect to `mysql://…`, `mariadb://…`, `sqlite:///PATH` or a plain path, leaving its tables as they are."""
    if url.lower().startswith(("mysql://", "mariadb://")):
        from moderator.store.mysql import MySQL

        return MySQL(url, read_only)
    path = url.removeprefix("sqlite:///")
    # A mistyped address must not become a file's name, password and all.
    if path == url and _NOT_A_PATH.search(url):
        raise ModeratorError("a database address must be mysql://USER:PASSWORD@HOST/DATABASE, or an SQLite file's path")
    from moderator.store.sqlite import SQLite

    return SQLite(Path(path).expanduser(), read_only)


def _default_url() -> str:
    if url := os.environ.get("MODERATOR_DB"):
        return url
    url = Config.load().get("db", str, "store.sqlite")
    # A path in config.toml must mean the same from any working folder.
    return url if ":" in url else str(home() / Path(url).expanduser())


def describe_store(url: str | None = None) -> str:
    """Try the store that `Store.open` would open, without creating or upgrading it."""
    url = url or _default_url()
    path = Path(url.removeprefix("sqlite:///")).expanduser()
    if (url.startswith("sqlite:///") or not _NOT_A_PATH.search(url)) and not path.exists():
        if not os.access(folder := next(parent for parent in path.resolve().parents if parent.exists()), os.W_OK):
            raise ModeratorError(f"{path} cannot be made: {folder} is read-only")
        return f"{path} will be made on first use"
    with closing(connect(url, read_only=True)) as db:
        return db.name if is_up_to_date(db) else f"{db.name} will be set up or upgraded on first use"


class Store:
    """One connection to the store: give each thread its own."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.name = db.name
        self.labels = Labels(db)
        self.edits = Edits(db)
        self.positions = Positions(db)
        self.posts = Posts(db, self.labels, self.edits, self.positions)
        self.verdicts = StoredVerdicts(db)
        self.decisions = Decisions(db, self.positions)
        self.actions = Actions(db)
        self.alerts = Alerts(db)
        self.floods = Floods(db, self.posts)
        self.authors = Authors(db)
        self.queue = Queue(db, self.posts)

    @cached_property
    def dictionary(self) -> "Dictionary":
        from moderator.store.dictionary import Dictionary  # loads MeCab, which labelling can do without

        return Dictionary(self.db, self.queue)

    @classmethod
    def open(cls, url: str | None = None) -> Self:
        """Open `url`, or else MODERATOR_DB, `db` in config.toml, or the SQLite file in the home folder."""
        db = connect(url or _default_url())
        try:
            migrate(db)
        except BaseException:
            db.close()
            raise
        return cls(db)

    def run_lock(self, wait: bool = False) -> AbstractContextManager[None]:
        """Keep other runs out until the block ends or this process dies. Raises BusyError unless `wait`."""
        return self.db.lock("run", wait)

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
