"""Scoring the posts in the store, which feeds the review queue."""

import zlib
from collections import Counter
from collections.abc import Callable

from moderator.api import Moderator
from moderator.store import Store
from moderator.store.queue import outcomes
from moderator.verdicts import VERDICTS

SAMPLED_SHARE = 0.01


def is_sampled(site: str, id: str) -> bool:
    """Whether a post is in the random sample for review. The answer is the same in every run."""
    return zlib.crc32(f"{id}\0{site}".encode(errors="replace")) < SAMPLED_SHARE * 2**32


def score_stored(
    store: Store,
    moderator: Moderator,
    *,
    site: str | None = None,
    everything: bool = False,
    report: Callable[[str], None] = lambda _: None,
) -> Counter[str]:
    """Score the posts that this model has not scored, or `everything`. Returns the number by verdict, or `error`."""
    totals: Counter[str] = Counter()
    for page in store.posts.pages(site, not_scored_by=None if everything else moderator.model_id):
        model_id = moderator.model_id  # before scoring: if a new model arrives between the two, it scores them again
        scores = moderator.judge.decide([post.text for post in page])
        sampled = [post.number for post in page if is_sampled(post.site, post.id)]
        store.queue.save_scores(model_id, [(post.number, post.text) for post in page], outcomes(scores), sampled)
        totals.update("error" if n in scores.errors else VERDICTS[v] for n, v in enumerate(scores.verdict.tolist()))
        report(f"Scored {totals.total():,} stored posts")
    return totals
