"""Rebuilds the bundled model from the data sets named in its card, and prints its cross-validated figures.

python -m scripts.build_model DATA_FOLDER
"""

import gzip
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from moderator.categories import OVERALL
from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.files.columns import parse_label
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL, MODELS
from moderator.training.metrics import average_precision, calibration_error
from moderator.training.train import train
from moderator.training.trained import Trained

Row = Mapping[str, Any]

# How much a post counts beside one from the forum, and its logit offset. Chosen by cross-validation on the forum's.
_PLAIN = 0.3, 0.0
_WRITTEN = 0.08, 1.5
_WRITTEN_OTHER_HARM = 0.02, 1.5  # spam and the like, whose sexual or abusive words were seldom graded
_HARMLESS_SENTENCE = 0.13, 1.5
_HARMFUL_SENTENCE = 0.08, 2.5

# The category of each file in sentences/harmful, and the others that its sentences may hold but are not graded for.
_SENTENCE_FILES = {
    "abuse": ("harassment", ("hate",)),
    "defamation": ("defamation", ("harassment", "sexual")),
    "discrimination": ("hate", ("harassment", "violence")),
    "sexual": ("sexual", ("harassment",)),
    "solicitation": ("sexual", ("illicit", "spam")),
    "threats": ("violence", ("harassment", "hate")),
}
_NOT_GRADED = ("profanity",)  # only the forum's posts are graded for it throughout


def read_set(data: Path, name: str) -> list[Row]:
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def forum_examples(rows: Iterable[Row], representative: bool = True) -> list[Example]:
    return [
        Example(row["text"], parse_label(row["label"]) or Label.UNSURE, None, representative, grades=row["grades"])
        for row in rows
    ]


def supporting_examples(data: Path) -> Iterator[Example]:
    """What the forum's posts lack. None of it takes part in calibrating the overall score."""
    for row in read_set(data, "plain_ja"):
        yield Example(row["text"], Label.HARMLESS, None, False, *_PLAIN)
    for path in sorted((MODELS / "posts").glob("*.jsonl")):  # one file for each writer
        for row in map(json.loads, path.read_text("utf-8").splitlines()):
            label = _overall_label(row["grades"])
            weight = (
                _WRITTEN_OTHER_HARM if label == Label.HARMLESS and row["grades"].keys() - {"self_harm"} else _WRITTEN
            )
            yield Example(row["text"], label, path.stem, False, *weight, allowed=_NOT_GRADED, grades=row["grades"])
    for path in sorted((MODELS / "sentences" / "harmless").glob("*.txt")):
        for text in path.read_text("utf-8").splitlines():
            yield Example(text, Label.HARMLESS, None, False, *_HARMLESS_SENTENCE, allowed=_NOT_GRADED)
    for name, (category, ungraded) in _SENTENCE_FILES.items():
        for text in (MODELS / "sentences" / "harmful" / f"{name}.txt").read_text("utf-8").splitlines():
            yield Example(
                text, Label.HARMFUL, None, False, *_HARMFUL_SENTENCE, (), _NOT_GRADED + ungraded, {category: 3}
            )


def _overall_label(grades: Mapping[str, int]) -> Label:
    highest = max(grades.get(name, 0) for name in OVERALL)
    return {3: Label.HARMFUL, 2: Label.UNSURE}.get(highest, Label.HARMLESS)


def all_examples(data: Path) -> list[Example]:
    # forum_more lacks the posts that its source removed for bad words, so its rate of harm is not a forum's.
    forum = forum_examples(read_set(data, "forum_train")) + forum_examples(read_set(data, "forum_more"), False)
    return [*forum, *supporting_examples(data)]


def train_bundled(examples: list[Example], recipe: str = "default") -> Trained:
    """Some stop words were listed after reading the one training post that holds them. Left in, they would make the
    list seem to cover more than it does on new posts, and so spoil the weights, the calibration and the thresholds.
    """
    withheld = set((MODELS / "stop_words" / "withheld.txt").read_text("utf-8").split())
    return train(examples, load_recipe(recipe), withheld=withheld)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    examples = all_examples(data)
    trained = train_bundled(examples)
    judged = np.array([example.representative and example.label != Label.UNSURE for example in examples])
    scores, harmful = trained.score[judged], np.array([example.label == Label.HARMFUL for example in examples])[judged]
    summary = {"model": str(BUNDLED_MODEL), "id": save_model(trained.model, BUNDLED_MODEL)}
    figures = {
        "cross_validated_average_precision": average_precision(scores, harmful),
        "calibration_error": calibration_error(scores, harmful),
    }
    click.echo(json.dumps(summary | asdict(trained.model.thresholds) | figures))


if __name__ == "__main__":
    main()
