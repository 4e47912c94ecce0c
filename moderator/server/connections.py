"""Limits on connections, which uvicorn lacks: their number, the size of headers, and how long one may stay silent."""

import asyncio
import math
from collections.abc import Collection
from time import monotonic
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from moderator.server import limits

_BUSY = b"503 Service Unavailable\r\nretry-after: %d" % limits.RETRY_AFTER_SECONDS


class _GatheringTransport:
    """Sends a reply's head and body in one system call. uvicorn makes two, each a fifth of a short request's cost."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._unsent: list[bytes] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(data)

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and not self._transport.is_closing():
            self._transport.writelines(unsent)

    def close(self) -> None:
        self._flush()
        self._transport.close()


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP connection, which also knows how long it has been waiting for its client."""

    _silent_since = math.inf  # infinite while it is the client that waits, for a reply
    _upload_ends = math.inf  # finite while a request is arriving
    _header_bytes: int | None = None  # counted while its headers are
    _requests = _replies = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(cast(asyncio.Transport, _GatheringTransport(transport)))
        if len(self.connections) > limits.MAX_CONNECTIONS:
            quietest = min(_ours(self.connections), key=lambda other: other._silent_since)
            if monotonic() - quietest._silent_since > limits.IDLE_SECONDS:
                quietest._abort()
            else:
                self._refuse(_BUSY)
        self._silent_since = monotonic()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._upload_ends < math.inf:
            self._silent_since = monotonic()
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > limits.MAX_HEADER_BYTES:
                self._refuse(b"431 Request Header Fields Too Large")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._upload_ends, self._header_bytes = monotonic() + limits.MAX_UPLOAD_SECONDS, 0

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._upload_ends = math.inf
        self._requests += 1
        self._note_whose_turn()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._replies += 1
        self._note_whose_turn()

    def _note_whose_turn(self) -> None:
        self._silent_since = math.inf if self._requests > self._replies else monotonic()

    def abort_if_expired(self, now: float) -> None:
        is_between_requests = self._requests and self._upload_ends == math.inf
        allowed = limits.KEEP_ALIVE_SECONDS if is_between_requests else limits.MAX_SILENT_SECONDS
        if now > min(self._silent_since + allowed, self._upload_ends):
            self._abort()

    def _abort(self) -> None:
        self._silent_since = math.inf  # so that it is not chosen again before it has gone
        self.transport.abort()  # unlike close(), this drops a reply that the client never read

    def _refuse(self, status: bytes) -> None:
        self.transport.write(b"HTTP/1.1 %b\r\ncontent-length: 0\r\nconnection: close\r\n\r\n" % status)
        self.transport.close()


def _ours(connections: Collection[object]) -> list[Connection]:
    return [connection for connection in connections if isinstance(connection, Connection)]


async def close_expired(connections: Collection[object]) -> None:
    """Runs until it is cancelled. One look each second costs less than a timer for each request."""
    while True:
        now = monotonic()
        for connection in _ours(connections):
            connection.abort_if_expired(now)
        await asyncio.sleep(1)
