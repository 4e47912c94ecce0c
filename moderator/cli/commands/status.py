import click

from moderator.cli import NOTHING_DONE, OLD_MODEL_KEPT
from moderator.cli.options import db_option
from moderator.cli.terminal import say, show_records


@click.command("status")
@click.option("--runs", metavar="N", type=click.IntRange(1), help="Show the whole records of the last N runs instead.")
@db_option
def command(runs: int | None, db: str | None) -> None:
    """Show the store and model in use, what is waiting, and how the last nights went.

    Exits 3 if the last night was refused, and 2 if it failed.

    \b
    moderator status
    """
    from moderator.classifier.model_file import load_model
    from moderator.config import current_model_path, home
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
        "categories": " ".join(load_model(current_model_path())[0].category_names) or None,
        "pinned": registry.is_pinned(),
    }
    record["last_good_night"] = next((run.summary()["started"] for run in past if run.decision in GOOD), None)
    record["last_run"] = None
    if past:
        summary = past[0].summary()
        record["last_run"] = summary["started"]
        record |= {name: summary[name] for name in ("decision", "reasons", "suspects", "notes", "seconds")}
    show_records([record])
    if card and not record["categories"]:
        say(_how_to_gain_categories(registry.is_on_bundled(card), registry.is_pinned()))
    if past and past[0].decision in ("refused", "failed"):
        raise click.exceptions.Exit(OLD_MODEL_KEPT if past[0].decision == "refused" else NOTHING_DONE)


def _how_to_gain_categories(is_on_bundled: bool, is_pinned: bool) -> str:
    from moderator.config import Config
    from moderator.nightly.retrain import RetrainSettings

    settings = Config.load().get("retrain", RetrainSettings, RetrainSettings())
    steps = []
    if settings.from_scratch or settings.recipe not in (None, "default"):  # or later nights would train the old way
        steps.append("remove `recipe` and `from_scratch` from [retrain] in config.toml")
    if is_pinned:
        steps.append("run `moderator models unpin`")
    steps.append(
        "run `moderator retrain`" if is_on_bundled else "run `moderator retrain --recipe default --on-bundled`"
    )
    return f"The model in use lacks categories. To build on the bundled model, which has them, {', then '.join(steps)}."
