"""Training Joachims's baseline."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from libsvm.svmutil import svm_train
from scipy.sparse import csr_matrix

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.counts import Holdings
from moderator.classifier.decisions import SingleDecision
from moderator.classifier.formulas import sigmoid
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe, Svm
from moderator.classifier.table import KeyTable
from moderator.classifier.tf_idf import TfIdfScorer, Vectors, Vocabulary
from moderator.clues.reader import NO_CLUE, joined, post_clues
from moderator.errors import ModeratorError
from moderator.training.corpus import Corpus
from moderator.training.svm import choose_thresholds, fit_sigmoid, svm_sample
from moderator.training.trained import Trained

_CACHE_MB = 400  # of kernel values: short posts make thousands of support vectors


@dataclass(frozen=True)
class WordSample:
    """The posts that LIBSVM gets, as vectors. No label goes into a vector, so all folds can share them."""

    posts: Ints  # positions in the corpus
    vocabulary: Vocabulary
    vectors: Vectors
    harmful: Flags
    folds: Ints

    @classmethod
    def of(cls, corpus: Corpus, recipe: Recipe) -> "WordSample":
        certain = (corpus.harmful | corpus.harmless).nonzero()[0]
        posts = certain[svm_sample(corpus.harmful[certain])]
        read = post_clues([corpus.texts[post] for post in posts], recipe.clues)
        clues = joined([part._replace(owner=part.owner + start) for start, _, part in read])
        held = Holdings.of(clues)
        _, seen = np.unique(clues.key[clues.key != NO_CLUE], return_counts=True)
        holding = np.bincount(held.clue)
        kept = (seen >= recipe.tf_idf.least_seen) & (holding < len(posts))
        if not kept.any():
            raise ModeratorError(f"no word that tells posts apart is seen {recipe.tf_idf.least_seen} times: add posts")
        vocabulary = Vocabulary(KeyTable.of(held.keys[kept]), np.log(len(posts) / holding[kept]))
        return cls(posts, vocabulary, vocabulary.vectors(clues, len(posts)), corpus.harmful[posts], corpus.folds[posts])

    def fit(self, rows: Ints, settings: Svm) -> TfIdfScorer:
        vectors = self.vectors[rows]
        options = f"-q -m {_CACHE_MB} -t 2 -g {settings.gamma} -c {settings.c} -w1 {settings.harmful_weight}"
        model = svm_train(np.where(self.harmful[rows], 1.0, -1.0), csr_matrix(vectors), options)
        support = vectors[np.array(model.get_sv_indices()) - 1]
        arrays = support.data, support.indices.astype(np.int64), support.indptr.astype(np.int64)
        coefficients = np.array(model.get_sv_coef())[:, 0]
        return TfIdfScorer(self.vocabulary, *arrays, coefficients, -float(model.rho[0]), settings.gamma)

    def cross_fitted_margins(self, settings: Svm) -> Floats:
        margins = np.empty(len(self.posts))
        for fold in np.unique(self.folds):
            held = self.folds == fold
            margins[held] = self.fit((~held).nonzero()[0], settings).margins(self.vectors[held.nonzero()[0]])
        return margins


def train_tf_idf(corpus: Corpus, recipe: Recipe, progress: Callable[[str], None]) -> Trained:
    """The model, and the cross-fitted score and evidence of the posts in the SVM's sample."""
    progress(f"Reading {len(corpus):,} posts")
    sample = WordSample.of(corpus, recipe)
    progress(f"Training the SVM on {len(sample.vocabulary.idf):,} words")
    margins = np.full(len(corpus), np.nan)
    margins[sample.posts] = sample.cross_fitted_margins(recipe.svm)
    judged = corpus.judged(np.isnan(margins))
    slope, offset = fit_sigmoid(margins[judged], corpus.harmful[judged])
    log_odds = slope * margins + offset
    thresholds = choose_thresholds(sigmoid(log_odds[judged]), corpus.harmful[judged])

    raw = sample.fit(np.arange(len(sample.posts)), recipe.svm)
    scorer = replace(raw, coefficients=slope * raw.coefficients, intercept=slope * raw.intercept + offset)
    trained_on, posts = np.unique(corpus.hashes), np.bincount(corpus.rows, minlength=3)
    model = Model(recipe, recipe.clues.lexicon(), scorer, SingleDecision(True), thresholds, None, trained_on, posts)
    return Trained(model, sigmoid(log_odds), log_odds, np.full(len(corpus), 0.5), {})
