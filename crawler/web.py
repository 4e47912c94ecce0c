"""Single requests, made politely: one at a time for each host, with pauses, retries and limits."""

import asyncio
import gzip
import io
import logging
import random
import time
import zlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
from httpx import URL
from socksio import SOCKSError

from crawler.addresses import host_of
from crawler.errors import CrawlError, NotFoundError, RefusedError, UnavailableError

_LONGEST_BAN = 7 * 86400  # a mistyped Retry-After must not shut a site out for good


@dataclass(frozen=True)
class Limits:
    max_bytes: int = 16_000_000  # after decompression
    max_seconds: float = 60  # from connecting to the last byte
    attempts: int = 3
    backoff: float = 1  # before the second attempt; it doubles after that
    longest_wait: float = 120  # a host that wants more is left for a later run


@dataclass(frozen=True)
class Reply:
    url: URL
    status: int
    headers: httpx.Headers
    body: bytes

    def content(self) -> bytes:
        """The body of a plain success."""
        if self.status != 200:
            error = {401: RefusedError, 403: RefusedError, 404: NotFoundError}.get(self.status, CrawlError)
            raise error(_answered(self.status))
        return self.body

    @property
    def conditions(self) -> dict[str, str]:
        """The headers that ask for this again only if it has changed."""
        names = {"If-None-Match": "etag", "If-Modified-Since": "last-modified"}
        values = {condition: self.headers.get(name, "") for condition, name in names.items()}
        return {condition: value for condition, value in values.items() if value and value.isascii()}


@dataclass
class _Host:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    last_reply: float = float("-inf")


class Web:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.paused_until: dict[str, float] = {}  # Unix time by host, so that it can be kept between runs
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)
        try:
            self._client = httpx.AsyncClient(timeout=None, follow_redirects=False)
        except (ValueError, httpx.InvalidURL):  # its message would show the proxy's password
            raise CrawlError(
                "the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used: "
                "write it like http://host:3128 or socks5://host:1080"
            ) from None
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each address, query and all

    async def aclose(self) -> None:
        await self._client.aclose()

    def pauses(self) -> dict[str, float]:
        """Those that have not ended."""
        return {host: until for host, until in self.paused_until.items() if until > time.time()}

    async def request(self, url: URL, headers: Mapping[str, str], delay: float) -> Reply:
        """Any reply but 429 and 5xx, which are retried and then raised."""
        name = host_of(url)
        host = self._hosts[name]
        async with host.lock:
            for attempt in range(self.limits.attempts):
                await self._wait(name, host.last_reply + delay - time.monotonic())
                asked_pause = None
                try:
                    reply = await self._exchange(url, headers)
                except (httpx.TransportError, SOCKSError) as error:
                    trouble = _network_trouble(error)
                else:
                    if (asked_pause := _asked_pause(reply)) is not None:
                        self.paused_until[name] = time.time() + min(asked_pause, _LONGEST_BAN)
                    if reply.status != 429 and reply.status < 500:
                        return reply
                    trouble = _answered(reply.status)
                finally:
                    host.last_reply = time.monotonic()
                if asked_pause is None:
                    self.paused_until[name] = time.time() + self.limits.backoff * 2**attempt * random.uniform(1, 1.5)
        raise UnavailableError(f"{trouble} (tried {self.limits.attempts} times)")

    async def _wait(self, host: str, delay: float) -> None:
        pause = self.paused_until.get(host, 0) - time.time()
        if pause > self.limits.longest_wait:
            until = datetime.fromtimestamp(self.paused_until[host]).astimezone()
            raise RefusedError(f"{host} asked not to be crawled until {until:%Y-%m-%d %H:%M %Z}")
        await asyncio.sleep(max(pause, delay, 0))

    async def _exchange(self, url: URL, headers: Mapping[str, str]) -> Reply:
        limit = self.limits.max_bytes
        sent = {"Accept": "*/*", "Accept-Encoding": "gzip", **headers}
        body = bytearray()
        try:
            # One deadline for everything: a limit on each read would never stop a slow drip.
            async with asyncio.timeout(self.limits.max_seconds):
                response = await self._client.send(httpx.Request("GET", url, headers=sent), stream=True)
                try:
                    async for chunk in response.aiter_raw():
                        body += chunk
                        _check_size(len(body), limit)
                finally:
                    await response.aclose()
        except TimeoutError:
            raise UnavailableError(f"no complete answer within {self.limits.max_seconds:g} seconds") from None
        except (httpx.InvalidURL, UnicodeError):
            raise CrawlError("it redirects to something that is not a web address") from None
        content = bytes(body)
        encoding = response.headers.get("content-encoding", "identity").lower()
        if response.status_code == 200 and encoding != "identity":
            if encoding not in ("gzip", "x-gzip"):
                raise CrawlError("the answer is compressed in a way that was not asked for")
            content = gunzip(content, limit)
        return Reply(url, response.status_code, response.headers, content)


def gunzip(packed: bytes, limit: int) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(limit + 1)
    except (OSError, EOFError, zlib.error):
        raise CrawlError("the answer is damaged gzip") from None
    _check_size(len(content), limit)
    return content


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise CrawlError(f"the answer is larger than {limit / 1e6:g} MB")


def _answered(status: int) -> str:
    return f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()


def _network_trouble(error: Exception) -> str:
    if isinstance(error, httpx.ProxyError | SOCKSError):
        return "the proxy did not make the connection"
    # Other errors may quote the request's headers.
    return f"cannot connect: {error}" if isinstance(error, httpx.ConnectError) else "the connection broke"


def _asked_pause(reply: Reply) -> float | None:
    """The seconds for which the server wants to be left alone."""
    with suppress(KeyError, ValueError, OverflowError):
        if reply.status in (429, 503) and (after := reply.headers.get("retry-after", "").strip()):
            return float(after) if after.isdecimal() else _seconds_until(parsedate_to_datetime(after))
        if reply.headers["x-ratelimit-remaining"] == "0":
            return _seconds_until(datetime.fromisoformat(reply.headers["x-ratelimit-reset"]))
    return None


def _seconds_until(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
