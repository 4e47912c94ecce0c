"""What every kind of forum is given to crawl with."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from httpx import URL

from crawler.client import Client
from crawler.errors import CrawlError

FORMAT_VERSION = 1
# Under a day, so that a nightly run which starts a little early still counts.
DAILY = 20 * 3600


class CrawlPosition(msgspec.Struct, kw_only=True):
    """The base of what a source remembers between runs."""

    version: int = FORMAT_VERSION

    def encoded(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.to_builtins(self)
        return plain


P = TypeVar("P", bound=CrawlPosition)


@dataclass(frozen=True)
class Visit:
    url: URL
    client: Client
    saved_position: Callable[[str], Any]  # None if there is none
    adult: bool = False
    reread: bool = False  # fetch again what is already held
    token: str = ""
    archived_on_403: bool = False

    def position(self, key: str, kind: type[P]) -> P:
        if (saved := self.saved_position(key)) is None:
            return kind()
        if saved["version"] > FORMAT_VERSION:
            raise CrawlError("it was last crawled by a newer release: upgrade moderator")
        return msgspec.convert(saved, kind, strict=False)  # release 0.1.0's `import` saved times as strings


def digest(text: str) -> str:
    """A short name for text that may hold a secret."""
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]
