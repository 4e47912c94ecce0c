import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import reading_options
from moderator.cli.terminal import progress, say, say_failures, show_records

if TYPE_CHECKING:
    from moderator.files import ReadOptions


@click.command("evaluate")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--model", metavar="FILE", help="The model to judge. Default: the current one.")
@click.option("--policy", "policies", metavar="NAME", multiple=True, help="Judge under this policy. Repeat to compare.")
@click.option(
    "--recipe",
    "recipes",
    metavar="NAME",
    multiple=True,
    help="Train this recipe (a name or a TOML file) and cross-validate it. Repeat to compare several.",
)
@click.option("--test", metavar="FILE", multiple=True, help="With --recipe: train on all of FILE..., judge on this.")
@click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a page with figures, thresholds and the worst mistakes.",
)
@click.option(
    "--base-rate", metavar="SHARE", type=float, help="For the report: how much of your forum is harmful, such as 0.02."
)
@reading_options
def command(
    files: tuple[str, ...],
    model: str | None,
    policies: tuple[str, ...],
    recipes: tuple[str, ...],
    test: tuple[str, ...],
    report: Path | None,
    base_rate: float | None,
    options: "ReadOptions",
) -> None:
    """Measure a model on labelled posts, or compare recipes.

    \b
    moderator evaluate labelled.csv --report report.html
    moderator evaluate labelled.csv --recipe default --recipe paper
    """
    from moderator.evaluation.from_files import evaluate

    with progress() as show:
        records, failures, notes = evaluate(
            files,
            model=model,
            policies=policies,
            recipes=recipes,
            test=test,
            report=report,
            base_rate=base_rate,
            progress=show,
            **vars(options),
        )
    say_failures(failures)
    for note in notes:
        say(note)
    _show(records)
    if report:
        say(f"Wrote {report}")
    if failures or any(record["left_out"]["unreadable"] for record in records):
        raise click.exceptions.Exit(SOME_ROWS_FAILED)


def _show(records: list[dict[str, Any]]) -> None:
    from moderator.evaluation.measures import BAYES_NOTE, summary_table

    if not sys.stdout.isatty():
        show_records(records)
        return
    names = [record["name"] for record in records]
    show_records({"": title} | dict(zip(names, cells, strict=True)) for title, cells in summary_table(records).items())
    say(f"In brackets: 95% bootstrap intervals. Unlike the other measures, {BAYES_NOTE}.")
