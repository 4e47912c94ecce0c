"""JSON in and out, with limits and with errors that name their cause."""

import codecs
import re
from collections.abc import Mapping
from typing import TypeVar

import msgspec
from fastapi import Request, Response

T = TypeVar("T")

MAX_BODY_BYTES = 10_000_000
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


class Refusal(Exception):
    """A request that we will not serve. `details` is for Perspective's form of the error."""

    def __init__(self, status: int, message: str, details: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.details = status, message, details


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    size = int(request.headers.get("content-length", 0))
    chunks = []
    if size <= limit:
        size = 0
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                break
    if size > limit:
        raise Refusal(413, f"the body is over {limit:,} bytes")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Refusal(415, "the body must not be compressed")
    return b"".join(chunks).removeprefix(codecs.BOM_UTF8)


def decode(body: bytes, kind: type[T]) -> T:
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
