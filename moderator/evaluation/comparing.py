"""Training recipes from scratch and judging them, by cross-validation or on a test file."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from moderator.arrays import Flags
from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.classifier.recipes import Recipe, load_recipe, overridden
from moderator.clues.reader import ClueSettings
from moderator.errors import ModeratorError
from moderator.evaluation.outcomes import LabelledCorpus, Outcome, outcome_of, pooled
from moderator.judge import Judge
from moderator.training.corpus import MIN_POSTS
from moderator.training.train import train

Progress = Callable[[str], None]


class Comparison:
    """Runs recipes on the same folds. Those that read the same clues share their counts, and none is run twice."""

    def __init__(
        self,
        posts: LabelledCorpus,
        test: LabelledCorpus | None = None,
        progress: Progress = lambda _: None,
        try_thresholds: bool = False,
    ) -> None:
        check_enough(posts, [np.zeros(len(posts.corpus), bool)] if test else posts.folds())
        self.posts, self.test, self.progress = posts, test, progress
        self._try_thresholds = try_thresholds
        self._counts: dict[tuple[ClueSettings, int], tuple[Counts, float]] = {}
        self._outcomes: dict[Recipe, Outcome] = {}

    def run(self, recipe: Recipe) -> Outcome:
        if recipe not in self._outcomes:
            self._counts = {key: counts for key, counts in self._counts.items() if key[0] == recipe.clues}
            folds = [None] if self.test else self.posts.folds()
            parts = []
            for number, held in enumerate(folds, 1):
                self.progress(f"Training {recipe.name}: {number} of {len(folds)}")
                parts.append(self._run_fold(recipe, held))
            self._outcomes[recipe] = pooled(parts)
        return self._outcomes[recipe]

    def _run_fold(self, recipe: Recipe, held: Flags | None) -> Outcome:
        folds = self.posts.corpus.folds
        kept = np.arange(len(folds)) if held is None else (~held).nonzero()[0]
        counted = [self._count(recipe.clues, fold) for fold in np.unique(folds[kept]).tolist() if recipe.is_counted]
        started = time.perf_counter()
        counts = add_counts([counts for counts, _ in counted]) if counted else None
        model = train(self.posts.chosen(kept), recipe, counts=counts).model
        # Each model is charged for its counts, or the first recipe would seem the slowest.
        seconds = time.perf_counter() - started + sum(seconds for _, seconds in counted)
        judged = self.test or self.posts
        outcome = outcome_of(recipe.name, Judge(model), judged, held, try_thresholds=self._try_thresholds)
        return replace(outcome, train_seconds=seconds)

    def _count(self, settings: ClueSettings, fold: int) -> tuple[Counts, float]:
        if (settings, fold) not in self._counts:
            started = time.perf_counter()
            examples = self.posts.chosen((self.posts.corpus.folds == fold).nonzero()[0])
            counts = count_posts([e.text for e in examples], [e.label for e in examples], settings)
            self._counts[settings, fold] = counts, time.perf_counter() - started
        return self._counts[settings, fold]


def check_enough(posts: LabelledCorpus, held_out: list[Flags]) -> None:
    """Refuse posts that could not train a model once any one of these parts is held out."""
    corpus = posts.corpus
    for name, label in ("harmful", corpus.harmful), ("harmless", corpus.harmless):
        fewest = min((corpus.distinct(label & ~held) for held in held_out), default=0)
        if fewest < MIN_POSTS:
            raise ModeratorError(
                f"each model needs {MIN_POSTS} different {name} posts to train on, and one would have {fewest} of the "
                f"{corpus.distinct(label):,}: label more posts, or split them into more groups"
            )


def paper_methods() -> list[Recipe]:
    """The four rows of Fujii, Yoshimura and Ito's table."""
    paper = load_recipe("paper")
    alone = [overridden(paper, {"name": f"{by.title()} alone", "decision": by}) for by in ("graham", "robinson")]
    return [paper, *alone, load_recipe("joachims")]
