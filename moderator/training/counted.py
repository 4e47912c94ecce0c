"""Training with counted probabilities, as both papers do."""

from collections.abc import Callable

import numpy as np

from moderator.classifier.counted import CountedScorer, counted_evidence
from moderator.classifier.counts import Counts, count_posts
from moderator.classifier.decisions import Decision, SingleDecision, SvmDecision
from moderator.classifier.formulas import sigmoid
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.post import Label
from moderator.text.arrays import Floats, Ints
from moderator.text.clues import Clues, batches, reader_for
from moderator.training.corpus import FOLDS, Corpus
from moderator.training.svm import choose_thresholds, fit_sigmoid, fit_svm, svm_sample


def train_counted(
    corpus: Corpus, recipe: Recipe, counts: Counts | None, progress: Callable[[str], None]
) -> tuple[Model, Floats, Floats, Floats]:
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
        x, margins = sigmoid(graham), np.empty(len(sample))
        for fold in range(FOLDS):
            held = corpus.folds[sample] == fold
            svm = fit_svm(x[~held], robinson[~held], harmful[~held], recipe.svm)
            margins[held] = svm.margin(x[held], robinson[held])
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
    return model, cross_fitted[0], cross_fitted[1], cross_fitted[2]


def left_out_evidence(corpus: Corpus, sample: Ints, scorer: CountedScorer, recipe: Recipe) -> tuple[Floats, Floats]:
    """Each sampled post's two scores, had it and its copies not been counted."""
    _, text = np.unique(corpus.hashes, return_inverse=True)
    copies = np.array([np.bincount(text, label)[text[sample]] for label in (corpus.harmful, corpus.harmless)], np.int64)
    reader = reader_for(recipe.clues)
    graham, robinson = np.empty((2, len(sample)))
    # Posts with the same numbers of copies leave the same totals behind.
    for harmful, harmless in np.unique(copies, axis=1).T.tolist():
        alike = ((copies[0] == harmful) & (copies[1] == harmless)).nonzero()[0]
        totals = max(scorer.harmful_posts - harmful, 1), max(scorer.harmless_posts - harmless, 1)
        b, g = (scorer.harmful - harmful).clip(0).astype(float), (scorer.harmless - harmless).clip(0).astype(float)
        for start, texts, _ in batches([corpus.texts[post] for post in sample[alike]], recipe.clues):
            passages = reader.passages(texts)
            clues, _ = reader.clues(passages)
            owner, classes = scorer.distinct_classes(Clues(passages.post[clues.owner], clues.key), recipe)
            evidence, _ = counted_evidence(owner, classes, b, g, totals, len(texts), recipe)
            rows = alike[start : start + len(texts)]
            graham[rows], robinson[rows] = evidence.graham, evidence.robinson
    return graham, robinson
