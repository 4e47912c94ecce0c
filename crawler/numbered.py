"""Boards whose lines carry their own post numbers, and which are asked for the posts from a number on."""

import time
from abc import abstractmethod
from collections.abc import AsyncIterator

import msgspec

from crawler.boards import Board, Listed, Reason
from crawler.dat import Kind, Line, parse_fields
from crawler.errors import CrawlError
from crawler.records import Event
from crawler.source import DAILY, Position


class _Thread(Position):
    last: int = 0
    held: list[int] = msgspec.field(default_factory=list)
    title: str = ""
    read_whole_at: float = 0  # only that shows edits and deletions
    archived: bool = False


class NumberedBoard(Board):
    @abstractmethod
    async def get_lines(self, key: str, first: int) -> bytes | None:
        """The lines from post `first` on, or None if the thread has ended."""

    def parse(self, number: int, name: str, date: str, body: str, title: str) -> Line:
        return parse_fields(number, name, date, body, title, self.deletion_word)

    async def fetch_thread(self, key: str, reason: Reason, listed: Listed | None) -> AsyncIterator[Event]:
        thread = self.visit.position(self.position_key(key), _Thread)
        if thread.archived and reason is not Reason.CHANGED and not self.visit.reread:
            return
        shrunk = reason is Reason.CHANGED and listed is not None and listed.posts < thread.last
        whole = self.visit.reread or shrunk or reason is Reason.UNLISTED or thread.read_whole_at < time.time() - DAILY
        first = 1 if whole else thread.last + 1
        content = await self.get_lines(key, first)
        if content is None and not thread.last and reason is Reason.CHECK and not listed:
            raise CrawlError("there is no such thread, or it has been archived")
        thread.archived = content is None
        lines = self._parse_lines(content or b"", first)
        posts = {line.number for line in lines if line.kind is Kind.POST}
        gone: set[int] = set()
        if whole and content is not None:
            if not lines:
                raise CrawlError("the answer is empty")
            gone = set(thread.held) - {line.number for line in lines if line.kind in (Kind.POST, Kind.DAMAGED)}
            thread.read_whole_at = time.time()
        thread.title = (lines[0].title if lines else "") or thread.title or (listed.title if listed else "")
        # Damage is reported once, not at every rereading.
        lines = [line for line in lines if line.kind is not Kind.DAMAGED or line.number > thread.last]
        thread.held = sorted(posts.union(thread.held) - gone)
        thread.last = max([thread.last, *(line.number for line in lines if line.kind is not Kind.DAMAGED)])
        for event in self.changes(key, thread, thread.title, lines, {n: n for n in posts}, gone, thread.archived):
            yield event

    def _parse_lines(self, content: bytes, first: int) -> list[Line]:
        lines = []
        number = first - 1
        for raw in filter(bytes.strip, content.split(b"\n")):
            fields = self.decode(raw).replace("\0", "").split("<>")
            number = int(fields[0]) if fields[0].isdecimal() and len(fields[0]) < 10 else number + 1
            if len(fields) < 6 or not fields[0].isdecimal():
                lines.append(Line(number, Kind.DAMAGED))
                continue
            # After the first post, the title's place may hold the poster's host.
            _, name, _, date, body, title = fields[:6]
            lines.append(self.parse(number, name, date, body, title if number == 1 else ""))
        if lines and all(line.kind is Kind.DAMAGED for line in lines):
            raise CrawlError("the answer is not a thread")
        return [line for line in lines if line.number >= first]
