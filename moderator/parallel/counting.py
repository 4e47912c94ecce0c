"""Counting on every core, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from moderator.classifier.counts import Counts, count_posts, sum_counts
from moderator.clues.reader import ClueSettings
from moderator.parallel.workers import ordered_map, workers_for
from moderator.post import Label

_POSTS_A_BLOCK = 2000  # a guess: enough to make numpy's calls cheap, and few enough to share out evenly


@contextmanager
def counter_for(scheduler: str | None) -> Iterator[Callable[[Sequence[str], Sequence[Label], ClueSettings], Counts]]:
    """Yield a function that does what `count_posts` does."""
    if not scheduler:
        yield _count_here
        return
    from moderator.parallel.cluster import counter

    with counter(scheduler) as count:
        yield count


def _count_here(texts: Sequence[str], labels: Sequence[Label], settings: ClueSettings) -> Counts:
    parts = (slice(start, start + _POSTS_A_BLOCK) for start in range(0, len(texts), _POSTS_A_BLOCK))
    blocks = ((texts[part], labels[part], settings) for part in parts)
    with closing(ordered_map(_count_block, blocks, workers_for(texts))) as counts:
        return sum_counts(counts)


def _count_block(block: tuple[Sequence[str], Sequence[Label], ClueSettings]) -> Counts:
    return count_posts(*block)
