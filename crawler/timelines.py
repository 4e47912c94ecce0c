"""Walking back through an API that lists posts newest first, as Discourse's and Mastodon's do."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple, TypeVar

import msgspec

from crawler.addresses import shown
from crawler.errors import CrawlError
from crawler.records import Changes, Event, FoundPost, Problem
from crawler.visit import DAILY, CrawlPosition, Visit
from crawler.web import Reply

_PAGES_A_RUN = 1000  # so that a first crawl of a large forum ends; about half an hour at the default delay
_RECENT_POSTS = 1000  # a guess at how far back edits and deletions are worth the requests

T = TypeVar("T")


class TimelinePage(NamedTuple):
    ids: list[str]  # of everything listed, posts or not
    posts: list[FoundPost]
    older: str | None  # what to ask for next, unless this is the end


class _Gap(msgspec.Struct):
    """Ids that are still to be read, between these two."""

    before: str | None
    after: str


class _Timeline(CrawlPosition):
    newest: str = ""
    gaps: list[_Gap] = msgspec.field(default_factory=list)  # the newest last
    recent: list[str] = msgspec.field(default_factory=list)  # watched for edits and deletions
    reread_at: float = 0


def rank(post_id: str) -> tuple[int, str]:
    """Ids are text, but order as numbers do."""
    return len(post_id), post_id


def decode(reply: Reply, kind: type[T], expected: str) -> T:
    try:
        return msgspec.json.decode(reply.content(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise CrawlError(f"the answer is not {expected}") from None


async def walk(
    visit: Visit, key: str, get_page: Callable[[str | None], Awaitable[TimelinePage]]
) -> AsyncIterator[Event]:
    timeline = visit.position(key, _Timeline)
    after = timeline.newest
    if visit.reread or timeline.reread_at < time.time() - DAILY:
        after = "" if visit.reread else min(timeline.recent, key=rank, default=after)
        timeline.reread_at = time.time()
    timeline.gaps.append(_Gap(None, after))
    for _ in range(_PAGES_A_RUN):
        gap = timeline.gaps[-1]
        page = await get_page(gap.before)
        if gap.before is None and not page.ids:
            yield Problem(shown(visit.url), "it shows no posts: it is empty, or closed to visitors", failed=False)
            return
        deleted = _missing(timeline.recent, page, gap.before)
        timeline.recent = sorted({*timeline.recent, *page.ids} - deleted, key=rank)[-_RECENT_POSTS:]
        timeline.newest = max([timeline.newest, *page.ids], key=rank)
        # A server that ignores the cursor would be walked for ever.
        goes_back = page.older and (gap.before is None or rank(page.older) < rank(gap.before))
        if page.older and goes_back and rank(page.older) > rank(gap.after):
            gap.before = page.older
        else:
            timeline.gaps.pop()
        yield Changes(key, timeline.encoded(), page.posts, sorted(deleted), board="")
        if not timeline.gaps:
            return
    yield Problem(shown(visit.url), "older posts are left for the next run", failed=False)


def _missing(held: list[str], page: TimelinePage, before: str | None) -> set[str]:
    """The held posts that a page should have shown."""
    if before is not None:
        if any(rank(one) > rank(before) for one in page.ids):  # it is not the page that was asked for
            return set()
        held = [one for one in held if rank(one) < rank(before)]
    return {one for one in held if rank(one) > rank(page.older or "")} - set(page.ids)
