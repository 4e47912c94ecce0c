"""Naming the labels that most likely spoilt a refused model."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from moderator.arrays import Flags
from moderator.nightly.runs import Suspect
from moderator.store.records import StandingLabel

_NAMED = 10  # about a screenful
_LEAST_LABELS = 5  # a batch with fewer suspect labels is pooled with its labeller's other small ones
_SHARE_OF_WORST = 0.5  # honest batches contradict the model too, but far less often than the worst one. A guess


def name_suspects(labels: Sequence[StandingLabel], new: Flags, suspect: Flags, run_name: str) -> list[Suspect]:
    """Groups the suspect labels by batch, worst first. `new` and `suspect` have shape (n_labels,)."""
    in_batch = Counter(labels[row].batch for row in suspect.nonzero()[0].tolist())
    groups = defaultdict(list)
    for row in new.nonzero()[0].tolist():
        batch = labels[row].batch
        if in_batch[batch]:
            groups[batch.name if in_batch[batch] >= _LEAST_LABELS else None, batch.labeller, batch.source].append(row)
    found = []
    for (name, labeller, source), rows in groups.items():
        entries = [labels[row].entry for row in rows if suspect[row]]
        if len(entries) >= _LEAST_LABELS:
            found.append(Suspect(name, labeller, source, len(rows), len(entries), "", entries))
    worst = max((group.contrary / group.labels for group in found), default=0)
    found = [group for group in found if group.contrary / group.labels >= _SHARE_OF_WORST * worst]
    found = sorted(found, key=lambda group: group.contrary, reverse=True)[:_NAMED]
    for number, group in enumerate(found, 1):
        group.undo = f"moderator label --undo --suspect {run_name}-{number}"
    return found
