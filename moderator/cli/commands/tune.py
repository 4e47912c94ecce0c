from pathlib import Path
from typing import TYPE_CHECKING

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.labelled import output_option_check, read_labelled
from moderator.cli.options import reading_options
from moderator.cli.terminal import progress, say, show_records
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
    callback=output_option_check(".toml"),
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
    from moderator.atomic import replacing
    from moderator.classifier.recipes import load_recipe, recipe_settings
    from moderator.evaluation.plots_extra import INSTALL, has_plots
    from moderator.evaluation.tuning import recipe_file, tune

    if output is None and _DEFAULT_OUTPUT.exists():
        raise ModeratorError(f"{_DEFAULT_OUTPUT} exists: name the file to write with -o")
    output = output or _DEFAULT_OUTPUT
    recipe, start = load_recipe(name), recipe_settings(name)
    posts, failed = read_labelled(files, options)
    with progress() as show:
        tuned = tune(posts, recipe, objective, show)
    with replacing(output) as file:
        file.write(recipe_file(start, tuned).encode())

    plots = output.with_suffix(".sweeps.png") if has_plots() else None
    if plots:
        from moderator.evaluation import figures

        with replacing(plots) as file:
            file.write(figures.rendered(figures.sweeps(tuned), "png"))
    else:
        say(f"To plot the sweeps too, {INSTALL}.")
    changes = {f"{table}.{key}": value for table, values in tuned.changes.items() for key, value in values.items()}
    written = {"recipe": str(output), "plots": plots and str(plots)}
    show_records([written | {"objective": objective, "before": tuned.before, "after": tuned.after} | changes])
    say("The settings were chosen on these posts, so `after` flatters. Judge them on others, with evaluate --test.")
    if failed:
        raise click.exceptions.Exit(SOME_ROWS_FAILED)
