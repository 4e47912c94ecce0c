"""Taking a fitted model apart into its heads, the overall one and one for each category, and putting it together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from moderator.arrays import Floats, Ints, sorted_distinct
from moderator.categories import CATEGORIES
from moderator.classifier.categories import COUNTED_STEP, FITTED_STEP, Categories, CategoryModel
from moderator.classifier.decisions import GridDecision, Thresholds
from moderator.classifier.fitted import ClueWeights, FittedScorer
from moderator.classifier.model import Model
from moderator.classifier.table import KeyTable


class Head(NamedTuple):
    weights: ClueWeights
    decision: GridDecision
    thresholds: Thresholds


def category_heads(model: Model) -> dict[str, Head]:
    """The overall head's weights are `model.scorer.weights()`."""
    if not model.categories or not isinstance(model.scorer, FittedScorer):
        return {}
    keys, rank, heads = model.scorer.table.keys[:-1], model.scorer.rank, {}
    for column, own in enumerate(model.categories.models):
        fitted, counted = model.categories.fitted[rank, column], model.categories.counted[rank, column]
        used = (fitted != 0) | (counted != 0)
        weights = ClueWeights(keys[used], fitted[used] * FITTED_STEP, counted[used] * COUNTED_STEP, own.intercept)
        heads[own.name] = Head(weights, own.decision, own.thresholds)
    return heads


def joined_heads(overall: ClueWeights, heads: Mapping[str, Head]) -> tuple[FittedScorer, Categories | None]:
    """One table for all heads, so that scoring looks each clue up once."""
    scorer = FittedScorer.of(overall)
    if not heads:
        return scorer, None
    names = [name for name in CATEGORIES if name in heads]
    keys = sorted_distinct(np.concatenate([overall.keys, *(head.weights.keys for head in heads.values())]))
    # Clues that only categories use are ranked after all of the overall head's.
    rank = np.full(len(keys), -1, np.int32)
    rank[keys.searchsorted(overall.keys)] = scorer.rank
    rank[rank < 0] = np.arange(len(overall.keys), len(keys))
    fitted, counted = np.zeros((len(keys), len(names)), np.int16), np.zeros((len(keys), len(names)), np.int8)
    for column, name in enumerate(names):
        weights = heads[name].weights
        rows = rank[keys.searchsorted(weights.keys)]
        fitted[rows, column] = _in_steps(weights.fitted, FITTED_STEP, np.iinfo(np.int16).max)
        counted[rows, column] = _in_steps(weights.counted, COUNTED_STEP, np.iinfo(np.int8).max)
    models = tuple(CategoryModel(name, heads[name].weights.intercept, *heads[name][1:]) for name in names)
    return replace(scorer, table=KeyTable.of(keys), rank=rank), Categories(models, fitted, counted)


def _in_steps(log_odds: Floats, step: float, most: int) -> Ints:
    return np.rint(log_odds / step).clip(-most, most).astype(np.int64)
