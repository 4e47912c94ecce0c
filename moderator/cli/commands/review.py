import sys

import click

from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say
from moderator.errors import ModeratorError


@click.command("review")
@click.option("--by", metavar="NAME", help="Your name, kept with each label. Default: your login.")
@db_option
def command(by: str | None, db: str | None) -> None:
    """Label stored posts with one key each, the most useful first.

    \b
    moderator review --by tanaka
    """
    from moderator.api import Moderator
    from moderator.cli.sitting import Sitting
    from moderator.moderation.pipeline import Pipeline
    from moderator.store import Store

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ModeratorError("review needs a terminal; in a script, use `moderator label ID LABEL`")
    with Store.open(db) as store:
        if not store.posts.recent(1):
            raise ModeratorError(f"{store.name} holds no post: `moderator import` or `moderator crawl` brings them in")
        moderator = Moderator.load()
        sitting = Sitting(store, moderator, by)
        with progress() as report:
            Pipeline(store).score_stored(moderator.judge, report=report)
        try:
            sitting.run()
        finally:
            say(
                f"Labelled {sitting.labelled:,} posts" + (f" in batch {sitting.batch.name}" if sitting.labelled else "")
            )
