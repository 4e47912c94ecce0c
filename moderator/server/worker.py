"""A worker process for the event loop, replaced if it dies."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from moderator.errors import ModeratorError
from moderator.parallel.workers import process_pool
from moderator.server.last_good import live_settings, loaded_moderator

log = logging.getLogger(__name__)

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")


def _prepare(models: Sequence[Path | None], niceness: int) -> int:
    start_logging()
    for model in models:
        loaded_moderator(model)
    with suppress(ModeratorError):  # scoring needs none of these, and the jobs that do will report it
        live_settings()
    os.nice(niceness)
    return os.getpid()


class Worker:
    """It loads `models` as it starts. `niceness` lowers its share of the CPU."""

    def __init__(self, models: Sequence[Path | None], niceness: int = 0) -> None:
        self._setup = models, niceness
        self._stack = ExitStack()
        self._running = 0
        self._start()

    def _start(self) -> None:
        self._pool = self._stack.enter_context(process_pool(1))
        self._pid = self._pool.submit(_prepare, *self._setup)

    def wait_until_ready(self) -> None:
        self._pid.result()

    async def run(self, function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        for _ in range(2):
            pool = self._pool
            try:
                future = asyncio.wrap_future(pool.submit(function, *arguments))
                self._running += 1
                future.add_done_callback(self._finished)
                return await future
            except BrokenExecutor:
                if pool is self._pool:
                    log.warning("a worker process died; starting another")
                    self._stack.close()
                    self._start()
        raise ModeratorError("a worker process was killed twice over this request; memory may have run out")

    def _finished(self, future: "asyncio.Future[R]") -> None:
        self._running -= not future.cancelled()  # the process goes on with a cancelled job

    def close(self) -> None:
        """Does not wait for a running job: whatever one writes is in a transaction."""
        if self._running:
            with suppress(BrokenExecutor, ModeratorError, ProcessLookupError):
                os.kill(self._pid.result(), signal.SIGTERM)
        self._stack.close()
