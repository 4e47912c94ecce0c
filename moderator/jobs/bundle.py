"""Rebuilds the bundled model from the data sets named in its card.

python -m moderator.jobs.bundle DATA_FOLDER
"""

from collections.abc import Iterator
from pathlib import Path

import click

from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.files import ReadOptions, read_examples
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL, MODELS
from moderator.training.train import train

# The weight and the lean of each set beside the forum's posts, chosen by cross-validation on those posts.
_CORPORA = {"inspection_ai": (0.5, 0.5), "rtplx_ja": (0.08, 1.5)}
_SENTENCES = {Label.HARMLESS: (0.5, 1.5), Label.HARMFUL: (0.3, 1.5)}


def forum_examples(data: Path) -> list[Example]:
    return read_examples([data / "forum_train.jsonl.gz"], ReadOptions()).examples


def supporting_examples(data: Path) -> Iterator[Example]:
    """What the forum's posts lack. None of it takes part in calibration."""
    for name, (weight, lean) in _CORPORA.items():
        for example in read_examples([data / f"{name}.jsonl.gz"], ReadOptions()).examples:
            yield example._replace(representative=False, weight=weight, lean=lean)
    for label, (weight, lean) in _SENTENCES.items():
        for path in (MODELS / "sentences" / label).glob("*.txt"):
            for text in path.read_text("utf-8").splitlines():
                yield Example(text, label, None, False, weight, lean)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    trained = train([*forum_examples(data), *supporting_examples(data)], load_recipe("default"))
    click.echo(f"{BUNDLED_MODEL}: {save_model(trained.model, BUNDLED_MODEL)}")


if __name__ == "__main__":
    main()
