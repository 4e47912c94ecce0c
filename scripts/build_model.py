"""Rebuilds the bundled model from the data sets named in its card.

python -m scripts.build_model DATA_FOLDER
"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np

from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.files import ReadOptions, read_examples
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL, MODELS
from moderator.training.metrics import average_precision, calibration_error
from moderator.training.train import Trained, train

# The weight and the lean of each set beside the forum's posts, chosen by cross-validation on those posts.
_CORPORA = {"inspection_ai": (0.5, 0.5), "rtplx_ja": (0.08, 1.5)}
_SENTENCES = {Label.HARMLESS: (0.3, 1.5), Label.HARMFUL: (0.25, 2.5)}


def forum_examples(data: Path) -> list[Example]:
    return read_examples([data / "forum_train.jsonl.gz"], ReadOptions()).examples


def supporting_examples(data: Path) -> Iterator[Example]:
    """What the forum's posts lack. None of it takes part in calibration."""
    for name, (weight, lean) in _CORPORA.items():
        for example in read_examples([data / f"{name}.jsonl.gz"], ReadOptions()).examples:
            yield example._replace(representative=False, weight=weight, logit_offset=lean)
    for label, (weight, lean) in _SENTENCES.items():
        for path in (MODELS / "sentences" / label).glob("*.txt"):
            for text in path.read_text("utf-8").splitlines():
                yield Example(text, label, None, False, weight, lean)


def train_bundled(examples: list[Example], recipe: str = "default") -> Trained:
    """Some stop words were listed after reading the one training post that holds them. Left in, they would make the
    list seem to cover more than it does on new posts, and so spoil the weights, the calibration and the thresholds.
    """
    withheld = set((MODELS / "stop_words" / "withheld.txt").read_text("utf-8").split())
    return train(examples, load_recipe(recipe), withheld=withheld)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    examples = [*forum_examples(data), *supporting_examples(data)]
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
