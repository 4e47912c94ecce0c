"""Searching for a recipe's best settings, one sweep after another."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import tomlkit

from moderator.classifier.recipes import FORMAT_VERSION, Recipe, merged, overridden
from moderator.evaluation.comparing import Progress, check_enough
from moderator.evaluation.outcomes import LabelledCorpus
from moderator.evaluation.trials import Stage, trial_for
from moderator.training.metrics import Curve

OBJECTIVES = {"average-precision": "Average precision", "bayes-error": "Minimum Bayes error"}
_DOUBLINGS = [2**power for power in range(10)]


class Sweep(NamedTuple):
    """One setting, or a grid of two, of one table."""

    table: str
    values: dict[str, Sequence[float]]
    stage: Stage  # whose score judges it


class SweepResult(NamedTuple):
    sweep: Sweep
    results: dict[tuple[float, ...], float]  # the objective at each point, the starting one among them
    start: tuple[float, ...]
    chosen: tuple[float, ...]


class Tuned(NamedTuple):
    changes: dict[str, Any]  # as in a recipe file
    sweeps: list[SweepResult]
    objective: str
    before: float
    after: float


def sweeps_for(recipe: Recipe) -> Iterator[Sweep]:
    """The ranges of Graham's and Robinson's settings are Tanaka's."""
    if recipe.is_counted and recipe.decision != "robinson":
        yield Sweep("graham", {"assumed": [tenths / 10 for tenths in range(1, 9)]}, "graham")
        yield Sweep("graham", {"threshold": range(1, 21)}, "graham")
        yield Sweep("graham", {"features": _DOUBLINGS}, "graham")
        yield Sweep("graham", {"cutoff": [0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1]}, "graham")
    if recipe.is_counted and recipe.decision != "graham":
        robx, robs = [tenths / 10 for tenths in range(2, 9)], [tenths / 10 for tenths in range(2, 27, 4)]
        yield Sweep("robinson", {"robx": robx, "robs": robs}, "robinson")
    if recipe.chi2.features:
        yield Sweep("chi2", {"features": _DOUBLINGS}, recipe.decision)
    if recipe.probability == "fitted":
        yield Sweep("fit", {"c": [0.125, 0.25, 0.5, 1, 2, 4]}, "graham")
        yield Sweep("fit", {"slope": [0, 0.25, 0.5, 1]}, "graham")
        clues = recipe.clues
        kinds = {"characters": clues.characters, "pairs": clues.pair_window or clues.all_pairs}
        yield from (Sweep("fit", {kind: [0.25, 0.5, 0.75, 1]}, "graham") for kind, used in kinds.items() if used)
        if clues.stop_words:
            yield Sweep("fit", {"stop_words": [0.5, 1, 2, 4]}, "graham")
    if recipe.decision == "svm":
        # Each kind of feature has its own scale: standardised log-odds, vectors of length 1, or probabilities.
        powers = {"fitted": range(-11, 0, 2), "tf-idf": range(-5, 2, 2)}.get(recipe.probability, range(-2, 13, 2))
        yield Sweep("svm", {"gamma": [2.0**power for power in powers]}, "svm")
        yield Sweep("svm", {"c": [2.0**power for power in range(-3, 6, 2)]}, "svm")


def tune(posts: LabelledCorpus, recipe: Recipe, objective: str, progress: Progress = lambda _: None) -> Tuned:
    check_enough(posts, posts.folds())
    progress(f"Reading {len(posts.corpus):,} posts")
    trial, sign = trial_for(posts, recipe), 1 if objective == "average-precision" else -1

    @cache
    def measure(tried: Recipe, stage: Stage) -> float:
        curve = Curve.of(*trial(tried, stage))
        return curve.average_precision if sign > 0 else float(curve.bayes_errors.min())

    before, done = measure(recipe, recipe.decision), []
    changes: dict[str, Any] = {}
    for sweep in sweeps_for(recipe):
        current = overridden(recipe, changes)
        start = tuple(getattr(getattr(current, sweep.table), key) for key in sweep.values)
        results = {}
        for point in [start, *itertools.product(*sweep.values.values())]:  # the first wins a tie
            progress(f"Trying {sweep.table} " + ", ".join(map("{} = {:g}".format, sweep.values, point)))
            results[point] = measure(overridden(current, _settings(sweep, point)), sweep.stage)
        chosen = max(results, key=lambda point: sign * results[point])
        done.append(SweepResult(sweep, results, start, chosen))
        if chosen != start:
            changes = merged(changes, _settings(sweep, chosen))
    after = measure(overridden(recipe, changes), recipe.decision)
    if sign * after < sign * before:  # what is better for one score alone can be worse for the SVM
        changes, after = {}, before
    return Tuned(changes, done, objective, before, after)


def _settings(sweep: Sweep, point: tuple[float, ...]) -> dict[str, Any]:
    return {sweep.table: dict(zip(sweep.values, point, strict=True))}


def recipe_file(start: Mapping[str, Any], tuned: Tuned) -> str:
    """TOML for the settings that the search started from, with its changes."""
    settings = {"version": FORMAT_VERSION} | merged(start, tuned.changes)
    title = OBJECTIVES[tuned.objective]
    heading = f"# {title}, cross-validated: {tuned.before:.4f} before tuning, {tuned.after:.4f} after.\n"
    return heading + tomlkit.dumps(settings)
