"""Who is calling, and what they may do. A key is never a cookie, so no other page can make a browser send it."""

import hmac
import logging
import re
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from fastapi import Request
from starlette.types import Scope

from moderator.errors import ModeratorError
from moderator.server.keys import FIRST_KEY, KeyFile, digest
from moderator.server.refusal import Refusal
from moderator.server.settings import ServerSettings, is_loopback

log = logging.getLogger(__name__)

Headers = Mapping[bytes, bytes]

_PORT = re.compile(r":\d*\Z")
_PROXY_HEADERS = frozenset({b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip", b"via"})


class Right(IntEnum):
    """Each includes those before it."""

    PUBLIC = 0  # nothing private
    SCORE = 1  # nothing that touches the store
    WRITE = 2  # storing posts and labels: a forum's key
    REVIEW = 3  # reading stored posts too: a moderator's key


class Caller(NamedTuple):
    right: Right
    name: str | None = None  # None for a key that people share: the `key` setting, and the first key
    sent_a_key: bool = True
    site: str | None = None  # the only one that the key may act for

    def require(self, right: Right) -> None:
        if self.right >= right:
            return
        if self.name is not None:
            raise Refusal(403, "this is a forum's key, which cannot read posts", "forum_key")
        if self.sent_a_key:
            raise Refusal(401, "the key is wrong", "wrong_key")
        raise Refusal(401, "send a key as `Authorization: Bearer KEY`; `moderator keys add` makes one", "no_key")

    def site_for(self, named: str | None) -> str | None:
        """The site that a request is about: the one that it names, or else the key's own."""
        if self.site is not None and named not in (None, self.site):
            raise Refusal(403, f"this key is for the site {self.site!r}, not {named!r:.80}", "other_site")
        return self.site or named

    def labeller(self, claimed: str | None, default: str = "api") -> str:
        """The name to keep with a label. The holder of a named key cannot pass for anyone else."""
        if self.name is None:
            return default if claimed is None else claimed
        return f"{self.name}/{claimed}" if claimed and self.right < Right.REVIEW else self.name


def caller(request: Request) -> Caller:
    found: Caller = request.scope["caller"]
    return found


def bearer_key(_scope: Scope, headers: Headers) -> bytes:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        self._shared_digest = digest(settings.key.encode()) if settings.key else None
        self._keys = KeyFile()
        self._local_names = {"localhost", "127.0.0.1", settings.host.lower()}
        # Once closed, open scoring stays closed, even if keys.json is deleted.
        self._is_closed = bool(settings.key) or self._keys.has_named_keys

    def identify(self, secret: bytes, headers: Headers) -> Caller:
        if secret and self._shared_digest and hmac.compare_digest(digest(secret), self._shared_digest):
            return Caller(Right.REVIEW)
        try:
            key = self._keys.find(secret) if secret else None
            self._is_closed = self._is_closed or self._keys.has_named_keys
        except ModeratorError as error:
            log.warning("%s", error)  # the caller is not known, so is not told our paths
            raise Refusal(503, "the server cannot read its keys; its log says why") from None
        if key:
            right = Right.REVIEW if key.role == "moderator" else Right.WRITE
            return Caller(right, None if key.name == FIRST_KEY else key.name, site=key.site)
        may_score = not self._is_closed and self._is_local(headers)
        return Caller(Right.SCORE if may_score else Right.PUBLIC, None, bool(secret))

    def _is_local(self, headers: Headers) -> bool:
        """As far as can be told: a proxy need add no header, which is why the store always needs a key."""
        # Another site can point its own name at 127.0.0.1, but the browser then sends that name.
        name = _PORT.sub("", headers.get(b"host", b"").decode("latin-1").lower()).strip("[]")
        return (name in self._local_names or is_loopback(name)) and _PROXY_HEADERS.isdisjoint(headers)


def refuse_other_pages(headers: Headers) -> None:
    """Refuse what a browser sends on behalf of another site's page."""
    origin = headers.get(b"origin")
    is_ours = (
        origin is None
        or origin.partition(b"://")[2].lower() == headers.get(b"host", b"").lower()
        # A proxy may have rewritten Host. Only our own page can add this header, as we grant no CORS preflight.
        or b"x-requested-with" in headers
    )
    if not is_ours or headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
        raise Refusal(403, "requests from other web pages are refused", "other_page")
