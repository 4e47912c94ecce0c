"""Training with fitted probabilities, from scratch."""

from collections.abc import Callable

import numpy as np

from moderator.arrays import Flags
from moderator.classifier.counts import Counts
from moderator.classifier.heads import Head, joined_heads
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import worst_passages
from moderator.classifier.screen import COLUMN_OF, GRAHAM
from moderator.clues.lexicon import Lexicon
from moderator.clues.reader import reader_for
from moderator.clues.term_search import respeller_of
from moderator.config import StopWordSettings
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
    fit = WeightFit(design, corpus, targets, recipe).run()

    progress("Training the SVM")
    deciding, graham = worst_passages(fit.evidence.graham, design.post, recipe.length_allowance)
    robinson = fit.evidence.robinson[deciding]
    decision = fit_grid(graham[judged], robinson[judged], corpus.harmful[judged], recipe.svm)
    thresholds = cautious_thresholds(decision.score(graham, robinson)[judged], corpus.harmful[judged])

    categories = fit_categories(corpus, design, recipe, progress)
    screen = None
    if recipe.fit.screen and recipe.clues.passage and recipe.fit.screen <= recipe.clues.characters:
        progress("Fitting the screen")
        scores = {GRAHAM: (Head(fit.weights, decision, thresholds), fit)}
        scores |= {COLUMN_OF[name]: category for name, category in categories.items()}
        screen = fit_screen(design, corpus, reader_for(recipe.clues, lexicon), recipe, scores)

    trained_on = np.unique(corpus.hashes[~background])
    posts = np.bincount(corpus.rows[~background], minlength=3)
    heads = {name: category.head for name, category in categories.items()}
    scorer, joined = joined_heads(fit.weights, heads)
    whole = recipe.clues.lexicon()
    sounds = respeller_of(whole, StopWordSettings()).sounds()
    model = Model(recipe, whole, scorer, decision, thresholds, screen, trained_on, posts, joined, sounds)
    by_category = {name: category.scores(design, recipe) for name, category in categories.items()}
    return Trained(model, decision.score(graham, robinson), graham, robinson, by_category)
