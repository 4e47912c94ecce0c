"""The forums that posts are collected from: `[[sites]]` in config.toml."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from httpx import URL

from crawler.addresses import host_of, is_among, parse_address
from crawler.boards import board_path
from crawler.errors import CrawlError
from crawler.kinds import kind_by_address
from crawler.sources import KINDS, MENU
from moderator.config import Config, Section
from moderator.errors import ModeratorError
from moderator.forums.table_site import DEFAULT_POLL_SECONDS, PollSeconds, TableSite
from moderator.post import Label

BoardLabel = Literal["harmful", "harmless", "none"]
_HOST = re.compile(r"(?:\*\.)?[A-Za-z0-9_.-]+(?::\d+)?|\[[0-9A-Fa-f:]+\](?::\d+)?")


class BoardLabels(Section, frozen=True):
    """The first that applies: a board's own entry, `adult` if it is marked 18+, then `others`."""

    boards: dict[str, BoardLabel] = msgspec.field(default_factory=dict)
    adult: BoardLabel = "none"
    others: BoardLabel = "none"

    def of(self, board: str, adult: bool) -> Label | None:
        matching = (label for pattern, label in self.boards.items() if fnmatchcase(board, pattern.strip("/")))
        label = self.boards.get(board) or next(matching, self.adult if adult else self.others)
        return None if label == "none" else Label(label)


class WebSite(Section, frozen=True, kw_only=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]  # part of each post's identity
    url: str
    kind: str | None = None
    hosts: tuple[str, ...] = ()
    delay: Annotated[float, msgspec.Meta(ge=0, le=86400)] | None = None
    contact: str = ""
    token: str = ""
    archived_on_403: bool = False
    labels: BoardLabels = BoardLabels()
    poll_seconds: PollSeconds = DEFAULT_POLL_SECONDS

    def __repr__(self) -> str:
        return f"WebSite({self.name!r})"  # the address and the token may be secret

    @property
    def address(self) -> URL:
        return _parsed(self.url, f"the url of site {self.name!r}")

    def check(self) -> None:
        _ = self.address
        if self.kind not in (None, *KINDS):
            raise ModeratorError(f"site {self.name!r}: the kind must be one of {', '.join(KINDS)}")
        if not all(map(_HOST.fullmatch, self.hosts)):
            raise ModeratorError(f"site {self.name!r}: write a host as bbs.example, bbs.example:8080 or *.bbs.example")
        for key, value in ("contact", self.contact), ("token", self.token):
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ModeratorError(
                    f"site {self.name!r}: the {key} must be one line of ASCII, with no space around it"
                )

    def covers(self, url: URL) -> bool:
        """Whether an address is part of this site. Another board on a board's host is not."""
        own = self.address
        is_menu = (self.kind or kind_by_address(own)) == MENU
        return is_among(url, [host_of(own), *self.hosts]) and (is_menu or f"{board_path(own)}/" in f"{url.path}/")


Site = WebSite | TableSite


def load_sites(config: Config) -> list[Site]:
    sites = [_site(config, entry) for entry in config.get("sites", list[dict[str, Any]], [])]
    for name, count in Counter(site.name for site in sites).items():
        if count > 1:
            raise ModeratorError(f"{config.path}: {count} sites are named {name!r}")
    for site in sites:
        try:
            site.check()
        except ModeratorError as error:
            raise ModeratorError(f"{config.path}: {error}") from None
    return sites


def _site(config: Config, entry: dict[str, Any]) -> Site:
    try:
        if not entry.keys() & {"source", "table"}:
            return msgspec.convert(entry, WebSite)
        site = msgspec.convert(entry, TableSite)
    except msgspec.ValidationError as error:
        raise ModeratorError(f"{config.path}: in sites, at {entry.get('name', 'one with no name')}: {error}") from None
    if ":" in site.source:
        return site
    # A path in config.toml must mean the same from any working folder.
    return msgspec.structs.replace(site, source=str(config.path.parent / Path(site.source).expanduser()))


def choose_sites(configured: Sequence[Site], urls: Sequence[str], name: str | None) -> list[Site]:
    """One site for each address; with no address, the configured sites. `name` picks, or names, the site."""
    named = [site for site in configured if name in (None, site.name)]
    if not urls:
        if name is not None and not named:
            raise ModeratorError(f"config.toml has no site named {name!r}")
        return named
    web_sites = [site for site in named if isinstance(site, WebSite)]
    if name is not None and web_sites != named:
        raise ModeratorError(f"the site {name!r} is a table: give the posts of an address another site's name")
    sites: list[Site] = []
    for number, text in enumerate(dict.fromkeys(urls), 1):
        url = _parsed(text, f"address {number}")
        owners = [site for site in web_sites if name is not None or site.covers(url)]
        owners = [site for site in owners if site.address == url] or owners
        if len(owners) > 1:
            names = ", ".join(site.name for site in owners)
            raise ModeratorError(f"address {number} could be part of the sites {names}: choose one with --site")
        sites.append(_part_of(owners[0], url) if owners else WebSite(name=name or host_of(url), url=text))
    return sites


def _part_of(site: WebSite, url: URL) -> WebSite:
    own = site.address
    is_own_server = (url.scheme, url.netloc) == (own.scheme, own.netloc)
    if is_own_server and not url.userinfo:
        url = url.copy_with(userinfo=own.userinfo)
    return msgspec.structs.replace(
        site,
        url=str(url),
        kind=site.kind if url == own or site.kind != MENU else None,
        hosts=(host_of(own), *site.hosts),
        token=site.token if is_own_server else "",
    )


def _parsed(text: str, what: str) -> URL:
    try:
        return parse_address(text)
    except CrawlError as error:
        raise ModeratorError(f"{what} is {error}") from None
