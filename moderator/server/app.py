"""The application: the APIs' routes, behind the middleware that every request passes."""

import logging
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moderator.errors import ModeratorError
from moderator.server import openai, perspective, review, v1, wordpress
from moderator.server.access import Access, Right, refuse_other_pages
from moderator.server.http_api import Handler, HttpApi
from moderator.server.limits import RETRY_AFTER_SECONDS
from moderator.server.messages import SCHEMAS
from moderator.server.metrics import count_request
from moderator.server.refusal import Refusal
from moderator.server.services import Services
from moderator.server.settings import ServerSettings
from moderator.server.wire import release

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_CONTENT_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    b" form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = [
    (b"content-security-policy", _CONTENT_POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_HEADERS_BY_STATUS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": str(RETRY_AFTER_SECONDS)}}

_PAGE = HttpApi(APIRouter(include_in_schema=False), Right.PUBLIC)  # it holds no data, and asks for a key itself
_APIS = v1.API, perspective.API, openai.API, *review.APIS, wordpress.API, _PAGE


@_PAGE.router.api_route("/", methods=["GET", "HEAD"])
async def _index() -> Response:
    return Response((_STATIC / "index.html").read_bytes(), media_type="text/html")


class _Route(NamedTuple):
    api: HttpApi
    needs: Right
    metric: str = "other"  # its name in /metrics
    direct: Handler | None = None


_ROUTES = {"/openapi.json": _Route(v1.API, Right.SCORE, "/openapi.json")} | {
    route.path: _Route(
        api,
        api.exceptions.get(route.path, api.needs),
        route.path,
        route.endpoint if route.endpoint in api.busiest else None,
    )
    for api in _APIS
    for route in api.router.routes
    if isinstance(route, APIRoute)
}


def _unlisted_route(path: str) -> _Route:
    api = next((api for api in _APIS if path.startswith(api.prefixes)), _PAGE)
    return _Route(api, Right.PUBLIC)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ClientDisconnect):
        return Refusal(499, "the client has left")  # nginx's status for this; only /metrics sees it
    if isinstance(error, ModeratorError):
        log.warning("%s", error)
        return Refusal(503, str(error))
    # Its message is left out, as it might quote a post.
    log.error("%s in a request\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "the server failed; its log says where")


def _error_reply(api: HttpApi, refusal: Refusal) -> Response:
    response = api.error_reply(refusal)
    response.headers.update(_HEADERS_BY_STATUS.get(response.status_code, {}))
    return response


class _Middleware:
    """Checks access, turns failures into replies, adds the security headers and counts the request."""

    def __init__(self, app: ASGIApp, access: Access, services: Services) -> None:
        self._app, self._access, self._services = app, access, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0

        async def send_secured(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        route = _ROUTES.get(scope["path"]) or _unlisted_route(scope["path"])
        scope["api"], scope["services"] = route.api, self._services
        try:
            self._check_access(scope, route)
            if route.direct and scope["method"] == "POST":
                response = await route.direct(Request(scope, receive))
                await response(scope, receive, send_secured)
            else:
                await self._app(scope, receive, send_secured)
        except Exception as error:
            refusal = _as_refusal(error)
            if not status:
                await _error_reply(route.api, refusal)(scope, receive, send_secured)
        finally:
            release(scope)
        count_request(route.metric, status, time.perf_counter() - started)

    def _check_access(self, scope: Scope, route: _Route) -> None:
        if route.needs > Right.PUBLIC:
            headers = dict(scope["headers"])
            refuse_other_pages(headers)
            scope["caller"] = self._access.identify(route.api.key_of(scope, headers), headers)
            scope["caller"].require(route.needs)
        # Only listed paths get through, so that no spelling of one can reach its route unchecked.
        elif scope["path"] not in _ROUTES and not scope["path"].startswith("/static/"):
            raise Refusal(404, "Not Found")


def create_app(settings: ServerSettings, services: Services) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(
        title="moderator", version=version("moderator"), docs_url=None, redoc_url=None, redirect_slashes=False
    )
    app.add_middleware(_Middleware, access=Access(settings), services=services)
    for api in _APIS:
        app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.exception_handler(HTTPException)
    async def wrong_method_or_file(request: Request, error: HTTPException) -> Response:
        response = _error_reply(request.scope["api"], Refusal(error.status_code, error.detail))
        response.headers.update(error.headers or {})
        return response

    document = app.openapi()
    document["components"] = {"schemas": SCHEMAS, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}
    document["security"] = [{"key": []}]
    return app
