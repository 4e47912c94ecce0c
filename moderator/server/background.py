"""What the server does between requests. Each job is run every second, and a failure never ends it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import cache

from moderator.errors import ModeratorError
from moderator.judge import Judge
from moderator.server.last_good import loaded_moderator
from moderator.server.storage import pipeline
from moderator.server.worker import Worker
from moderator.store import Store

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_RUNS = 1.0
_SECONDS_BETWEEN_FULL_PASSES = 60.0  # only a pass over every post finds the edited ones


class _StoredPostScorer:
    """Scores what an import or a crawl has stored, and everything again when the model or the settings change."""

    def __init__(self, db: str | None) -> None:
        self._store = Store.open(db)
        self._judge: Judge | None = None
        self._last_number, self._next_full_pass = 0, 0.0

    def score_due(self) -> None:
        store, judge = self._store, loaded_moderator(None).judge
        newest = store.posts.newest_number()
        is_due = judge is not self._judge or time.monotonic() >= self._next_full_pass
        if is_due or store.verdicts.any_unscored(self._last_number):
            pipeline(store).score_stored(judge)
            self._next_full_pass = time.monotonic() + _SECONDS_BETWEEN_FULL_PASSES
        self._judge, self._last_number = judge, newest


_scorer = cache(_StoredPostScorer)


def _score_due(db: str | None) -> None:
    _scorer(db).score_due()


async def _repeat(job: Callable[[], Awaitable[object]], what: str) -> None:
    """Runs until it is cancelled. A fault is logged once, however long it lasts."""
    fault = None
    while True:
        try:
            await job()
            fault = None
        except Exception as error:
            cause = str(error) if isinstance(error, ModeratorError) else type(error).__name__  # may quote a post
            if cause != fault:
                log.warning("cannot %s for now: %s", what, cause)
            fault = cause
        await asyncio.sleep(_SECONDS_BETWEEN_RUNS)


async def keep_scored(worker: Worker, db: str | None) -> None:
    await _repeat(lambda: worker.run(_score_due, db), "score stored posts")
