"""What the crawler yields."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class FoundPost(NamedTuple):
    """A post and its id. The other fields are those of `moderator.Post`, which the crawler does not import."""

    id: str  # within its site; the same after an edit, a renumbering or a move to another host
    text: str
    link: str | None
    time: float | None  # in seconds since 1970
    title: str | None = None  # a thread's title goes with its first post only
    name: str | None = None  # never with a host, an IP address or an e-mail address in it
    author: str | None = None
    board: str | None = None  # where one listing holds the posts of several


class Changes(NamedTuple):
    """New and deleted posts, and the position after them. Save all of it or none, before asking for more."""

    key: str  # of the position, within its site
    position: dict[str, Any]  # plain JSON values
    posts: Sequence[FoundPost] = ()  # new, or perhaps edited
    deleted: Sequence[str] = ()
    board: str | None = None  # "" if the whole site is one; None if this is the crawler's own bookkeeping
    adult: bool = False  # the board is marked 18+
    archived: bool = False  # the thread has just ended


class Problem(NamedTuple):
    address: str
    reason: str
    failed: bool = True  # otherwise it was left out on purpose


Event = Changes | Problem


def board_of(post_id: str) -> str:
    """An id is BOARD/THREAD/NUMBER on a site that has boards, and holds no slash on others."""
    return post_id.rsplit("/", 2)[0] if "/" in post_id else ""
