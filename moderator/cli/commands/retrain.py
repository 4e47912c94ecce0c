from typing import TYPE_CHECKING

import click

from moderator.cli import OLD_MODEL_KEPT, SOME_ROWS_FAILED
from moderator.cli.options import db_option
from moderator.cli.sending import alert_about_night, alerting_on_failure
from moderator.cli.terminal import progress, say, show_records

if TYPE_CHECKING:
    from moderator.nightly.runs import Run


@click.command("retrain")
@click.option("--recipe", metavar="NAME", help="A recipe's name or TOML file. Default: the one in use.")
@click.option(
    "--from-scratch/--on-bundled", default=None, help="Whether to build on the bundled model. Default: as last time."
)
@click.option("--force", is_flag=True, help="Train even if nothing is new, and promote a model that fails its checks.")
@click.option("--scheduler", metavar="ADDRESS", help="Count on this Dask cluster.")
@db_option
def command(recipe: str | None, from_scratch: bool | None, force: bool, scheduler: str | None, db: str | None) -> None:
    """Train on the store's labels, and use the new model if it is no worse. Exits 3 if the old one stays.

    \b
    moderator retrain
    """
    from moderator.nightly.retrain import Request, retrain

    with progress() as report, alerting_on_failure():
        run = retrain(db, Request(recipe, from_scratch, force, scheduler), report)
    if run.decision == "refused":
        alert_about_night(f"The new model was refused, and the old one stays: {' '.join(run.reasons)}")
    show_records([run.summary() | run.counts | run.figures])
    for note in run.notes:
        say(f"Note: {note}")
    say(_outcome(run))
    if run.decision in ("refused", "held"):
        raise click.exceptions.Exit(OLD_MODEL_KEPT)
    if run.counts.get("failed_sites"):
        raise click.exceptions.Exit(SOME_ROWS_FAILED)


def _outcome(run: "Run") -> str:
    if run.decision == "unchanged":
        return "Nothing new: the model in use stays."
    reasons = [f"  {reason}" for reason in run.reasons]
    if run.decision != "refused":
        outcome = f"Model {run.model} is now in use."
        if run.decision == "held":
            outcome = f"Model {run.model} is kept, but another is pinned: see `moderator models unpin`."
        return "\n".join([outcome, *(["It was forced, although:", *reasons] if reasons else [])])
    lines = ["The new model is refused, and the old one stays:", *reasons]
    for suspect in run.suspects:
        labels = f"batch {suspect.batch}" if suspect.batch else "single labels"
        lines += [
            f"Suspect: {labels} by {suspect.author}, {suspect.contrary:,} of {suspect.labels:,} new labels.",
            f"  {suspect.undo}",
        ]
    return "\n".join([*lines, "If the change is meant, run the same command with --force."])
