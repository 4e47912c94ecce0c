import click

from moderator.cli.options import db_option
from moderator.cli.terminal import say
from moderator.errors import ModeratorError

_EXTRA = {"fastapi", "prometheus_client", "starlette", "uvicorn", "uvloop"}


@click.command("serve")
@click.option("--host", metavar="ADDRESS", help="Default: 127.0.0.1. Beyond loopback, MODERATOR_KEY must be set.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 8080. 0 takes any free port.")
@db_option
def command(host: str | None, port: int | None, db: str | None) -> None:
    """Serve the review page, the HTTP API and Perspective's API.

    \b
    moderator serve --port 8080
    """
    from moderator.server.settings import ServerSettings

    try:
        from moderator.server.run import serve
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        raise ModeratorError('serve needs the server extra: run `pip install ".[server]"` in the checkout') from None
    settings = ServerSettings.load(host, port)
    serve(settings, db, lambda url: say(f"Serving on {url}" + (" (it needs the key)" if settings.key else "")))
