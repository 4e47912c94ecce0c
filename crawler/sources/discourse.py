"""Discourse forums, through /posts.json."""

import re
from collections.abc import AsyncIterator
from datetime import datetime

import msgspec
from httpx import URL

from crawler.addresses import at
from crawler.errors import CrawlError
from crawler.markup import html_to_text
from crawler.names import member_name
from crawler.records import Event, FoundPost
from crawler.timelines import Timeline, TimelinePage, cursor_after, decode
from crawler.visit import Visit
from crawler.web import Reply

_WINDOW = 50  # the number of ids that an older Discourse searches for one page
_WHISPER = 4  # the type of a post that only staff can see
_PAGE_PATH = re.compile(r"/(?:posts\.json|latest|top|categories|[tc]/.*)?/?$")


class ApiPost(msgspec.Struct):
    id: int
    topic_id: int = 0
    post_number: int = 1
    post_type: int = 1
    topic_title: str | None = None
    category_id: int | None = None
    created_at: datetime | None = None
    cooked: str | None = None  # the rendered HTML
    raw: str | None = None
    name: str | None = None
    username: str | None = None
    user_id: int | None = None
    hidden: bool | None = None  # after flags; a notice then stands in place of its text
    user_deleted: bool | None = None  # the same, for a day after its writer has deleted it
    deleted_at: str | None = None


class _Latest(msgspec.Struct):
    latest_posts: list[ApiPost]


class _ApiCategory(msgspec.Struct):
    id: int
    read_restricted: bool


class _Site(msgspec.Struct):
    categories: list[_ApiCategory]


def api_address(url: URL) -> URL:
    return at(url, f"{_root(url)}/posts.json")


def _root(url: URL) -> str:
    return _PAGE_PATH.sub("", url.path, count=1)


class _Forum(Timeline):
    def __init__(self, visit: Visit) -> None:
        self._root = _root(visit.url)
        super().__init__(visit, f"discourse:{self._root}")
        self._looks_far_back = False
        self._restricted: dict[int | None, bool] = {}  # by category; needed only with a key

    async def _get(self, path: str, before: str | None = None) -> Reply:
        address = at(self.visit.url, f"{self._root}/{path}").copy_merge_params({"before": before} if before else {})
        return await self.visit.client.get(address, secrets={"Api-Key": self.visit.token} if self.visit.token else {})

    async def get_post(self, post_id: str) -> Reply:
        return await self._get(f"posts/{post_id}.json")

    async def get_page(self, before: str | None) -> TimelinePage:
        listed = decode(await self._get("posts.json", before), _Latest, "a list of Discourse posts").latest_posts
        if self.visit.token and any(post.category_id not in self._restricted for post in listed):
            await self._read_categories(listed)
        ids = [str(post.id) for post in listed]
        highest = max((post.id for post in listed), default=0)
        limit = int(before) if before else highest + 1
        older = min(limit, int(cursor_after(ids) or limit))
        self._looks_far_back |= limit - older > _WINDOW + 1
        if older == limit:
            # Older versions search a window of 50 ids, so for them an empty page is not the end.
            older = 0 if self._looks_far_back or highest > limit else limit - _WINDOW
        posts = [api_post(post, self._link(post)) for post in listed if self._is_public(post) and not post.hidden]
        deleted = [str(post.id) for post in listed if not self._is_public(post)]
        readable = [post for post in posts if post.text or post.title]
        return TimelinePage(ids, readable, str(older) if older > 1 else None, deleted)

    async def _read_categories(self, listed: list[ApiPost]) -> None:
        """A key also fetches what only its user may read. A post in no known category is taken for a private one."""
        try:
            site = decode(await self._get("site.json"), _Site, "a list of categories")
        except CrawlError as error:
            raise CrawlError(f"its key must be able to read site.json, to leave out private posts: {error}") from None
        self._restricted |= {post.category_id: True for post in listed}
        self._restricted |= {category.id: category.read_restricted for category in site.categories}

    def _is_public(self, post: ApiPost) -> bool:
        is_private = post.post_type == _WHISPER or self._restricted.get(post.category_id)
        return not (is_private or post.user_deleted or post.deleted_at)

    def _link(self, post: ApiPost) -> str:
        return str(at(self.visit.url, f"{self._root}/t/{post.topic_id}/{post.post_number}"))


def api_post(post: ApiPost, link: str | None = None) -> FoundPost:
    return FoundPost(
        str(post.id),
        html_to_text(post.cooked) if post.cooked else post.raw or "",
        link,
        post.created_at.timestamp() if post.created_at else None,
        post.topic_title if post.post_number == 1 else None,
        member_name(post.name, post.username),
        None if post.user_id is None else str(post.user_id),
        None if post.category_id is None else str(post.category_id),
    )


def crawl(visit: Visit) -> AsyncIterator[Event]:
    return _Forum(visit).walk()
