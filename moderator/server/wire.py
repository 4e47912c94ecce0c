"""JSON in and out, with limits and with errors that name their cause."""

import codecs
import re
from contextlib import ExitStack
from typing import TypeVar

import msgspec
from fastapi import Request, Response
from starlette.types import Scope

from moderator.server import limits
from moderator.server.refusal import Refusal

T = TypeVar("T")

_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_medium_bodies = limits.Capacity(limits.MEDIUM_BODIES_BYTES, "other long requests")
_large_bodies = limits.Capacity(limits.LARGE_BODIES_BYTES, "other large batches")


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def _admit(scope: Scope, size: int, limit: int) -> None:
    """Count a body of this size against the limits, until `release` is called for its request."""
    if size > limit:
        raise Refusal(413, f"the body is over {limit:,} bytes")
    release(scope)
    bodies = _large_bodies if size > limits.LARGE_BODY_BYTES else _medium_bodies
    scope["admitted"] = ExitStack()
    scope["admitted"].enter_context(bodies.holding(size))


def release(scope: Scope) -> None:
    if "admitted" in scope:
        scope.pop("admitted").close()


async def read_body(request: Request, limit: int = limits.MAX_BODY_BYTES) -> bytearray:
    headers = dict(request.scope["headers"])
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise Refusal(415, "the body must not be compressed")
    # A body that states its length is refused before it is sent; a chunked one, as it grows.
    admitted, body = limits.SMALL_BODY_BYTES, bytearray()
    if (stated := int(headers.get(b"content-length", 0))) > admitted:
        _admit(request.scope, admitted := stated, limit)
    async for chunk in request.stream():
        body += chunk
        if len(body) > admitted:
            _admit(request.scope, admitted := len(body), limit)
    return body[len(codecs.BOM_UTF8) :] if body.startswith(codecs.BOM_UTF8) else body


def decode(body: bytes | bytearray, kind: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # JavaScript sends half an emoji when it cuts a string. Refusing it would let that post go unchecked.
            return msgspec.json.decode(
                _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], body), type=kind
            )
    except msgspec.ValidationError as error:
        raise Refusal(400, str(error)[:300]) from None
    except msgspec.DecodeError as error:
        raise Refusal(400, f"the body is not valid JSON: {error}" if body else "the body is empty: send JSON") from None
    except UnicodeDecodeError:
        raise Refusal(400, "the body is not UTF-8") from None
    except RecursionError:
        raise Refusal(400, "the JSON is nested too deeply") from None


async def read(request: Request, kind: type[T]) -> T:
    return decode(await read_body(request), kind)
