import sys

import click

from moderator.categories import checked_category
from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say
from moderator.errors import ModeratorError


@click.command("review")
@click.option("--by", metavar="NAME", help="Your name, kept with each label. Default: your login.")
@click.option("--site", metavar="NAME", help="Only this site's posts.")
@click.option("--board", metavar="NAME", help="Only this board's posts.")
@click.option("--category", metavar="NAME", help="Only the posts flagged for this category.")
@db_option
def command(by: str | None, site: str | None, board: str | None, category: str | None, db: str | None) -> None:
    """Label stored posts with one key each, the most urgent first.

    \b
    moderator review --by tanaka
    """
    from moderator.api import Moderator
    from moderator.cli.review_session import ReviewSession
    from moderator.moderation.pipeline import Pipeline
    from moderator.store import QueueFilter, Store

    only = QueueFilter(site, board, category and checked_category(category))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ModeratorError("review needs a terminal; in a script, use `moderator label ID LABEL`")
    with Store.open(db) as store:
        if not store.posts.recent(1):
            raise ModeratorError(f"{store.name} holds no post: `moderator import` or `moderator crawl` brings them in")
        if site is not None:
            store.posts.check_site(site)
        moderator = Moderator.load()
        session = ReviewSession(store, moderator, by, only)
        with progress() as report:
            Pipeline(store).score_stored(moderator.judge, report=report)
        try:
            session.run()
        finally:
            say(
                f"Labelled {session.labelled:,} posts" + (f" in batch {session.batch.name}" if session.labelled else "")
            )
