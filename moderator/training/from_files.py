"""From labelled files to a model file, with no store."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from moderator.api import StrPath
from moderator.arrays import Ints
from moderator.atomic import check_writable
from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.errors import ModeratorError
from moderator.files import ReadOptions, find_inputs, read_examples, read_rows
from moderator.files.writing import check_output
from moderator.parallel.counting import counter_for
from moderator.post import Example, Label
from moderator.training.corpus import MIN_POSTS, text_hashes
from moderator.training.metrics import average_precision
from moderator.training.train import bundled_prior
from moderator.training.train import train as train_model
from moderator.training.trained import Trained

MAX_BACKGROUND = 50_000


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
    force: bool = False,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
    **reading: Any,
) -> Training:
    """Do what `moderator train FILES -o OUTPUT` does.

    The other arguments are the command's options, such as `label_column="判定"`.
    """
    paths, background_paths, options = as_paths(files), as_paths(background), ReadOptions(**reading)
    chosen, output = load_recipe(recipe), Path(output)
    check_output(output, find_inputs([*paths, *background_paths], or_stdin=False), force, "a model")
    check_writable(output)

    progress("Reading the files")
    examples, failures, unlabelled = read_examples(paths, options, Label(label) if label else None)
    if not examples:
        cause = failures[0] if failures else "name their column with --label-column, or label them all with --label"
        raise ModeratorError(f"found no labelled posts: {cause}")
    ordinary: list[str] = []
    for rows in read_rows(background_paths, replace(options, label_column=None)) if background_paths else ():
        ordinary += [text for text in rows.texts if text]
        failures += rows.errors.values()

    prior = None if from_scratch else bundled_prior(chosen)
    counts = None
    if scheduler or chosen.is_counted:  # the others count as they read the posts for fitting
        progress(f"Counting the clues of {len(examples):,} posts")
        with counter_for(scheduler) as count:
            counts = count([e.text for e in examples], [e.label for e in examples], chosen.clues)
    trained = train_model(examples, chosen, prior, counts, _sample(ordinary), progress)
    model = trained.model
    summary: dict[str, object] = {"model": str(output), "id": save_model(model, output), "recipe": chosen.name}
    summary |= {"built_on": "bundled" if prior else None}
    summary |= dict(zip(map(str, Label), model.posts.tolist(), strict=True))
    summary |= {"unlabelled": unlabelled, "failed": len(failures)}
    summary |= {"review_threshold": model.thresholds.review, "harmful_threshold": model.thresholds.harmful}
    precision = _cross_validated(examples, trained, prior.trained_on if prior else None)
    return Training(summary | {"cross_validated_average_precision": precision}, failures)


def as_paths(files: StrPath | Iterable[StrPath]) -> list[Path]:
    return list(map(Path, [files] if isinstance(files, str | os.PathLike) else files))


def _sample(texts: list[str]) -> list[str]:
    return [texts[post] for post in text_hashes(texts).argsort()[:MAX_BACKGROUND].tolist()]


def _cross_validated(examples: Sequence[Example], trained: Trained, seen: Ints | None) -> float | None:
    """Average precision on the posts that neither their own fold's weights nor the prior learnt from."""
    harmful = np.array([example.label == Label.HARMFUL for example in examples])
    fair = np.array([example.label != Label.UNSURE for example in examples]) & np.isfinite(trained.score)
    if seen is not None:
        fair &= ~np.isin(text_hashes([example.text for example in examples]), seen)
    if min(np.count_nonzero(fair & harmful), np.count_nonzero(fair & ~harmful)) < MIN_POSTS:
        return None
    return average_precision(trained.score[fair], harmful[fair])
