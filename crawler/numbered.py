"""Boards whose lines carry their own post numbers, and which are asked for the posts from a number on."""

import time
from abc import abstractmethod
from collections.abc import AsyncIterator

import msgspec

from crawler.boards import Board, FetchReason, ListedThread
from crawler.dat import DatLine, LineKind, parse_numbered_lines
from crawler.errors import CrawlError
from crawler.records import Event
from crawler.visit import DAILY, CrawlPosition


class _ThreadPosition(CrawlPosition):
    last: int = 0
    held: list[int] = msgspec.field(default_factory=list)
    read_whole_at: float = 0  # only that shows edits and deletions
    archived: bool = False


class NumberedBoard(Board):
    @abstractmethod
    async def get_lines(self, key: str, first: int) -> bytes | None:
        """The lines from post `first` on, or None if the thread has ended."""

    def is_deleted(self, name: str, date: str, body: str) -> bool:
        """Whether a line has this kind of board's own form of a deleted post."""
        return False

    async def fetch_thread(self, key: str, reason: FetchReason, listed: ListedThread | None) -> AsyncIterator[Event]:
        thread = self.visit.position(self.position_key(key), _ThreadPosition)
        if thread.archived and reason is not FetchReason.CHANGED and not self.visit.reread:
            return
        shrunk = reason is FetchReason.CHANGED and listed is not None and listed.posts < thread.last
        whole = (
            self.visit.reread or shrunk or reason is FetchReason.UNLISTED or thread.read_whole_at < time.time() - DAILY
        )
        first = 1 if whole else thread.last + 1
        content = await self.get_lines(key, first)
        if content is None and not thread.last and reason is FetchReason.CHECK and not listed:
            raise CrawlError("there is no such thread, or it has been archived")
        thread.archived = content is None
        lines = self._parse_lines(content or b"", first)
        posts = {line.number for line in lines if line.kind is LineKind.POST}
        gone: set[int] = set()
        if whole and content is not None:
            if not lines:
                raise CrawlError("the answer is empty")
            gone = set(thread.held) - {line.number for line in lines if line.kind in (LineKind.POST, LineKind.DAMAGED)}
            thread.read_whole_at = time.time()
        # Damage is reported once, not at every rereading.
        lines = [line for line in lines if line.kind is not LineKind.DAMAGED or line.number > thread.last]
        thread.held = sorted(posts.union(thread.held) - gone)
        thread.last = max([thread.last, *(line.number for line in lines if line.kind is not LineKind.DAMAGED)])
        for event in self.changes(key, thread, lines, {n: n for n in posts}, gone, thread.archived):
            yield event

    def _parse_lines(self, content: bytes, first: int) -> list[DatLine]:
        written = filter(str.strip, self.decode(content).split("\n"))
        lines = list(parse_numbered_lines(written, first, self.deletion_word, self.is_deleted))
        if lines and all(line.kind is LineKind.DAMAGED for line in lines):
            raise CrawlError("the answer is not a thread")
        return [line for line in lines if line.number >= first]
