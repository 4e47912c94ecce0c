"""What 2ch, Shitaraba and Machi BBS boards share: a list of threads, and the choice of which to fetch."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import msgspec
from httpx import URL

from crawler.addresses import at, shown
from crawler.dat import DatLine, LineKind, default_name, posted_at, shown_name
from crawler.encodings import decode_lines
from crawler.errors import CrawlError, RefusedError, UnavailableError
from crawler.markup import html_to_text
from crawler.records import Changes, Event, FoundPost, Problem
from crawler.visit import DAILY, CrawlPosition, Visit

NOT_A_LIST = "its subject.txt is not a list of threads: the board may have moved"
_LISTED = re.compile(r"\s*(\d{1,12})\.(?:dat<>|cgi,)(.*)\((\d{1,9})\)\s*", re.ASCII)
_BOARD_PAGE = re.compile(r"/(?:subject\.txt|(?:index|subback)\.html?)?$")
_NOT_FETCHED = -1
# An edit or a deletion leaves a thread's count as it was, so each run also asks about a share of the quiet threads.
_RUNS_TO_RECHECK_ALL = 5  # a guess
_FEWEST_RECHECKS = 20  # so that a small board is checked whole at every run
_OUTAGES_IN_A_ROW = 3  # after which the server is taken to be down; a guess


class ListedThread(NamedTuple):
    title: str
    posts: int


class FetchReason(Enum):
    """Why a thread is being fetched."""

    CHANGED = auto()  # its count in the list has changed
    CHECK = auto()  # nothing says that it has changed
    UNLISTED = auto()  # it has left the list, so this is the last time


class _Index(CrawlPosition):
    # Each listed thread's count when it was last fetched, the longest unvisited first.
    counts: dict[str, int] = msgspec.field(default_factory=dict)
    adult: bool = False
    deletion_word: str = ""
    default_name: str | None = None  # shown for those who give none, so no writer answers for it
    settings_read_at: float = 0


def parse_thread_list(text: str) -> dict[str, ListedThread]:
    threads: dict[str, ListedThread] = {}
    for line in text.split("\n"):
        if match := _LISTED.fullmatch(line):
            threads.setdefault(match[1], ListedThread(html_to_text(match[2]), int(match[3])))
    return threads


class Board(ABC):
    # Addresses of one thread, with the groups `root`, `board` and `key`.
    THREAD_PATHS: ClassVar[tuple[re.Pattern[str], ...]]
    DIRECTORY_DEPTH: ClassVar[int] = 1
    USUAL_ENCODING: ClassVar[str] = "cp932"

    def __init__(self, visit: Visit) -> None:
        self.visit = visit
        if match := self.match_thread(visit.url):
            self.root, self.directory, self._only_thread = match["root"], match["board"], match["key"]
        else:
            parts = board_path(visit.url).split("/")
            self.root = "/".join(parts[: -self.DIRECTORY_DEPTH])
            self.directory, self._only_thread = "/".join(parts[-self.DIRECTORY_DEPTH :]), ""
        self.name = f"{self.root}/{self.directory}".strip("/")
        self._index_key = f"board:{self.name}"
        self._index = visit.position(self._index_key, _Index)
        self._index.adult |= visit.adult or f".{visit.url.host}".endswith(".bbspink.com")

    @classmethod
    def match_thread(cls, url: URL) -> re.Match[str] | None:
        return next(filter(None, (pattern.match(url.path) for pattern in cls.THREAD_PATHS)), None)

    @classmethod
    def crawl(cls, visit: Visit) -> AsyncIterator[Event]:
        board = cls(visit)
        return board._crawl_one_thread() if board._only_thread else board._crawl_list()

    @abstractmethod
    def fetch_thread(self, key: str, reason: FetchReason, listed: ListedThread | None) -> AsyncIterator[Event]: ...

    @abstractmethod
    def thread_page(self, key: str) -> URL:
        """The page for people; a post's number is added to it."""

    def settings_address(self) -> URL:
        return self.address(f"{self.directory}/SETTING.TXT")

    def decode(self, data: bytes) -> str:
        return decode_lines(data, self.USUAL_ENCODING)

    @property
    def deletion_word(self) -> str:
        return self._index.deletion_word

    def address(self, path: str) -> URL:
        return at(self.visit.url, re.sub("//+", "/", f"{self.root}/{path}"))

    def position_key(self, key: str) -> str:
        return f"thread:{self.name}/{key}"

    def changes(
        self,
        key: str,
        position: CrawlPosition,
        lines: list[DatLine],
        serials: dict[int, int],
        gone: Iterable[int],
        archived: bool,
    ) -> list[Event]:
        page, thread = str(self.thread_page(key)), f"{self.name}/{key}"
        # SETTING.TXT may be missing, or newer than the thread.
        usual_name = default_name(lines)
        self._index.default_name = self._index.default_name or usual_name
        posts = [
            FoundPost(
                f"{thread}/{serials[line.number]}",
                line.text,
                f"{page}{line.number}",
                posted_at(line.stamp),
                line.title,
                None if line.name in (self._index.default_name, usual_name) else line.name,
                line.author,
            )
            for line in lines
            if line.kind is LineKind.POST
        ]
        deleted = [f"{thread}/{serial}" for serial in gone]
        changes = Changes(
            self.position_key(key), position.encoded(), posts, deleted, self.name, self._index.adult, archived
        )
        damaged = [line.number for line in lines if line.kind is LineKind.DAMAGED]
        if not damaged:
            return [changes]
        return [changes, Problem(page, f"damaged lines could not be read: {len(damaged)}, from post {damaged[0]} on")]

    async def _crawl_one_thread(self) -> AsyncIterator[Event]:
        await self._read_settings()
        async for event in self.fetch_thread(self._only_thread, FetchReason.CHECK, None):
            yield event
        yield Changes(self._index_key, self._index.encoded())

    async def _crawl_list(self) -> AsyncIterator[Event]:
        text = self.decode((await self.visit.client.get(self.address(f"{self.directory}/subject.txt"))).content())
        listed = parse_thread_list(text)
        if text.strip() and not listed:
            raise CrawlError(NOT_A_LIST)
        # Noted first, so that a thread which leaves the list after an interrupted run is still finished.
        unseen = {key: _NOT_FETCHED for key in listed if key not in self._index.counts}
        counts = self._index.counts = unseen | self._index.counts
        await self._read_settings()
        yield self._saved_index()
        outages = 0
        for key, reason in self._plan(listed):
            counts[key] = counts.pop(key)  # to the back, so that broken threads cannot starve the others
            try:
                async for event in self.fetch_thread(key, reason, listed.get(key)):
                    yield event
            except CrawlError as error:
                yield Problem(str(self.thread_page(key)), str(error))
                if key not in listed and not isinstance(error, UnavailableError | RefusedError):
                    del counts[key]  # or it would fail at every run, for ever
                outages = outages + 1 if isinstance(error, UnavailableError) else 0
                if isinstance(error, RefusedError) or outages == _OUTAGES_IN_A_ROW:
                    yield Problem(shown(self.visit.url), "the rest of the board is left for the next run", failed=False)
                    break
            else:
                outages = 0
                if key in listed:
                    counts[key] = listed[key].posts
                else:
                    del counts[key]
        yield self._saved_index()

    def _plan(self, listed: dict[str, ListedThread]) -> list[tuple[str, FetchReason]]:
        due, quiet = [], []
        for key, count in self._index.counts.items():
            if key not in listed:
                due.append((key, FetchReason.UNLISTED))
            elif count != listed[key].posts:
                due.append((key, FetchReason.CHANGED))
            else:
                quiet.append((key, FetchReason.CHECK))
        rechecks = max(_FEWEST_RECHECKS, len(quiet) // _RUNS_TO_RECHECK_ALL + 1)
        return due + (quiet if self.visit.reread else quiet[:rechecks])

    async def _read_settings(self) -> None:
        if self._index.settings_read_at > time.time() - DAILY and not self.visit.reread:
            return
        try:
            reply = await self.visit.client.get(self.settings_address())
        except UnavailableError:
            raise  # going on could give an 18+ board the label of the others
        except CrawlError:
            return  # the file is optional, and robots.txt may bar it
        lines = self.decode(reply.body).split("\n") if reply.status == 200 else []
        settings = {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)}
        self._index.adult |= settings.get("BBS_ADULT") == "1"
        self._index.deletion_word = settings.get("BBS_DELETE_NAME", "")
        self._index.default_name = shown_name(settings.get("BBS_NONAME_NAME", "")) or self._index.default_name
        self._index.settings_read_at = time.time()

    def _saved_index(self) -> Changes:
        return Changes(self._index_key, self._index.encoded(), board=self.name, adult=self._index.adult)


def board_path(url: URL) -> str:
    return _BOARD_PAGE.sub("", url.path)
