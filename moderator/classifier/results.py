"""What the classifier says of a batch of posts. A policy turns it into verdicts."""

from dataclasses import dataclass
from typing import TypedDict

from moderator.arrays import Floats


class Clue(TypedDict):
    text: str
    spans: list[list[int]]  # code-point offsets [start, end] into the original post
    weight: float  # in log-odds; positive is towards harmful


class Explanation(TypedDict, total=False):
    clues: list[Clue]  # behind the overall score
    passage: list[int]  # in a post of several passages: the span of the one that decided
    category_clues: dict[str, list[Clue]]  # behind each category that the post was flagged for


@dataclass(frozen=True)
class Scores:
    """For a post in `errors`, the numbers mean nothing. Dictionaries are keyed by a post's position in the batch."""

    score: Floats  # (n_posts,)
    graham: Floats  # (n_posts,)
    robinson: Floats  # (n_posts,)
    category_names: tuple[str, ...]  # those that the model has, most urgent first
    category_scores: Floats  # (n_posts, n_categories)
    # For posts that hold terms which the operator added: those terms' categories, None where one names none.
    added_terms: dict[int, set[str | None]]
    errors: dict[int, str]
    explanations: list[Explanation] | None
