"""Tanaka's two studies: how error falls with more training, and which words χ² selects."""

from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags
from moderator.classifier.chi2 import chi2, chi2_selected
from moderator.classifier.decisions import SingleDecision
from moderator.classifier.recipes import Recipe, load_recipe
from moderator.clues.reader import ClueSettings, reader_for
from moderator.evaluation.splits import ReadPosts, Split
from moderator.training.metrics import Curve

_SMALLEST_TRAINING = 50


class LearningCurves(NamedTuple):
    sizes: list[int]  # of the training set
    errors: dict[str, list[float]]  # the minimum Bayes error at each size, by recipe
    unseen: list[float]  # the share of each held-out post's words that training did not meet


class SelectedWord(NamedTuple):
    text: str
    posts: int  # in which it is selected
    chi2: float
    harmful_share: float  # of the posts that hold it


def tanaka_recipes() -> list[Recipe]:
    """They all read the same clues."""
    return [load_recipe(name) for name in ("graham", "robinson-fisher", "robinson-fisher-chi2")]


def learning_curves(read: ReadPosts, recipes: list[Recipe]) -> LearningCurves:
    """Means over the folds, with each training set twice the last, and holding it.

    Training sets are half harmful, as Tanaka's were: where harm is rare, his p = b / n calls every word harmless.
    """
    corpus, folds = read.posts.corpus, read.posts.folds()
    folds = [held for held in folds if len(np.unique(corpus.harmful[held & read.posts.judged])) == 2]
    labels = corpus.harmful, corpus.harmless
    largest = 2 * min((int((label & ~held).sum()) for held in folds for label in labels), default=0)
    doublings = [_SMALLEST_TRAINING << power for power in range(largest.bit_length())]
    sizes = [size for size in doublings if size < 0.85 * largest] + [largest] * bool(folds)
    curves = LearningCurves(sizes, {recipe.name: [] for recipe in recipes}, [])
    for size in sizes:
        splits = [read.split(_balanced_sample(read, ~held, size, seed), held) for seed, held in enumerate(folds)]
        curves.unseen.append(float(np.mean([split.unseen_share for split in splits])))
        for recipe in recipes:
            curves.errors[recipe.name].append(float(np.mean([_error(read, split, recipe) for split in splits])))
    return curves


def _balanced_sample(read: ReadPosts, among: Flags, size: int, seed: int) -> Flags:
    corpus, chosen = read.posts.corpus, np.zeros(len(among), bool)
    for label in corpus.harmful, corpus.harmless:
        chosen[np.random.RandomState(seed).permutation((label & among).nonzero()[0])[: size // 2]] = True
    return chosen


def _error(read: ReadPosts, split: Split, recipe: Recipe) -> float:
    evidence = split.evidence(recipe)
    scores = SingleDecision(recipe.decision == "graham").score(evidence.graham, evidence.robinson)
    return float(Curve.of(scores, read.posts.corpus.harmful[split.posts]).bayes_errors.min())


def selected_words(
    read: ReadPosts, settings: ClueSettings, per_post: int, count: int, by_chi2: bool = False
) -> list[SelectedWord]:
    """The `count` words that are most often among a post's `per_post` best, or those of them with the highest χ²."""
    corpus, held = read.posts.corpus, read.held
    bad, good, totals = read.counts(np.ones(len(corpus), bool))
    b, g = bad.astype(float), good.astype(float)
    certain = (corpus.harmful | corpus.harmless)[held.owner]
    owners, clues = chi2_selected(held.owner[certain], held.clue[certain].astype(np.int32), b, g, totals, per_post)
    words, first, times = np.unique(clues, return_index=True, return_counts=True)
    values = chi2(b, g, totals)
    top = np.lexsort((-times, -values[words]) if by_chi2 else (-values[words], -times))[:count]
    return [
        SelectedWord(
            _spelling(held.keys[word], corpus.texts[post], settings), posts, values[word], b[word] / (b + g)[word]
        )
        for word, post, posts in zip(words[top], owners[first[top]], times[top].tolist(), strict=True)
    ]


def _spelling(key: int, text: str, settings: ClueSettings) -> str:
    """Clues are hashes, so a word is read off a post that holds it."""
    reader = reader_for(settings)
    passages = reader.passages([text])
    clues, _ = reader.clues(passages, spans=True)
    assert clues.spans is not None
    start, end = clues.spans[:2, (clues.key == key).argmax()]
    return passages.text[start:end]
