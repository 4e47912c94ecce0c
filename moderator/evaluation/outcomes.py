"""What a model makes of labelled posts that it has not seen."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.classifier.decisions import Decision
from moderator.classifier.model import Thresholds
from moderator.errors import ModeratorError
from moderator.judge import Judge
from moderator.post import Example
from moderator.training.corpus import Corpus, assign_folds
from moderator.verdicts import HARMFUL, OK, Result

MISTAKES_KEPT = 10  # of each kind


@dataclass(frozen=True)
class Labelled:
    """Labelled posts. Every array here is in the corpus's order, which depends on their content alone."""

    corpus: Corpus
    examples: list[Example]
    family: Ints  # shared by copies of a text, and by rows of one group
    judged: Flags  # those that measures come from

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Labelled":
        if not examples:
            raise ModeratorError("there are no labelled posts: name the labels' column with --label-column")
        corpus = Corpus.of(examples)
        ordered = [examples[position] for position in corpus.given_at.tolist()]
        family = assign_folds(corpus.hashes, [example.group for example in ordered], corpus.rows, len(corpus))
        return cls(corpus, ordered, family, corpus.judged())

    def chosen(self, posts: Ints) -> list[Example]:
        return [self.examples[post] for post in posts.tolist()]

    def folds(self) -> list[Flags]:
        return [self.corpus.folds == fold for fold in np.unique(self.corpus.folds[self.judged])]


class Mistake(NamedTuple):
    text: str
    harmful: bool  # by its label
    result: Result


@dataclass(frozen=True)
class Outcome:
    """One entry in each array for every post that was judged."""

    name: str
    harmful: Flags
    family: Ints
    verdict: Ints
    score: Floats
    graham: Floats
    robinson: Floats
    left_out: dict[str, int]  # by reason
    mistakes: list[Mistake]  # the worst first
    # In cross-validation, these two are the first fold's.
    thresholds: Thresholds
    svm: Decision | None  # if it decides by Graham's and Robinson's scores
    classify_seconds: float
    train_seconds: float | None = None


def judge(name: str, classifier: Judge, posts: Labelled, among: Flags | None = None) -> Outcome:
    """Score the posts, or those `among` them, less any that the model was trained on."""
    corpus, model = posts.corpus, classifier.model
    among = np.ones(len(corpus), bool) if among is None else among
    certain, seen = corpus.harmful | corpus.harmless, np.isin(corpus.hashes, model.trained_on)
    rows = (among & posts.judged & ~seen).nonzero()[0]
    texts, harmful = [corpus.texts[row] for row in rows.tolist()], corpus.harmful[rows]
    started = time.perf_counter()
    scores = classifier.decide(texts)
    seconds = time.perf_counter() - started

    read = np.ones(len(rows), bool)
    read[list(scores.errors)] = False
    reasons = {
        "trained_on": posts.judged & seen,
        "unsure": ~certain,
        "automatic_label": certain & ~posts.judged,
    }
    left_out = {reason: int((flags & among).sum()) for reason, flags in reasons.items()}
    wrong = (read & (scores.verdict != np.where(harmful, HARMFUL, OK))).nonzero()[0]
    wrong = wrong[np.unique(corpus.hashes[rows[wrong]], return_index=True)[1]]
    worst = wrong[_worst(scores.score[wrong], harmful[wrong])].tolist()
    explained = classifier.decide([texts[post] for post in worst], explain=True).results()
    has_two_features = model.recipe.decision == "svm" and model.recipe.probability != "tf-idf"
    return Outcome(
        name,
        harmful[read],
        posts.family[rows][read],
        scores.verdict[read],
        scores.score[read],
        scores.graham[read],
        scores.robinson[read],
        left_out | {"unreadable": len(scores.errors)},
        [Mistake(texts[post], bool(harmful[post]), result) for post, result in zip(worst, explained, strict=True)],
        classifier.thresholds,
        model.decision if has_two_features else None,
        seconds,
    )


def pooled(parts: Sequence[Outcome]) -> Outcome:
    """The folds' outcomes as one."""
    names = "harmful", "family", "verdict", "score", "graham", "robinson"
    arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    mistakes = [mistake for part in parts for mistake in part.mistakes]
    worst = _worst(np.array([m.result["score"] for m in mistakes]), np.array([m.harmful for m in mistakes], bool))
    return replace(
        parts[0],
        **arrays,
        left_out={reason: sum(part.left_out[reason] for part in parts) for reason in parts[0].left_out},
        mistakes=[mistakes[position] for position in worst.tolist()],
        classify_seconds=sum(part.classify_seconds for part in parts),
        train_seconds=sum(part.train_seconds or 0 for part in parts),
    )


def _worst(scores: Floats, harmful: Flags) -> Ints:
    """The harmless posts that score highest, then the harmful ones that score lowest."""
    order = scores.argsort(kind="stable")
    return np.append(order[~harmful[order]][::-1][:MISTAKES_KEPT], order[harmful[order]][:MISTAKES_KEPT])
