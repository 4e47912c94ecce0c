import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import say, show_records
from moderator.cli.times import parse_time


@click.command("restore")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--site", metavar="NAME", help="The posts' site; with --since, only this site.")
@click.option(
    "--since", metavar="TIME", callback=parse_time, help="All that was hidden automatically from this time on."
)
@click.option(
    "--until", metavar="TIME", callback=parse_time, help="With --since, only what was hidden before this time."
)
@click.option("--by", metavar="NAME", help="Your name, for the log. Default: your login.")
@click.option("--dry-run", is_flag=True, help="List the posts, and change nothing.")
@db_option
def command(
    ids: tuple[str, ...],
    site: str | None,
    since: float | None,
    until: float | None,
    by: str | None,
    dry_run: bool,
    db: str | None,
) -> None:
    """Bring back posts that were hidden or held. It gives them no label.

    \b
    moderator restore 1042
    moderator restore --since 2027-01-31T09:00 --until 2027-01-31T12:00 --dry-run
    """
    from moderator.cli.commands.actions import action_record
    from moderator.moderation.pipeline import Pipeline
    from moderator.store import Store
    from moderator.store.records import person

    if bool(ids) == (since is not None) or (ids and until is not None):
        raise click.UsageError("give either ids, or --since with any --until")
    with Store.open(db) as store:
        if site is not None:
            store.posts.check_site(site)
        pipeline = Pipeline(store)
        numbers = [store.posts.find(id, site).number for id in ids] or pipeline.hidden_between(since, until, site)
        if dry_run:
            concealed = [action for action in store.actions.latest(numbers).values() if action.action.conceals]
            show_records(map(action_record, concealed))
            say(f"Posts that would be restored: {len(concealed):,}")
            return
        restored = pipeline.restore(numbers, person(by))
        all_sent = send_waiting(store)
    show_records([{"restored": len(restored), "not_hidden": len(set(numbers)) - len(restored)}])
    if not all_sent:
        raise SystemExit(SOME_ROWS_FAILED)
