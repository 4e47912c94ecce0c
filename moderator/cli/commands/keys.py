import click

from moderator.cli.terminal import say, show_records
from moderator.server.keys import KeyFile, Role


@click.group("keys")
def command() -> None:
    """Add, list and revoke the server's keys.

    \b
    moderator keys add hanako
    moderator keys add blog --role forum
    moderator keys revoke hanako

    A running server follows at once.
    """


@command.command("add")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["moderator", "forum"]),
    default="moderator",
    show_default=True,
    help="A moderator reviews posts. A forum's software can score, queue and label them, but cannot read them.",
)
@click.option("--site", metavar="NAME", help="The only site that a forum's key may act for. Default: the key's name.")
@click.option("--all-sites", is_flag=True, help="Let a forum's key act for every site.")
def add(name: str, role: Role, site: str | None, all_sites: bool) -> None:
    """Make a key, and print it once: only its hash is kept."""
    from moderator.store.records import encode_name

    if site is not None and (all_sites or role != "forum"):
        raise click.UsageError("--site goes with --role forum, and not with --all-sites")
    if role == "forum" and not all_sites:
        site = name if site is None else site
        encode_name(site, "a site")
    keys = KeyFile()
    was_open = not keys.has_named_keys
    click.echo(keys.add(name, role, site))
    sites = f"the site {site!r} alone" if site else "every site"
    say(f"This is {name}'s {role} key, for {sites}. It cannot be shown again.")
    if was_open:
        say("From now on, scoring needs a key too.")


@command.command("list")
def list_() -> None:
    """List the keys' names, roles and sites."""
    from datetime import datetime

    def shown(time: float | None) -> str | None:
        return None if time is None else datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds")

    show_records(
        {
            "name": key.name,
            "role": key.role,
            "site": key.site,
            "created": shown(key.created),
            "revoked": shown(key.revoked),
        }
        for key in KeyFile().by_digest().values()
    )


@command.command("revoke")
@click.argument("name")
def revoke(name: str) -> None:
    """End a key. The labels given with it stay."""
    KeyFile().revoke(name)
    say(f"Revoked {name}'s key.")
