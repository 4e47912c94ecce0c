"""Discourse forums, through /posts.json."""

import re
from collections.abc import AsyncIterator
from datetime import datetime

import msgspec
from httpx import URL

from crawler.addresses import at
from crawler.markup import html_to_text
from crawler.records import Event, FoundPost
from crawler.timelines import TimelinePage, decode, walk
from crawler.visit import Visit

_WINDOW = 50  # the number of ids that an older Discourse searches for one page
_PAGE_PATH = re.compile(r"/(?:posts\.json|latest|top|categories|[tc]/.*)?/?$")
# The quoted words stay: readers see them, whoever is said to have written them.
_QUOTE_TAG = re.compile(r"\[/?quote(?:=[^\[\]]*)?\]\n?")


class _ApiPost(msgspec.Struct):
    id: int
    topic_id: int = 0
    post_number: int = 1
    topic_title: str | None = None
    created_at: datetime | None = None
    raw: str | None = None
    cooked: str | None = None


class _Latest(msgspec.Struct):
    latest_posts: list[_ApiPost]


def api_address(url: URL) -> URL:
    return at(url, f"{_root(url)}/posts.json")


def crawl(visit: Visit) -> AsyncIterator[Event]:
    root = _root(visit.url)
    secrets = {"Api-Key": visit.token} if visit.token else {}
    looks_far_back = False

    async def get_page(before: str | None) -> TimelinePage:
        nonlocal looks_far_back
        address = api_address(visit.url).copy_merge_params({"before": before} if before else {})
        reply = await visit.client.get(address, secrets=secrets)
        listed = decode(reply, _Latest, "a list of Discourse posts").latest_posts
        ids = [post.id for post in listed]
        limit = int(before) if before else max(ids, default=0) + 1
        older = min([limit, *ids])
        looks_far_back = looks_far_back or limit - older > _WINDOW + 1
        if older == limit:
            # Older versions search a window of 50 ids, so for them an empty page is not the end.
            is_end = looks_far_back or max(ids, default=0) > limit
            older = 0 if is_end else limit - _WINDOW
        posts = [_post(visit.url, root, post) for post in listed if post.raw or post.cooked]
        return TimelinePage([str(one) for one in ids], posts, str(older) if older > 1 else None)

    return walk(visit, f"discourse:{root}", get_page)


def _root(url: URL) -> str:
    return _PAGE_PATH.sub("", url.path, count=1)


def _post(url: URL, root: str, post: _ApiPost) -> FoundPost:
    text = _QUOTE_TAG.sub("", post.raw).strip() if post.raw else html_to_text(post.cooked or "")
    page = str(at(url, f"{root}/t/{post.topic_id}/{post.post_number}"))
    time = post.created_at.timestamp() if post.created_at else None
    return FoundPost(str(post.id), text, page, time, post.topic_title if post.post_number == 1 else None)
