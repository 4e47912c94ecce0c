"""What the server does between requests. Each job is run every second, and a failure never ends it."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import cache
from typing import TYPE_CHECKING

from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.forums.outbox import send_actions
from moderator.judge import Judge
from moderator.moderation.alerting import AlertSender
from moderator.server.last_good import config_fault, live_settings, loaded_moderator
from moderator.server.storage import pipeline
from moderator.server.worker import Worker
from moderator.store import Store
from moderator.store.expiry import expire

if TYPE_CHECKING:
    from moderator.forums.polling import Poller

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_RUNS = 1.0
_POLLING_NICENESS = 5  # requests come first
_SECONDS_BETWEEN_FULL_PASSES = 60.0  # only a pass over every post finds those that an import has edited
_SECONDS_BETWEEN_EXPIRIES = 3600.0


class _StoredPostScorer:
    """Scores what an import or a crawl has stored, and everything again when the model or the settings change.

    It also lets old posts expire.
    """

    def __init__(self, db: str | None) -> None:
        self._store = Store.open(db)
        self._judge: Judge | None = None
        self._last_edit = None
        self._last_number, self._next_full_pass, self._next_expiry = 0, 0.0, 0.0

    def score_due(self) -> None:
        store, judge = self._store, loaded_moderator(None).judge
        newest, edit = store.posts.newest_number(), store.positions.last_crawled_edit()
        is_due = judge is not self._judge or edit != self._last_edit or time.monotonic() >= self._next_full_pass
        if is_due or store.verdicts.any_unscored(self._last_number):
            pipeline(store).score_stored(judge)
            self._next_full_pass = time.monotonic() + _SECONDS_BETWEEN_FULL_PASSES
        self._judge, self._last_number, self._last_edit = judge, newest, edit
        if (days := live_settings().get().expiry.days) and time.monotonic() >= self._next_expiry:
            expire(store, days)
            self._next_expiry = time.monotonic() + _SECONDS_BETWEEN_EXPIRIES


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


def _poll_due(db: str | None) -> None:
    _poller(db).poll_due()


@cache
def _poller(db: str | None) -> "Poller":
    from moderator.forums.polling import Poller  # the crawler is slow to load

    return Poller(db)


async def _keep_polling(db: str | None) -> None:
    """In a process of its own, which is started only once there is a site to read."""
    with ExitStack() as stack:
        worker = None

        async def poll() -> None:
            nonlocal worker
            if worker is None and Config.load().get("sites", list[object], []):
                worker = stack.enter_context(closing(Worker([], _POLLING_NICENESS)))
            if worker:
                await worker.run(_poll_due, db)

        await _repeat(poll, "read the sites")


def _send_actions(store: Store) -> None:
    if faults := send_actions(store, live_settings().get()):
        raise ModeratorError("; ".join(f"{site}: {fault}" for site, fault in faults.items()))


async def _keep_sending(job: Callable[[Store], None], what: str, db: str | None) -> None:
    """On a thread of its own, so that a slow forum delays no alert. Whatever a stop cuts short is sent again."""
    store = cache(lambda: Store.open(db))
    await _repeat(lambda: _on_a_daemon_thread(lambda: job(store())), what)


async def _on_a_daemon_thread(job: Callable[[], None]) -> None:
    """Unlike `asyncio.to_thread`, this lets the server stop while the job waits on a peer that has stalled."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            job()
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    await asyncio.wrap_future(done)


async def _watch_settings() -> None:
    if (fault := config_fault()) and not loaded_moderator(None).fault:  # else the model's reload has logged it
        raise ModeratorError(f"{fault}; still acting on the earlier ones")


async def keep_moderating(worker: Worker, db: str | None) -> None:
    """Poll the sites, score with `worker`, act and alert, until cancelled."""
    alerts = cache(AlertSender)
    await asyncio.gather(
        _repeat(_watch_settings, "follow the settings"),
        _keep_polling(db),
        _repeat(lambda: worker.run(_score_due, db), "score stored posts"),
        _keep_sending(_send_actions, "send actions", db),
        _keep_sending(lambda store: alerts(store).send_due(live_settings().get()), "send alerts", db),
    )
