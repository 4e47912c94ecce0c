"""What each label says about each of a model's scores. A label teaches only the scores that it speaks about."""

from collections.abc import Sequence

import numpy as np

from moderator.arrays import Floats
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.model import Model
from moderator.classifier.results import Scores
from moderator.post import Example, Label

SCORE = "score"  # the overall score, beside the categories' names
# A label with no category fits one whose score reaches this share of its `review` threshold. A guess: from 0 to 1,
# it hardly changed what was learnt from real posts.
_FITS = 0.5
_CAUSE = 0.5  # as in policy.py: of the likeliest category's score, from which a category explains the overall one


def lessons(examples: Sequence[Example], scores: Scores, prior: Model, unsure: float) -> dict[str, Floats]:
    """For SCORE and each category, each example's target: shape (n_examples,), NaN where its label says nothing.

    `scores` are the prior's, and `unsure` is the target of an unsure label.
    """
    targets = {name: np.full(len(examples), np.nan) for name in (SCORE, *CATEGORIES)}
    harmless = np.array([example.label == Label.HARMLESS for example in examples], bool)
    for name in targets.keys() - {"profanity"}:  # that a post may stay does not say that it has no swearing
        targets[name][harmless] = 0
    for row, example in enumerate(examples):
        if harmless[row] and set(example.allowed) <= {"profanity"}:
            continue
        own = dict(zip(scores.category_names, scores.category_scores[row].tolist(), strict=True))
        if harmless[row]:
            for name in *example.allowed, *([SCORE] if _is_explained_by(example.allowed, own) else []):
                targets[name][row] = np.nan
            continue
        names = example.categories or _likeliest(example, scores.score.item(row), own, prior)
        for name in *names, *([SCORE] if set(names) & set(OVERALL) else []):
            targets[name][row] = 1 if example.label == Label.HARMFUL else unsure
    return targets


def _is_explained_by(allowed: tuple[str, ...], own: dict[str, float]) -> bool:
    """Whether an allowed category is behind the post's overall score."""
    likeliest = max(own.get(name, 0) for name in OVERALL)
    return any(own.get(name, 0) >= _CAUSE * likeliest for name in allowed if name in OVERALL)


def _likeliest(example: Example, score: float, own: dict[str, float], prior: Model) -> tuple[str, ...]:
    """The scores that a harmful or unsure label with no category is about."""
    thresholds = prior.category_thresholds
    fitting = {
        name: value
        for name, value in own.items()
        if value >= _FITS * thresholds[name].review and name not in (*example.allowed, "profanity")
    }
    if score >= _FITS * prior.thresholds.review and not _is_explained_by(example.allowed, own):
        fitting[SCORE] = score
    if not fitting:
        return ("other",) if example.label == Label.HARMFUL else ()
    best = max(fitting, key=fitting.__getitem__)
    if best == SCORE:  # with the likeliest of its four categories, if one fits
        return SCORE, *sorted(fitting.keys() & OVERALL, key=fitting.__getitem__)[-1:]
    return (best,)
