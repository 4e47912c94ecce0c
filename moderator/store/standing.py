"""What testing a retrained model needs of the store."""

from typing import NamedTuple

from moderator.post import Label
from moderator.store import Batch, Store
from moderator.store.records import LABEL_CODES, LABELS, SOURCES


class StandingLabel(NamedTuple):
    text: str  # as it was judged
    harmful: bool
    batch: Batch
    time: float


def standing_labels(store: Store) -> list[StandingLabel]:
    """Every `harmful` and `harmless` that has not been withdrawn, even if another label now hides it."""
    rows = store.db.query(
        "SELECT COALESCE(l.text, p.text), l.label, l.time, l.source, l.author, l.batch"
        " FROM moderator_labels l JOIN moderator_posts p ON p.number = l.post"
        " WHERE l.withdrawn IS NULL AND l.label IN (?, ?)",
        [LABEL_CODES[Label.HARMFUL], LABEL_CODES[Label.HARMLESS]],
    )
    return [
        StandingLabel(
            text.decode(), LABELS[label] == Label.HARMFUL, Batch(SOURCES[source], by.decode(), batch.decode()), time
        )
        for text, label, time, source, by, batch in rows
    ]
