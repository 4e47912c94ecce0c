from typing import TYPE_CHECKING

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import say, show_records
from moderator.cli.times import local_time, parse_time

if TYPE_CHECKING:
    from moderator.store.actions import LoggedAction


@click.command("actions")
@click.argument("id", required=False)
@click.option("--site", metavar="NAME", help="Only this site's; with ID, the post's site.")
@click.option("--since", metavar="TIME", callback=parse_time, help="Only those from this time on.")
@click.option("--until", metavar="TIME", callback=parse_time, help="Only those before this time.")
@click.option("--limit", metavar="N", type=click.IntRange(0), default=100, help="Show at most N. Default: 100; 0: all.")
@click.option("--send", is_flag=True, help="First send the actions and alerts that are waiting. Exits 1 if it cannot.")
@db_option
def command(
    id: str | None, site: str | None, since: float | None, until: float | None, limit: int, send: bool, db: str | None
) -> None:
    """Show what was hidden, held and restored on forums, or would have been; latest first.

    \b
    moderator actions --site my-forum --since 2027-01-31
    moderator actions 1042
    """
    from moderator.store import Store

    with Store.open(db) as store:
        if site is not None:
            store.posts.check_site(site)
        all_sent = not send or send_waiting(store)
        post = None if id is None else store.posts.find(id, site).number
        logged = store.actions.log(limit + 1 if limit else None, site=site, since=since, until=until, post=post)
    show_records(map(action_record, logged[: limit or None]))
    if not logged or 0 < limit < len(logged):
        say("There are more: --limit 0 shows all" if logged else "No actions")
    if not all_sent:
        raise SystemExit(SOME_ROWS_FAILED)


def action_record(action: "LoggedAction") -> dict[str, object]:
    return {
        "time": local_time(action.time),
        "site": action.site,
        "id": action.id,
        "action": action.action,
        "status": action.status + (f": {action.error}" if action.error else ""),
        "by": action.moderator or action.cause,
        "reason": action.reason,
    }
