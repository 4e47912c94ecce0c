"""Walking back through an API that lists posts newest first, as Discourse's and Mastodon's do."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import ClassVar, NamedTuple, TypeVar

import msgspec

from crawler.addresses import shown
from crawler.errors import CrawlError
from crawler.records import Changes, Event, FoundPost, Problem
from crawler.visit import DAILY, CrawlPosition, Visit
from crawler.web import Reply

_PAGES_A_RUN = 1000  # so that a first crawl of a large forum ends; about half an hour at the default delay
_RECENT_POSTS = 1000  # a guess at how far back edits and deletions are worth the requests
_CHECKS_A_RUN = 100  # of posts that a listing has left out; a few minutes at the default delay

T = TypeVar("T")


class TimelinePage(NamedTuple):
    ids: list[str]  # of everything listed, posts or not
    posts: list[FoundPost]
    older: str | None  # what to ask for next, unless this is the end
    deleted: Sequence[str] = ()  # listed, but marked as no longer public


class _Gap(msgspec.Struct):
    """Ids that are still to be read, between these two."""

    before: str | None
    after: str


class _Position(CrawlPosition):
    newest: str = ""
    gaps: list[_Gap] = msgspec.field(default_factory=list)  # the newest last
    recent: list[str] = msgspec.field(default_factory=list)  # watched for edits and deletions
    missing: set[str] = msgspec.field(default_factory=set)  # left out of a listing, and yet to be asked for
    reread_at: float = 0
    paged_at: list[float] = msgspec.field(default_factory=list)  # the times that count towards PAGING_LIMIT


def rank(post_id: str) -> tuple[int, str]:
    """Ids are text, but order as numbers do."""
    return len(post_id), post_id


def cursor_after(ids: list[str]) -> str | None:
    """The id to go on from. On a page that is out of order, the lowest may lie far below posts that are unread."""
    ordered = sorted(ids, key=rank, reverse=True)
    return ordered[-1 if ordered == ids else len(ids) // 2] if ids else None


def decode(reply: Reply, kind: type[T], expected: str) -> T:
    try:
        return msgspec.json.decode(reply.content(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise CrawlError(f"the answer is not {expected}") from None


class Timeline(ABC):
    # How many pages after the first the server allows, in how many seconds.
    PAGING_LIMIT: ClassVar[tuple[int, float]] = _PAGES_A_RUN, 0

    def __init__(self, visit: Visit, key: str) -> None:
        self.visit, self._key = visit, key
        self._position = visit.position(key, _Position)

    @abstractmethod
    async def get_page(self, before: str | None) -> TimelinePage: ...

    @abstractmethod
    async def get_post(self, post_id: str) -> Reply: ...

    async def walk(self) -> AsyncIterator[Event]:
        visit, position = self.visit, self._position
        after = position.newest
        if visit.reread or position.reread_at < time.time() - DAILY:
            after = "" if visit.reread else min(position.recent, key=rank, default=after)
            position.reread_at = time.time()
        position.gaps.append(_Gap(None, after))
        listed: set[str] = set()
        present: str | None = None  # a post that is known to be there
        for _ in range(_PAGES_A_RUN):
            gap = position.gaps[-1]
            if gap.before is not None and not self._take_paging_allowance():
                break
            page = await self.get_page(gap.before)
            if gap.before is None and not page.ids:
                yield Problem(shown(visit.url), "it shows no posts: it is empty, or closed to visitors", failed=False)
                return
            listed.update(page.ids)
            present = present or next((post.id for post in page.posts), None)
            position.missing = (position.missing | _passed_over(position.recent, page, gap.before)) - listed
            position.recent = sorted({*position.recent, *page.ids} - {*page.deleted}, key=rank)[-_RECENT_POSTS:]
            position.newest = max([position.newest, *page.ids], key=rank)
            # A server that ignores the cursor would be walked for ever.
            goes_back = page.older and (gap.before is None or rank(page.older) < rank(gap.before))
            if page.older and goes_back and rank(page.older) > rank(gap.after):
                gap.before = page.older
            else:
                position.gaps.pop()
            yield Changes(self._key, position.encoded(), page.posts, page.deleted, board="")
            if not position.gaps:
                break
        if position.gaps:
            yield Problem(shown(visit.url), "older posts are left for the next run", failed=False)
        if position.missing and present:
            async for event in self._check_missing(present):
                yield event

    def _take_paging_allowance(self) -> bool:
        most, seconds = self.PAGING_LIMIT
        paged_at = self._position.paged_at = [then for then in self._position.paged_at if then > time.time() - seconds]
        if len(paged_at) >= most:
            return False
        paged_at.append(time.time())
        return True

    async def _check_missing(self, present: str) -> AsyncIterator[Event]:
        """Absence from a listing proves nothing, so each post is asked for by itself."""
        position, deleted = self._position, []
        try:
            (await self.get_post(present)).content()  # or "not found" would prove nothing either
        except CrawlError as error:
            reason = f"posts that it no longer lists are kept, as single posts cannot be asked for: {error}"
            yield Problem(shown(self.visit.url), reason, failed=False)
            position.missing.clear()
        for post_id in sorted(position.missing, key=rank)[-_CHECKS_A_RUN:]:
            if (await self.get_post(post_id)).status in (404, 410):
                deleted.append(post_id)
            position.missing.remove(post_id)
            position.recent = [one for one in position.recent if one != post_id]  # until it is listed again
        yield Changes(self._key, position.encoded(), deleted=deleted, board="")


def _passed_over(held: list[str], page: TimelinePage, before: str | None) -> set[str]:
    """The held posts that lie in a page's range."""
    return {one for one in held if rank(one) > rank(page.older or "") and (before is None or rank(one) < rank(before))}
