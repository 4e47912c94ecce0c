"""Scoring for many callers at once.

One call to the classifier has the overhead of dozens of short posts, so requests that are waiting at the same time are
scored in one call. MeCab holds the GIL, so only short requests are scored on the event loop. One worker process takes
medium requests and another large ones, so that a forum's long post never waits behind a batch.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from starlette.requests import ClientDisconnect, Request  # not FastAPI's: each worker would load all of it

from moderator.errors import ModeratorError
from moderator.post import Post
from moderator.server.last_good import loaded_moderator
from moderator.server.limits import MAX_POSTS_IN_BATCHES, Capacity
from moderator.server.refusal import as_bad_request
from moderator.server.worker import Worker
from moderator.verdicts import Result, Verdicts

T = TypeVar("T")

# Costs are in characters, each of which takes a microsecond or two to score.
_COST_OF_A_POST = 8  # measured: the work that does not depend on its length
_EXPLAINING_FACTOR = 3  # measured
_SHORT_REQUEST = 300  # up to here, sending it to a worker would take longer than scoring it
_MEDIUM_REQUEST = 8_000  # Perspective's longest comment, in Japanese
_CALL_ON_THE_LOOP = 4_000  # the longest that other requests should be held up: a few milliseconds
_CALL_IN_A_WORKER = 50_000  # long enough to hide the overhead, and short enough for batches to take turns


class Options(NamedTuple):
    explain: bool = False
    policy: str | None = None  # if None, the site and each post's board choose it
    site: str | None = None
    model: Path | None = None  # None is the current model


class _Piece(NamedTuple):
    """Consecutive posts of one request, few enough for one call."""

    posts: Sequence[Post]
    cost: int


def _pieces(posts: Sequence[Post], explain: bool) -> Iterator[_Piece]:
    start, cost, factor = 0, 0, _EXPLAINING_FACTOR if explain else 1
    for end, post in enumerate(posts, 1):
        cost += (len(post.text) + len(post.title or "") + len(post.name or "") + _COST_OF_A_POST) * factor
        if cost >= _CALL_IN_A_WORKER or end == len(posts):
            yield _Piece(posts[start:end], cost)
            start, cost = end, 0


def _decide(requests: list[tuple[Sequence[Post], Options]]) -> Verdicts:
    """The verdicts of all the requests' posts, in order. They share `explain` and `model`."""
    first = requests[0][1]
    judge = loaded_moderator(first.model).judge
    policies = [
        judge.settings.policy_name(options.site, post.board, options.policy)
        for posts, options in requests
        for post in posts
    ]
    return judge.decide([post for posts, _ in requests for post in posts], first.explain, policies)


async def _decide_on(worker: Worker | None, requests: list[tuple[Sequence[Post], Options]]) -> Verdicts:
    return await worker.run(_decide, requests) if worker else _decide(requests)


def _model_id() -> str:
    return loaded_moderator(None).model_id


class _Waiting(NamedTuple):
    piece: _Piece
    options: Options
    results: asyncio.Future[list[Any]]


class _Batcher:
    """A queue of pieces that can share a call. It adds no delay: each call takes those that came during the last."""

    def __init__(self, worker: Worker | None, to_results: Callable[[Verdicts], list[Any]]) -> None:
        self._worker, self._to_results = worker, to_results
        self._waiting: deque[_Waiting] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, piece: _Piece, options: Options) -> asyncio.Future[list[Any]]:
        self._waiting.append(_Waiting(piece, options, asyncio.Future()))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return self._waiting[-1].results

    async def _drain(self) -> None:
        while self._waiting:
            taken, room = [], _CALL_IN_A_WORKER if self._worker else _CALL_ON_THE_LOOP
            while self._waiting and room > 0:
                if not (waiting := self._waiting.popleft()).results.cancelled():
                    taken.append(waiting)
                    room -= waiting.piece.cost
            if taken:
                await self._score_together(taken)
            await asyncio.sleep(0)

    async def _score_together(self, taken: list[_Waiting]) -> None:
        try:
            verdicts = await _decide_on(self._worker, [(waiting.piece.posts, waiting.options) for waiting in taken])
            results = self._to_results(verdicts)
        except Exception as error:
            for waiting in taken:
                if not waiting.results.cancelled():
                    waiting.results.set_exception(error)
            return
        end = 0
        for waiting in taken:
            start, end = end, end + len(waiting.piece.posts)
            if not waiting.results.cancelled():
                waiting.results.set_result(results[start:end])


async def _unless_client_leaves(client: Request, work: Awaitable[T]) -> T:
    """The request's body must have been read: the only message left to receive is then its disconnection."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(client.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def flagged_categories(verdicts: Verdicts) -> list[Result]:
    return verdicts.results()


def all_categories(verdicts: Verdicts) -> list[Result]:
    return verdicts.results(all_categories=True)


class Scoring:
    def __init__(self, medium: Worker, large: Worker) -> None:
        self._medium, self._large = medium, large
        self._batchers: dict[object, _Batcher] = {}
        self._posts_in_batches = Capacity(MAX_POSTS_IN_BATCHES, "other batches")

    async def keep_fresh(self) -> None:
        """Have idle processes load a new model too, so that all hold the same one if the next is broken."""
        while True:
            _model_id()
            for worker in self._medium, self._large:
                with suppress(ModeratorError):  # the next request that needs this worker reports it
                    await worker.run(_model_id)
            await asyncio.sleep(1)

    async def score(self, posts: Sequence[Post], options: Options, client: Request | None = None) -> list[Result]:
        return await self.score_as(flagged_categories, posts, options, client)

    async def score_as(
        self,
        to_results: Callable[[Verdicts], list[T]],
        posts: Sequence[Post],
        options: Options,
        client: Request | None = None,
    ) -> list[T]:
        """One result for each post. If `client` disconnects, the work is dropped.

        Requests share a call only if they give the very same `to_results`, so it must be a module's function.
        """
        pieces = self._plan(posts, options)
        results: list[T] = []
        with self._posts_in_batches.holding(len(posts)) if len(posts) > 1 else nullcontext():
            for worker, piece in pieces:
                key = worker, options.model, options.explain, to_results
                if key not in self._batchers:
                    self._batchers[key] = _Batcher(worker, to_results)
                work = self._batchers[key].submit(piece, options)
                results += await (_unless_client_leaves(client, work) if worker and client is not None else work)
        return results

    async def decide(self, posts: Sequence[Post], options: Options) -> list[Verdicts]:
        """For the store, which needs more than results: the verdicts of consecutive pieces of `posts`."""
        with self._posts_in_batches.holding(len(posts)) if len(posts) > 1 else nullcontext():
            return [await _decide_on(worker, [(piece.posts, options)]) for worker, piece in self._plan(posts, options)]

    def _plan(self, posts: Sequence[Post], options: Options) -> list[tuple[Worker | None, _Piece]]:
        """Each piece, with the worker that is to score it, or None for the event loop."""
        if options.policy is not None:
            checked_policy(options.policy)
        pieces = list(_pieces(posts, options.explain))
        cost = sum(piece.cost for piece in pieces)
        worker = self._large if cost > _MEDIUM_REQUEST else self._medium if cost > _SHORT_REQUEST else None
        return [(worker, piece) for piece in pieces]


def checked_policy(name: str) -> str:
    with as_bad_request("unknown_policy"):
        return loaded_moderator(None).judge.settings.checked_policy(name)
