"""Limits on connections, which uvicorn lacks: their number, the size of headers, and how long one may stay silent."""

import asyncio
import math
from collections.abc import Collection
from time import monotonic
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from moderator.server import limits

_BUSY = b"503 Service Unavailable\r\nretry-after: %d" % limits.RETRY_AFTER_SECONDS


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP connection, with a time by which its client must next be heard from."""

    _upload_ends: float | None = None  # set while a request is arriving
    _header_bytes: int | None = None  # set while its headers are
    _unanswered = 0  # requests whose headers have arrived, and that have no reply yet
    _expires = math.inf

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > limits.MAX_CONNECTIONS:
            self._make_room()
        self._expires = monotonic() + limits.MAX_SILENT_SECONDS

    def _make_room(self) -> None:
        """Close the connection that would be the next to expire. If all are waiting for replies, refuse this one."""
        others = (other for other in self.connections if isinstance(other, Connection))
        first = min(others, key=lambda other: other._expires)
        if first._expires == math.inf:
            self._refuse(_BUSY)
        else:
            first._expires = math.inf
            first.transport.abort()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._upload_ends is not None:
            self._expires = min(monotonic() + limits.MAX_SILENT_SECONDS, self._upload_ends)
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > limits.MAX_HEADER_BYTES:
                self._refuse(b"431 Request Header Fields Too Large")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._upload_ends, self._header_bytes = monotonic() + limits.MAX_UPLOAD_SECONDS, 0

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        self._unanswered += 1
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._upload_ends = None
        self._wait_for_next_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._unanswered -= 1
        if self._upload_ends is None:
            self._wait_for_next_request()

    def _wait_for_next_request(self) -> None:
        self._expires = math.inf if self._unanswered else monotonic() + limits.KEEP_ALIVE_SECONDS

    def _refuse(self, status: bytes) -> None:
        self.transport.write(b"HTTP/1.1 %b\r\ncontent-length: 0\r\nconnection: close\r\n\r\n" % status)
        self.transport.close()


async def close_expired(connections: Collection[object]) -> None:
    """Runs until it is cancelled. One look each second costs less than a timer for each request."""
    while True:
        now = monotonic()
        for connection in list(connections):
            if isinstance(connection, Connection) and connection._expires < now:
                connection.transport.abort()  # unlike close(), this drops a reply that the client never read
        await asyncio.sleep(1)
