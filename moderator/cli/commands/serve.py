import sys

import click

from moderator.cli.options import db_option
from moderator.cli.terminal import say
from moderator.errors import ModeratorError

_EXTRA = {"fastapi", "httptools", "prometheus_client", "starlette", "uvicorn", "uvloop"}


@click.command("serve")
@click.option("--host", metavar="ADDRESS", help="Default: 127.0.0.1. Beyond loopback, set a key first.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 8080. 0 takes any free port.")
@db_option
def command(host: str | None, port: int | None, db: str | None) -> None:
    """Serve the review page and the HTTP APIs, and watch the configured sites.

    \b
    moderator serve --port 8080

    On a terminal it shows a link that signs in.
    """
    from moderator.server.settings import ServerSettings

    try:
        from moderator.server.run import serve
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        from moderator.extras import how_to_install

        raise ModeratorError(f"to serve, {how_to_install('server')}") from None
    settings = ServerSettings.load(host, port)
    serve(settings, db, lambda url: _announce(url, has_key=bool(settings.key)))


def _announce(url: str, has_key: bool) -> None:
    from moderator.server.keys import KeyFile

    keys = KeyFile()
    secret = None if has_key else keys.first_key()
    if secret is None:
        say(f"Serving on {url} (it needs a key)")
    elif sys.stderr.isatty():  # anything else may be a log
        say(f"Serving on {url}\nSign in with this link, and keep it to yourself:\n  {url}#key={secret}")
    else:
        say(f"Serving on {url} (to sign in, use the key in {keys.first_key_path})")
