"""Removing old posts that nobody labelled and nobody needs to see."""

from moderator.store import Store
from moderator.store.actions import Action
from moderator.store.database import chunks
from moderator.store.records import NOT_QUEUED, encode, now
from moderator.store.verdicts import HARMFUL_TIER

_DAY_SECONDS = 86400
_POSTS_PER_TRANSACTION = 2000  # so that other writers wait well under a second

# Spared are the posts that are labelled, queued, not yet scored or out of sight, or that have an unsent action.
_EXPIRED = f"""SELECT p.number FROM moderator_posts p JOIN moderator_scores s ON s.post = p.number
    LEFT JOIN moderator_actions a ON a.number = p.action
    WHERE COALESCE(p.revised, p.arrived, p.time) < ? AND p.queued = {NOT_QUEUED} AND s.usefulness < {HARMFUL_TIER}
    AND NOT EXISTS (SELECT 1 FROM moderator_labels l WHERE l.post = p.number AND l.withdrawn IS NULL)
    AND (a.number IS NULL OR (a.pending = 0 AND (a.live = 0 OR (a.action NOT IN (?, ?) AND a.error IS NULL))))"""


def expire(store: Store, days: float) -> int:
    """Erase the posts that have been stored, unedited, for that long. Returns their number."""
    values, erased = [now() - days * _DAY_SECONDS, encode(Action.HIDE), encode(Action.HOLD)], 0
    for some in chunks([number for (number,) in store.db.query(_EXPIRED, values)], _POSTS_PER_TRANSACTION):
        with store.db.transaction():  # one may have been labelled since the search
            numbers = [number for (number,) in store.db.among(f"{_EXPIRED} AND p.number IN (...)", some, values)]
            store.posts.erase(numbers)
        erased += len(numbers)
    return erased
