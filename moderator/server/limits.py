"""How much the server takes on at once. Past a limit it answers 503 at once, rather than queueing without end."""

from collections.abc import Iterator
from contextlib import contextmanager

from moderator.server.refusal import Refusal

MAX_BODY_BYTES = 10_000_000
MAX_BATCH = 10_000
MAX_HEADER_BYTES = 64_000  # twice what nginx lets through
MAX_CONNECTIONS = 500  # well within the usual limit of 1,024 open files
IDLE_SECONDS = 1.0  # past that number, a connection that has been silent this long gives way to a new one

SMALL_BODY_BYTES = 64_000  # always accepted: an ordinary post, even with its Japanese escaped
LARGE_BODY_BYTES = 1_100_000  # above this, a body is a batch rather than one long post
# The total size of the bodies in progress. Each kind has its own, so that batches cannot crowd out long posts.
MEDIUM_BODIES_BYTES = 16_000_000
LARGE_BODIES_BYTES = 20_000_000  # two full batches keep their worker busy; more would only wait
MAX_POSTS_IN_BATCHES = 50_000  # a few seconds of work
MAX_STORE_JOBS = 200  # a stalled store must leave connections free for scoring

MAX_SILENT_SECONDS = 10  # before a connection's first request, or in the middle of one
MAX_UPLOAD_SECONDS = 60
# Between requests. Longer than proxies and clients wait, so that we never close a connection as they start to use it.
KEEP_ALIVE_SECONDS = 75
RETRY_AFTER_SECONDS = 1


class Capacity:
    """A limited amount of something that requests in progress share. For the event loop's thread only."""

    def __init__(self, limit: int, what: str) -> None:
        self._free, self._what = limit, what

    @contextmanager
    def holding(self, amount: int) -> Iterator[None]:
        if amount > self._free:
            raise Refusal(503, f"the server is busy with {self._what}: send this again shortly", "busy")
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount
