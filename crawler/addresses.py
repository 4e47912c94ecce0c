"""Web addresses: checking them, and showing them without their secrets."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import quote

from httpx import URL, InvalidURL

from crawler.errors import CrawlError

# A password with a bare / ? or # in it would pass for a port and a path, and be shown.
_BROKEN_PASSWORD = re.compile(r"[^/]*//[^/?#@]*:\d*(?:[?#]|/[^?]*[^/?])[^@]*@")


def parse_address(text: str) -> URL:
    if (url := resolve(URL(), text)) is None or _BROKEN_PASSWORD.match(text):
        raise CrawlError(
            "not a web address: it must look like https://bbs.example/tea/, with any / ? or # in a password "
            "written as %2F, %3F or %23"
        )
    return url


def resolve(base: URL, link: str) -> URL | None:
    """Where a link leads, if that is a web page."""
    try:
        url = base.join(link.strip()).copy_with(fragment=None)
        return url if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536 else None
    except (InvalidURL, ValueError):
        return None


def permalink(base: URL, link: str) -> str | None:
    url = resolve(at(base, base.path), link) if link else None
    return str(url.copy_with(userinfo=b"")) if url else None


def at(url: URL, path: str) -> URL:
    """Another path on the same server, with no password or query."""
    return url.copy_with(userinfo=b"", path=quote(path, safe="/:@!$&'()*+,;="), query=None)


def shown(url: URL) -> str:
    return str(at(url, url.path))


def host_of(url: URL) -> str:
    """The host's name, with its port unless that is the usual one."""
    return url.netloc.decode("ascii")


def is_among(url: URL, hosts: Iterable[str]) -> bool:
    """Whether the address is on one of `hosts`, where `*.bbs.example` stands for every subdomain."""
    host = host_of(url)
    return any(host == named.lower() or fnmatchcase(host, named.lower()) for named in hosts)
