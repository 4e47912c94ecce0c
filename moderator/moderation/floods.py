"""Finding floods: near-copies that are posted in a burst.

What is remembered of a site's latest posts is kept in the store, so copies are found across batches and processes.
It has a fixed size, so the time for each post does not grow with the traffic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from moderator.moderation.near_copies import common_core, is_copy, is_distinctive, similar, sketches
from moderator.post import Post, member_id
from moderator.store import Store
from moderator.store.records import encode, now

FLOOD_POSTS = 10  # copies that make a flood: ordinary posts came to 3 at most, in the training sets
_BURST_SECONDS = 900  # they must be written this close together; a flood ends after so long a pause. A guess
_RECENT_POSTS = 300  # that a post is compared with. Only those that say enough to be part of a flood are counted
_RECENT_FLOODS = 20  # that may go on at once on one site. A guess
_REMEMBERED_SECONDS = 6 * 3600  # since a post was scored; long enough for a crawl to come round again
_ARCHIVE_SECONDS = 7 * 86400  # an older flood is over, and the search would double the time to score an archive
_LEAST_FLAGGED_LETTERS = 2  # a flagged post may be short, but one letter is no evidence of copying


class Arrival(NamedTuple):
    """A post that is new, or has just been edited."""

    id: str
    post: Post
    time: float  # when it was written
    flagged: bool


class _Seen(msgspec.Struct, array_like=True, gc=False):
    id: str
    sketch: bytes
    time: float
    author: int | None  # a digest
    flagged: bool
    scored: float


class _Flood(msgspec.Struct, array_like=True):
    number: int
    core: bytes  # what its posts have in common
    # The earliest of the near-copies may be an innocent post that the others copy. So it is not part of the flood,
    # unless its author posts it again.
    original: _Seen
    last: float  # when its latest post was written
    scored: float


class _State(msgspec.Struct):
    posts: list[_Seen] = []  # those in no flood, in the order of their arrival
    floods: list[_Flood] = []  # the latest to gain a post comes last


@dataclass
class Found:
    """Ids may be those of earlier batches."""

    members: dict[str, int] = field(default_factory=dict)  # the flood of each post that has just joined one
    # For each post that repeats a recent one, the flood that it would be part of. The store is to keep these.
    copies: dict[str, int] = field(default_factory=dict)
    started: list[tuple[str, str]] = field(
        default_factory=list
    )  # for each new flood: one of its posts, and the earliest


def is_recent(written: float | None, time: float) -> bool:
    """Whether a post of an archive is worth searching. With no time, nothing says that it was part of a burst."""
    return written is not None and time - written < _ARCHIVE_SECONDS


def find_floods(store: Store, site: str, arrivals: Sequence[Arrival]) -> Found:
    """Call inside a transaction."""
    found, time = Found(), now()
    seen = [
        _Seen(
            a.id,
            sketch,
            a.time,
            _digest(site, author) if (author := member_id(a.post.author)) else None,
            a.flagged,
            time,
        )
        for a, sketch in zip(arrivals, sketches([a.post.text or a.post.title or "" for a in arrivals]), strict=True)
        if _may_flood(sketch, a.flagged)
    ]
    if seen:
        saved = store.floods.recent(site)
        window = _Window(site, msgspec.msgpack.decode(saved, type=_State) if saved else _State(), found)
        for post in sorted(seen, key=lambda post: post.time):
            window.add(post)
        store.floods.save_recent(site, msgspec.msgpack.encode(window.state()))
    return found


def _may_flood(sketch: bytes, flagged: bool) -> bool:
    return is_distinctive(sketch) or (flagged and len(sketch) >= _LEAST_FLAGGED_LETTERS)


def _digest(site: str, name: str) -> int:
    """Above 0, and small enough to be exact in JavaScript."""
    return 1 + (xxh3_64_intdigest(encode(f"{site}\0{name}")) >> 12)


class _Window:
    def __init__(self, site: str, state: _State, found: Found) -> None:
        self._site, self._found = site, found
        since = now() - _REMEMBERED_SECONDS
        self._posts = {post.id: post for post in state.posts if post.scored > since}
        self._sketches = [post.sketch for post in self._posts.values()]  # in the same order
        self._floods = [flood for flood in state.floods if flood.scored > since]

    def state(self) -> _State:
        return _State(list(self._posts.values()), self._floods)

    def add(self, post: _Seen) -> None:
        if post.id in self._posts:  # sent again, or edited
            self._drop([post])
        for flood in reversed(self._floods):
            is_during = flood.original.time - _BURST_SECONDS <= post.time <= flood.last + _BURST_SECONDS
            if is_during and is_copy(post.sketch, flood.core) and _may_flood(flood.core, post.flagged):
                self._join(flood, post)
                return
        core, copies = self._copies_of(post)
        if copies:
            original = min([*copies, post], key=lambda copy: copy.time)
            number = self._found.copies[post.id] = _digest(self._site, original.id)
            if len(copies) + 1 >= FLOOD_POSTS:
                self._start(_Flood(number, core, original, post.time, post.scored), [*copies, post])
                return
        self._posts[post.id] = post
        self._sketches.append(post.sketch)
        if len(self._sketches) > _RECENT_POSTS:
            del self._posts[next(iter(self._posts))], self._sketches[0]

    def _copies_of(self, post: _Seen) -> tuple[bytes, list[_Seen]]:
        """The recent near-copies of a post, and what they have in common."""
        positions = similar(post.sketch, self._sketches)
        recent = list(self._posts.values()) if positions else []
        alike = [recent[n] for n in positions if abs(recent[n].time - post.time) <= _BURST_SECONDS]
        if not alike:
            return b"", []
        # The likest may share random letters with it too, and the least alike may be no copy.
        core = common_core(post.sketch, alike[(len(alike) - 1) // 2].sketch)
        if not _may_flood(core, post.flagged):
            return b"", []
        return core, [other for other in alike if is_copy(other.sketch, core) and _may_flood(core, other.flagged)]

    def _start(self, flood: _Flood, posts: list[_Seen]) -> None:
        self._drop(posts)
        self._floods = [*self._floods[1 - _RECENT_FLOODS :], flood]
        for post in posts:
            self._join(flood, post)
        member = next(post for post in reversed(posts) if post is not flood.original)
        self._found.started.append((member.id, flood.original.id))

    def _join(self, flood: _Flood, post: _Seen) -> None:
        found = self._found
        if post.id == flood.original.id:
            return
        found.copies[post.id] = flood.number
        if post.time < flood.original.time:  # a crawl may read the later posts first
            flood.original, post = post, flood.original
        found.members[post.id] = flood.number
        if post.author is not None and post.author == flood.original.author:
            found.members[flood.original.id] = flood.number
        flood.last, flood.scored = max(flood.last, post.time), now()
        self._floods.sort(key=lambda other: other.scored)

    def _drop(self, posts: Sequence[_Seen]) -> None:
        for post in posts:
            self._posts.pop(post.id, None)
        self._sketches = [post.sketch for post in self._posts.values()]
