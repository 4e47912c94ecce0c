"""Training with fitted probabilities, from scratch."""

from collections.abc import Callable

import numpy as np

from moderator.arrays import Flags, Floats
from moderator.classifier.counts import Counts
from moderator.classifier.formulas import Evidence
from moderator.classifier.heads import joined_heads
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import worst_passages
from moderator.clues.lexicon import Lexicon
from moderator.training.categories import fit_categories
from moderator.training.corpus import Corpus
from moderator.training.design import read_design
from moderator.training.screen import fit_screen
from moderator.training.svm import cautious_thresholds, fit_grid
from moderator.training.trained import Trained
from moderator.training.weights import Targets, WeightFit

_UNSURE_WEIGHT = 0.5  # a guess


def train_fitted(
    corpus: Corpus,
    background: Flags,
    recipe: Recipe,
    lexicon: Lexicon,
    counts: Counts | None,
    progress: Callable[[str], None],
) -> Trained:
    """Its scores are in the corpus's order, and Graham's are log-odds."""
    design = read_design(corpus, recipe.clues, lexicon, counts, corpus.hashes[:0], progress)
    judged = corpus.judged()

    progress("Fitting the clues' weights")
    values = np.array([1, 0, recipe.fit.unsure])[corpus.rows]
    weights = corpus.weights * np.array([1, 1, _UNSURE_WEIGHT])[corpus.rows]
    targets = Targets(design.post, values, weights, corpus.folds, corpus.logit_offsets)
    clue_weights, evidence = WeightFit(design, corpus, targets, recipe).run()

    def post_scores(evidence: Evidence) -> tuple[Floats, Floats]:
        deciding, graham = worst_passages(evidence.graham, design.post, recipe.length_allowance)
        return graham, evidence.robinson[deciding]

    progress("Training the SVM")
    graham, robinson = post_scores(evidence)
    decision = fit_grid(graham[judged], robinson[judged], corpus.harmful[judged], recipe.svm)
    thresholds = cautious_thresholds(decision.score(graham, robinson)[judged], corpus.harmful[judged])

    categories = fit_categories(corpus, design, recipe, progress)
    screen = None
    if recipe.fit.screen and recipe.clues.passage and recipe.fit.screen <= recipe.clues.characters:
        progress("Fitting the screen")
        screen, evidence = fit_screen(design, corpus, judged, recipe, evidence, decision, thresholds, categories)

    graham, robinson = post_scores(evidence)
    trained_on = np.unique(corpus.hashes[~background])
    posts = np.bincount(corpus.rows[~background], minlength=3)
    heads = {name: category.head for name, category in categories.items()}
    scorer, joined = joined_heads(clue_weights, heads)
    model = Model(recipe, recipe.clues.lexicon(), scorer, decision, thresholds, screen, trained_on, posts, joined)
    by_category = {name: category.scores(design, recipe) for name, category in categories.items()}
    return Trained(model, decision.score(graham, robinson), graham, robinson, by_category)
