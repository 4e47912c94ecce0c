"""The store, from the event loop."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import lru_cache
from typing import TypeVar, TypeVarTuple

from moderator.moderation.pipeline import Pipeline
from moderator.post import LabelSource, Post
from moderator.server.last_good import live_settings
from moderator.server.limits import MAX_STORE_JOBS, Capacity
from moderator.server.refusal import Refusal, as_bad_request
from moderator.store import Batch, Store
from moderator.store.records import encode_name

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

_READERS = 3  # a guess: two slow searches still leave one for the queue


class Storage:
    """Writes have a thread of their own, so that a slow search cannot hold up a label."""

    def __init__(self, db: str | None) -> None:
        self._db = db
        self._readers, self._writer = ThreadPoolExecutor(_READERS), ThreadPoolExecutor(1)
        self._jobs = Capacity(MAX_STORE_JOBS, "other requests to the store")
        self._own = threading.local()  # each thread's connection
        self._opened: list[Store] = []

    async def read(self, job: Callable[[Store, *Arguments], R], *arguments: *Arguments) -> R:
        return await self._run(self._readers, lambda: job(self._store(), *arguments))

    async def write(self, job: Callable[[Store, *Arguments], R], *arguments: *Arguments) -> R:
        """Run `job` as one transaction."""

        def transact() -> R:
            store = self._store()
            with store.db.transaction():
                return job(store, *arguments)

        return await self._run(self._writer, transact)

    async def _run(self, threads: ThreadPoolExecutor, job: Callable[[], R]) -> R:
        with self._jobs.holding(1):
            return await asyncio.wrap_future(threads.submit(job))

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


def pipeline(store: Store) -> Pipeline:
    """With the last good settings, so that a mistake in config.toml loses no post and no label."""
    return Pipeline(store, live_settings().get())


def checked_name(name: str, what: str) -> str:
    with as_bad_request():
        encode_name(name, what)
    return name


def todays_batch(source: LabelSource, labeller: str, site: str | None = None) -> Batch:
    """A labeller's labels of one day, on one site, can be withdrawn together."""
    return _batch(source, checked_name(labeller, "an author"), site, date.today())


@lru_cache(maxsize=1000)
def _batch(source: LabelSource, labeller: str, _site: str | None, _day: date) -> Batch:
    return Batch.start(source, labeller)


def save_posts(store: Store, site: str, posts: Mapping[str, Post]) -> dict[str, int]:
    """The numbers of the posts, by id. One that was erased with `moderator forget` stays out."""
    saved = store.posts.save(checked_name(site, "a site"), posts, partial=True)
    for id, fault in saved.refused.items():
        raise Refusal(413, f"the post {id[:80]!r} cannot be stored: {fault}")
    return saved.numbers
