"""What being part of a flood means for a post's verdict, and how one label covers a whole flood."""

from collections import defaultdict
from collections.abc import Sequence

from moderator.categories import URGENT
from moderator.post import Label
from moderator.store import Store, StoredPost
from moderator.store.verdicts import PostVerdict
from moderator.verdicts import OK, REVIEW


def _shares_decision(post: StoredPost, judged: StoredPost) -> bool:
    """Whether the label on one post of a flood holds for another. One that looks worse waits for a person."""
    if (URGENT & post.categories.keys()) - judged.categories.keys():
        return False
    return judged.label == Label.HARMFUL or post.verdict != "harmful" or judged.verdict == "harmful"


def spread_label(store: Store, judged: StoredPost) -> dict[int, int]:
    """Make a post's label the decision on its flood, inside a transaction. Returns the others' new entries by post."""
    if judged.flood is None or judged.entry is None:
        return {}
    earlier = store.floods.decisions([judged.flood]).get(judged.flood)
    open_to_it = [p for p in store.floods.members(judged.flood) if p.copied or not p.judged or p == earlier]
    store.floods.decide(judged.flood, judged.entry)
    return store.labels.copy(judged, [p.number for p in open_to_it if p != judged and _shares_decision(p, judged)])


def apply_floods(
    store: Store, scored: Sequence[tuple[StoredPost, PostVerdict]]
) -> list[tuple[StoredPost, PostVerdict]]:
    """A flood's posts are at least `review`, unless it was judged harmless. If harmful, new ones get that label."""
    decisions = store.floods.decisions({post.flood for post, _ in scored if post.flood})
    applied, following = list(scored), defaultdict(list)
    for position, (post, given) in enumerate(scored):
        if post.flood is None:
            continue
        judged = decisions.get(post.flood)
        label = judged and judged.label
        is_new = post.verdict is None and not post.judged
        if (
            label == Label.HARMFUL
            and is_new
            and _shares_decision(post._replace(categories=given.categories), decisions[post.flood])
        ):
            following[post.flood].append(post.number)
        if given.verdict == OK and label != Label.HARMLESS:
            applied[position] = post, given._replace(verdict=REVIEW)
    for flood, numbers in following.items():
        store.labels.copy(decisions[flood], numbers)
    labelled = store.posts.get_many(number for numbers in following.values() for number in numbers)
    return [(labelled.get(post.number, post), given) for post, given in applied] if labelled else applied
