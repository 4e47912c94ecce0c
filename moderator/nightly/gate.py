"""The checks that a retrained model must pass before it is used. Any one of them refuses it.

Two look at the model, and are in training/checks.py: it must do as well as its baseline on the reference posts, and
flag about as many of the forum's recent posts. Two look at the labels, and are here: they must not reverse many
earlier labels, and must not look random.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats
from moderator.classifier.model import Model
from moderator.classifier.model_file import load_model
from moderator.classifier.recipes import load_recipe, overridden
from moderator.config import ScoringSettings, ThresholdSettings
from moderator.errors import ModeratorError
from moderator.judge import Judge
from moderator.nightly import registry
from moderator.nightly.runs import Suspect
from moderator.nightly.suspects import name_suspects
from moderator.post import Example, Label, taught_text
from moderator.store import Store
from moderator.training.checks import RECENT_POSTS, Loss, check_model
from moderator.training.corpus import MIN_POSTS, text_hashes
from moderator.training.train import train
from moderator.verdicts import HARMFUL, OK

_REVERSED_SHARE = 0.01  # of all labels. A guess at how often honest moderators overrule both a colleague and the model
_LEAST_REVERSED = 10  # on a small forum, fewer than this are a few second thoughts
_REVERSAL_MEMORY = timedelta(days=30)  # so that a few each night add up, while years of second thoughts do not
_BATCHES_CHECKED = 5  # the largest are checked alone too, so that good labels cannot dilute a bad batch
_RANDOM_SHARE = 0.15  # of the plainest posts marked harmful. Honest labels with slips give about 0.01
_LEARNABLE_AUC = 0.75  # half way from chance to a perfect order
_STANDARD_ERRORS = 2.5  # of doubt about that AUC, all in the labels' favour


class GateResult(NamedTuple):
    reasons: list[str]  # why the candidate must be refused; empty if it passes
    causes: list[dict[str, str | float]]  # as in `Run`
    suspects: list[Suspect]
    figures: dict[str, float]
    notes: list[str]


class _Failure(NamedTuple):
    message: str
    cause: dict[str, str | float]
    suspect: Flags  # (n_labels,), the labels that could have caused it


def run_gate(
    store: Store, candidate: Model, baseline_id: str, thresholds: ThresholdSettings, margin: float, run_name: str
) -> GateResult:
    notes = []
    try:
        baseline = load_model(registry.path_of(baseline_id))[0]
    except ModeratorError as error:  # retraining is the cure for a damaged model, so it must go on
        notes.append(f"{error}; the bundled model stands in as the baseline")
        baseline = load_model(registry.path_of(registry.BUNDLED))[0]
    with store.db.snapshot():
        labels = _Labels(store, Judge(baseline, ScoringSettings(thresholds)))
        posts = store.posts.recent(RECENT_POSTS)
    # A person's label is meant to change that post's verdict, so the check is on what happens to the other posts.
    taught = labels.overruling()
    recent = [taught_text(post.text, post.title) for post in posts if post.number not in taught]
    losses, figures = check_model(candidate, baseline, recent, thresholds, margin)
    failures = [*labels.reversals(), *labels.random_labels()]
    # A fault in the labels themselves says best which to suspect.
    blamed = failures or [_Failure(loss.message, loss.cause, labels.pushing(loss.too_strict)) for loss in losses]
    suspect = np.any([np.zeros_like(labels.new), *(failure.suspect for failure in blamed)], axis=0)
    faults: list[_Failure | Loss] = [*failures, *losses]
    return GateResult(
        [fault.message for fault in faults],
        [fault.cause for fault in faults],
        name_suspects(labels.standing, labels.new, suspect & labels.new, run_name),
        figures,
        notes,
    )


class _Labels:
    """The store's standing labels, oldest first, and the baseline's view of them. Each array has shape (n_labels,)."""

    def __init__(self, store: Store, baseline: Judge) -> None:
        self.standing = labels = sorted(store.labels.standing_labels(), key=lambda label: (label.time, label.entry))
        texts = [label.text for label in labels]
        verdicts = baseline.decide(texts)
        self._verdict, self._score, self._hashes = verdicts.verdict, verdicts.score, text_hashes(texts)
        self._harmful = np.array([label.harmful for label in labels], bool)
        self._human = np.array([label.batch.source.is_human for label in labels], bool)
        self._in_force = np.array([label.in_force for label in labels], bool)
        self._times = np.array([label.time for label in labels])
        self._card = card = registry.current_card()
        self.new = self._in_force.copy()  # those that the model in use has not learnt from
        if card:
            # An export from another store brings labels with their old times.
            self.new &= (self._times > card.made.timestamp()) | ~self._known_to(card.id)

    def _known_to(self, model_id: str) -> Flags:
        try:
            return np.isin(self._hashes, load_model(registry.path_of(model_id))[0].trained_on)
        except ModeratorError:
            return np.ones(len(self.standing), bool)

    def overruling(self) -> set[int]:
        """The posts that a person marked harmful, and those that a person cleared after the baseline flagged them."""
        chosen = self._human & self._in_force & (self._harmful | (self._verdict != OK))
        return {self.standing[row].post for row in chosen.nonzero()[0].tolist()}

    def pushing(self, to_flag: bool) -> Flags:
        """The labels that push a model to flag more posts than the baseline does, or fewer."""
        pushing: Flags = (
            self._harmful & (self._verdict != HARMFUL) if to_flag else ~self._harmful & (self._verdict != OK)
        )
        return pushing

    def reversals(self) -> Iterator[_Failure]:
        """Fails if many labels replace a person's earlier one that the baseline agrees with."""
        agrees = self._harmful == (self._verdict != OK)
        agreed: set[int] = set()  # the posts that have had such a label so far
        reverses = np.zeros(len(self.standing), bool)
        for row in self._human.nonzero()[0].tolist():
            if agrees[row]:
                agreed.add(self.standing[row].post)
            else:
                reverses[row] = self.standing[row].post in agreed
        reverses &= self._in_force
        if self._card:
            forced = [card.made for card in registry.cards() if card.forced and card.made <= self._card.made]
            reverses &= self.new | (self._times > max([self._card.made - _REVERSAL_MEMORY, *forced]).timestamp())
        count, limit = int(reverses.sum()), max(_LEAST_REVERSED, int(_REVERSED_SHARE * self._in_force.sum()))
        if count > limit and (reverses & self.new).any():
            reason = f"{count:,} labels reverse earlier ones that the model agreed with, and the limit is {limit:,}"
            yield _Failure(reason, {"code": "reversed", "labels": count, "limit": limit}, reverses)

    def random_labels(self) -> Iterator[_Failure]:
        """Fails if many new labels call the plainest posts harmful, and those posts have nothing in common."""
        new = self.new & self._human
        passed = new & (self._verdict == OK)
        if not passed.any():
            return
        plainest = passed & (self._score <= np.median(self._score[passed]))
        rows = defaultdict(list)
        for row in new.nonzero()[0].tolist():
            rows[self.standing[row].batch.name].append(row)
        groups = {"the new labels": new}
        for name, _ in Counter({name: len(own) for name, own in rows.items()}).most_common(_BATCHES_CHECKED):
            groups[f"batch {name}"] = np.isin(np.arange(len(new)), rows[name])
        for name, group in groups.items():
            chosen = group & plainest
            marked, others = (len(np.unique(self._hashes[chosen & own])) for own in (self._harmful, ~self._harmful))
            share = marked / max(marked + others, 1)
            if min(marked, others) >= MIN_POSTS and share >= _RANDOM_SHARE and not self._is_learnable(chosen):
                reason = f"in {name}, {share:.0%} of the plainest posts are marked harmful, with no pattern to learn"
                yield _Failure(
                    reason, {"code": "random", "share": share}, group & (self._harmful != (self._verdict != OK))
                )
                return

    def _is_learnable(self, chosen: Flags) -> bool:
        """New slang contradicts the baseline as much as random labels do, but cross-validation can predict it."""
        labels = [self.standing[row] for row in chosen.nonzero()[0].tolist()]
        examples = [Example(label.text, Label.HARMFUL if label.harmful else Label.HARMLESS) for label in labels]
        graham = train(examples, overridden(load_recipe("default"), {"fit": {"screen": 0}})).graham
        return _highest_likely_auc(graham[self._harmful[chosen]], graham[~self._harmful[chosen]]) >= _LEARNABLE_AUC


def _highest_likely_auc(harmful: Floats, harmless: Floats) -> float:
    """The chance that a harmful post outscores a harmless one, plus a few standard errors."""
    harmless = np.sort(harmless)
    auc = (harmless.searchsorted(harmful) + harmless.searchsorted(harmful, "right")).mean() / 2 / len(harmless)
    return float(auc + _STANDARD_ERRORS * np.sqrt((1 / len(harmful) + 1 / len(harmless)) / 12))
