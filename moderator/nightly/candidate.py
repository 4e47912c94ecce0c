"""Training tonight's model from the dictionary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import Classifier
from moderator.errors import ModeratorError
from moderator.nightly.snapshots import Snapshot, label_keys, looked_up
from moderator.post import Example, Label
from moderator.store import Store
from moderator.store.dictionary import Update
from moderator.training.corpus import MIN_POSTS, text_hashes
from moderator.training.from_files import MAX_BACKGROUND
from moderator.training.train import bundled_prior, needs_background, train


@dataclass(frozen=True)
class Candidate:
    model: Model
    snapshot: Snapshot
    hashes: Ints  # of the labelled posts that it learnt from
    cross_fitted: Floats  # NaN where the recipe gives none

    def fair_scores(self, texts: Sequence[str], hashes: Ints) -> Floats:
        """Scores that these posts did not help to make; NaN where there is no such score."""
        scores = looked_up(self.hashes, self.cross_fitted, hashes)
        unseen = (~np.isin(hashes, self.hashes)).nonzero()[0]
        scores[unseen] = plain_scores(self.model, [texts[post] for post in unseen.tolist()])
        return scores


def plain_scores(model: Model, texts: Sequence[str]) -> Floats:
    """NaN for a post that cannot be read."""
    scores = Classifier(model).score(texts)
    scores.score[list(scores.errors)] = np.nan
    return scores.score


def train_candidate(
    store: Store, update: Update, recipe: Recipe, from_scratch: bool, report: Callable[[str], None]
) -> Candidate:
    report("Reading the dictionary")
    counts, posts, _ = store.dictionary.read(update)
    examples = [Example(post.text, post.label, representative=post.source.is_human) for post in posts]
    background = store.posts.sample_unlabelled(MAX_BACKGROUND) if needs_background(examples) else []
    hashes = text_hashes([post.text for post in posts])
    harmful = np.array([post.label == Label.HARMFUL for post in posts], bool)
    harmless = np.array([post.label == Label.HARMLESS for post in posts], bool)
    _check_enough(store, len(np.unique(hashes[harmful])), len(np.unique(hashes[harmless])), len(set(background)))

    prior = None if from_scratch else bundled_prior(recipe)
    model, score, *_ = train(examples, recipe, prior, counts, background, report)
    scored = np.isfinite(score)
    kept = (harmful | harmless) & scored & np.array([post.source.is_human for post in posts])
    keys, first = np.unique(label_keys(hashes[kept], harmful[kept].tolist()), return_index=True)
    snapshot = Snapshot(keys, score[kept][first], model.thresholds, prior is not None)
    learnt = harmful | harmless | scored  # only fitted recipes learn from `unsure`
    return Candidate(model, snapshot, hashes[learnt], score[learnt])


def _check_enough(store: Store, harmful: int, harmless: int, unlabelled: int) -> None:
    if min(harmful, harmless + unlabelled) < MIN_POSTS:
        raise ModeratorError(
            f"{store.name} has {harmful:,} different posts labelled harmful and {harmless:,} labelled harmless."
            f" Training needs {MIN_POSTS} of each, and unlabelled posts can stand in for harmless ones."
            " The model in use stays; label more posts with `moderator review`"
        )
