"""RSS and Atom feeds. They show recent items alone, so one that disappears is not taken to be deleted."""

import calendar
import io
import re
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from httpx import URL

from crawler.addresses import host_of, permalink
from crawler.encodings import JAPANESE_CODECS, decode
from crawler.errors import CrawlError
from crawler.markup import html_to_text
from crawler.names import without_addresses
from crawler.records import Changes, Event, FoundPost
from crawler.visit import CrawlPosition, Visit, digest
from crawler.web import Reply

_LABEL = re.compile(r"""(?:charset|<\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


class _Feed(CrawlPosition):
    conditions: dict[str, str] = msgspec.field(default_factory=dict)


async def crawl(visit: Visit) -> AsyncIterator[Event]:
    feed_id = digest(visit.url.raw_path.decode())  # the query may hold a token
    key = f"feed:{feed_id}"
    feed = visit.position(key, _Feed)
    reply = await visit.client.get(visit.url, {} if visit.reread else feed.conditions)
    posts = []
    if reply.status != 304:
        posts = [_post(visit.url, feed_id, entry) for entry in reversed(_entries(reply))]
        feed.conditions = reply.conditions
    yield Changes(key, feed.encoded(), [post for post in posts if post.text], board="")


def _entries(reply: Reply) -> list[Any]:
    import feedparser

    content, content_type = reply.content(), reply.headers.get("content-type", "application/xml")
    label = _LABEL.match(content[:200].decode("latin-1")) or _LABEL.search(content_type)
    if label and (codec := JAPANESE_CODECS.get(label[1].lower())):  # feedparser would garble Windows' extra characters
        content, content_type = decode(content, codec).encode(), "application/xml; charset=utf-8"
    try:
        # A stream, as it takes anything else for an address or a file's name if it can.
        feed = feedparser.parse(
            io.BytesIO(content),
            response_headers={"content-type": content_type},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except Exception:  # its lenient parser fails in many ways, such as on a reference that names no character
        raise CrawlError("the feed is damaged") from None
    if not feed.get("version"):
        raise CrawlError("the answer is not an RSS or Atom feed")
    return list(feed.entries)


def _post(url: URL, feed_id: str, entry: Any) -> FoundPost:
    title = _text(entry.get("title_detail"))
    text = _text(entry.get("content", [None])[0]) or _text(entry.get("summary_detail")) or title
    name = entry.get("id") or entry.get("link") or f"{feed_id} {title} {text}"
    if own := re.match(rf"https?://{re.escape(host_of(url))}/", name):
        name = name[own.end() :]  # so that it survives a move to another host
    elif ":" not in name:
        name = f"{feed_id} {name}"  # a bare number is unique within its feed alone
    moment = entry.get("published_parsed") or dict(entry).get("updated_parsed")
    time = calendar.timegm(moment) if moment and 1 < moment[0] < 9999 else None
    link = entry.get("link", "")
    is_reply = "thr_in-reply-to" in entry or "#comment-" in link  # then its title is the thread's
    own_title = None if is_reply or title == text else title
    # Hashed, as an Atom id may hold its author's e-mail address.
    return FoundPost(digest(name), text, permalink(url, link), time, own_title or None, _writer(entry))


def _writer(entry: Any) -> str | None:
    """RSS writes `address (name)`, and feedparser turns Atom's into `name (address)`."""
    name = (without_addresses(html_to_text(entry.get("author", ""))) or "").removesuffix("()").strip()
    return (name[1:-1] if name.startswith("(") and name.endswith(")") else name) or None


def _text(detail: Any) -> str:
    if not detail:
        return ""
    value: str = detail.get("value", "")
    return value.strip() if detail.get("type") == "text/plain" else html_to_text(value)
