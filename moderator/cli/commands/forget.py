import click

from moderator.cli import NOTHING_DONE, SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say


@click.command("forget")
@click.argument("ids", nargs=-1, required=True)
@click.option("--site", metavar="NAME", help="The posts' site, if several have such an id.")
@db_option
def command(ids: tuple[str, ...], site: str | None, db: str | None) -> None:
    """Erase posts for good: their text, labels and counts. An id that is not stored yet is kept from arriving.

    \b
    moderator forget 1042 --site my-forum
    """
    from moderator.moderation.labelling import forget
    from moderator.store import Store, UnknownPostError

    with Store.open(db) as store, progress() as report:
        stored, absent = [], []
        for id in dict.fromkeys(ids):
            try:
                stored.append((store.posts.find(id, site).site, id))
            except UnknownPostError:
                absent.append(id)
        # A misspelt site must not pass for an erasure.
        if site is not None and absent and any(store.posts.texts(other, absent) for other in store.posts.sites()):
            store.posts.check_site(site)
        # With no --site, an id that is not stored is taken to be of the same site as the others, or of the only one.
        sites = [site] if site is not None else sorted({name for name, _ in stored}) or store.posts.sites()
        blocked = [(sites[0], id) for id in absent] if len(sites) == 1 else []
        forget(store, stored + blocked, report)
    for name, id in stored:
        say(f"Forgot post {id} of {name}")
    for name, id in blocked:
        say(f"Post {id} of {name} is not stored, and now never will be")
    if absent and not blocked:
        say(f"moderator: not stored: {', '.join(absent)}. To keep them from arriving, give their site with --site")
        raise SystemExit(SOME_ROWS_FAILED if stored else NOTHING_DONE)
