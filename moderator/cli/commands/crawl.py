"""moderator crawl"""

import click

from crawler.sources import KINDS
from moderator.cli import NOTHING_DONE, SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import progress, say, show_records
from moderator.errors import ModeratorError

_COUNTS = ("site", "new", "edited", "deleted", "relabelled", "archived", "failures")


@click.command()
@click.argument("urls", metavar="[URL]...", nargs=-1)
@click.option("--site", "name", metavar="NAME", help="The site that the posts belong to. Default: the host's name.")
@click.option("--kind", type=click.Choice(KINDS), help="What the address is, if it is not recognised.")
@click.option("--host", "hosts", metavar="HOST", multiple=True, help="Another host to follow links and redirects to.")
@click.option("--delay", metavar="SECONDS", type=click.FloatRange(0, 86400), help="Between requests. Default: 2.")
@click.option("--contact", metavar="ADDRESS", help="How the forum can reach you; it is sent with each request.")
@click.option("--reread", is_flag=True, help="Fetch held posts again too, to see every edit and deletion now.")
@click.option("--confirm-deletions", is_flag=True, help="Follow the forum even if it has deleted much of the site.")
@db_option
def command(
    urls: tuple[str, ...],
    name: str | None,
    kind: str | None,
    hosts: tuple[str, ...],
    delay: float | None,
    contact: str | None,
    reread: bool,
    confirm_deletions: bool,
    db: str | None,
) -> None:
    """Collect new posts from forums into the store.

    Give the address of a board menu, board, thread, Discourse forum, Mastodon server or feed, or none for the sites
    in config.toml. Crawl only forums that you run or have permission to crawl.

    \b
        moderator crawl https://bbs.example/tea/
    """
    from msgspec.structs import replace

    from moderator.config import Config
    from moderator.forums.collect import collect
    from moderator.forums.sites import WebSite, choose_sites, load_sites
    from moderator.store import Store

    config = Config.load()
    given = {"kind": kind, "delay": delay, "contact": contact}
    overrides = {key: value for key, value in given.items() if value is not None}
    sites = [
        replace(site, hosts=site.hosts + hosts, **overrides) if isinstance(site, WebSite) else site
        for site in choose_sites(load_sites(config), urls, name)
    ]
    if not sites:
        raise ModeratorError(f"nothing to crawl: give an address, or add [[sites]] to {config.path}")
    for site in sites:
        site.check()
    with Store.open(db) as store, progress() as report:
        summaries = collect(store, sites, reread=reread, confirm_deletions=confirm_deletions, report=report)
        send_waiting(store)
    show_records({count: getattr(summary, count) for count in _COUNTS} for summary in summaries)
    for summary in summaries:
        for message in summary.messages():
            say(message)
    if any(summary.failures for summary in summaries):
        raise click.exceptions.Exit(SOME_ROWS_FAILED if any(summary.reached for summary in summaries) else NOTHING_DONE)
