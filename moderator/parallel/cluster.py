"""Scoring and counting on a Dask cluster. Its workers need this release of moderator, and none of our files.

Everything reaches them as a task or a plugin, never by `scatter`, so the scheduler can redo what a lost worker held.
"""

import logging
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from moderator.api import Moderator
from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.classifier.model_file import load_model
from moderator.clues.reader import ClueSettings
from moderator.errors import ModeratorError
from moderator.extras import how_to_install
from moderator.judge import Judge
from moderator.parallel.workers import in_order
from moderator.post import Label

try:
    import distributed
except ImportError:
    raise ModeratorError(f"--scheduler needs Dask: {how_to_install('cluster')}") from None

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 5  # ample on a private network, and a mistyped address is reported soon
_FIRST_WORKER_SECONDS = 30  # a guess at how long workers that were started with the command take to join
_CHARACTERS_A_BLOCK = 500_000  # a guess: enough counting that a task's overhead is small beside it
_TASKS_A_WORKER = 4  # a guess: enough that no worker waits for the network, or for a slow one
_PLUGIN_PREFIX = "moderator-model-"
_MECAB = threading.Lock()  # a process has one tagger, and a worker may have several threads


@contextmanager
def counter(address: str) -> Iterator[Callable[[Sequence[str], Sequence[Label], ClueSettings], Counts]]:
    """Yield a function that does what `count_posts` does, on the cluster."""
    with _connected(address) as client:
        yield partial(_count, client)


def map_with_judge(
    function: Callable[[T, Judge], R], items: Iterable[T], moderator: Moderator, address: str, live: bool = False
) -> Generator[R, None, None]:
    """`function(item, judge)` for each item, in order. Each worker has a copy of the moderator's judge."""
    with _connected(address) as client, _sent(client, moderator) as plugin:
        tasks = (partial(_call_with_judge, plugin, function, item) for item in items)
        yield from in_order(partial(client.submit, pure=False), tasks, _TASKS_A_WORKER * _workers(client), live)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it would log what we report, with tracebacks
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise ModeratorError(f"no Dask scheduler answers at {address!r}; an address is tcp://HOST:PORT") from None
    try:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise ModeratorError(f"the Dask scheduler at {address} has no workers") from None
        release = version("moderator")
        for worker, found in client.run(version, "moderator", on_error="return").items():
            if found != release and not isinstance(found, OSError):  # one that has just died does no harm
                raise ModeratorError(f"the Dask worker {worker} needs moderator {release} installed")
        yield client
    except dask.KilledWorker:
        raise ModeratorError("one task killed several Dask workers in turn: they may need more memory") from None
    except (CancelledError, dask.comm.CommClosedError, dask.client.ClosedClientError):
        raise ModeratorError(f"lost the Dask scheduler at {address}") from None
    finally:
        client.close()


def _workers(client: Any) -> int:
    return max(1, len(client.nthreads()))


def _count(client: Any, texts: Sequence[str], labels: Sequence[Label], settings: ClueSettings) -> Counts:
    if not texts:
        return count_posts(texts, labels, settings)
    submit = partial(client.submit, pure=False)
    # Dask searches a task's arguments for other tasks, item by item; it does not look inside a `partial`.
    parts = [
        submit(partial(_count_block, list(texts[block]), list(labels[block]), settings, settings.fingerprint()))
        for block in _blocks(texts)
    ]
    ranges = _TASKS_A_WORKER * _workers(client)
    sums = [submit(add_counts, [submit(_in_range, part, n, ranges) for part in parts]) for n in range(ranges)]
    del parts  # so that the cluster can free each one once it has been cut up
    done = client.gather(sums)
    return Counts(
        np.concatenate([sum_.keys for sum_ in done]), np.hstack([sum_.holding for sum_ in done]), done[0].posts
    )


def _blocks(texts: Sequence[str]) -> Iterator[slice]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHARACTERS_A_BLOCK or end == len(texts):
            yield slice(start, end)
            start, size = end, 0


def _count_block(texts: list[str], labels: list[Label], settings: ClueSettings, fingerprint: str) -> Counts:
    with _MECAB:
        if settings.fingerprint() != fingerprint:
            raise ModeratorError("a Dask worker has another normaliser or MeCab dictionary than this machine")
        return count_posts(texts, labels, settings)


def _in_range(counts: Counts, number: int, ranges: int) -> Counts:
    """One of `ranges` equal ranges of hashes. Each keeps the whole number of posts."""
    edges = np.array([2**64 * edge // ranges - 2**63 for edge in range(1, ranges)], np.int64)
    start, end = [0, *counts.keys.searchsorted(edges).tolist(), len(counts)][number : number + 2]
    return Counts(counts.keys[start:end].copy(), counts.holding[:, start:end].copy(), counts.posts)


class _SentModel(distributed.WorkerPlugin):
    """The driver's model and settings. The scheduler hands a plugin to every worker, those that join later too."""

    def __init__(self, moderator: Moderator) -> None:
        self._content = np.fromfile(moderator.path, np.uint8)
        self._settings = moderator.judge.settings

    @cached_property
    def judge(self) -> Judge:
        with tempfile.NamedTemporaryFile(dir=distributed.get_worker().local_directory) as file:
            self._content.tofile(file.name)
            model, model_id = load_model(Path(file.name))  # its mapping outlives the file
        return Judge(model, self._settings, model_id)


@contextmanager
def _sent(client: Any, moderator: Moderator) -> Iterator[str]:
    """Keep the model on the workers, and yield its plugin's name."""

    def abandoned(dask_scheduler: Any, prefix: str) -> list[str]:  # nested, as the scheduler may lack our package
        ours = [name for name in dask_scheduler.worker_plugins if name.startswith(prefix)]
        return [name for name in ours if name.removeprefix(prefix) not in dask_scheduler.clients]

    for name in client.run_on_scheduler(abandoned, prefix=_PLUGIN_PREFIX):  # by runs that were killed
        with suppress(ValueError, KeyError):  # another run was quicker
            client.unregister_worker_plugin(name)
    name = _PLUGIN_PREFIX + client.id
    client.register_plugin(_SentModel(moderator), name)
    try:
        yield name
    finally:
        with suppress(Exception):  # the scheduler may be gone; if not, the next run clears up
            if client.status == "running":
                client.unregister_worker_plugin(name)


def _call_with_judge(plugin: str, function: Callable[[T, Judge], R], item: T) -> R:
    sent: Any = distributed.get_worker().plugins[plugin]
    with _MECAB:
        return function(item, sent.judge)
