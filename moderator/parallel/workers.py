"""Work on other processes, with results in the order of the input and a bound on how much is under way."""

import os
import queue
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Protocol, TypeVar

from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from multiprocessing.context import BaseContext

T = TypeVar("T")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_SECONDS_WORTH_A_POOL = 0.1  # a guess: input that has taken this long is likely to go on
_CHARACTERS_WORTH_SPAWNING = 1_000_000  # reading these takes about as long as a new process needs to load MeCab
_PARENT_CHECK_SECONDS = 0.2  # how long a worker may outlive a parent that was killed


class Pending(Protocol[R_co]):
    """A future, Python's or Dask's."""

    def result(self) -> R_co: ...


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers_for(texts: Iterable[str]) -> int:
    """How many processes should read these posts, where each has to start afresh."""
    return usable_cores() if sum(map(len, texts)) >= _CHARACTERS_WORTH_SPAWNING else 1


def ordered_map(
    function: Callable[[T], R],
    items: Iterable[T],
    jobs: int,
    live: bool = False,
    fork: bool = False,
    long: bool = False,
) -> Generator[R, None, None]:
    """`map(function, items)`, in this process at first, and on `jobs` workers once the work is seen to be `long`.

    Close the generator if it is left unfinished. `live` is as in `in_order`, `fork` as in `process_pool`.
    """
    items = iter(items)
    busy, worked, asked = 0.0, 0.0, time.perf_counter()
    for item in items:
        if live and time.perf_counter() - asked > worked:  # the input is slower than one process
            busy = 0.0
        if jobs > 1 and (long or busy > _SECONDS_WORTH_A_POOL):
            with process_pool(jobs, fork) as pool:
                yield from in_order(lambda item: pool.submit(function, item), chain([item], items), 2 * jobs, live)
            return
        started = time.perf_counter()
        result = function(item)
        worked = time.perf_counter() - started
        busy += worked
        yield result
        asked = time.perf_counter()


def in_order(submit: Callable[[T], Pending[R]], items: Iterable[T], ahead: int, live: bool = False) -> Iterator[R]:
    """Submit each item, about `ahead` before its result is taken, and yield the results in order.

    With `live`, items are fetched on another thread, so that no result waits for an item that is slow to come.
    """
    futures = map(submit, items)
    for future in (_prefetched_on_a_thread if live else _prefetched)(futures, ahead):
        yield future.result()


@contextmanager
def process_pool(jobs: int, fork: bool = False) -> Iterator["Executor"]:
    """Workers that leave Ctrl-C to this process, and end when it does, even if it is killed.

    `fork` lets them start at once with what is loaded here. It is not safe after LIBSVM has trained (OpenMP hangs).
    Otherwise loky starts them. Unlike multiprocessing, it does not run the caller's script again in each worker, so
    that script needs no `__main__` guard.
    """
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, process_context(fork), start_worker, (os.getpid(),))
    try:
        with ctrl_c_blocked():
            for _ in range(jobs):
                pool.submit(int)
        yield pool
    except BrokenExecutor:
        raise ModeratorError("a worker process was killed; if memory ran out, try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


def process_context(fork: bool) -> "BaseContext":
    """It forks only where that is safe: on Linux, before any thread has started."""
    if fork and sys.platform == "linux" and threading.active_count() == 1:
        from multiprocessing import get_context

        return get_context("fork")
    from multiprocessing import resource_tracker

    from loky.backend.context import LokyContext

    resource_tracker.ensure_running()  # now, as starting it would undo `ctrl_c_blocked`
    context: BaseContext = LokyContext()
    return context


@contextmanager
def ctrl_c_blocked() -> Iterator[None]:
    """Workers inherit the mask, so Ctrl-C cannot reach one that is still starting."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def start_worker(parent: int) -> None:
    """The first thing that a worker process does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(1)


def _prefetched(items: Iterator[T], ahead: int) -> Iterator[T]:
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting


def _prefetched_on_a_thread(items: Iterator[T], ahead: int) -> Iterator[T]:
    waiting: queue.Queue[tuple[T] | Exception | None] = queue.Queue(ahead)

    def fetch() -> None:
        try:
            for item in items:
                waiting.put((item,))
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=fetch, daemon=True).start()  # a daemon, as it may be waiting for input when we end
    while (entry := waiting.get()) is not None:
        if isinstance(entry, Exception):
            raise entry
        yield entry[0]
