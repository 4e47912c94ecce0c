"""The tests that a retrained model must pass. Each stands alone: a gain in one never makes up for a loss in another."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from moderator.arrays import Flags, Floats
from moderator.classifier.decisions import Thresholds
from moderator.classifier.formulas import logit
from moderator.classifier.model import Model
from moderator.classifier.model_file import load_model
from moderator.config import ThresholdSettings
from moderator.errors import ModeratorError
from moderator.nightly import registry
from moderator.nightly.candidate import Candidate, plain_scores
from moderator.nightly.paired import STANDARD_ERRORS, Answers, Comparison, has_jumped
from moderator.nightly.runs import Suspect
from moderator.nightly.snapshots import Snapshot, label_keys, looked_up
from moderator.nightly.suspects import name_suspects
from moderator.post import Label
from moderator.resources import MODELS
from moderator.store import Store
from moderator.training.corpus import text_hashes

RECENT_POSTS = 5000
# The share of recent posts may grow to this many times what it was, plus this much.
_HARMFUL_GROWTH, _REVIEW_GROWTH, _HARMFUL_FALL = (1.5, 0.01), (2.0, 0.05), (3.0, 0.01)
_SENTENCE_GROWTH = 2.0, 0.03  # wider, as the sentences are chosen to look harmful
_USUAL_DRIFT, _LEAST_DRIFT = 0.9, 0.5  # a quantile of the other posts' drift, and log-odds
_BATCHES_TESTED, _LEAST_BATCH = 5, 50
_REVERSED_LABELS, _REVERSED_SHARE = 10, 1 / 3  # of the margin, as a share of a snapshot
# New labels look random if this many, and this share, of the plainest posts are called harmful, unlearnably.
_RANDOM_LABELS, _RANDOM_SHARE, _LEARNABLE_AUC = 10, 0.15, 0.75


class Gate:
    """`reasons` says why the candidate must be refused; `best` is the best model if it is promoted."""

    def __init__(self, store: Store, candidate: Candidate, chosen: ThresholdSettings, margin: float) -> None:
        self._candidate, self._chosen, self._margin = candidate, chosen, margin
        self._current, self._card = registry.current(), registry.current_card()
        self._models: dict[str, Model | None] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._lost_to = self._current
        self.figures: dict[str, float] = {}
        self.notes: list[str] = []
        self.best: str | None = None  # None: the candidate

        with store.db.snapshot():
            self._labels, recent = store.labels.standing_labels(), store.posts.recent(RECENT_POSTS)
        # A person's `harmful` is meant to change that post's verdict; the question is what happens to the others.
        recent = [post for post in recent if not (post.label == Label.HARMFUL and post.source and post.source.is_human)]
        self._recent = [post.text for post in recent]
        self._unjudged = np.array([not (post.source and post.source.is_human) for post in recent], bool)
        self._texts = [label.text for label in self._labels]
        self._hashes = text_hashes(self._texts)
        self._harmful = np.array([label.harmful for label in self._labels], bool)
        self._human = np.array([label.batch.source.is_human for label in self._labels], bool)
        self._keys = label_keys(self._hashes, self._harmful.tolist())
        self._scores = self._answers(candidate.fair_scores(self._texts, self._hashes), candidate.model.thresholds)

    def reasons(self) -> list[str]:
        reasons = [*self._against_snapshots(), *self._on_new_labels(), *self._on_recent_posts(), *self._on_sentences()]
        if "compared_posts" not in self.figures:
            self.notes.append("too few posts that a person labelled are new to the model in use to compare the two on")
        return reasons

    def _answers(self, score: Floats, own: Thresholds) -> Answers:
        return Answers(score, own.overruled(self._chosen))

    def _model(self, model_id: str) -> Model | None:
        if model_id not in self._models:
            try:
                self._models[model_id] = load_model(registry.path_of(model_id))[0]
            except ModeratorError as error:  # retraining is the cure for that, so it must go on
                self._models[model_id] = None
                self.notes.append(str(error))
        return self._models[model_id]

    @cached_property
    def _seen_by_bundled(self) -> Flags:
        return np.isin(self._hashes, load_model(registry.path_of(registry.BUNDLED))[0].trained_on)

    def _distinct(self, chosen: Flags) -> Flags:
        """One of each text and label, so that a flood of copies is no more evidence than one post."""
        rows = chosen.nonzero()[0]
        distinct = np.zeros(len(chosen), bool)
        distinct[rows[np.unique(self._keys[rows], return_index=True)[1]]] = True
        return distinct

    def _compare(self, before: Answers, chosen: Flags) -> Comparison:
        rows = self._distinct(chosen)
        comparison = Comparison(before.at(rows), self._scores.at(rows), self._harmful[rows])
        if comparison.figures and "compared_posts" not in self.figures:
            self.figures["compared_posts"] = comparison.posts
            for name, (old, new) in comparison.figures.items():
                self.figures |= {f"{name}_before": old, name: new}
        return comparison

    def _against_snapshots(self) -> Iterator[str]:
        """With the snapshot's own labels, whatever has been said of its posts since, unless they were withdrawn."""
        failures = []
        for rival in registry.rivals():
            try:
                snapshot = self._snapshots[rival] = Snapshot.load(rival)
            except ModeratorError as error:  # a refusal, which --force can overrule
                failures.append(str(error))
                continue
            before = self._answers(looked_up(snapshot.keys, snapshot.score, self._keys), snapshot.thresholds)
            alike = snapshot.on_bundled == self._candidate.snapshot.on_bundled
            fair = self._human if alike else self._human & ~self._seen_by_bundled
            comparison = self._compare(before, fair)
            if self._card and rival == self._card.best and comparison.gain < 0:
                self.best = rival
            if losses := ", ".join([*comparison.losses(self._margin), *self._reversals(before, fair)]):
                failures.append(f"on the {comparison.posts:,} labelled posts saved with model {rival}, {losses}")
                self._lost_to = rival
        yield from failures[:1]

    def _reversals(self, before: Answers, chosen: Flags) -> Iterator[str]:
        """Slips reverse old labels too, but with no pattern that a cross-fitted score could follow."""
        saved = self._distinct(chosen & np.isfinite(before.score) & np.isfinite(self._scores.score))
        was_flagged, flagged = _verdicts(before)[0], _verdicts(self._scores)[0]
        reversed_ = saved & np.isin(self._keys ^ 1, self._candidate.snapshot.keys) & (was_flagged == self._harmful)
        # A score may follow a long way before its verdict changes.
        odds_before, odds_after = (logit(answers.score.clip(1e-9, 1 - 1e-9)) for answers in (before, self._scores))
        drift, moved = np.where(self._harmful, -1, 1) * (odds_after - odds_before), flagged != was_flagged
        for label in self._harmful, ~self._harmful:
            if (others := saved & label & ~reversed_).any():
                moved |= label & (drift > max(np.quantile(drift[others], _USUAL_DRIFT), _LEAST_DRIFT))
        followed = np.count_nonzero(reversed_ & moved)
        if followed >= max(_REVERSED_LABELS, _REVERSED_SHARE * self._margin * saved.sum(), reversed_.sum() / 2):
            yield f"the scores of {followed:,} followed labels that have since been reversed"

    def _on_new_labels(self) -> Iterator[str]:
        """Batch by batch too, so that a large bad batch cannot outvote a good one."""
        if not (model := self._model(self._current)):
            return
        new = self._human & self._new_to(model)
        before = self._scored_by(model, new)
        groups = {"the new labels": new}
        sizes = Counter(self._labels[row].batch for row in new.nonzero()[0])
        for batch, size in sizes.most_common(_BATCHES_TESTED):
            if _LEAST_BATCH <= size < new.sum():
                groups[f"batch {batch.name}"] = new & np.array([label.batch == batch for label in self._labels])
        ordinary = self._recent_scores(model).score
        plain = before.score <= min(np.nanmedian(ordinary) if len(ordinary) else 1, before.thresholds.review)
        for name, rows in groups.items():
            if losses := ", ".join(self._compare(before, rows).losses(self._margin)):
                yield f"on {name}, against model {self._current}, {losses}"
                return
            rows = self._distinct(rows & plain & np.isfinite(self._scores.score))
            if _look_random(self._scores.score[rows], self._harmful[rows]):
                share = self._harmful[rows].mean()
                yield f"in {name}, {share:.0%} of the plainest posts are labelled harmful, with no pattern to learn"
                return

    def _new_to(self, current: Model) -> Flags:
        """Posts that the current model knows no better, and no worse, than a cross-fitted candidate does."""
        unseen, saved = ~np.isin(self._hashes, current.trained_on), self._snapshots.get(self._current)
        if not self._candidate.snapshot.on_bundled:
            return unseen
        if self._current == registry.BUNDLED:
            return np.ones(len(unseen), bool)
        if saved and saved.on_bundled:
            return unseen | (self._seen_by_bundled & ~np.isin(self._keys | 1, saved.keys | 1))
        return unseen & ~self._seen_by_bundled

    def _scored_by(self, model: Model, chosen: Flags) -> Answers:
        scores = np.full(len(chosen), np.nan)
        scores[chosen] = plain_scores(model, [self._texts[row] for row in chosen.nonzero()[0]])
        return self._answers(scores, model.thresholds)

    def _recent_scores(self, model: Model) -> Answers:
        return self._answers(plain_scores(model, self._recent), model.thresholds)

    def _on_recent_posts(self) -> Iterator[str]:
        if not self._recent:
            return
        flagged, removed = _verdicts(self._recent_scores(self._candidate.model))
        self.figures |= {"flagged_share": float(flagged.mean()), "harmful_share": float(removed.mean())}
        best = [self._card.best] if self._card and self._card.best in registry.rivals() else []
        for rival in dict.fromkeys([self._current, *best]):
            if not (model := self._model(rival)):
                continue
            was_flagged, was_removed = _verdicts(self._recent_scores(model))
            self.figures.setdefault("flagged_share_before", float(was_flagged.mean()))
            self.figures.setdefault("harmful_share_before", float(was_removed.mean()))
            left = self._unjudged
            if has_jumped(was_removed, removed, *_HARMFUL_GROWTH):
                what, before, after = "recent posts judged harmful", was_removed, removed
            elif has_jumped(was_flagged, flagged, *_REVIEW_GROWTH):
                what, before, after = "recent posts flagged", was_flagged, flagged
            elif has_jumped(removed[left], was_removed[left], *_HARMFUL_FALL):
                what, before, after = "recent unlabelled posts judged harmful", was_removed[left], removed[left]
            else:
                continue
            if rival != self._current:
                self._lost_to = rival
            yield f"the share of {what} went from {before.mean():.1%} with model {rival} to {after.mean():.1%}"
            return

    def _on_sentences(self) -> Iterator[str]:
        """A store may hold nothing like tomorrow's ordinary posts, which a model on the bundled one must still know."""
        if not (self._candidate.snapshot.on_bundled and (current := self._model(self._current))):
            return
        paths = (MODELS / "sentences" / Label.HARMLESS).glob("*.txt")
        texts = [text for path in paths for text in path.read_text("utf-8").splitlines()]
        before, after = (
            _verdicts(self._answers(plain_scores(model, texts), model.thresholds))[1]
            for model in (current, self._candidate.model)
        )
        if has_jumped(before, after, *_SENTENCE_GROWTH):
            yield f"it judges {after.mean():.0%} of the bundled harmless sentences harmful, up from {before.mean():.0%}"

    def suspects(self) -> list[Suspect]:
        """Among the labels given since the oldest model that the candidate lost to, those that it contradicts."""
        since, reversed_ = np.ones(len(self._labels), bool), np.zeros(len(self._labels), bool)
        if card := registry.card_of(self._lost_to):
            if card.id not in self._snapshots:
                return []
            saved = self._snapshots[card.id].keys
            later = np.array([label.time > card.made.timestamp() for label in self._labels], bool)
            # An export from another store brings labels with their old times.
            since = np.where(self._human, ~np.isin(self._keys, saved), later)
            reversed_ = np.isin(self._keys ^ 1, saved)
        contrary = reversed_
        if model := self._model(self._lost_to) or self._model(registry.BUNDLED):
            flagged, removed = _verdicts(self._scored_by(model, since))
            contrary = contrary | np.where(self._harmful, ~flagged, removed)
        return name_suspects(self._labels, (since & contrary).tolist())


def _verdicts(answers: Answers) -> tuple[Flags, Flags]:
    return answers.score >= answers.thresholds.review, answers.score >= answers.thresholds.harmful


def _look_random(scores: Floats, harmful: Flags) -> bool:
    """New slang contradicts the model in use as much as random labels do, but a candidate can learn it."""
    marked, others = scores[harmful], np.sort(scores[~harmful])
    if min(len(marked), len(others)) < _RANDOM_LABELS or harmful.mean() < _RANDOM_SHARE:
        return False
    auc = (others.searchsorted(marked) + others.searchsorted(marked, "right")).mean() / 2 / len(others)
    standard_error = np.sqrt((1 / len(marked) + 1 / len(others)) / 12)
    return bool(auc + STANDARD_ERRORS * standard_error < _LEARNABLE_AUC)
