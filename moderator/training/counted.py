"""Training with counted probabilities, as both papers do."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.counted import ClassScores, CountedScorer
from moderator.classifier.counts import Counts, count_posts
from moderator.classifier.decisions import Decision, SingleDecision, SvmDecision
from moderator.classifier.formulas import sigmoid
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe, Svm
from moderator.clues.reader import post_clues
from moderator.parallel.workers import usable_cores
from moderator.post import Label
from moderator.training.corpus import Corpus
from moderator.training.svm import choose_thresholds, fit_sigmoid, fit_svm, svm_sample
from moderator.training.trained import Trained


def train_counted(corpus: Corpus, recipe: Recipe, counts: Counts | None, progress: Callable[[str], None]) -> Trained:
    """The model, and the cross-fitted score, Graham log-odds and Robinson score of the posts in the SVM's sample."""
    if counts is None:
        progress(f"Counting the clues of {len(corpus):,} posts")
        labels = list(Label)
        counts = count_posts(corpus.texts, [labels[row] for row in corpus.rows.tolist()], recipe.clues)
    progress("Working out the clues' probabilities")
    seen = counts.holding[:2].any(0)  # `unsure` posts take no part
    posts = int(counts.posts[0]), int(counts.posts[1])
    scorer = CountedScorer.of(counts.keys[seen], counts.holding[0, seen], counts.holding[1, seen], posts)

    judged = corpus.judged().nonzero()[0]
    sample = judged[svm_sample(corpus.harmful[judged])]
    graham, robinson = left_out_evidence(corpus, sample, scorer, recipe)
    harmful = corpus.harmful[sample]

    progress("Training the SVM")
    decision: Decision
    if recipe.decision == "svm":
        x = sigmoid(graham)
        margins = cross_fitted_margins(x, robinson, harmful, corpus.folds[sample], recipe.svm)
        slope, offset = fit_sigmoid(margins, harmful)
        decision = SvmDecision(fit_svm(x, robinson, harmful, recipe.svm), slope, offset)
        scores = sigmoid(slope * margins + offset)
        thresholds = choose_thresholds(scores, harmful, boundary=float(sigmoid(np.array(offset))))
    else:
        decision = SingleDecision(recipe.decision == "graham")
        scores = decision.score(graham, robinson)
        thresholds = choose_thresholds(scores, harmful)

    lexicon = recipe.clues.lexicon()
    model = Model(recipe, lexicon, scorer, decision, thresholds, None, np.unique(corpus.hashes), counts.posts)
    cross_fitted = np.full((3, len(corpus)), np.nan)
    cross_fitted[:, sample] = scores, graham, robinson
    return Trained(model, cross_fitted[0], cross_fitted[1], cross_fitted[2], {})


def cross_fitted_margins(x: Floats, y: Floats, harmful: Flags, folds: Ints, settings: Svm) -> Floats:
    """Each post's margin under an SVM that was trained without its fold."""
    margins = np.empty(len(x))

    def fill(held: Flags) -> None:
        margins[held] = fit_svm(x[~held], y[~held], harmful[~held], settings).margin(x[held], y[held])

    with ThreadPoolExecutor(usable_cores()) as threads:  # LIBSVM releases the GIL
        list(threads.map(fill, [folds == fold for fold in np.unique(folds)]))
    return margins


def left_out_evidence(corpus: Corpus, sample: Ints, scorer: CountedScorer, recipe: Recipe) -> tuple[Floats, Floats]:
    """Each sampled post's two scores, had it and its copies not been counted."""
    _, text = np.unique(corpus.hashes, return_inverse=True)
    copies = np.array([np.bincount(text, label)[text[sample]] for label in (corpus.harmful, corpus.harmless)], np.int64)
    graham, robinson = np.empty((2, len(sample)))
    # Posts with the same numbers of copies leave the same totals behind.
    for harmful, harmless in np.unique(copies, axis=1).T.tolist():
        alike = ((copies[0] == harmful) & (copies[1] == harmless)).nonzero()[0]
        totals = max(scorer.harmful_posts - harmful, 1), max(scorer.harmless_posts - harmless, 1)
        b, g = (scorer.harmful - harmful).clip(0).astype(float), (scorer.harmless - harmless).clip(0).astype(float)
        scores = ClassScores(b, g, totals, recipe)
        for start, size, clues in post_clues([corpus.texts[post] for post in sample[alike]], recipe.clues):
            evidence, _ = scores.evidence(*scorer.distinct_classes(clues, recipe), size)
            rows = alike[start : start + size]
            graham[rows], robinson[rows] = evidence.graham, evidence.robinson
    return graham, robinson
