"""What one site may be asked for: its named hosts, its robots.txt, and its credentials, at every redirect."""

import asyncio
import base64
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from httpx import URL
from protego import Protego

from crawler.addresses import at, host_of, is_among, resolve, shown
from crawler.errors import CrawlError, RefusedError, UnavailableError
from crawler.web import Reply, Web

ROBOT_NAME = "moderator"
REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5  # as many as RFC 9309 asks a crawler to follow
_RULES_SECONDS = 86400  # RFC 9309 lets robots.txt be cached for a day


class Client:
    def __init__(self, web: Web, home: URL, hosts: Iterable[str], delay: float, user_agent: str) -> None:
        self.web = web
        self._user_agent = user_agent
        self._home = home
        self._hosts = (host_of(home), *hosts)
        self._delay = delay
        self._rules: dict[URL, tuple[float, Protego | CrawlError]] = {}
        self._reading_rules: defaultdict[URL, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._peeked: dict[URL, Reply] = {}

    def may_visit(self, url: URL) -> bool:
        return is_among(url, self._hosts)

    async def get(
        self,
        url: URL,
        headers: Mapping[str, str] = {},
        *,
        secrets: Mapping[str, str] = {},
        follow: Callable[[URL], bool] = lambda _: True,
    ) -> Reply:
        """The reply at the end of any redirects; one that `follow` turns down is itself the reply.

        `secrets` are headers for the site's own address alone.
        """
        return self._peeked.pop(url, None) or await self._get(url, headers, secrets, follow, obey_robots=True)

    async def peek(self, url: URL) -> Reply:
        """Like `get`, but a success is kept for the next `get` of the same address."""
        reply = await self.get(url)
        if reply.status == 200:
            self._peeked[url] = reply
        return reply

    async def _get(
        self,
        url: URL,
        headers: Mapping[str, str],
        secrets: Mapping[str, str],
        follow: Callable[[URL], bool],
        obey_robots: bool,
    ) -> Reply:
        for _ in range(_MAX_REDIRECTS + 1):
            url = url.copy_with(userinfo=b"")
            if not self.may_visit(url):
                raise CrawlError(
                    f"it leads to {host_of(url)}, which you have not named: "
                    "if you may crawl it, add it with --host or to the site's `hosts`"
                )
            delay = await self._permitted_delay(url) if obey_robots else self._delay
            sent = {"User-Agent": self._user_agent, **headers, **self._credentials(url, secrets)}
            reply = await self.web.request(url, sent, delay)
            if reply.status not in REDIRECTS or "location" not in reply.headers:
                return reply
            if (target := resolve(url, reply.headers["location"])) is None:
                raise CrawlError("it redirects to something that is not a web address")
            if not follow(target):
                return reply
            url = target
        raise CrawlError(f"it redirects more than {_MAX_REDIRECTS} times")

    def _credentials(self, url: URL, secrets: Mapping[str, str]) -> Mapping[str, str]:
        home = self._home
        if host_of(url) != host_of(home) or url.scheme not in (home.scheme, "https"):
            return {}
        if not home.userinfo:
            return secrets
        basic = base64.b64encode(f"{home.username}:{home.password}".encode()).decode()
        return {"Authorization": f"Basic {basic}", **secrets}

    async def _permitted_delay(self, url: URL) -> float:
        address = at(url, "/robots.txt")
        async with self._reading_rules[address]:
            if address not in self._rules or self._rules[address][0] < time.monotonic():
                self._rules[address] = time.monotonic() + _RULES_SECONDS, await self._read_rules(address)
        _, rules = self._rules[address]
        if isinstance(rules, RefusedError):
            raise RefusedError(str(rules))
        if isinstance(rules, CrawlError):
            raise RefusedError(f"nothing may be fetched until {shown(address)} can be read: {rules}")
        if not rules.can_fetch(str(url), ROBOT_NAME):
            raise CrawlError("robots.txt disallows it")
        asked = rules.crawl_delay(ROBOT_NAME) or 0
        if asked > max(self._delay, self.web.limits.longest_wait):
            raise RefusedError(f"robots.txt asks for {asked:g} seconds between requests: set the delay to that")
        return max(self._delay, asked)

    async def _read_rules(self, address: URL) -> Protego | CrawlError:
        try:
            reply = await self._get(address, {}, {}, lambda _: True, obey_robots=False)
        except CrawlError as error:
            return error
        if reply.status in REDIRECTS:
            return UnavailableError("it redirects to nowhere")
        return Protego.parse(reply.body.decode("utf-8-sig", "replace") if reply.status < 300 else "")
