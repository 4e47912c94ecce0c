from pathlib import Path
from typing import TYPE_CHECKING

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import reading_options
from moderator.cli.terminal import progress, say, say_failures, show_records
from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.files import ReadOptions

_DEFAULT_OUTPUT = Path("tuned.toml")


@click.command("tune")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="FILE.toml",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"The recipe to write; its plots go beside it, in FILE.sweeps.png. Default: {_DEFAULT_OUTPUT}.",
)
@click.option("--recipe", "name", metavar="NAME", default="default", help="The recipe, or TOML file, to start from.")
@click.option(
    "--objective",
    type=click.Choice(["average-precision", "bayes-error"]),
    default="average-precision",
    help="Raise average precision (the default), or lower the minimum Bayes error as Tanaka did.",
)
@reading_options
def command(files: tuple[str, ...], output: Path | None, name: str, objective: str, options: "ReadOptions") -> None:
    """Search for a recipe's best settings on labelled posts.

    \b
    moderator tune labelled.csv --recipe graham -o mine.toml
    """
    from moderator.evaluation.from_files import tune

    if output is None and _DEFAULT_OUTPUT.exists():
        raise ModeratorError(f"{_DEFAULT_OUTPUT} exists: name the file to write with -o")
    with progress() as show:
        records, failures, notes = tune(files, output or _DEFAULT_OUTPUT, name, objective, show, **vars(options))
    say_failures(failures)
    for note in notes:
        say(note)
    show_records(records)
    say("The settings were chosen on these posts, so `after` flatters. Judge them on others, with evaluate --test.")
    if failures:
        raise click.exceptions.Exit(SOME_ROWS_FAILED)
