"""A Mastodon server's own public posts."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated

import msgspec
from httpx import URL

from crawler.addresses import at, permalink
from crawler.markup import html_to_text
from crawler.records import Event, FoundPost
from crawler.timelines import TimelinePage, decode, rank, walk
from crawler.visit import Visit

_TIMELINE = "/api/v1/timelines/public"


class _Status(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^[\w-]{1,64}$")]
    content: str | None = None
    spoiler_text: str | None = None
    url: str | None = None
    created_at: datetime | None = None
    reblog: "_Status | None" = None


def api_address(url: URL) -> URL:
    address = url if "/api/v1/timelines/" in url.path else at(url, _TIMELINE)
    return address.copy_merge_params({"local": "true", "limit": 40})


def crawl(visit: Visit) -> AsyncIterator[Event]:
    secrets = {"Authorization": f"Bearer {visit.token}"} if visit.token else {}
    address = api_address(visit.url)

    async def get_page(before: str | None) -> TimelinePage:
        reply = await visit.client.get(address.copy_merge_params({"max_id": before} if before else {}), secrets=secrets)
        statuses = decode(reply, list[_Status], "a Mastodon timeline")
        ids = [status.id for status in statuses]
        posts = [_post(visit.url, status.reblog or status) for status in statuses]
        return TimelinePage(ids, [post for post in posts if post.text], min(ids, key=rank, default=None))

    return walk(visit, f"mastodon:{address.path}", get_page)


def _post(url: URL, status: _Status) -> FoundPost:
    text = "\n".join(filter(None, (status.spoiler_text, html_to_text(status.content or ""))))
    time = status.created_at.timestamp() if status.created_at else None
    return FoundPost(status.id, text, permalink(url, status.url or ""), time)
