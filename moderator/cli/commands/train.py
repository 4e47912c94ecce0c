from pathlib import Path
from typing import TYPE_CHECKING

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.options import reading_options
from moderator.cli.terminal import progress, say, say_failures, show_records
from moderator.post import Label

if TYPE_CHECKING:
    from moderator.files import ReadOptions


@click.command("train")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="MODEL",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file to write.",
)
@click.option("--force", is_flag=True, help="Replace a file that is not a model.")
@click.option("--recipe", metavar="NAME", default="default", help="A recipe's name or TOML file. Default: default.")
@click.option("--from-scratch", is_flag=True, help="Do not build on the bundled model.")
@click.option(
    "--background", metavar="FILE", multiple=True, help="Unlabelled posts of the forum, to keep their verdicts."
)
@click.option("--label", type=click.Choice([label.value for label in Label]), help="The label of rows that have none.")
@click.option("--policy", metavar="NAME", help="The policy that the posts were labelled under.")
@click.option("--random-sample", is_flag=True, help="The posts were drawn at random, so they may set the thresholds.")
@click.option("--scheduler", metavar="ADDRESS", help="Count on this Dask cluster.")
@reading_options
def command(
    files: tuple[str, ...],
    output: Path,
    force: bool,
    recipe: str,
    from_scratch: bool,
    background: tuple[str, ...],
    label: str | None,
    policy: str | None,
    random_sample: bool,
    scheduler: str | None,
    options: "ReadOptions",
) -> None:
    """Train a model file on labelled posts, with no store.

    \b
    moderator train labelled.csv -o forum.model
    """
    from moderator.training.from_files import train

    with progress() as show:
        summary, failures = train(
            files,
            output,
            recipe=recipe,
            from_scratch=from_scratch,
            background=background,
            label=label,
            policy=policy,
            random_sample=random_sample,
            force=force,
            scheduler=scheduler,
            progress=show,
            **vars(options),
        )
    say_failures(failures)
    show_records([summary])
    if summary["losses"]:
        say(
            "\n  ".join(
                [
                    "Warning: this model is worse than the bundled one, and `retrain` would refuse it:",
                    *summary["losses"],
                ]
            )
        )
    if failures:
        raise click.exceptions.Exit(SOME_ROWS_FAILED)
