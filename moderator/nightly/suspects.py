"""Naming the labels that most likely spoilt a refused model."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from moderator.nightly.runs import Suspect
from moderator.store.records import StandingLabel

_NAMED = 10
_LEAST_LABELS = 5
_SUSPICIOUS_SHARE = 0.1  # in an honest batch, a few labels in a hundred contradict the model


def name_suspects(labels: Sequence[StandingLabel], contrary: Sequence[bool]) -> list[Suspect]:
    """The batches with most labels that are `contrary` to the model. Tiny batches are pooled by their author."""
    sizes = Counter(label.batch for label in labels)
    against = [label for label, is_contrary in zip(labels, contrary, strict=True) if is_contrary]
    counts = Counter(label.batch for label in against)
    suspects = [
        Suspect(batch.name, batch.labeller, batch.source, sizes[batch], count, _undo("--batch", batch.name))
        for batch, count in counts.items()
        if count >= _LEAST_LABELS
    ]
    one_by_one = defaultdict(list)
    for label in against:
        if counts[label.batch] < _LEAST_LABELS and counts[label.batch] >= _SUSPICIOUS_SHARE * sizes[label.batch]:
            one_by_one[label.batch.labeller].append(label)
    for author, given in one_by_one.items():
        if len(given) >= _LEAST_LABELS:
            first = min(label.time for label in given) - 1e-6  # as it is rounded when written
            since = datetime.fromtimestamp(first, UTC).isoformat()
            size = sum(label.batch.labeller == author and label.time >= first for label in labels)
            undo = _undo("--by", author, "--since", since)
            suspects.append(Suspect(None, author, given[0].batch.source, size, len(given), undo))
    suspects.sort(key=lambda suspect: suspect.contrary, reverse=True)
    suspicious = [suspect for suspect in suspects if suspect.contrary >= _SUSPICIOUS_SHARE * suspect.labels]
    return suspicious[:_NAMED] or suspects[:1]


def _undo(*options: str) -> str:
    return shlex.join(["moderator", "label", "--undo", *options])
