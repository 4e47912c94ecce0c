import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from moderator.cli import SOME_ROWS_FAILED
from moderator.cli.labelled import output_option_check, read_labelled
from moderator.cli.options import reading_options
from moderator.cli.terminal import progress, say, show_records
from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.files import ReadOptions


@click.command("evaluate")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--model", metavar="FILE", help="The model to judge. Default: the current one.")
@click.option(
    "--recipe",
    "names",
    metavar="NAME",
    multiple=True,
    help="Train this recipe (a name or a TOML file) and cross-validate it. Repeat to compare several.",
)
@click.option("--test", metavar="FILE", multiple=True, help="With --recipe: train on all of FILE..., judge on this.")
@click.option(
    "--report",
    metavar="FILE.html",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=output_option_check(".html", ".htm"),
    help="Also write a page with figures, thresholds and the worst mistakes.",
)
@click.option(
    "--base-rate", metavar="SHARE", type=float, help="For the report: how much of your forum is harmful, such as 0.02."
)
@reading_options
def command(
    files: tuple[str, ...],
    model: str | None,
    names: tuple[str, ...],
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
    from moderator.api import Moderator
    from moderator.atomic import replacing
    from moderator.classifier.recipes import load_recipe, overridden
    from moderator.evaluation.comparing import Comparison
    from moderator.evaluation.measures import summary
    from moderator.evaluation.outcomes import judge
    from moderator.evaluation.plots_extra import INSTALL, has_plots

    if model and names:
        raise click.UsageError("--model judges a ready model and --recipe trains new ones: give one or the other")
    if test and not names:
        raise click.UsageError("--test needs --recipe; to judge a ready model, give the test file as FILE")
    if base_rate is not None and not (report and 0 < base_rate < 1):
        raise click.UsageError("--base-rate needs --report, and a share between 0 and 1, such as 0.02")
    if report and not has_plots():
        raise ModeratorError(f"to write a report, {INSTALL}")
    recipes = [overridden(load_recipe(name), {"name": name}) for name in dict.fromkeys(names)]
    moderator = None if recipes else Moderator.load(model)

    posts, failed = read_labelled(files, options)
    test_posts, test_failed = read_labelled(test, options) if test else (None, False)
    with progress() as show:
        if moderator:
            show(f"Scoring {len(posts.corpus):,} posts")
            comparison, outcomes = None, [judge(moderator.path.name, moderator.judge, posts)]
        else:
            comparison = Comparison(posts, test_posts, show)
            outcomes = [comparison.run(recipe) for recipe in recipes]
        records = [summary(outcome) for outcome in outcomes]
    _show(records)

    if report:
        from moderator.evaluation.report import render_report

        sources = [Path(file).name for file in (*files, *test)]
        with progress() as show:
            if comparison:
                comparison.progress = show
            page = render_report(sources, outcomes, records, posts, comparison, base_rate, show)
        with replacing(report) as file:
            file.write(page)
        say(f"Wrote {report}")
    if failed or test_failed or any(outcome.left_out["unreadable"] for outcome in outcomes):
        raise click.exceptions.Exit(SOME_ROWS_FAILED)


def _show(records: list[dict[str, Any]]) -> None:
    from moderator.evaluation.measures import BAYES_NOTE, summary_table

    if not sys.stdout.isatty():
        show_records(records)
        return
    names = [record["name"] for record in records]
    show_records({"": title} | dict(zip(names, cells, strict=True)) for title, cells in summary_table(records).items())
    say(f"In brackets: 95% bootstrap intervals. Unlike the other measures, {BAYES_NOTE}.")
