import click

from moderator.cli.options import db_option
from moderator.cli.terminal import show_records


@click.command("status")
@click.option("--runs", metavar="N", type=click.IntRange(1), help="Show the whole records of the last N runs instead.")
@db_option
def command(runs: int | None, db: str | None) -> None:
    """Show the store and model in use, what is waiting, and how the last nights went.

    \b
    moderator status
    """
    from moderator.config import home
    from moderator.nightly import registry
    from moderator.nightly.runs import GOOD, read_runs, recent_runs
    from moderator.store import Store

    if runs:
        for record in recent_runs(runs):
            show_records([record])
        return
    with Store.open(db) as store, store.db.snapshot():
        record = {"home": str(home()), "store": store.name, "posts": store.posts.count()}
        record["backlog"] = store.dictionary.backlog().size
    card, past = registry.current_card(), read_runs()
    record |= {
        "model": registry.current(),
        "recipe": card.recipe if card else "default",
        "pinned": registry.is_pinned(),
    }
    record["last_good_night"] = next((run.summary()["started"] for run in past if run.decision in GOOD), None)
    record["last_run"] = None
    if past:
        summary = past[0].summary()
        record["last_run"] = summary["started"]
        record |= {name: summary[name] for name in ("decision", "reasons", "suspects", "notes", "seconds")}
    show_records([record])
