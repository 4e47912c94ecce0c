"""Stored posts as the page shows them. Explaining is the slow part, so the page is sent only cards that it lacks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from fastapi import Request
from xxhash import xxh3_64_hexdigest

from moderator.moderation.reviewing import wording_digest
from moderator.post import Post
from moderator.server.last_good import loaded_moderator
from moderator.server.scoring import Options
from moderator.server.services import services
from moderator.store import Store, StoredPost
from moderator.store.actions import LoggedAction

Card = dict[str, Any]

_WEB_LINK = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE)


def shown_action(action: LoggedAction) -> dict[str, Any]:
    return action._asdict() | {"status": action.status, "restorable": action.live and action.action.conceals}


def new_cards(store: Store, posts: Sequence[StoredPost], versions: Mapping[int, str]) -> list[Card]:
    """Less the posts of which the page has the present version already. `add_results` completes them."""
    numbers = [post.number for post in posts]
    actions, earlier = store.actions.latest(numbers), store.edits.earlier(numbers)
    floods = store.floods.sizes(post.flood for post in posts if post.flood)
    records = store.authors.records((post.site, post.author) for post in posts)
    cards = []
    for post in posts:
        flood, record = floods.get(post.flood or 0), records.get((post.site, post.author or ""))
        card = post._asdict() | {
            "link": post.link if _WEB_LINK.fullmatch(post.link or "") else None,
            "digest": wording_digest(post),
            "judged": post.judged,
            "flood_size": flood and (flood.posts if post.judged else flood.waiting),
            "author_record": record and record._asdict(),
            "action": shown_action(actions[post.number]) if post.number in actions else None,
            "earlier": [wording._asdict() for wording in earlier.get(post.number, ())],
        }
        card["version"] = xxh3_64_hexdigest(msgspec.json.encode(card))
        if card["version"] != versions.get(post.number):
            cards.append(card)
    return cards


async def add_results(request: Request, cards: Sequence[Card]) -> None:
    """Explain each post under its own policy."""
    settings, by_policy = loaded_moderator(None).judge.settings, defaultdict(list)
    for card in cards:
        by_policy[settings.policy_name(card["site"], card["board"], card["named_policy"])].append(card)
    for policy, some in by_policy.items():
        posts = [Post(card["text"], card["title"], card["name"]) for card in some]
        results = await services(request).scoring.score(posts, Options(explain=True, policy=policy))
        for card, result in zip(some, results, strict=True):
            card["result"] = result
