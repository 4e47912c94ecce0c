"""Verdicts: in arrays for a batch, and as one plain dictionary for each post."""

from dataclasses import dataclass
from typing import Literal

from moderator.arrays import Ints
from moderator.classifier.results import Explanation, Scores

Verdict = Literal["ok", "review", "harmful"]
VERDICTS: tuple[Verdict, ...] = ("ok", "review", "harmful")
OK, REVIEW, HARMFUL = range(3)


class Result(Explanation, total=False):
    """Either a verdict with its numbers, or an error alone."""

    verdict: Verdict
    score: float
    graham: float
    robinson: float
    categories: dict[str, float]
    error: str


@dataclass(frozen=True)
class Verdicts(Scores):
    """Scores, and what the policies made of them. A post in `errors` has the verdict REVIEW, never OK."""

    verdict: Ints  # (n_posts,), positions in VERDICTS
    # For flagged posts: the categories that made the verdict more than `ok`, most urgent first, with their scores.
    categories: dict[int, dict[str, float]]
    policies: list[str]  # the name of each post's policy
    model_id: str
    settings_id: str  # a digest of the thresholds, policies and stop words

    def categories_by_post(self, all_categories: bool = False) -> list[dict[str, float]]:
        if not all_categories:
            return [self.categories.get(post) or {} for post in range(len(self.verdict))]
        return [
            dict(zip(self.category_names, row, strict=True)) | self.categories.get(post, {})
            for post, row in enumerate(self.category_scores.tolist())
        ]

    def results(self, all_categories: bool = False) -> list[Result]:
        numbers = self.verdict.tolist(), self.score.tolist(), self.graham.tolist(), self.robinson.tolist()
        results: list[Result] = [
            {"verdict": VERDICTS[verdict], "score": score, "graham": graham, "robinson": robinson, "categories": named}
            for verdict, score, graham, robinson, named in zip(
                *numbers, self.categories_by_post(all_categories), strict=True
            )
        ]
        for position, explanation in enumerate(self.explanations or ()):
            results[position] = {**results[position], **explanation}
        for position, message in self.errors.items():
            results[position] = {"error": message}
        return results
