"""What the crawler yields."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple


class Post(NamedTuple):
    """It has no author: names are where boards put posters' hosts and e-mail addresses."""

    id: str  # within its site; the same after an edit, a renumbering or a move to another host
    text: str
    url: str | None
    posted_at: datetime | None
    title: str = ""  # the thread's


class Batch(NamedTuple):
    """Changes, and the position that they lead to. Save all of it or none, before asking for more."""

    key: str  # of the position, within its site
    position: dict[str, Any]  # plain JSON values
    posts: Sequence[Post] = ()  # new, or perhaps edited
    deleted: Sequence[str] = ()
    board: str | None = None  # "" if the whole site is one; None if the batch is the crawler's own bookkeeping
    adult: bool = False  # the board is marked 18+
    archived: bool = False  # the thread has just ended


class Problem(NamedTuple):
    address: str
    reason: str
    failed: bool = True  # otherwise it was left out on purpose


Event = Batch | Problem


def board_of(post_id: str) -> str:
    """An id is BOARD/THREAD/NUMBER on a site that has boards, and holds no slash on others."""
    return post_id.rsplit("/", 2)[0] if "/" in post_id else ""
