"""Trying a site and its actions, for `moderator check`. Nothing is stored, and nothing changes on the forum."""

from contextlib import closing, suppress

from crawler.records import Event, Problem
from crawler.run import crawl
from crawler.web import Limits
from moderator.errors import ModeratorError
from moderator.forums.collect import crawl_target
from moderator.forums.outbox import connector_for
from moderator.forums.sites import Site, WebSite
from moderator.forums.table_rows import open_table
from moderator.forums.table_site import TableSite
from moderator.moderation.settings import ActionSettings


class _SeenEnoughError(Exception):
    """Ends a crawl early."""


def check_site(site: Site) -> str:
    """Says what was read. If nothing could be, it raises the cause."""
    return _check_web_site(site) if isinstance(site, WebSite) else _check_table(site)


def _check_web_site(site: WebSite) -> str:
    posts, notes = 0, []

    def look(event: Event) -> None:
        nonlocal posts
        if isinstance(event, Problem):
            notes.append(f"{event.address}: {event.reason}")
            if event.failed:
                raise ModeratorError(notes[-1])
        elif posts := len(event.posts):
            raise _SeenEnoughError

    with suppress(_SeenEnoughError):
        crawl([crawl_target(site, lambda _: None, look)], Limits())
    return "; ".join([f"posts read: {posts:,}", *notes])


def _check_table(site: TableSite) -> str:
    with open_table(site) as reader:
        block, warnings = next(reader.blocks(), None), reader.layout.warnings()
    if block is None:
        return "its table has no posts yet"
    rows = block.parse()
    if rows.errors:
        raise ModeratorError(
            f"{len(rows.errors):,} of {len(rows.posts):,} rows fail: {next(iter(rows.errors.values()))}"
        )
    return "; ".join([f"posts read: {len(rows.posts):,}", *warnings])


def check_actions(settings: ActionSettings) -> str:
    state = "enabled" if settings.enabled else "only watching"
    if (connector := connector_for(settings)) is None:
        return f"{state}; nothing is sent, so the forum must read our replies or its table of verdicts"
    with closing(connector):
        connector.check()
    return f"{state}; the forum answers"
