"""From labelled files to a model file, with no store."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from moderator.api import Moderator, StrPath
from moderator.atomic import check_writable
from moderator.categories import CATEGORIES
from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.errors import ModeratorError
from moderator.files import ReadOptions, find_inputs, read_examples, read_rows
from moderator.files.writing import check_output
from moderator.parallel.counting import counter_for
from moderator.post import Label
from moderator.resources import BUNDLED_MODEL
from moderator.training import train as training
from moderator.training.checks import RECENT_POSTS, check_model
from moderator.training.corpus import text_hashes
from moderator.training.names import without_harm_by_name
from moderator.training.train import MAX_BACKGROUND, bundled_prior, label_figures


class Training(NamedTuple):
    summary: dict[str, Any]  # the command's line of JSON
    failures: list[str]  # a message for each row that could not be read


def train(
    files: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    recipe: str = "default",
    from_scratch: bool = False,
    background: StrPath | Iterable[StrPath] = (),
    label: str | None = None,
    policy: str | None = None,
    random_sample: bool = False,
    settings: Mapping[str, Any] | StrPath | None = None,
    force: bool = False,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
    **reading: Any,
) -> Training:
    """Do what `moderator train FILES -o OUTPUT` does.

    `settings` is as in `Moderator.load`. The other arguments are the command's options, such as `label_column="判定"`.
    The summary's `losses` says what the new model does worse than the bundled one.
    """
    paths, background_paths, options = as_paths(files), as_paths(background), ReadOptions(**reading)
    chosen, output = load_recipe(recipe), Path(output)
    check_output(output, find_inputs([*paths, *background_paths], or_stdin=False), force, "a model")
    check_writable(output)
    bundled = Moderator.load(BUNDLED_MODEL, settings).judge
    allowed = tuple(name for name in CATEGORIES if bundled.policy(policy).allows(name))

    progress("Reading the files")
    examples, failures, unlabelled = read_examples(paths, options, Label(label) if label else None)
    examples = without_harm_by_name(examples, bundled)
    if not examples:
        cause = failures[0] if failures else "name their column with --label-column, or label them all with --label"
        raise ModeratorError(f"found no labelled posts: {cause}")
    examples = [e._replace(allowed=e.allowed or allowed, sampled=random_sample or e.sampled) for e in examples]
    ordinary: list[str] = []
    for rows in read_rows(background_paths, replace(options, label_column=None)) if background_paths else ():
        ordinary += [text for text in rows.texts if text]
        failures += rows.errors.values()

    prior = None if from_scratch else bundled_prior(chosen)
    counts = None
    if not prior and (scheduler or chosen.is_counted):  # the others count as they read the posts for fitting
        progress(f"Counting the clues of {len(examples):,} posts")
        with counter_for(scheduler) as count:
            counts = count([e.text for e in examples], [e.label for e in examples], chosen.clues)
    ordinary = _sample(ordinary)
    trained = training.train(examples, chosen, prior, counts, ordinary, progress)
    model = trained.model
    progress("Checking the model")
    losses = check_model(model, bundled.model, ordinary[:RECENT_POSTS], bundled.settings.thresholds).losses
    summary: dict[str, object] = {"model": str(output), "id": save_model(model, output), "recipe": chosen.name}
    summary |= {"built_on": "bundled" if prior else None}
    summary |= dict(zip(map(str, Label), model.posts.tolist(), strict=True))
    summary |= {"unlabelled": unlabelled, "failed": len(failures)}
    summary |= {"review_threshold": model.thresholds.review, "harmful_threshold": model.thresholds.harmful}
    summary["cross_validated_average_precision"] = label_figures(examples, trained, prior).get("average_precision")
    return Training(summary | {"losses": [loss.message for loss in losses]}, failures)


def as_paths(files: StrPath | Iterable[StrPath]) -> list[Path]:
    return list(map(Path, [files] if isinstance(files, str | os.PathLike) else files))


def _sample(texts: list[str]) -> list[str]:
    return [texts[post] for post in text_hashes(texts).argsort()[:MAX_BACKGROUND].tolist()]
