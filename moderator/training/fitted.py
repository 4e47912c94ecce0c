"""Training with fitted probabilities, from scratch or as a correction to a prior model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from moderator.arrays import Flags, Floats, run_starts
from moderator.classifier.counts import Counts
from moderator.classifier.decisions import Decision
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import Evidence, sigmoid
from moderator.classifier.model import Model, Screen, Thresholds
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import Classifier, deciding_passages
from moderator.clues.lexicon import Lexicon
from moderator.clues.reader import is_run
from moderator.judge import Judge
from moderator.training.corpus import Corpus
from moderator.training.design import Design, read_design
from moderator.training.metrics import average_precision
from moderator.training.svm import cautious_thresholds, fit_grid
from moderator.training.weights import Targets, WeightFit
from moderator.verdicts import REVIEW

LABELS_TO_RECALIBRATE = 50  # of each kind, that the prior has not seen
MAX_ORDINARY_RATE = 0.2  # labels with more harm than this were picked, not sampled from a forum's traffic
_CLOSE_CALLS, _SAMPLED_FOR_CLOSE_CALLS = 10, 10_000  # harmless posts that the prior sends to review
_UNSURE_WEIGHT = 0.5
_MAX_FLAGGED_GROWTH = 1.15
_SCREEN_COST = 0.001  # the average precision that the screen may lose in cross-validation
_SCREEN_CAUTION = 8.0
_SCREEN_LOSES = 0.01  # and the share of flagged posts


def train_fitted(
    corpus: Corpus,
    background: Flags,
    recipe: Recipe,
    lexicon: Lexicon,
    prior: Model | None,
    counts: Counts | None,
    progress: Callable[[str], None],
) -> tuple[Model, Floats, Floats, Floats]:
    """The model, and each post's cross-fitted score, Graham log-odds and Robinson score."""
    prior_scorer = prior.scorer if prior and isinstance(prior.scorer, FittedScorer) else None
    known = prior_scorer.table.keys[:-1] if prior_scorer else corpus.hashes[:0]
    design = read_design(corpus, recipe.clues, lexicon, counts, known, progress)
    judged = corpus.judged(np.isin(corpus.hashes, prior.trained_on) if prior else None)
    kept = prior if prior and not _can_recalibrate(corpus, judged, prior) else None

    progress("Fitting the clues' weights")
    values = np.array([1, 0, recipe.fit.unsure])[corpus.rows]
    weights = corpus.weights * np.array([1, 1, _UNSURE_WEIGHT])[corpus.rows]
    targets = Targets(design.post, values, weights, corpus.folds, corpus.logit_offsets)
    scorer, evidence = WeightFit(design, corpus, targets, recipe, prior_scorer, bool(kept)).run()

    def post_scores(evidence: Evidence) -> tuple[Floats, Floats]:
        return deciding_passages(evidence, design.post, recipe.length_allowance)[1:]

    progress("Training the SVM")
    graham, robinson = post_scores(evidence)
    if kept:
        decision, thresholds = kept.decision, kept.thresholds
        if background.any():
            ordinary = [corpus.texts[post] for post in background.nonzero()[0]]
            shift = _shift_to_hold_flagged_share(kept, ordinary, graham[background], robinson[background])
            scorer = replace(scorer, intercept=scorer.intercept + shift)
            evidence = evidence._replace(graham=evidence.graham + shift)
    else:
        decision = fit_grid(graham[judged], robinson[judged], corpus.harmful[judged], recipe.svm)
        thresholds = cautious_thresholds(decision.score(graham, robinson)[judged], corpus.harmful[judged])

    screen = None
    if recipe.fit.screen and recipe.clues.passage and recipe.fit.screen <= recipe.clues.characters:
        progress("Fitting the screen")
        prior_screen = prior.screen if prior else None
        screen, evidence = _fit_screen(
            design, corpus, judged, recipe, prior_screen, evidence, decision, thresholds, bool(kept)
        )

    graham, robinson = post_scores(evidence)
    trained_on = np.union1d(corpus.hashes[~background], prior.trained_on if prior else corpus.hashes[:0])
    posts = np.bincount(corpus.rows[~background], minlength=3)
    model = Model(recipe, recipe.clues.lexicon(), scorer, decision, thresholds, screen, trained_on, posts)
    return model, decision.score(graham, robinson), graham, robinson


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


def _fit_screen(
    design: Design,
    corpus: Corpus,
    judged: Flags,
    recipe: Recipe,
    prior: Screen | None,
    full: Evidence,
    decision: Decision,
    thresholds: Thresholds,
    few_labels: bool,
) -> tuple[Screen | None, Evidence]:
    """A screen that mimics the full model, set to clear as much as it safely can; and the scores with it in place."""
    post, plain = design.post, ~design.has_stop_word
    targets = Targets(
        np.arange(len(post)),
        sigmoid(full.graham),
        corpus.weights[post] * plain,
        corpus.folds[post],
        np.zeros(len(post)),
    )
    runs = design.columns(is_run(design.keys, recipe.fit.screen))
    scorer, own = WeightFit(runs, corpus, targets, recipe, prior.scorer if prior else None, False).run()

    def screened(cutoff: float) -> tuple[Evidence, Floats]:
        cleared = plain & (own.graham < cutoff)
        evidence = Evidence(np.where(cleared, own.graham, full.graham), np.where(cleared, own.robinson, full.robinson))
        return evidence, decision.score(*deciding_passages(evidence, post, recipe.length_allowance)[1:])

    _, unscreened = screened(-np.inf)
    flagged = unscreened >= thresholds.review
    harmful = corpus.harmful[judged]
    least_precision = average_precision(unscreened[judged], harmful) - _SCREEN_COST if judged.any() else 0
    # Under `review` however sure Robinson's score is, so that a cleared post is always `ok`.
    cutoffs = np.quantile(own.graham[plain], np.arange(0.98, 0.2, -0.02)) if plain.any() else np.empty(0)
    cutoffs = cutoffs[decision.score(cutoffs, np.full(len(cutoffs), own.robinson.max())) < thresholds.review]
    if prior and few_labels:  # too few to show that a bolder cutoff is safe
        cutoffs = np.minimum(cutoffs, prior.cutoff)
    for cutoff in cutoffs.tolist():
        _, scores = screened(cutoff)
        lost = np.count_nonzero(flagged & (scores < thresholds.review))
        precise = not judged.any() or average_precision(scores[judged], harmful) >= least_precision
        if precise and lost <= _SCREEN_LOSES * flagged.sum():
            # The boldest cutoff that passes is partly luck, the more so the fewer harmful posts tested it.
            cutoff -= 0 if few_labels else _SCREEN_CAUTION / float(np.sqrt(harmful.sum()))
            return Screen(scorer, recipe.fit.screen, cutoff), screened(cutoff)[0]
    return None, full
