"""Scoring for many callers at once.

A call to the classifier costs as much as dozens of short posts, so requests that wait together are scored together.
MeCab holds the GIL, so only short requests are scored on the event loop. One worker takes middling requests and another
large ones, which keeps a forum's long post from waiting behind a batch.
"""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from moderator.errors import ModeratorError
from moderator.server.steady import steady
from moderator.server.worker import Worker
from moderator.verdicts import Result

# Costs are in characters, each of which takes about a microsecond.
_SHORT, _MIDDLING = 300, 8_000
_ROUND_ON_THE_LOOP, _ROUND_IN_A_WORKER = 4_000, 50_000
_COST_OF_A_POST, _COST_OF_EXPLAINING = 8, 3


def _cost(text: str, explain: bool) -> int:
    return (len(text) + _COST_OF_A_POST) * (_COST_OF_EXPLAINING if explain else 1)


def _pieces(texts: Sequence[str], explain: bool) -> Iterator[tuple[Sequence[str], int]]:
    start = cost = 0
    for end, text in enumerate(texts, 1):
        cost += _cost(text, explain)
        if cost >= _ROUND_IN_A_WORKER or end == len(texts):
            yield texts[start:end], cost
            start, cost = end, 0


def _score(model: Path | None, texts: list[str], explain: bool) -> list[Result]:
    return steady(model).score_many(texts, explain)


def _model_id() -> str:
    return steady(None).model_id


class _Waiting(NamedTuple):
    texts: Sequence[str]
    cost: int
    results: asyncio.Future[list[Result]]


class _Lane:
    """Requests that can share a call. None waits for company: a round takes whoever came during the last."""

    def __init__(self, worker: Worker | None, model: Path | None, explain: bool) -> None:
        self._worker, self._model, self._explain = worker, model, explain
        self._waiting: deque[_Waiting] = deque()
        self._task: asyncio.Task[None] | None = None

    def join(self, texts: Sequence[str], cost: int) -> asyncio.Future[list[Result]]:
        self._waiting.append(_Waiting(texts, cost, asyncio.Future()))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return self._waiting[-1].results

    async def _drain(self) -> None:
        while self._waiting:
            taken, room = [], _ROUND_IN_A_WORKER if self._worker else _ROUND_ON_THE_LOOP
            while self._waiting and room > 0:
                taken.append(self._waiting.popleft())
                room -= taken[-1].cost
            await self._serve(taken)
            await asyncio.sleep(0)

    async def _serve(self, taken: list[_Waiting]) -> None:
        job = self._model, [text for request in taken for text in request.texts], self._explain
        try:
            results = iter(await self._worker.run(_score, *job) if self._worker else _score(*job))
        except Exception as error:
            for request in taken:
                if not request.results.cancelled():
                    request.results.set_exception(error)
            return
        for request in taken:
            own = [next(results) for _ in request.texts]
            if not request.results.cancelled():
                request.results.set_result(own)


class Scoring:
    def __init__(self, middling: Worker, large: Worker) -> None:
        self._middling, self._large = middling, large
        self._lanes: dict[tuple[Worker | None, Path | None, bool], _Lane] = {}

    async def keep_fresh(self) -> None:
        """Have idle processes take up a new model too, so that all hold the same one if the next is broken."""
        while True:
            _model_id()
            for worker in self._middling, self._large:
                with suppress(ModeratorError):  # the next request that needs this worker reports it
                    await worker.run(_model_id)
            await asyncio.sleep(1)

    async def score(self, texts: Sequence[str], explain: bool = False, model: Path | None = None) -> list[Result]:
        results: list[Result] = []
        for piece, cost in _pieces(texts, explain):
            large = cost > _MIDDLING or len(piece) < len(texts)
            key = self._large if large else self._middling if cost > _SHORT else None, model, explain
            if key not in self._lanes:
                self._lanes[key] = _Lane(*key)
            results += await self._lanes[key].join(piece, cost)
        return results
