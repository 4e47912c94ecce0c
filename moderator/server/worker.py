"""A worker process for the event loop, replaced if it dies."""

import asyncio
import ctypes
import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from moderator.errors import ModeratorError
from moderator.parallel.workers import ctrl_c_blocked, process_context, start_worker
from moderator.server.last_good import live_settings, loaded_moderator

log = logging.getLogger(__name__)

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")


def load_models(models: Sequence[Path | None]) -> None:
    for model in models:
        loaded_moderator(model)
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or glibc would keep what loading has freed, a quarter of the process


def _work(pipe: Connection, parent: int, models: Sequence[Path | None], niceness: int) -> None:
    """The worker's life: for each call that comes down the pipe, send back its result and its error."""
    start_worker(parent)
    start_logging()
    with suppress(ModeratorError):  # the jobs that need a model or the settings will report it
        load_models(models)
        live_settings()
    os.nice(niceness)
    with suppress(EOFError, OSError):  # the server has gone
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send((function(*arguments), None))
            except Exception as error:
                pipe.send((None, error))


class Worker:
    """It loads `models` as it starts. `niceness` lowers its share of the CPU.

    Workers that `fork` share the memory of what this process has loaded. Only one process pool could do that, as its
    threads start with it; a Worker has none until its first job.
    """

    def __init__(self, models: Sequence[Path | None], niceness: int = 0, fork: bool = False) -> None:
        self._setup = os.getpid(), models, niceness
        self._jobs = ThreadPoolExecutor(1)
        self._replacing, self._is_closed = threading.Lock(), False
        self._start(fork)

    def _start(self, fork: bool) -> None:
        context: Any = process_context(fork)
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, *self._setup))
        with theirs, ctrl_c_blocked():
            self._process.start()

    def wait_until_ready(self) -> None:
        self._call(int, ())

    async def run(self, function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        return await asyncio.wrap_future(self._jobs.submit(self._call, function, arguments))

    def _call(self, function: Callable[..., R], arguments: tuple[object, ...]) -> R:
        result: R
        for _ in range(2):
            try:
                self._pipe.send((function, arguments))
                result, error = self._pipe.recv()
            except (EOFError, OSError):
                self._replace()
                continue
            if error is not None:
                raise error
            return result
        raise ModeratorError("a worker process was killed twice over this request; memory may have run out")

    def _replace(self) -> None:
        with self._replacing:
            if self._is_closed:
                raise ModeratorError("the server is stopping")
            log.warning("a worker process died; starting another")
            self._stop()
            self._start(fork=False)

    def _stop(self) -> None:
        self._process.terminate()
        self._process.join()

    def close(self) -> None:
        """Does not wait for a running job: whatever one writes is in a transaction."""
        with self._replacing:
            self._is_closed = True
            self._stop()
        self._jobs.shutdown(cancel_futures=True)
        self._pipe.close()
