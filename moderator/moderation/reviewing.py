"""Several moderators at one queue: who is offered which post, and when a label comes too late."""

import threading
import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from xxhash import xxh3_64_hexdigest

from moderator.categories import URGENT
from moderator.store import QueueFilter, Store, StoredPost

_SPARE_POSTS = 4  # offered before they are needed, so that the next appears at once
_RESERVED_SECONDS = 20  # a page that is in use renews its reservation every few seconds

Conflict = Literal["post_deleted", "post_edited", "post_judged"]


def wording_digest(post: StoredPost) -> str:
    return xxh3_64_hexdigest(repr((post.text, post.title, post.name)).encode())


def conflict(post: StoredPost | None, labeller: str, seen_digest: str, seen_entry: int | None) -> Conflict | None:
    """Why a label must not be given to a post that was seen with that wording and that label, if it must not."""
    if post is None:
        return "post_deleted"
    if wording_digest(post) != seen_digest:
        return "post_edited"
    return "post_judged" if post.judged and post.entry != seen_entry and post.labeller != labeller else None


class Reviewer(NamedTuple):
    session: str  # one open page
    name: str
    showing: int | None  # the number of the post on its screen
    active: bool  # False once nobody has touched the page for a while; it then reserves nothing


class _Card(NamedTuple):
    """What one decision is about: a flood, or else a single post."""

    flood: int | None
    number: int | None

    @classmethod
    def of(cls, post: StoredPost) -> "_Card":
        return cls(post.flood, None if post.flood else post.number)


class _Reservation(NamedTuple):
    name: str
    cards: list[_Card]  # the one on the screen, then the spare ones
    until: float


def _need(post: StoredPost) -> int:
    return 2 if URGENT & post.categories.keys() else int(post.verdict != "ok")


class Reservations:
    """Gives each open page different posts. They are kept in memory, as losing them can only lead to a `conflict`."""

    def __init__(self) -> None:
        self._held: dict[str, _Reservation] = {}
        self._lock = threading.Lock()

    def offer(
        self, store: Store, reviewer: Reviewer, skip: Collection[int], only: QueueFilter
    ) -> tuple[list[StoredPost], str | None]:
        """The posts to come after the one on the screen, in order; and who else has that one on theirs."""
        known = {
            number: _Card.of(post) for number, post in store.posts.get_many([*skip, reviewer.showing or 0]).items()
        }
        showing = [known[reviewer.showing]] if reviewer.showing in known else []
        while True:
            with self._lock:
                shown, spare = self._of_others(reviewer.session)
            passed = {*known.values(), *shown}
            candidates = store.queue.next(
                1 + _SPARE_POSTS + len(spare),
                {card.number for card in passed if card.number},
                skip_floods={card.flood for card in passed if card.flood},
                only=only,
            )
            posts = [post for post in candidates if _Card.of(post) not in spare]
            # With nothing to show, take a colleague's last spare post rather than wait, or start on a lesser one.
            theirs = [post for post in reversed(candidates) if _Card.of(post) in spare]
            if not showing and theirs and max(map(_need, theirs)) > max(map(_need, posts), default=-1):
                posts.insert(0, max(theirs, key=_need))
            del posts[1 + _SPARE_POSTS - len(showing) :]
            cards = list(map(_Card.of, posts))
            with self._lock:
                now_shown, now_spare = self._of_others(reviewer.session)
                if any(card in now_shown or card in now_spare - spare for card in cards):
                    continue  # a colleague took it during the query
                until = time.monotonic() + _RESERVED_SECONDS
                reserved = showing + cards if reviewer.active else []
                self._held[reviewer.session] = _Reservation(reviewer.name, reserved, until)
                return posts, now_shown.get(showing[0]) if showing else None

    def _of_others(self, session: str) -> tuple[dict[_Card, str], set[_Card]]:
        """The cards that other pages show, each with its moderator; and their spare ones."""
        self._held = {name: held for name, held in self._held.items() if held.cards and held.until > time.monotonic()}
        others = [held for name, held in self._held.items() if name != session]
        return {held.cards[0]: held.name for held in others}, {card for held in others for card in held.cards[1:]}
