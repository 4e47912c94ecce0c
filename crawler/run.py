"""Crawling many addresses: hosts side by side, and one failure apart from the rest."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import msgspec
from httpx import URL

from crawler.addresses import host_of, shown
from crawler.client import Client
from crawler.errors import CrawlError
from crawler.kinds import kind_by_address, kind_by_asking, kind_of_board
from crawler.menus import parse_menu
from crawler.records import Changes, Event, Problem
from crawler.sources import MENU, MODULES
from crawler.visit import CrawlPosition, Visit, digest
from crawler.web import Limits, Web

DEFAULT_DELAY = 2.0  # seconds between requests to one host: a guess at what a small board can bear
_HOSTS_AT_ONCE = 16  # a guess; each holds a board's index in memory
_PAUSES = "pauses"  # the key of the position that holds servers' requests to stay away


@dataclass(frozen=True)
class Target:
    """An address that the operator named, and where what is found there goes."""

    url: URL = field(repr=False)
    user_agent: str
    saved_position: Callable[[str], Any]
    save: Callable[[Event], None]
    kind: str | None = None
    hosts: tuple[str, ...] = ()  # besides the address's own
    delay: float = DEFAULT_DELAY
    token: str = field(default="", repr=False)
    archived_on_403: bool = False


class _Recognised(CrawlPosition):
    kind: str | None = None


class _Pauses(CrawlPosition):
    until: dict[str, float] = msgspec.field(default_factory=dict)


def crawl(targets: Sequence[Target], limits: Limits, reread: bool = False) -> None:
    """Crawl them all, calling back on this thread. What a target's `save` raises ends the whole crawl."""

    async def crawl_all() -> None:
        async with aclosing(Web(limits)) as web, asyncio.TaskGroup() as tasks:
            run = _Run(web, tasks)
            for target in targets:
                run.start(target, reread)

    try:
        asyncio.run(crawl_all())
    except CrawlError as error:  # the crawl could not start
        for target in targets:
            target.save(Problem(shown(target.url), str(error)))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors


class _Run:
    def __init__(self, web: Web, tasks: asyncio.TaskGroup) -> None:
        self._web = web
        self._tasks = tasks
        # One board at a time for each host, which keeps few of them in memory.
        self._host_locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._host_slots = asyncio.Semaphore(_HOSTS_AT_ONCE)

    def start(self, target: Target, reread: bool) -> None:
        client = Client(self._web, target.url, target.hosts, target.delay, target.user_agent)
        visit = Visit(target.url, client, target.saved_position, False, reread, target.token, target.archived_on_403)
        self._tasks.create_task(self._visit(target, visit, target.kind))

    async def _visit(self, target: Target, visit: Visit, kind: str | None) -> None:
        async with self._host_locks[host_of(visit.url)], self._host_slots:
            try:
                self._recall_pauses(visit)
                kind = kind or kind_by_address(visit.url) or await self._recognise(target, visit)
                if kind == MENU:
                    await self._open_menu(target, visit)
                elif kind is None:
                    target.save(Problem(shown(visit.url), "it has no threads yet", failed=False))
                else:
                    async for event in import_module(f"crawler.sources.{MODULES[kind]}").crawl(visit):
                        target.save(event)
            except CrawlError as error:
                target.save(Problem(shown(visit.url), str(error)))
            if pauses := self._web.pauses():
                target.save(Changes(_PAUSES, _Pauses(until=pauses).encoded()))

    def _recall_pauses(self, visit: Visit) -> None:
        """A server's Retry-After outlasts the run that received it."""
        for host, until in visit.position(_PAUSES, _Pauses).until.items():
            self._web.paused_until[host] = max(until, self._web.paused_until.get(host, 0))

    async def _recognise(self, target: Target, visit: Visit) -> str | None:
        key = f"kind:{digest(visit.url.raw_path.decode())}"
        known = visit.position(key, _Recognised)
        if not known.kind or visit.reread:
            ask = kind_by_asking if visit.url is target.url else kind_of_board  # a menu lists boards alone
            known.kind = await ask(visit.url, visit.client)
            target.save(Changes(key, known.encoded()))
        return known.kind

    async def _open_menu(self, target: Target, visit: Visit) -> None:
        reply = await visit.client.get(visit.url)
        boards = parse_menu(reply.content(), reply.url)
        if not boards:
            raise CrawlError("it lists no boards")
        unnamed = Counter(host_of(url) for url, _ in boards if not visit.client.may_visit(url))
        for host, count in unnamed.items():
            reason = f"its links to {host} ({count}) were not followed: add that with --host or to the site's `hosts`"
            target.save(Problem(shown(visit.url), reason, failed=unnamed.total() == len(boards)))
        first: dict[str, URL] = {}
        for url, adult in boards:
            if host_of(url) in unnamed:
                continue
            # A board is known by its path, whichever host serves it.
            if first.setdefault(url.path, url) is url:
                self._tasks.create_task(self._visit(target, replace(visit, url=url, adult=adult), None))
            else:
                reason = f"it has the same path as {shown(first[url.path])}: if it is another board, make it a site"
                target.save(Problem(shown(url), reason, failed=False))
