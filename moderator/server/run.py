"""Starting and stopping the server."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, closing

import uvicorn
import uvloop

from moderator.errors import ModeratorError
from moderator.server.app import create_app
from moderator.server.background import keep_moderating
from moderator.server.connections import Connection, close_expired
from moderator.server.last_good import live_settings
from moderator.server.limits import KEEP_ALIVE_SECONDS
from moderator.server.scoring import Scoring
from moderator.server.services import Services
from moderator.server.settings import ServerSettings
from moderator.server.storage import Storage
from moderator.server.worker import Worker, load_models, start_logging
from moderator.store import Store

_SHUTDOWN_SECONDS = 10  # for requests in progress to finish
_NICENESS = 0, 5, 10  # of the workers for medium requests, large ones and background work


def _listen(settings: ServerSettings) -> socket.socket:
    family, address = settings.address()
    try:
        return socket.create_server((address, settings.port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise ModeratorError(f"cannot listen on {settings.host}, port {settings.port}: {reason}") from None


def serve(settings: ServerSettings, db: str | None, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C or SIGTERM. `announce` gets the address once everything is loaded."""
    start_logging()
    # uvicorn raises the signal again when it has stopped; by default that would skip the closing below.
    signal.signal(signal.SIGTERM, lambda *_: _leave())
    with ExitStack() as stack:
        live_settings()
        Store.open(db).close()
        models = list({None, *settings.attribute_models.values()})
        load_models(models)
        gc.freeze()  # or a collection in a forked worker would copy the pages that it shares
        workers = [stack.enter_context(closing(Worker(models, niceness, fork=True))) for niceness in _NICENESS]
        medium, large, background = workers
        listener = stack.enter_context(_listen(settings))  # only now, so that no worker inherits it
        storage = stack.enter_context(closing(Storage(db)))
        scoring = Scoring(medium, large)
        config = uvicorn.Config(
            create_app(settings, Services(scoring, storage, settings.attribute_models)),
            access_log=False,  # Perspective's clients put the key in the address
            log_config=None,
            lifespan="off",
            http=Connection,
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        for worker in workers:
            worker.wait_until_ready()
        gc.freeze()  # a full collection of all that is loaded would pause requests for tens of milliseconds
        address, port = listener.getsockname()[:2]
        announce(f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/")
        uvloop.run(_serve(uvicorn.Server(config), listener, scoring.keep_fresh(), keep_moderating(background, db)))


async def _serve(server: uvicorn.Server, listener: socket.socket, *background: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(loop) for loop in (*background, close_expired(server.server_state.connections))]
    try:
        await server.serve([listener])
    finally:
        for task in tasks:
            task.cancel()


def _leave() -> None:
    raise SystemExit(0)
