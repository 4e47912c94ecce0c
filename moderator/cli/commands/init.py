import os

import click

from moderator.cli.terminal import say
from moderator.config import config_path
from moderator.errors import ModeratorError
from moderator.resources import CONFIG_TEMPLATE


@click.command("init")
def command() -> None:
    """Write a commented config.toml in the home folder, readable by you alone.

    \b
    moderator init

    One that is there already is left as it is.
    """
    path = config_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(CONFIG_TEMPLATE.read_bytes())
    except FileExistsError:
        raise ModeratorError(f"{path} is there already; for the commented settings, see {CONFIG_TEMPLATE}") from None
    say(f"Wrote {path}. Edit it, then run `moderator check`.")
