"""Evaluating and tuning on labelled files, for the commands and for Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from moderator.api import Moderator, StrPath
from moderator.atomic import check_writable, replacing
from moderator.classifier.recipes import Recipe, load_recipe, overridden, recipe_settings
from moderator.config import DEFAULT_POLICY
from moderator.errors import ModeratorError
from moderator.evaluation import tuning
from moderator.evaluation.comparing import Comparison
from moderator.evaluation.measures import summary
from moderator.evaluation.outcomes import LabelledCorpus, outcome_of
from moderator.evaluation.plots_extra import has_plots
from moderator.extras import how_to_install
from moderator.files import ReadOptions, read_examples
from moderator.training.from_files import as_paths

Progress = Callable[[str], None]


class Evaluation(NamedTuple):
    records: list[dict[str, Any]]  # one for each model, recipe or policy: the command's lines of JSON
    failures: list[str]  # a message for each row that could not be read
    notes: list[str]  # what a reader of the figures should know


def evaluate(
    files: StrPath | Iterable[StrPath],
    *,
    model: StrPath | None = None,
    settings: Mapping[str, Any] | StrPath | None = None,
    policies: Sequence[str] = (),
    recipes: Sequence[str] = (),
    test: StrPath | Iterable[StrPath] = (),
    report: StrPath | None = None,
    base_rate: float | None = None,
    progress: Progress = lambda _: None,
    **reading: Any,
) -> Evaluation:
    """Do what `moderator evaluate FILES` does: measure a model under each policy, or else train and measure recipes.

    `model` and `settings` are as in `Moderator.load`. The other arguments are the command's options, such as
    `label_column="判定"`.
    """
    files, test, options = as_paths(files), as_paths(test), ReadOptions(**reading)
    if recipes and (model or policies):
        raise ModeratorError("--model and --policy judge a ready model, and --recipe trains: give one or the other")
    if test and not recipes:
        raise ModeratorError("--test needs --recipe; to judge a ready model, give the test file as FILE")
    if base_rate is not None and not (report and 0 < base_rate < 1):
        raise ModeratorError("--base-rate needs --report, and a share between 0 and 1, such as 0.02")
    if report:
        _check_output(Path(report), ".html", ".htm")
        if not has_plots():
            raise ModeratorError(f"to write a report, {how_to_install('plots')}")

    result, comparison = Evaluation([], [], []), None
    if recipes:
        chosen = [overridden(load_recipe(name), {"name": name}) for name in dict.fromkeys(recipes)]
        posts, test_posts = _read(files, options, result), _read(test, options, result) if test else None
        comparison = Comparison(posts, test_posts, progress, try_thresholds=bool(report))
        outcomes = [comparison.run(recipe) for recipe in chosen]
    else:
        moderator = Moderator.load(model, settings)
        judge, name = moderator.judge, moderator.path.name
        named = {f"{name}, {judge.settings.checked_policy(policy)}": policy for policy in policies}
        posts = _read(files, options, result)
        progress(f"Scoring {len(posts.corpus):,} posts")
        outcomes = [
            outcome_of(title, judge, posts, policy=policy, try_thresholds=bool(report))
            for title, policy in (named or {name: DEFAULT_POLICY}).items()
        ]
    result.records.extend(map(summary, outcomes))
    if report:
        from moderator.evaluation.report import render_report

        sources = [path.name for path in (*files, *test)]
        page = render_report(sources, outcomes, result.records, posts, comparison, base_rate, progress)
        with replacing(Path(report)) as file:
            file.write(page)
    return result


def tune(
    files: Iterable[StrPath], output: Path, recipe: str, objective: str, progress: Progress, **reading: Any
) -> Evaluation:
    """Write the best settings to a recipe file, with plots of the search beside it."""
    _check_output(output, ".toml")
    if output.is_file() and not recipe_settings(str(output)).keys() <= {"base", *Recipe.__struct_fields__}:
        raise ModeratorError(f"{output} exists and holds something other than a recipe: write somewhere else")
    start, result = load_recipe(recipe), Evaluation([], [], [])
    tuned = tuning.tune(_read(as_paths(files), ReadOptions(**reading), result), start, objective, progress)
    content = tuning.recipe_file(recipe_settings(recipe), tuned)
    with replacing(output) as file:
        file.write(content.encode())

    plots = output.with_suffix(".sweeps.png") if has_plots() else None
    if plots:
        from moderator.evaluation import figures

        with replacing(plots) as file:
            file.write(figures.rendered(figures.sweeps(tuned), "png"))
    else:
        result.notes.append(f"To plot the sweeps too, {how_to_install('plots')}")
    changes = {f"{table}.{key}": value for table, values in tuned.changes.items() for key, value in values.items()}
    written = {"recipe": str(output), "plots": plots and str(plots)}
    result.records.append(written | {"objective": objective, "before": tuned.before, "after": tuned.after} | changes)
    return result


def _read(paths: list[Path], options: ReadOptions, result: Evaluation) -> LabelledCorpus:
    """Adds to the result's failures and notes."""
    examples, failures, unlabelled = read_examples(paths, options)
    if failures and not examples:
        raise ModeratorError(f"found no labelled posts: {failures[0]}")
    result.failures.extend(failures)
    if failures or unlabelled:
        result.notes.append(f"Rows left out: {len(failures):,} that could not be read, {unlabelled:,} with no label.")
    posts = LabelledCorpus.of(examples)
    if automatic := int((posts.judged & ~posts.corpus.representative).sum()):
        result.notes.append(
            f"Too few labels are a person's, so {automatic:,} automatic ones count too. The figures will flatter."
        )
    return posts


def _check_output(path: Path, *suffixes: str) -> None:
    """Refuse, before a long run, a name that cannot be written or that may be a file of posts."""
    if path.suffix.lower() not in suffixes:
        raise ModeratorError(f"{path}: give a name that ends in {suffixes[0]}")
    check_writable(path)
