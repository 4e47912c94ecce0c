"""What scoring returns: arrays for a batch, and one plain dictionary per post."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

Verdict = Literal["ok", "review", "harmful"]
VERDICTS: tuple[Verdict, ...] = ("ok", "review", "harmful")
OK, REVIEW, HARMFUL = range(3)


class Clue(TypedDict):
    text: str
    spans: list[list[int]]  # code-point offsets [start, end] into the original post
    weight: float  # in log-odds; positive is towards harmful


class Result(TypedDict, total=False):
    """Either a verdict with its numbers, or an error alone."""

    verdict: Verdict
    score: float
    graham: float
    robinson: float
    clues: list[Clue]
    passage: list[int]  # with `clues`, in a post of several passages: the span of the one that decided
    error: str


@dataclass(frozen=True)
class Scores:
    """One entry per post in each column. For a post in `errors`, the columns mean nothing."""

    verdict: NDArray[np.int64]  # positions in VERDICTS
    score: NDArray[np.float64]
    graham: NDArray[np.float64]
    robinson: NDArray[np.float64]
    errors: dict[int, str]
    explanations: list[Result] | None = None  # `clues`, and `passage` where there is one

    def results(self) -> list[Result]:
        columns = self.verdict.tolist(), self.score.tolist(), self.graham.tolist(), self.robinson.tolist()
        results: list[Result] = [
            {"verdict": VERDICTS[verdict], "score": score, "graham": graham, "robinson": robinson}
            for verdict, score, graham, robinson in zip(*columns, strict=True)
        ]
        for result, explanation in zip(results, self.explanations or (), strict=False):
            result.update(explanation)
        for position, message in self.errors.items():
            results[position] = {"error": message}
        return results
