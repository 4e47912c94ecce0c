"""Training with fitted probabilities, from scratch or as a correction to a prior model."""

from collections.abc import Callable

import numpy as np

from moderator.arrays import Flags, Floats, run_starts
from moderator.classifier.counts import Counts
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import Evidence
from moderator.classifier.heads import category_heads, joined_heads
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import Classifier, worst_passages
from moderator.clues.lexicon import Lexicon
from moderator.judge import Judge
from moderator.training.categories import fit_categories
from moderator.training.corpus import Corpus
from moderator.training.design import read_design
from moderator.training.screen import fit_screen
from moderator.training.svm import cautious_thresholds, fit_grid
from moderator.training.trained import Trained
from moderator.training.weights import Targets, WeightFit
from moderator.verdicts import REVIEW

LABELS_TO_RECALIBRATE = 50  # of each kind, that the prior has not seen
MAX_ORDINARY_RATE = 0.2  # labels with more harm than this were picked, not sampled from a forum's traffic
_CLOSE_CALLS, _SAMPLED_FOR_CLOSE_CALLS = 10, 10_000  # harmless posts that the prior sends to review
_UNSURE_WEIGHT = 0.5
_MAX_FLAGGED_GROWTH = 1.15


def train_fitted(
    corpus: Corpus,
    background: Flags,
    recipe: Recipe,
    lexicon: Lexicon,
    prior: Model | None,
    counts: Counts | None,
    progress: Callable[[str], None],
) -> Trained:
    """Its scores are in the corpus's order, and Graham's are log-odds."""
    prior_weights = prior.scorer.weights() if prior and isinstance(prior.scorer, FittedScorer) else None
    known = prior_weights.keys if prior_weights else corpus.hashes[:0]
    design = read_design(corpus, recipe.clues, lexicon, counts, known, progress)
    judged = corpus.judged(np.isin(corpus.hashes, prior.trained_on) if prior else None)
    kept = prior if prior and not _can_recalibrate(corpus, judged, prior) else None

    progress("Fitting the clues' weights")
    values = np.array([1, 0, recipe.fit.unsure])[corpus.rows]
    weights = corpus.weights * np.array([1, 1, _UNSURE_WEIGHT])[corpus.rows]
    targets = Targets(design.post, values, weights, corpus.folds, corpus.logit_offsets)
    clue_weights, evidence = WeightFit(design, corpus, targets, recipe, prior_weights, bool(kept)).run()

    def post_scores(evidence: Evidence) -> tuple[Floats, Floats]:
        deciding, graham = worst_passages(evidence.graham, design.post, recipe.length_allowance)
        return graham, evidence.robinson[deciding]

    progress("Training the SVM")
    graham, robinson = post_scores(evidence)
    if kept:
        decision, thresholds = kept.decision, kept.thresholds
        if background.any():
            ordinary = [corpus.texts[post] for post in background.nonzero()[0]]
            shift = _shift_to_hold_flagged_share(kept, ordinary, graham[background], robinson[background])
            clue_weights = clue_weights._replace(intercept=clue_weights.intercept + shift)
            evidence = evidence._replace(graham=evidence.graham + shift)
    else:
        decision = fit_grid(graham[judged], robinson[judged], corpus.harmful[judged], recipe.svm)
        thresholds = cautious_thresholds(decision.score(graham, robinson)[judged], corpus.harmful[judged])

    categories = {} if prior else fit_categories(corpus, design, recipe, progress)
    screen = None
    if recipe.fit.screen and recipe.clues.passage and recipe.fit.screen <= recipe.clues.characters:
        progress("Fitting the screen")
        prior_screen = prior.screen if prior else None
        screen, evidence = fit_screen(
            design, corpus, judged, recipe, evidence, decision, thresholds, categories, prior_screen, bool(kept)
        )

    graham, robinson = post_scores(evidence)
    trained_on = np.union1d(corpus.hashes[~background], prior.trained_on if prior else corpus.hashes[:0])
    posts = np.bincount(corpus.rows[~background], minlength=3)
    heads = category_heads(prior) if prior else {name: category.head for name, category in categories.items()}
    scorer, joined = joined_heads(clue_weights, heads)
    model = Model(recipe, recipe.clues.lexicon(), scorer, decision, thresholds, screen, trained_on, posts, joined)
    by_category = {name: category.scores(design, recipe) for name, category in categories.items()}
    return Trained(model, decision.score(graham, robinson), graham, robinson, by_category)


def _can_recalibrate(corpus: Corpus, judged: Flags, prior: Model) -> bool:
    judged = judged & corpus.representative
    harmful, harmless = corpus.distinct(judged & corpus.harmful), corpus.distinct(judged & corpus.harmless)
    if min(harmful, harmless) < LABELS_TO_RECALIBRATE or harmful > MAX_ORDINARY_RATE * (harmful + harmless):
        return False
    # Labels with no close call do not show where the line lies: one fitted to them can miss most ordinary abuse.
    sample = (judged & corpus.harmless & run_starts(corpus.hashes)).nonzero()[0][:_SAMPLED_FOR_CLOSE_CALLS]
    verdicts = Judge(prior).decide([corpus.texts[post] for post in sample.tolist()]).verdict
    return int(np.count_nonzero(verdicts == REVIEW)) >= _CLOSE_CALLS


def _shift_to_hold_flagged_share(prior: Model, ordinary: list[str], graham: Floats, robinson: Floats) -> float:
    """How far to lower all log-odds so that not many more ordinary posts are flagged than the prior flags."""
    before = Classifier(prior).score(ordinary).score
    limits = [prior.thresholds.review, prior.thresholds.harmful]
    allowed = [_MAX_FLAGGED_GROWTH * np.count_nonzero(before >= limit) + 2 for limit in limits]
    for shift in np.arange(0, -3, -0.05).tolist():
        after = prior.decision.score(graham + shift, robinson)
        if all(np.count_nonzero(after >= limit) <= most for limit, most in zip(limits, allowed, strict=True)):
            break
    return float(shift)
