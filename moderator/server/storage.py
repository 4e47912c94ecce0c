"""The store, from the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import lru_cache
from typing import TypeVar, TypeVarTuple

from moderator.errors import ModeratorError
from moderator.post import LabelSource, Post
from moderator.server.wire import Refusal
from moderator.store import Batch, Store
from moderator.store.records import encode_name

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")


class Storage:
    """Writes have a thread of their own, so that a slow search cannot hold up a label."""

    def __init__(self, db: str | None) -> None:
        self._db = db
        self._readers, self._writer = ThreadPoolExecutor(3), ThreadPoolExecutor(1)
        self._own = threading.local()
        self._opened: list[Store] = []

    async def read(self, job: Callable[[Store, *Arguments], R], *arguments: *Arguments) -> R:
        return await asyncio.wrap_future(self._readers.submit(lambda: job(self._store(), *arguments)))

    async def write(self, job: Callable[[Store, *Arguments], R], *arguments: *Arguments) -> R:
        """Run `job` as one transaction."""

        def transact() -> R:
            store = self._store()
            with store.db.transaction():
                return job(store, *arguments)

        return await asyncio.wrap_future(self._writer.submit(transact))

    def _store(self) -> Store:
        if not hasattr(self._own, "store"):
            self._own.store = Store.open(self._db)
            self._opened.append(self._own.store)
        store: Store = self._own.store
        return store

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._writer.shutdown()
        for store in self._opened:
            store.close()


def checked_name(name: str, what: str) -> str:
    try:
        encode_name(name, what)
    except ModeratorError as error:
        raise Refusal(400, str(error)) from None
    return name


def todays_batch(source: LabelSource, author: str) -> Batch:
    """An author's labels of one day can be withdrawn together."""
    return _batch(source, checked_name(author, "an author"), date.today())


@lru_cache(maxsize=1000)
def _batch(source: LabelSource, author: str, _day: date) -> Batch:
    return Batch.start(source, author)


def save_posts(store: Store, site: str, posts: dict[str, Post]) -> dict[str, int]:
    """The numbers of the posts, by id. One that was erased with `moderator forget` stays out."""
    saved = store.posts.save(checked_name(site, "a site"), posts, partial=True)
    for id, fault in saved.refused.items():
        raise Refusal(413, f"the post {id[:80]!r} cannot be stored: {fault}")
    return saved.numbers
