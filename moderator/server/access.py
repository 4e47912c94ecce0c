"""Who may ask. The key is never a cookie, so no other page can make a browser send it."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

from starlette.types import Scope

from moderator.server.perspective_errors import NO_KEY, WRONG_KEY, is_perspective
from moderator.server.settings import ServerSettings, is_loopback
from moderator.server.wire import Refusal

Headers = Mapping[bytes, bytes]

_PORT = re.compile(r":\d*\Z")
_PROXY_HEADERS = frozenset({b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip", b"via"})


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()  # so that the time of a comparison does not tell the key's length either


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        self._key = _digest(settings.key.encode()) if settings.key else None
        self._local_names = {"localhost", "127.0.0.1", settings.host.lower()}

    def check(self, scope: Scope) -> None:
        headers, path = dict(scope["headers"]), scope["path"]
        if self._key is None:
            self._check_local(scope, headers)
        if path == "/healthz" or path.startswith("/static/"):  # they hold nothing private
            return
        if self._is_from_another_site(scope, headers):
            raise Refusal(403, "requests from other web pages are refused")
        if self._key:
            given = _key_given(scope, headers)
            if not hmac.compare_digest(_digest(given), self._key):
                if is_perspective(path):
                    raise Refusal(400, WRONG_KEY, {}) if given else Refusal(403, NO_KEY, {})
                raise Refusal(401, "the key is wrong" if given else "send the key as `Authorization: Bearer KEY`")

    def _check_local(self, scope: Scope, headers: Headers) -> None:
        # Another site can point its own name at 127.0.0.1, but the browser then sends that name.
        name = _PORT.sub("", headers.get(b"host", b"").decode("latin-1").lower()).strip("[]")
        if name not in self._local_names and not is_loopback(name):
            raise Refusal(403, "with no key set, the Host must be localhost or a loopback address")
        # A bare proxy_pass in nginx adds no header, but it speaks HTTP/1.0, which no browser does.
        bare_proxy = scope["http_version"] == "1.0" and scope["path"].startswith("/review/")
        if bare_proxy or not _PROXY_HEADERS.isdisjoint(headers):
            raise Refusal(403, "behind a proxy the server needs a key: set MODERATOR_KEY")

    def _is_from_another_site(self, scope: Scope, headers: Headers) -> bool:
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            return (scope["method"], scope["path"]) != ("GET", "/")  # a link to the page is fine
        origin = headers.get(b"origin")
        if origin is None or origin.partition(b"://")[2].lower() == headers.get(b"host", b"").lower():
            return False
        # A proxy may have rewritten Host. Only our own page can add this header, as we grant no preflight.
        return not (self._key and b"x-requested-with" in headers)


def _key_given(scope: Scope, headers: Headers) -> bytes:
    if is_perspective(scope["path"]):  # its clients know no other place
        query = dict(parse_qsl(scope["query_string"].decode("latin-1").replace("+", "%2B")))
        if key := query.get("key", "").encode() or headers.get(b"x-goog-api-key"):
            return key
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""
