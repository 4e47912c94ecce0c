"""What an API's module gives the server: its routes, who may call them, where the key is sent, and its errors."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from fastapi import APIRouter, Request, Response
from starlette.types import Scope

from moderator.server.access import Headers, Right, bearer_key
from moderator.server.refusal import Refusal
from moderator.server.wire import reply

Handler = Callable[[Request], Awaitable[Response]]


def _plain_error(refusal: Refusal) -> Response:
    return reply({"error": refusal.message, "code": refusal.code}, refusal.status)


@dataclass(frozen=True)
class HttpApi:
    router: APIRouter  # its paths have no variable parts
    needs: Right
    exceptions: Mapping[str, Right] = field(default_factory=dict)  # paths that need another right
    key_of: Callable[[Scope, Headers], bytes] = bearer_key
    error_reply: Callable[[Refusal], Response] = _plain_error
    prefixes: tuple[str, ...] = ()  # under these, an unknown path gets this API's form of error too
    # POST routes that are called directly, as FastAPI's own routing would add a third to their cost.
    busiest: tuple[Handler, ...] = ()
