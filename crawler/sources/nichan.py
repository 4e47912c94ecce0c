"""2ch-compatible boards: a thread is a dat file, which mostly grows and is fetched by byte range."""

import re
import time
from collections.abc import AsyncIterator
from zlib import crc32

import msgspec
from httpx import URL

from crawler.boards import Board, FetchReason, ListedThread
from crawler.client import REDIRECTS
from crawler.dat import DatLine, LineKind, parse_lines
from crawler.encodings import decode_lines
from crawler.errors import CrawlError, RefusedError, UnavailableError
from crawler.identities import PostIndex
from crawler.records import Event
from crawler.visit import DAILY, CrawlPosition
from crawler.web import Reply, gunzip

_ARCHIVE = re.compile(r"/(?:oyster|kako)/(?:\d+/)*[^/]+$")
_MAX_LINES = 200_000  # far past the usual 1,000, and few enough for the saved position
_REREAD_SECONDS = 7 * DAILY  # a guess at how long an edit that keeps the length may go unseen


class _DatPosition(CrawlPosition):
    size: int = 0  # bytes held, through the last line feed
    checksum: int = 0  # of those bytes
    last_line_size: int = 0
    last_line_checksum: int = 0
    lines: int = 0
    conditions: dict[str, str] = msgspec.field(default_factory=dict)
    ledger: bytes = b""  # a packed PostIndex
    # Since when it has been read by range alone, which cannot see an edit that keeps the length.
    unverified_since: float | None = None
    ends_in_open_post: bool = False  # held, though it had no line feed: a range would bring it again
    closed: bool = False
    archived: bool = False


class NichanBoard(Board):
    THREAD_PATHS = (
        re.compile(r"(?P<root>.*)/test/read\.\w+/(?P<board>[^/]+)/(?P<key>\d+)"),
        re.compile(r"(?P<root>.*?)/(?P<board>[^/]+)/(?:dat|oyster|kako)(?:/\d+)*/(?P<key>\d+)\.(?:dat|html)"),
    )

    def thread_page(self, key: str) -> URL:
        return self.address(f"test/read.cgi/{self.directory}/{key}/")

    async def fetch_thread(self, key: str, reason: FetchReason, listed: ListedThread | None) -> AsyncIterator[Event]:
        thread = self.visit.position(self.position_key(key), _DatPosition)
        if thread.archived and reason is not FetchReason.CHANGED and not self.visit.reread:
            return
        live = self.address(f"{self.directory}/dat/{key}.dat")
        reply = None
        if not self._needs_reread(thread, reason):
            reply, tail = await self._get_tail(live, key, thread, expect_growth=reason is FetchReason.CHANGED)
            if tail is not None:
                for event in self._append(key, thread, reply, tail) if tail else ():
                    yield event
                if not (thread.closed and thread.unverified_since):
                    return
        if reply is None or reply.status in (206, 304, 416):
            reply = await self._get(live, key)
        if self._has_ended(reply):
            reply = await self._get_archive(key)
            if reply is None and not thread.ledger and reason is FetchReason.CHECK and not listed:
                raise CrawlError("there is no such thread, live or in the archive")
        for event in self._replace(key, thread, reply) if reply else self._retire(key, thread):
            yield event

    def _needs_reread(self, thread: _DatPosition, reason: FetchReason) -> bool:
        if self.visit.reread or not thread.size or thread.ends_in_open_post:
            return True
        since = thread.unverified_since
        return since is not None and (reason is FetchReason.UNLISTED or since < time.time() - _REREAD_SECONDS)

    def _has_ended(self, reply: Reply) -> bool:
        return reply.status in (203, 404, 410, *REDIRECTS) or (reply.status == 403 and self.visit.archived_on_403)

    async def _get(self, url: URL, key: str, headers: dict[str, str] | None = None) -> Reply:
        # A redirect to anything but this thread's file is the server's way to say that the thread has ended.
        names = (f"/{key}.dat", f"/{key}.dat.gz")
        return await self.visit.client.get(url, headers or {}, follow=lambda target: target.path.endswith(names))

    async def _get_tail(
        self, url: URL, key: str, thread: _DatPosition, expect_growth: bool
    ) -> tuple[Reply, bytes | None]:
        """The bytes after those held, or None if the reply does not show that those are still in place.

        One byte of overlap is enough to learn that nothing is new. New posts are taken only after the whole of the
        last held line, since a removed line can leave another line feed at the same offset.
        """
        overlap, checksum = (thread.last_line_size, thread.last_line_checksum) if expect_growth else (1, crc32(b"\n"))
        start = thread.size - overlap
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}
        reply = await self._get(url, key, headers if expect_growth else headers | thread.conditions)
        if _is_archive(reply):
            return reply, None
        if reply.status == 304:
            return reply, b""
        if (
            reply.status != 206
            or not reply.headers.get("content-range", "").startswith(f"bytes {start}-")
            or reply.headers.get("content-encoding", "identity") != "identity"
            or crc32(reply.body[:overlap]) != checksum
            or not reply.body.endswith(b"\n")
        ):
            return reply, None
        tail = reply.body[overlap:]
        if not tail:  # changed without growing means edited
            return reply, b"" if _same_version(reply.conditions, thread.conditions) else None
        return (reply, tail) if expect_growth else await self._get_tail(url, key, thread, expect_growth=True)

    async def _get_archive(self, key: str) -> Reply | None:
        classic = f"kako/{key[:4]}/{key[:5]}" if len(key) > 9 else f"kako/{key[:3]}"
        for path in (f"oyster/{key[:4]}/{key}.dat", f"{classic}/{key}.dat", f"{classic}/{key}.dat.gz"):
            try:
                reply = await self._get(self.address(f"{self.directory}/{path}"), key)
            except (UnavailableError, RefusedError):
                raise  # the archive may well be there next time
            except CrawlError:
                continue
            if reply.status == 200 and _is_dat(self._content(reply)):
                return reply
        return None

    def _content(self, reply: Reply) -> bytes:
        content = reply.content()
        return gunzip(content, self.visit.client.web.limits.max_bytes) if content[:2] == b"\x1f\x8b" else content

    def _retire(self, key: str, thread: _DatPosition) -> list[Event]:
        thread.archived = True
        return self.changes(key, thread, [], {}, (), archived=True)

    def _append(self, key: str, thread: _DatPosition, reply: Reply, tail: bytes) -> list[Event]:
        lines = self._advance(thread, reply, tail)
        index = PostIndex(thread.ledger)
        serials = index.append(lines)
        thread.ledger = index.packed()
        thread.unverified_since = thread.unverified_since or time.time()
        return self.changes(key, thread, lines, serials, (), thread.archived)

    def _replace(self, key: str, thread: _DatPosition, reply: Reply) -> list[Event]:
        content = self._content(reply)
        if not _is_dat(content):
            raise CrawlError("the answer is not a dat file")
        held = thread.lines if crc32(content[: thread.size]) == thread.checksum else 0
        thread.size = thread.checksum = thread.lines = 0
        thread.closed, thread.unverified_since = False, None
        lines = self._advance(thread, reply, content[: content.rfind(b"\n") + 1])
        # A last line with no line feed may be half written, so it counts only if all of its fields are there.
        last = self._parse(content[thread.size :] + b"\n", thread)[0]
        thread.ends_in_open_post = last.kind is LineKind.POST
        if thread.ends_in_open_post:
            lines.append(last)
        index = PostIndex(thread.ledger)
        serials, gone = index.replace(lines)
        thread.ledger = index.packed()
        lines = lines if self.visit.reread else lines[held:]
        return self.changes(key, thread, lines, serials, gone, thread.archived)

    def _advance(self, thread: _DatPosition, reply: Reply, content: bytes) -> list[DatLine]:
        lines = self._parse(content, thread)
        last_line = content[content.rfind(b"\n", 0, -1) + 1 :]
        thread.size += len(content)
        thread.checksum = crc32(content, thread.checksum)
        thread.last_line_size, thread.last_line_checksum = len(last_line), crc32(last_line)
        thread.lines += len(lines)
        thread.conditions = reply.conditions
        thread.closed |= any(line.kind is LineKind.SYSTEM for line in lines[-2:])
        thread.archived = _is_archive(reply)
        return lines

    def _parse(self, content: bytes, thread: _DatPosition) -> list[DatLine]:
        if thread.lines + content.count(b"\n") > _MAX_LINES:
            raise CrawlError(f"the thread has more than {_MAX_LINES:,} lines")
        lines = self.decode(content).split("\n")[:-1]
        return list(parse_lines(lines, thread.lines + 1, self.deletion_word, thread.closed))


def _is_archive(reply: Reply) -> bool:
    return bool(_ARCHIVE.search(reply.url.path))


def _same_version(these: dict[str, str], those: dict[str, str]) -> bool:
    """nginx marks an ETag as weak when it compresses the file."""
    return all(value.removeprefix("W/") == those.get(name, "").removeprefix("W/") for name, value in these.items())


def _is_dat(content: bytes) -> bool:
    """Whether it is a thread, as against an error page."""
    start = (decode_lines(line, "cp932") for line in content.split(b"\n", 100)[:100])
    return any(line.kind in (LineKind.POST, LineKind.DELETED) for line in parse_lines(start))


crawl = NichanBoard.crawl
