"""Scoring stored posts in the background, so that the page has something to show after an import or a crawl."""

import asyncio
import logging
import time
from functools import cache

from moderator.errors import ModeratorError
from moderator.moderation.pipeline import Pipeline
from moderator.server.steady import steady
from moderator.server.worker import Worker
from moderator.store import Store

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_BETWEEN_SWEEPS = 60.0  # only a pass over every post finds the edited ones


class _Sweeper:
    def __init__(self, db: str | None) -> None:
        self._store, self._moderator = Store.open(db), steady(None)
        self._classifier, self._model_id = self._moderator.judge, self._moderator.model_id
        self._reached, self._next_sweep = 0, 0.0

    def look(self) -> None:
        posts, classifier, model_id = self._store.posts, self._moderator.judge, self._moderator.model_id
        newest = max((post.number for post in posts.recent(1)), default=0)
        changed = classifier is not self._classifier
        arrived = posts.where("p.number > ? AND s.post IS NULL LIMIT 1", [self._reached])
        if changed or arrived or time.monotonic() >= self._next_sweep:
            # New thresholds or stop words change verdicts, though the model's id stays the same.
            Pipeline(self._store).score_stored(classifier)
            self._next_sweep = time.monotonic() + _SECONDS_BETWEEN_SWEEPS
        self._classifier, self._model_id, self._reached = classifier, model_id, newest


_sweeper = cache(_Sweeper)


def _look(db: str | None) -> None:
    _sweeper(db).look()


async def keep_scored(worker: Worker, db: str | None) -> None:
    """Runs until it is cancelled."""
    fault = None
    while True:
        try:
            await worker.run(_look, db)
            fault = None
        except Exception as error:
            cause = str(error) if isinstance(error, ModeratorError) else type(error).__name__  # may quote a post
            if cause != fault:
                log.warning("cannot score stored posts for now: %s", cause)
            fault = cause
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
