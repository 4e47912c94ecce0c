"""The application: its routes, and the gate that every request passes."""

import logging
import time
import traceback
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moderator.errors import ModeratorError
from moderator.server import perspective, review, v1
from moderator.server.access import Access
from moderator.server.messages import SCHEMAS
from moderator.server.metrics import count_request
from moderator.server.perspective_errors import error_body, is_perspective
from moderator.server.services import Services
from moderator.server.settings import ServerSettings
from moderator.server.wire import Refusal, reply

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    b" form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def _page(status: int = 200) -> Response:
    return Response((_STATIC / "index.html").read_bytes(), status, media_type="text/html")


def _refuse(path: str, refusal: Refusal) -> Response:
    if is_perspective(path):
        return reply(error_body(refusal), refusal.status)
    if refusal.status != 401:
        return reply({"error": refusal.message}, refusal.status)
    # The page holds no data of its own, and asks for the key.
    response = _page(401) if path == "/" else reply({"error": refusal.message}, 401)
    response.headers["www-authenticate"] = "Bearer"
    return response


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ClientDisconnect):
        return Refusal(400, "the body was cut short")
    if isinstance(error, ModeratorError):
        log.warning("%s", error)
        return Refusal(503, str(error))
    # Its message is left out, as it might quote a post.
    log.error("%s in a request\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "the server failed; its log says where")


class _Gate:
    """Checks access, turns failures into replies, adds the protective headers and counts the request."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        async def send_protected(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self._access.check(scope)
            await self._app(scope, receive, send_protected)
        except Exception as error:
            refusal = _as_refusal(error)
            if not status:
                await _refuse(scope["path"], refusal)(scope, receive, send_protected)
        routed = "endpoint" in scope and not scope["path"].startswith("/static")  # no other route has a variable part
        count_request(scope["path"] if routed else "other", status, time.perf_counter() - started)


def create_app(settings: ServerSettings, services: Services) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(
        title="moderator", version=version("moderator"), docs_url=None, redoc_url=None, redirect_slashes=False
    )
    app.state.services = services
    app.add_middleware(_Gate, Access(settings))
    # The busiest routes are matched first, as plain ones: FastAPI's own handling adds a fifth to their cost.
    app.add_route("/v1/score", v1.score, ["POST"])
    app.add_route("/v1alpha1/comments:analyze", perspective.analyze, ["POST"])
    for router in v1.router, perspective.router, review.router:
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> Response:
        return _page()

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        response = _refuse(request.scope["path"], Refusal(error.status_code, error.detail))
        response.headers.update(error.headers or {})
        return response

    document = app.openapi()
    document["components"] = {"schemas": SCHEMAS, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    document["security"] = [{"key": []}] if settings.key else []
    return app
