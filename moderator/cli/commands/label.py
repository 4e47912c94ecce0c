from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from moderator.cli.options import db_option
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import progress, say, show_records
from moderator.cli.times import local_time, parse_time
from moderator.errors import ModeratorError
from moderator.post import Label, LabelSource, taught_text

if TYPE_CHECKING:
    from moderator.store import Annotation, Store, StoredPost


def _numbers(_context: click.Context, _option: click.Parameter, value: str | None) -> set[int] | None:
    try:
        return None if value is None else set(map(int, value.split(",")))
    except ValueError:
        raise click.BadParameter("give numbers with commas between, as `label ID --history` shows them") from None


@click.command("label")
@click.argument("id", required=False)
@click.argument("label", required=False, type=click.Choice([*map(str, Label), "none"], case_sensitive=False))
@click.option(
    "--category",
    "--categories",
    "categories",
    metavar="NAME",
    multiple=True,
    help="What is harmful about the post, such as spam. Repeat it, or use commas, for several.",
)
@click.option("--flood", is_flag=True, help="Judge the whole flood that the post is part of. Only this post teaches.")
@click.option("--policy", metavar="NAME", help="The policy that you judged the post under. Default: its board's.")
@click.option("--site", metavar="NAME", help="The post's site; with --stop-words or --undo, only this site.")
@click.option("--by", metavar="NAME", help="Your name (default: your login); with --undo, only this author's labels.")
@click.option("--stop-words", is_flag=True, help="Mark the posts that hold an always-harmful term.")
@click.option("--undo", is_flag=True, help="Withdraw the labels that the options here choose.")
@click.option("--since", metavar="TIME", callback=parse_time, help="With --undo, only labels given from this time on.")
@click.option("--batch", metavar="NAME", help="With --undo, only the labels of this import or session.")
@click.option("--entries", metavar="N,N", callback=_numbers, help="With --undo, only these entries of the history.")
@click.option("--suspect", metavar="NAME", help="With --undo, only the labels that a refused night suspects.")
@click.option("--dry-run", is_flag=True, help="With --stop-words or --undo, show what would change.")
@click.option("--history", is_flag=True, help="Show every label of the post ID; with no ID, list the batches.")
@db_option
def command(
    id: str | None,
    label: str | None,
    categories: tuple[str, ...],
    flood: bool,
    policy: str | None,
    site: str | None,
    by: str | None,
    stop_words: bool,
    undo: bool,
    since: float | None,
    batch: str | None,
    entries: set[int] | None,
    suspect: str | None,
    dry_run: bool,
    history: bool,
    db: str | None,
) -> None:
    """Label a stored post, label by stop words, or withdraw labels.

    \b
    moderator label 1042 harmful --category spam
    moderator label --stop-words --dry-run
    moderator label --undo --by tanaka --since 2027-01-31
    """
    from moderator.store import Annotation, Store

    if [label is not None, stop_words, undo, history].count(True) != 1 or (id is not None and (stop_words or undo)):
        raise click.UsageError("give one of: ID LABEL, --stop-words, --undo, --history")
    if not undo and (since, batch, entries, suspect) != (None,) * 4:
        raise click.UsageError("--since, --batch, --entries and --suspect go with --undo")
    if label is None and (categories or policy is not None):
        raise click.UsageError("--category and --policy go with ID LABEL")
    if flood and label in (None, "none"):
        raise click.UsageError("--flood goes with ID and harmful, harmless or unsure")
    if dry_run and not (stop_words or undo):
        raise click.UsageError("--dry-run goes with --stop-words or --undo")
    if undo and (by, site, since, batch, entries, suspect) == (None,) * 6:
        raise click.UsageError("say which labels to withdraw with --by, --site, --since, --batch or --entries")
    with Store.open(db) as store:
        if site is not None and label is None:  # a table's post can be labelled before any is stored
            store.posts.check_site(site)
        if stop_words:
            _by_stop_words(store, site, dry_run)
        elif undo:
            if suspect is not None:
                from moderator.nightly.runs import suspect_entries

                named = set(suspect_entries(suspect, store.name))
                entries = named if entries is None else named & entries
            chosen = store.labels.standing(labeller=by, site=site, since=since, batch=batch)
            _withdraw(store, chosen if entries is None else {n: chosen[n] for n in entries & chosen.keys()}, dry_run)
        elif id is not None and label is not None:
            names = tuple(name for given in categories for name in given.replace(",", " ").split())
            _label_one(store, id, site, Annotation(None if label == "none" else Label(label), names), policy, by, flood)
        else:
            _show_history(store, id, site)


def _withdraw(store: "Store", entries: dict[int, int], dry_run: bool) -> None:
    from moderator.moderation.pipeline import Pipeline

    if not dry_run:
        Pipeline(store).withdraw(entries)
        send_waiting(store)
    show_records([{"would_withdraw" if dry_run else "withdrawn": len(entries), "posts": len(set(entries.values()))}])


def _found_or_copied(store: "Store", id: str, site: str | None) -> "StoredPost":
    from moderator.store.posts import UnknownPostError

    try:
        return store.posts.find(id, site)
    except UnknownPostError:
        from moderator.forums.table_search import copy_matches

        for fault in copy_matches(store, id, site, ids_only=True):
            say(f"moderator: note: {fault}")
        if site is not None:
            store.posts.check_site(site)
        return store.posts.find(id, site)


def _label_one(
    store: "Store", id: str, site: str | None, given: "Annotation", policy: str | None, by: str | None, flood: bool
) -> None:
    from moderator.moderation.pipeline import Pipeline
    from moderator.store import Batch

    pipeline, post = Pipeline(store), _found_or_copied(store, id, site)
    if policy is not None:
        pipeline.settings.scoring.checked_policy(policy)
    batch = Batch.start(LabelSource.MODERATOR, by)
    named: dict[str, object] = {"categories": " ".join(given.categories)} if given.categories else {}
    if not flood:
        pipeline.label(batch, {post.number: given}, policy=policy)
    elif post.flood is None:
        raise ModeratorError(f"the post {id[:80]!r} is not part of a flood")
    else:
        entries = pipeline.label_flood(batch, post.number, given, policy=policy)
        named |= {"posts": len(entries), "entry": entries.get(post.number)}
    show_records([{"site": post.site, "id": post.id, "label": given.label, **named, "was": post.label}])
    send_waiting(store)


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
    if id is None:
        show_records(
            {
                "batch": batch.name,
                "source": batch.source,
                "author": batch.labeller,
                "time": local_time(time),
                "labels": size,
            }
            for batch, time, size in store.labels.batches()
        )
        return
    number = store.posts.find(id, site).number
    show_records(
        {
            "entry": entry.number,
            "label": entry.label,
            "categories": " ".join(entry.categories) or None,
            "source": entry.source,
            "author": entry.labeller,
            "time": local_time(entry.time),
            "batch": entry.batch,
            "withdrawn": local_time(entry.withdrawn),
            "text": None if entry.text is None else taught_text(entry.text, entry.title),
        }
        for entry in store.labels.history([number]).get(number, ())
    )
    for earlier in store.edits.earlier([number]).get(number, ()):
        wording = " / ".join(filter(None, [earlier.name, earlier.title, earlier.text]))
        say(f"Before an edit at {local_time(earlier.replaced)} ({earlier.verdict or 'not scored'}): {wording}")
