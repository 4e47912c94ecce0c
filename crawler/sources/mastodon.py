"""A Mastodon server's own public posts."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated

import msgspec
from httpx import URL

from crawler.addresses import at, permalink
from crawler.errors import RefusedError
from crawler.markup import as_quote, html_to_text
from crawler.names import member_name
from crawler.records import Event, FoundPost
from crawler.timelines import Timeline, TimelinePage, cursor_after, decode
from crawler.visit import Visit
from crawler.web import Reply

_TIMELINE = "/api/v1/timelines/public"
_LOGIN_NEEDED = (401, 422)


class _Account(msgspec.Struct):
    id: str | int | None = None  # a number in files that some clients save
    username: str | None = None
    display_name: str | None = None


class _Described(msgspec.Struct):
    """A poll's option, an attachment or a link card."""

    title: str | None = None
    description: str | None = None

    @property
    def words(self) -> str:
        return "\n".join(filter(None, (self.title, self.description)))


class _Poll(msgspec.Struct):
    options: list[_Described] = []


class MastodonStatus(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^[\w-]{1,64}$")]
    content: str | None = None
    spoiler_text: str | None = None
    poll: _Poll | None = None
    media_attachments: list[_Described] | None = None
    card: _Described | None = None
    account: _Account | None = None
    visibility: str | None = None
    url: str | None = None
    created_at: datetime | None = None
    reblog: "MastodonStatus | None" = None


def api_address(url: URL) -> URL:
    address = url if "/api/v1/timelines/" in url.path else at(url, _TIMELINE)
    return address.copy_merge_params({"local": "true", "limit": 40})


class _Server(Timeline):
    PAGING_LIMIT = 300, 15 * 60

    def __init__(self, visit: Visit) -> None:
        self._address = api_address(visit.url)
        self._secrets = {"Authorization": f"Bearer {visit.token}"} if visit.token else {}
        super().__init__(visit, f"mastodon:{self._address.path}")

    async def get_post(self, post_id: str) -> Reply:
        return await self.visit.client.get(at(self._address, f"/api/v1/statuses/{post_id}"), secrets=self._secrets)

    async def get_page(self, before: str | None) -> TimelinePage:
        address = self._address.copy_merge_params({"max_id": before} if before else {})
        reply = await self.visit.client.get(address, secrets=self._secrets)
        if reply.status in _LOGIN_NEEDED:
            raise RefusedError(f"it needs a login ({reply.status}): set the site's `token` to a user's access token")
        statuses = decode(reply, list[MastodonStatus], "a Mastodon timeline")
        ids = [status.id for status in statuses]
        written = [status.reblog or status for status in statuses]
        posts = [
            status_post(status, permalink(self.visit.url, status.url or ""))
            for status in written
            if status.visibility not in ("private", "direct")
        ]
        return TimelinePage(ids, [post for post in posts if post.text or post.name], cursor_after(ids))


def status_post(status: MastodonStatus, link: str | None = None) -> FoundPost:
    parts = [status.spoiler_text, html_to_text(status.content or "")]
    parts += [one.words for one in (*(status.poll.options if status.poll else ()), *(status.media_attachments or ()))]
    parts.append(as_quote(status.card.words) if status.card else "")  # another site wrote it
    time, account = status.created_at.timestamp() if status.created_at else None, status.account or _Account()
    name = member_name(account.display_name, account.username)
    return FoundPost(
        status.id,
        "\n".join(filter(None, parts)),
        link,
        time,
        None,
        name,
        None if account.id is None else str(account.id),
    )


def crawl(visit: Visit) -> AsyncIterator[Event]:
    return _Server(visit).walk()
