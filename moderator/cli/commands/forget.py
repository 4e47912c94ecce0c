import click

from moderator.cli import NOTHING_DONE, SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say
from moderator.errors import ModeratorError


@click.command("forget")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--author", metavar="ID", help="Every stored post of this member, by the forum's id for them.")
@click.option(
    "--expired", is_flag=True, help="The unlabelled posts that are older than [expiry] in config.toml allows."
)
@click.option("--site", metavar="NAME", help="The posts' site, if several have such an id or author.")
@db_option
def command(ids: tuple[str, ...], author: str | None, expired: bool, site: str | None, db: str | None) -> None:
    """Erase posts for good: their text, labels, actions and counts. An id that is not stored yet is kept from arriving.

    \b
    moderator forget 1042 --site my-forum
    moderator forget --author 77 --site my-forum
    """
    if [bool(ids), author is not None, expired].count(True) != 1 or (expired and site is not None):
        raise click.UsageError("give one of: ids, --author, or --expired, which takes no --site")
    if author is not None:
        _forget_author(author, site, db)
    elif expired:
        _expire(db)
    else:
        _forget_posts(ids, site, db)


def _forget_author(author: str, site: str | None, db: str | None) -> None:
    from moderator.moderation.labelling import forget
    from moderator.post import member_id
    from moderator.store import Store

    if member_id(author) is None:
        raise ModeratorError(f"{author!r} stands for every guest, not for a member: give the ids of the posts")
    with Store.open(db) as store, progress() as report:
        if site is not None:
            store.posts.check_site(site)
        posts = [post for post in store.authors.posts(author) if site in (None, post[0])]
        if len(sites := sorted({name for name, _ in posts})) > 1:
            raise ModeratorError(
                f"the author {author!r} is ambiguous: choose one of the sites {', '.join(sites)} with --site"
            )
        forget(store, posts, report)  # with no posts too, as a killed run may have left their counts
    if not posts:
        raise ModeratorError(f"no stored post is by the author {author!r}")
    say(f"Forgot {len(posts):,} post{'s' * (len(posts) > 1)} by the author {author} of {sites[0]}")


def _expire(db: str | None) -> None:
    from moderator.config import Config
    from moderator.moderation.settings import ModerationSettings
    from moderator.store import Store
    from moderator.store.expiry import expire

    config = Config.load()
    if (days := ModerationSettings.of(config).expiry.days) is None:
        raise ModeratorError(f"nothing expires until {config.path} has `days` under [expiry]")
    with Store.open(db) as store:
        say(f"Posts that expired: {expire(store, days):,}")


def _forget_posts(ids: tuple[str, ...], site: str | None, db: str | None) -> None:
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
