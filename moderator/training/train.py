"""From labelled posts to a model."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.classifier.model import Model
from moderator.classifier.model_file import load_model
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import Classifier
from moderator.errors import ModeratorError
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL
from moderator.training.corpus import FOLDS, MIN_POSTS, Corpus, text_hashes
from moderator.training.counted import train_counted
from moderator.training.fitted import MAX_ORDINARY_RATE, train_fitted
from moderator.training.tf_idf import train_tf_idf
from moderator.training.trained import Trained

_BACKGROUND_WEIGHT = 0.3
_MIN_HARMFUL_WITH_PRIOR = 3


def train(
    examples: Sequence[Example],
    recipe: Recipe,
    prior: Model | None = None,
    counts: Counts | None = None,
    background: Sequence[str] = (),
    progress: Callable[[str], None] = lambda _: None,
    withheld: Collection[str] = (),
) -> Trained:
    """`counts` is the dictionary of exactly these examples; `background` is a sample of the forum's ordinary posts.

    The stop words in `withheld` are not looked for during training, though the model does look for them.
    """
    weak = _weak_examples(background, examples, prior)
    if counts is not None and weak:
        counts = add_counts([counts, count_posts([e.text for e in weak], [e.label for e in weak], recipe.clues)])
    corpus = Corpus.of([*examples, *weak])
    check_size(corpus, _MIN_HARMFUL_WITH_PRIOR if prior else MIN_POSTS)
    if recipe.probability == "fitted":
        lexicon = recipe.clues.lexicon().without(withheld)
        trained = train_fitted(corpus, corpus.given_at >= len(examples), recipe, lexicon, prior, counts, progress)
    elif recipe.probability == "tf-idf":
        trained = train_tf_idf(corpus, recipe, progress)
    else:
        trained = train_counted(corpus, recipe, counts, progress)
    model, score, graham, robinson, by_category = trained
    given = corpus.given_at.argsort()[: len(examples)]
    by_category = {name: scores[given] for name, scores in by_category.items()}
    return Trained(model, score[given], *model.probabilities(graham[given], robinson[given]), by_category)


def bundled_prior(recipe: Recipe) -> Model | None:
    """The bundled model, if a model of this recipe can build on it."""
    model, _ = load_model(BUNDLED_MODEL)
    return model if recipe.probability == "fitted" and recipe.clues == model.recipe.clues else None


def needs_background(examples: Sequence[Example]) -> bool:
    """Whether harmless labels are too few to show what the forum's ordinary posts look like."""
    labels = [example.label for example in examples]
    harmful, harmless = labels.count(Label.HARMFUL), labels.count(Label.HARMLESS)
    return harmless < MIN_POSTS or harmful > MAX_ORDINARY_RATE * (harmful + harmless)


def _weak_examples(background: Sequence[str], examples: Sequence[Example], prior: Model | None) -> list[Example]:
    """Ordinary posts as weak harmless examples. Those that the prior suspects weigh nothing."""
    if not background:
        return []
    unlabelled = ~np.isin(text_hashes(background), text_hashes([example.text for example in examples]))
    weights = np.full(len(background), _BACKGROUND_WEIGHT)
    if prior:
        weights *= Classifier(prior).score(background).score < prior.thresholds.review
    return [
        Example(background[post], Label.HARMLESS, representative=False, weight=weights[post])
        for post in unlabelled.nonzero()[0].tolist()
    ]


def check_size(corpus: Corpus, least_harmful: int = MIN_POSTS) -> None:
    harmful, harmless = corpus.distinct(corpus.harmful), corpus.distinct(corpus.harmless)
    if harmful < least_harmful or harmless < MIN_POSTS:
        hint = " Ordinary unlabelled posts (--background FILE) can stand in for harmless ones."
        raise ModeratorError(
            f"training needs at least {least_harmful} different harmful posts and {MIN_POSTS} different harmless ones; "
            f"there are {harmful:,} harmful and {harmless:,} harmless.{hint if harmless < MIN_POSTS else ''}"
        )
    if min(len(np.unique(corpus.folds[label])) for label in (corpus.harmful, corpus.harmless)) < 2:
        raise ModeratorError(f"training needs posts of each label from several groups, to fill {FOLDS} folds")
