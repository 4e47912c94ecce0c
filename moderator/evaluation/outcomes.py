"""What a model makes of labelled posts that it has not seen."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Ints
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.counts import LABEL_ROW
from moderator.classifier.decisions import Decision, Thresholds
from moderator.config import DEFAULT_POLICY
from moderator.errors import ModeratorError
from moderator.evaluation.thresholds import ThresholdRow, threshold_rows
from moderator.judge import Judge
from moderator.post import Example, Label
from moderator.training.corpus import Corpus, assign_folds
from moderator.verdicts import HARMFUL, OK, Result, Verdicts

MISTAKES_KEPT = 10  # of each kind


@dataclass(frozen=True)
class LabelledCorpus:
    """Labelled posts. Each array has shape (n_posts,), in the corpus's order, which depends on content alone."""

    corpus: Corpus
    examples: list[Example]
    family: Ints  # a number that is shared by copies of a text, and by rows of one group
    judged: Flags  # the posts that measures come from: those that a person labelled harmful or harmless

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "LabelledCorpus":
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


class CategoryOutcome(NamedTuple):
    """For the harmful posts whose label names one category, and the harmless ones. Each has shape (n_posts,)."""

    harmful: Flags
    flagged: Flags  # for any reason
    named: Flags  # flagged for this category
    score: Floats  # the category's own; NaN if the model lacks it


@dataclass(frozen=True)
class Outcome:
    """Each array has shape (n_posts,), for the posts that the overall score is measured on."""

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
    categories: dict[str, CategoryOutcome] = field(default_factory=dict)  # those that the labels name
    threshold_rows: list[ThresholdRow] = field(default_factory=list)


def outcome_of(
    name: str,
    judge: Judge,
    posts: LabelledCorpus,
    among: Flags | None = None,
    policy: str = DEFAULT_POLICY,
    try_thresholds: bool = False,
) -> Outcome:
    """Score the posts, or those `among` them, less any that the model was trained on."""
    corpus, model = posts.corpus, judge.model
    among = np.ones(len(corpus), bool) if among is None else among
    certain, seen = corpus.harmful | corpus.harmless, np.isin(corpus.hashes, model.trained_on)
    rows = (among & posts.judged & ~seen).nonzero()[0]
    texts, harmful = [corpus.texts[row] for row in rows.tolist()], corpus.harmful[rows]
    started = time.perf_counter()
    verdicts = judge.decide(texts, policy=policy)
    seconds = time.perf_counter() - started

    # A harmful label that names only categories such as spam, or ones that the policy allows, asks for no removal.
    removable = {category for category in OVERALL if not judge.policy(policy).allows(category)}
    elsewhere = np.array([bool(e.categories) and removable.isdisjoint(e.categories) for e in posts.examples])
    read = np.ones(len(rows), bool)
    read[list(verdicts.errors)] = False
    kept = read & ~elsewhere[rows]
    reasons = {
        "trained_on": posts.judged & seen,
        "unsure": ~certain,
        "automatic_label": certain & ~posts.judged,
        "other_category": posts.judged & ~seen & elsewhere,
    }
    left_out = {reason: int((flags & among).sum()) for reason, flags in reasons.items()}
    wrong = (kept & (verdicts.verdict != np.where(harmful, HARMFUL, OK))).nonzero()[0]
    wrong = wrong[np.unique(corpus.hashes[rows[wrong]], return_index=True)[1]]
    worst = wrong[_worst(verdicts.score[wrong], harmful[wrong])].tolist()
    explained = judge.decide([texts[post] for post in worst], explain=True, policy=policy).results()
    has_two_features = model.recipe.decision == "svm" and model.recipe.probability != "tf-idf"
    in_labels = {category for example in posts.examples for category in example.categories}
    unseen = (among & ~seen).nonzero()[0]
    labels = np.where(posts.judged, corpus.rows, LABEL_ROW[Label.UNSURE])[unseen]
    return Outcome(
        name,
        harmful[kept],
        posts.family[rows][kept],
        verdicts.verdict[kept],
        verdicts.score[kept],
        verdicts.graham[kept],
        verdicts.robinson[kept],
        left_out | {"unreadable": len(verdicts.errors)},
        [Mistake(texts[post], bool(harmful[post]), result) for post, result in zip(worst, explained, strict=True)],
        judge.thresholds,
        model.decision if has_two_features else None,
        seconds,
        categories={c: _of_category(c, posts.chosen(rows), verdicts, read) for c in CATEGORIES if c in in_labels},
        threshold_rows=threshold_rows(judge, policy, [corpus.texts[row] for row in unseen], labels)
        if try_thresholds
        else [],
    )


def _of_category(category: str, examples: list[Example], verdicts: Verdicts, read: Flags) -> CategoryOutcome:
    harmful = np.array([category in example.categories for example in examples], bool)
    harmless = np.array([e.label == Label.HARMLESS and category not in e.allowed for e in examples], bool)
    named = np.array([category in own for own in verdicts.categories_by_post()], bool)
    score = np.full(len(examples), np.nan)
    if category in verdicts.category_names:
        score = verdicts.category_scores[:, verdicts.category_names.index(category)]
    kept = read & (harmful | harmless)
    return CategoryOutcome(harmful[kept], verdicts.verdict[kept] != OK, named[kept], score[kept])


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
        categories={
            name: CategoryOutcome(*map(np.concatenate, zip(*(part.categories[name] for part in parts), strict=True)))
            for name in parts[0].categories
        },
        threshold_rows=[
            rows[0]._replace(confusion=np.sum([row.confusion for row in rows], axis=0))
            for rows in zip(*(part.threshold_rows for part in parts), strict=True)
        ],
    )


def _worst(scores: Floats, harmful: Flags) -> Ints:
    """The harmless posts that score highest, then the harmful ones that score lowest."""
    order = scores.argsort(kind="stable")
    return np.append(order[~harmful[order]][::-1][:MISTAKES_KEPT], order[harmful[order]][:MISTAKES_KEPT])
