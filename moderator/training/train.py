"""From labelled posts to a model."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from moderator.categories import OVERALL
from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.classifier.model import Model
from moderator.classifier.model_file import load_model
from moderator.classifier.recipes import Recipe
from moderator.errors import ModeratorError
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL
from moderator.training.adapt import adapt
from moderator.training.corpus import FOLDS, MIN_POSTS, Corpus, text_hashes
from moderator.training.counted import train_counted
from moderator.training.fitted import train_fitted
from moderator.training.metrics import average_precision
from moderator.training.tf_idf import train_tf_idf
from moderator.training.trained import Trained

MAX_BACKGROUND = 50_000  # unlabelled posts; more would only take longer
_BACKGROUND_WEIGHT = 0.3  # a guess: a few of them are harmful
_MAX_ORDINARY_RATE = 0.2  # labels with more harm than this were picked, and do not show a forum's ordinary posts
_LEAST_TO_MEASURE = 5  # posts of each label, for a model's figures


def train(
    examples: Sequence[Example],
    recipe: Recipe,
    prior: Model | None = None,
    counts: Counts | None = None,
    background: Sequence[str] = (),
    progress: Callable[[str], None] = lambda _: None,
    withheld: Collection[str] = (),
) -> Trained:
    """Adapt the `prior` to the examples, or with none, train from scratch.

    `counts` is the dictionary of exactly these examples; `background` is a sample of the forum's ordinary posts.

    The stop words in `withheld` are not looked for during training, though the model does look for them.
    """
    if prior:
        return adapt(examples, recipe, prior, background, progress)
    weak = _weak_examples(background, examples)
    if counts is not None and weak:
        counts = add_counts([counts, count_posts([e.text for e in weak], [e.label for e in weak], recipe.clues)])
    corpus = Corpus.of([*examples, *weak])
    _check_size(corpus)
    if recipe.probability == "fitted":
        lexicon = recipe.clues.lexicon().without(withheld)
        trained = train_fitted(corpus, corpus.given_at >= len(examples), recipe, lexicon, counts, progress)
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
    return harmless < MIN_POSTS or harmful > _MAX_ORDINARY_RATE * (harmful + harmless)


def label_figures(examples: Sequence[Example], trained: Trained, prior: Model | None) -> dict[str, float]:
    """How well the overall score does on people's labels, in cross-validation. Empty if they are too few to say.

    Left out are posts that the prior trained on, and labels that are only about categories outside that score.
    """
    fair = np.isfinite(trained.score) & [
        e.representative and e.label != Label.UNSURE and not set(e.categories or OVERALL).isdisjoint(OVERALL)
        for e in examples
    ]
    if prior:
        fair &= ~np.isin(text_hashes([example.text for example in examples]), prior.trained_on)
    score, harmful = trained.score[fair], np.array([example.label == Label.HARMFUL for example in examples])[fair]
    if min(harmful.sum(), (~harmful).sum()) < _LEAST_TO_MEASURE:
        return {}
    found = score >= trained.model.thresholds.harmful
    f1 = float(2 * (found & harmful).sum() / (found.sum() + harmful.sum()))
    return {"compared_posts": len(score), "average_precision": average_precision(score, harmful), "f1": f1}


def _weak_examples(background: Sequence[str], examples: Sequence[Example]) -> list[Example]:
    """Ordinary posts as weak harmless examples."""
    if not background:
        return []
    unlabelled = ~np.isin(text_hashes(background), text_hashes([example.text for example in examples]))
    return [
        Example(background[post], Label.HARMLESS, representative=False, weight=_BACKGROUND_WEIGHT)
        for post in unlabelled.nonzero()[0].tolist()
    ]


def _check_size(corpus: Corpus) -> None:
    harmful, harmless = corpus.distinct(corpus.harmful), corpus.distinct(corpus.harmless)
    if harmful < MIN_POSTS or harmless < MIN_POSTS:
        hint = " Ordinary unlabelled posts (--background FILE) can stand in for harmless ones."
        raise ModeratorError(
            f"training needs at least {MIN_POSTS} different harmful posts and {MIN_POSTS} different harmless ones; "
            f"there are {harmful:,} harmful and {harmless:,} harmless.{hint if harmless < MIN_POSTS else ''}"
        )
    if min(len(np.unique(corpus.folds[label])) for label in (corpus.harmful, corpus.harmless)) < 2:
        raise ModeratorError(f"training needs posts of each label from several groups, to fill {FOLDS} folds")
