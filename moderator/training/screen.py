"""Fitting the screen, which estimates the full model's log-odds from a passage's letters.

It starts from the model's own weights for short runs of characters. What the model's other clues add is then
estimated by ridge regression on those runs and on the stop words' letters.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from moderator.arrays import Flags, Float32s, Floats, Ints
from moderator.classifier.categories import length_scale
from moderator.classifier.fitted import ClueWeights
from moderator.classifier.formulas import logit, sigmoid
from moderator.classifier.heads import Head
from moderator.classifier.recipes import Recipe
from moderator.classifier.screen import GRAHAM, ROBINSON, SLOT_BITS, STEP, WIDTH, HashedScreen, Slots, slots_of
from moderator.clues.reader import ClueReader, batches, is_run
from moderator.clues.stop_words import NO_MATCHES
from moderator.parallel.workers import usable_cores
from moderator.training.corpus import FOLDS, Corpus
from moderator.training.design import Design
from moderator.training.weights import FittedWeights

_MOST_POSTS = 100_000  # more would only take longer
_PENALTY = 20.0  # of the ridge regression, on a run's weight. These three were chosen on held-out posts
_MATCH_PENALTY = 1.0  # on the weight of a stop word's clue
_STEPS = 16  # of conjugate gradients
# A cutoff stands at least this many log-odds under its threshold: 1 + _CAUTION / √(flagged passages). A guess.
_CAUTION = 4.0
_MOST_UNCLEAR = 0.8  # a screen that leaves a larger share of the passages saves no time
_MARGIN = 2.5  # log-odds from a new category's threshold to its cutoff; fitted ones have about as much


class _Letters(NamedTuple):
    """What the screen sees of the corpus's first passages."""

    matrix: Any  # csr_array, passages × slots
    penalty: Float32s  # (n_slots, 1)
    forced: Flags  # (n_passages,): those that it may never clear
    scale: Floats  # (n_passages,): `length_scale`
    characters: int

    @classmethod
    def of(cls, texts: Sequence[str], reader: ClueReader, characters: int, recipe: Recipe) -> "_Letters":
        parts, forced, lengths = [], [], []
        penalty = np.full((2**SLOT_BITS, 1), _PENALTY, np.float32)
        for _, batch, _ in batches(texts[:_MOST_POSTS], recipe.clues):
            passages = reader.labelled_passages(batch)
            matches = reader.matches(passages)
            matched, unclear = reader.match_clues(passages, matches)
            slots = Slots.of(passages, reader.runs(passages, characters, NO_MATCHES), matched)
            owner = np.concatenate([*[passages.owner] * characters, slots.match_owner], dtype=np.int32)
            slot = np.concatenate([*slots.runs, slots.matches], dtype=np.int32)
            parts.append(csr_array((np.sign(slot).astype(np.float32), (owner, slot)), (len(passages), len(penalty))))
            penalty[slots.matches] = _MATCH_PENALTY
            forced.append(unclear)
            lengths.append(passages.lengths)
        scale = length_scale(np.concatenate(lengths), recipe)
        return cls(vstack(parts, "csr"), penalty, np.concatenate(forced), scale, characters)

    def targets(self, design: Design, models: Sequence[ClueWeights]) -> tuple[Float32s, Float32s]:
        """A column for each model: its weights of short runs, by slot; and its sum of all weights, by passage."""
        start = np.zeros((len(self.penalty), len(models)), np.float32)
        sums = np.empty((len(self.forced), len(models)), np.float32)
        for column, weights in enumerate(models):
            short = is_run(weights.keys, self.characters)
            start[:, column] = np.bincount(slots_of(weights.keys[short]), weights.fitted[short], len(start))
            sums[:, column] = design.sums(weights)[: len(sums)]
        start[0] = 0
        return start, sums

    def regress(self, start: Float32s, sums: Float32s, used: Flags | bool = True) -> Float32s:
        """Weights near `start` that give about these sums. A passage's error counts as its length scales it."""
        matrix, weight = self.matrix, (self.scale**2 * used).astype(np.float32)[:, None]
        preconditioner = 1 / np.sqrt(matrix.T @ weight + self.penalty)
        table, residual = start.copy(), matrix.T @ (weight * (sums - matrix @ start))
        direction, last = np.zeros_like(table), np.float32(1)
        for _ in range(_STEPS):
            steepest = residual * preconditioner
            size = np.einsum("ij,ij->j", residual, steepest) + np.float32(1e-20)
            direction = steepest + size / last * direction
            change = matrix.T @ (weight * (matrix @ direction)) + self.penalty * direction
            step = size / (np.einsum("ij,ij->j", direction, change) + np.float32(1e-20))
            table += step * direction
            residual -= step * change
            last = size
        return table


def fit_screen(
    design: Design, corpus: Corpus, reader: ClueReader, recipe: Recipe, scores: Mapping[int, tuple[Head, FittedWeights]]
) -> HashedScreen | None:
    """A screen that clears as much as it safely can, if any does. `scores` are by their columns, GRAHAM's first."""
    letters = _Letters.of(corpus.texts, reader, recipe.fit.screen, recipe)
    count, columns = len(letters.forced), [*scores, ROBINSON]
    folds, fits = corpus.folds[design.post[:count]], [fit for _, fit in scores.values()]
    robinson = logit(fits[0].evidence.robinson[:count])
    scale = np.where(np.array(columns) > ROBINSON, letters.scale[:, None], 1)

    def imitate(fold: int | None) -> tuple[Float32s, Floats]:
        """The table and intercepts that follow the models which were fitted without this fold."""
        models = [fit.weights if fold is None else fit.by_fold[fold] for fit in fits]
        start, sums = letters.targets(design, models)
        sums = np.column_stack([sums, (robinson - robinson.mean()).astype(np.float32)])
        table = letters.regress(np.pad(start, ((0, 0), (0, 1))), sums, folds != fold)
        return table, np.array([*(weights.intercept for weights in models), robinson.mean()])

    with ThreadPoolExecutor(usable_cores()) as threads:  # SciPy releases the GIL
        *by_fold, (table, own_intercepts) = threads.map(imitate, [*range(FOLDS), None])
    estimates = np.empty((count, len(columns)))
    for fold, (held_out, intercept) in enumerate(by_fold):
        estimates[folds == fold] = letters.matrix[folds == fold] @ held_out * scale[folds == fold] + intercept

    cutoffs, intercepts = np.full(WIDTH, np.inf), np.zeros(WIDTH)
    characters = (design.lengths * corpus.judged()[design.post])[:count]
    cutoffs[list(scores)] = _cutoffs(list(scores.values()), estimates[:, :-1], letters.forced, characters)
    intercepts[columns] = own_intercepts
    cleared = ~letters.forced & (estimates < cutoffs[columns]).all(1)
    if cleared.mean() < 1 - _MOST_UNCLEAR:
        return None
    # A cleared post is always `ok`.
    cutoffs[ROBINSON], overall = np.quantile(estimates[cleared, -1], 0.995), scores[GRAHAM][0]
    highest = overall.decision.graham_under(overall.thresholds.review, sigmoid(cutoffs)[ROBINSON])
    cutoffs[GRAHAM] = min(cutoffs[GRAHAM], highest)
    steps = _added(np.zeros((len(table), WIDTH), np.int8), columns, table)
    return HashedScreen(steps, intercepts, cutoffs, letters.characters)


def _cutoffs(scores: list[tuple[Head, FittedWeights]], estimates: Floats, forced: Flags, characters: Ints) -> Floats:
    """One for each column of `estimates`. `characters` are each passage's, if it stands for the forum's traffic.

    Keeping 1% of the passages that any one score flags is taken to be worth MeCab's time for 1% of the text.
    """
    worth, highest = -characters / characters.sum(), np.full(len(scores), -np.inf)
    for column, (head, fit) in enumerate(scores):
        graham, robinson = fit.evidence.graham[: len(worth)], fit.evidence.robinson[: len(worth)]
        if (flagged := head.decision.score(graham, robinson) >= head.thresholds.review).any():
            worth += flagged / flagged.sum()
            highest[column] = np.quantile(graham, 1 - flagged.mean()) - 1 - _CAUTION / np.sqrt(flagged.sum())
    cutoffs = highest.copy()
    for column in [*range(len(cutoffs))] * 2:  # coordinate ascent
        cutoffs[column] = highest[column]
        cleared = np.flatnonzero(~forced & (estimates < cutoffs).all(1))
        cleared = cleared[(-estimates[cleared, column]).argsort(kind="stable")]
        if more := np.append(0, worth[cleared].cumsum()).argmax():
            cutoffs[column] = estimates[cleared[more - 1], column]
    return cutoffs


def adapted_screen(
    screen: HashedScreen,
    design: Design,
    corpus: Corpus,
    reader: ClueReader,
    recipe: Recipe,
    changed: Mapping[int, tuple[Head | None, Head]],
) -> HashedScreen:
    """The prior's screen, made to follow the scores that have `changed`: by their columns, each before and after."""
    letters = _Letters.of(corpus.texts, reader, screen.characters, recipe)
    start, sums = letters.targets(design, [after.weights for _, after in changed.values()])
    screen = replace(screen, intercepts=screen.intercepts.copy(), cutoffs=screen.cutoffs.copy())
    for position, (column, (before, after)) in enumerate(changed.items()):
        screen.intercepts[column] = after.weights.intercept
        if before is None:
            screen.cutoffs[column] = after.decision.graham_under(after.thresholds.review, 0.5) - _MARGIN
            continue
        old_start, old_sums = letters.targets(design, [before.weights])
        start[:, [position]] -= old_start
        sums[:, [position]] -= old_sums
        screen = screen.lowered(column, after.decision, before.thresholds.review, after.thresholds.review)
    return replace(screen, table=_added(screen.table, list(changed), letters.regress(start, sums)))


def _added(table: NDArray[np.int8], columns: list[int], log_odds: Float32s) -> NDArray[np.int8]:
    # Rounded at random, so that many changes of under half a step still add up. RandomState's stream never changes.
    steps = np.floor(log_odds / STEP + np.random.RandomState(0).random_sample(log_odds.shape))
    result = table.copy()
    result[:, columns] = (table[:, columns] + steps).clip(-127, 127)
    return result
