"""What the classifier says of a batch of posts. A policy turns it into verdicts."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np

from moderator.arrays import Flags, Floats, Ints

Field = Literal["text", "title", "name"]


class Clue(TypedDict):
    text: str
    field: Field
    spans: list[list[int]]  # code-point offsets [start, end] into that field of the post, as it was typed
    weight: float  # in log-odds; positive is towards harmful
    added: NotRequired[bool]  # true for terms that the operator added


class Explanation(TypedDict, total=False):
    clues: list[Clue]  # behind the overall score
    passage: list[int]  # in a post of several passages: the span of the one that decided
    category_clues: dict[str, list[Clue]]  # behind each category that the post was flagged for


class ReadingScores(NamedTuple):
    """The scores of each reading, for the posts that were read in more than one way."""

    post: Ints  # (n_readings,), ascending
    score: Floats  # (n_readings,)
    category_scores: Floats  # (n_readings, n_categories)
    doubtful: Flags  # (n_readings,): whether it is a quote or a guess, which can give at most `review`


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
    # The numbers above are the highest of each post's readings.
    readings: ReadingScores | None = field(default=None, kw_only=True)

    def by_reading(self, chosen: Flags) -> ReadingScores:
        """Of all the chosen posts, those with one reading too."""
        posts = chosen.nonzero()[0]
        plain = ReadingScores(posts, self.score[posts], self.category_scores[posts], np.zeros(len(posts), bool))
        if not self.readings:
            return plain
        several = np.zeros(len(chosen), bool)
        several[self.readings.post] = True
        rows = np.append(~several[posts], chosen[self.readings.post]).nonzero()[0]
        columns = list(map(np.concatenate, zip(plain, self.readings, strict=True)))
        rows = rows[columns[0][rows].argsort(kind="stable")]
        return ReadingScores._make(column[rows] for column in columns)
