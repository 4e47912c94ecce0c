"""Training tonight's model from the dictionary."""

from collections.abc import Callable
from typing import NamedTuple

from moderator.api import Moderator
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.errors import ModeratorError
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL
from moderator.store import Store
from moderator.store.dictionary import Update
from moderator.training.corpus import MIN_POSTS
from moderator.training.names import without_harm_by_name
from moderator.training.train import MAX_BACKGROUND, bundled_prior, label_figures, needs_background, train


class Candidate(NamedTuple):
    model: Model
    on_bundled: bool  # whether it corrects the bundled model, or was trained from scratch
    figures: dict[str, float]


def train_candidate(
    store: Store, update: Update, recipe: Recipe, from_scratch: bool, report: Callable[[str], None]
) -> Candidate:
    report("Reading the dictionary")
    counts, posts, _ = store.dictionary.read(update)
    names = store.labels.judged_names()
    examples = [
        Example(
            post.text,
            post.label,
            representative=post.source.is_human,
            categories=post.categories,
            allowed=post.allowed,
            sampled=post.sampled,
            name=names.get(post.entry),
        )
        for post in posts
    ]
    if names:
        examples = without_harm_by_name(examples, Moderator.load(BUNDLED_MODEL).judge)
    prior = None if from_scratch else bundled_prior(recipe)
    background = store.posts.sample_unlabelled(MAX_BACKGROUND) if prior or needs_background(examples) else []
    if not examples:
        raise ModeratorError(
            f"{store.name} has no labels. The model in use stays; label some posts with `moderator review`"
        )
    if not prior:
        _check_enough(store, examples, len(set(background)))
    trained = train(examples, recipe, prior, counts if len(examples) == len(posts) else None, background, report)
    return Candidate(trained.model, prior is not None, label_figures(examples, trained, prior))


def _check_enough(store: Store, examples: list[Example], unlabelled: int) -> None:
    harmful, harmless = (len({e.text for e in examples if e.label == own}) for own in (Label.HARMFUL, Label.HARMLESS))
    if min(harmful, harmless + unlabelled) < MIN_POSTS:
        raise ModeratorError(
            f"{store.name} has {harmful:,} different posts labelled harmful and {harmless:,} labelled harmless."
            f" Training needs {MIN_POSTS} of each, and unlabelled posts can stand in for harmless ones."
            " The model in use stays; label more posts with `moderator review`"
        )
