from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

import click

from moderator.cli.options import db_option
from moderator.cli.terminal import progress, say, show_records
from moderator.errors import ModeratorError
from moderator.post import Label, LabelSource

if TYPE_CHECKING:
    from moderator.store import Store


def _seconds(_context: click.Context, _option: click.Parameter, value: str | None) -> float | None:
    try:
        return None if value is None else datetime.fromisoformat(value).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter("give a time such as 2027-01-31, 2027-01-31T09:00 or 2027-01-31T09:00+09:00") from None


@click.command("label")
@click.argument("id", required=False)
@click.argument("label", required=False, type=click.Choice([*map(str, Label), "none"], case_sensitive=False))
@click.option("--site", metavar="NAME", help="The post's site; with --stop-words or --undo, only this site.")
@click.option("--by", metavar="NAME", help="Your name (default: your login); with --undo, only this author's labels.")
@click.option("--stop-words", is_flag=True, help="Mark the posts that hold an always-harmful term.")
@click.option("--undo", is_flag=True, help="Withdraw the labels that --by, --site, --since and --batch choose.")
@click.option("--since", metavar="TIME", callback=_seconds, help="With --undo, only labels given from this time on.")
@click.option("--batch", metavar="NAME", help="With --undo, only the labels of this import or sitting.")
@click.option("--dry-run", is_flag=True, help="With --stop-words or --undo, show what would change.")
@click.option("--history", is_flag=True, help="Show every label of the post ID; with no ID, list the batches.")
@db_option
def command(
    id: str | None,
    label: str | None,
    site: str | None,
    by: str | None,
    stop_words: bool,
    undo: bool,
    since: float | None,
    batch: str | None,
    dry_run: bool,
    history: bool,
    db: str | None,
) -> None:
    """Label a stored post, label by stop words, or withdraw labels.

    \b
    moderator label 1042 harmful
    moderator label --stop-words --dry-run
    moderator label --undo --by tanaka --since 2027-01-31
    """
    from moderator.store import Store

    if [label is not None, stop_words, undo, history].count(True) != 1 or (id is not None and (stop_words or undo)):
        raise click.UsageError("give one of: ID LABEL, --stop-words, --undo, --history")
    if not undo and (since is not None or batch is not None):
        raise click.UsageError("--since and --batch go with --undo")
    if dry_run and not (stop_words or undo):
        raise click.UsageError("--dry-run goes with --stop-words or --undo")
    if undo and (by, site, since, batch) == (None,) * 4:
        raise click.UsageError("say which labels to withdraw with --by, --site, --since or --batch")
    with Store.open(db) as store:
        if site is not None and not store.posts.has_site(site):
            raise ModeratorError(f"no site {site!r} in {store.name}")
        if stop_words:
            _by_stop_words(store, site, dry_run)
        elif undo:
            entries = store.labels.standing(labeller=by, site=site, since=since, batch=batch)
            if not dry_run:
                store.labels.withdraw(entries)
            counts = {"would_withdraw" if dry_run else "withdrawn": len(entries), "posts": len(set(entries.values()))}
            show_records([counts])
        elif id is not None and label is not None:
            _label_one(store, id, site, None if label == "none" else Label(label), by)
        else:
            _show_history(store, id, site)


def _label_one(store: "Store", id: str, site: str | None, label: Label | None, by: str | None) -> None:
    from moderator.store import Batch

    with store.db.transaction():
        post = store.posts.find(id, site)
        store.labels.give(Batch.start(LabelSource.MODERATOR, by), {post.number: label})
    show_records([{"site": post.site, "id": post.id, "label": label, "was": post.label}])


def _by_stop_words(store: "Store", site: str | None, dry_run: bool) -> None:
    from moderator.moderation.labelling import label_by_stop_words

    totals: Counter[str] = Counter()

    def records() -> Iterator[dict[str, object]]:
        with progress() as report:
            for post, terms in label_by_stop_words(store, site=site, dry_run=dry_run, report=report):
                change = "mark" if terms else "withdraw"
                totals[change] += 1
                yield {"site": post.site, "id": post.id, "change": change, "terms": " ".join(terms), "text": post.text}

    if dry_run:
        show_records(records())
        say(f"Would mark {totals['mark']:,} posts as harmful, and withdraw {totals['withdraw']:,} marks")
    else:
        for _ in records():
            pass
        show_records([{"marked": totals["mark"], "withdrawn": totals["withdraw"]}])


def _show_history(store: "Store", id: str | None, site: str | None) -> None:
    def local(time: float | None) -> str | None:
        return None if time is None else datetime.fromtimestamp(int(time)).astimezone().isoformat()

    if id is None:
        show_records(
            {"batch": batch.name, "source": batch.source, "author": batch.labeller, "time": local(time), "labels": size}
            for batch, time, size in store.labels.batches()
        )
        return
    number = store.posts.find(id, site).number
    show_records(
        entry._asdict() | {"time": local(entry.time), "withdrawn": local(entry.withdrawn)}
        for entry in store.labels.history([number]).get(number, ())
    )
