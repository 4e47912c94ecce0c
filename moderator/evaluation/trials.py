"""Cross-validated scores of one recipe under many settings, with the posts counted only once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec.structs import replace

from moderator.arrays import Flags, Floats
from moderator.classifier.counts import count_posts
from moderator.classifier.formulas import logit, sigmoid
from moderator.classifier.recipes import Recipe, overridden
from moderator.evaluation.outcomes import LabelledCorpus
from moderator.evaluation.splits import ReadPosts
from moderator.training.counted import cross_fitted_margins
from moderator.training.svm import fit_grid, svm_sample
from moderator.training.tf_idf import WordSample
from moderator.training.train import train

Stage = Literal["graham", "robinson", "svm"]  # whose score is wanted
Trial = Callable[[Recipe, Stage], tuple[Floats, Flags]]  # gives held-out scores, and which posts are harmful
# Gives each post's cross-fitted Graham log-odds and Robinson score.
Features = Callable[[Recipe], tuple[Floats, Floats]]


def trial_for(posts: LabelledCorpus, recipe: Recipe) -> Trial:
    """It serves any recipe that has this one's clues and kind of probability."""
    if recipe.probability == "tf-idf":
        words = WordSample.of(posts.corpus, recipe)
        rows = posts.judged[words.posts]
        return lambda tried, _: (words.cross_fitted_margins(tried.svm)[rows], words.harmful[rows])

    features = lru_cache(2)((_counted_features if recipe.is_counted else _fitted_features)(posts, recipe))
    judged = posts.judged.nonzero()[0]
    harmful, folds = posts.corpus.harmful[judged], posts.corpus.folds[judged]

    def trial(tried: Recipe, stage: Stage) -> tuple[Floats, Flags]:
        # The SVM's settings do not change its features, so its sweeps find them in the cache.
        graham, robinson = (values[judged] for values in features(replace(tried, svm=recipe.svm)))
        if stage != "svm":
            return sigmoid(graham) if stage == "graham" else robinson, harmful
        if tried.is_counted:
            rows = svm_sample(harmful)
            x, y = sigmoid(graham[rows]), robinson[rows]
            return cross_fitted_margins(x, y, harmful[rows], folds[rows], tried.svm), harmful[rows]
        scores = np.empty(len(judged))
        for fold in np.unique(folds):
            held = folds == fold
            decision = fit_grid(graham[~held], robinson[~held], harmful[~held], tried.svm)
            scores[held] = decision.score(graham[held], robinson[held])
        return scores, harmful

    return trial


def _counted_features(posts: LabelledCorpus, recipe: Recipe) -> Features:
    read = ReadPosts.of(posts, recipe.clues)
    splits = [read.split(~held, held) for held in posts.folds()]

    def features(tried: Recipe) -> tuple[Floats, Floats]:
        graham, robinson = np.full((2, len(posts.corpus)), np.nan)
        for split in splits:
            evidence = split.evidence(tried)
            graham[split.posts], robinson[split.posts] = evidence.graham, evidence.robinson
        return graham, robinson

    return features


def _fitted_features(posts: LabelledCorpus, recipe: Recipe) -> Features:
    counts = count_posts(posts.corpus.texts, [example.label for example in posts.examples], recipe.clues)

    def features(tried: Recipe) -> tuple[Floats, Floats]:
        # The screen only saves time in scoring, and fitting it would double the search's.
        trained = train(posts.examples, overridden(tried, {"fit": {"screen": 0}}), counts=counts)
        return logit(trained.graham.clip(1e-15, 1 - 1e-15)), trained.robinson

    return features
