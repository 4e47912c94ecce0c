import click

from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say


@click.command("forget")
@click.argument("ids", nargs=-1, required=True)
@click.option("--site", metavar="NAME", help="The posts' site, if several have such an id.")
@db_option
def command(ids: tuple[str, ...], site: str | None, db: str | None) -> None:
    """Erase posts for good: their text, labels and counts.

    \b
    moderator forget 1042 --site my-forum
    """
    from moderator.moderation.labelling import forget
    from moderator.store import Store

    with Store.open(db) as store, progress() as report:
        # Naming a forgotten post again finishes a command that was killed.
        posts = [store.posts.find(id, site) for id in ids if site is None or not store.posts.was_forgotten(site, id)]
        forget(store, posts, report)
    for post in posts:
        say(f"Forgot post {post.id} of {post.site}")
