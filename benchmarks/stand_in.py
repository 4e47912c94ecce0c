"""A stand-in for the bundled model, which has seen all of forum_train and so cannot be measured on it.

It is built as the bundled model is, but from a fifth of forum_train, without forum_more, and without some written spam.
"""

import argparse
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.data import Row, load, parser_for
from moderator.classifier.model_file import save_model
from moderator.files import ReadOptions
from moderator.moderation.importing import import_files
from moderator.nightly import gate, retrain  # noqa: F401  (loaded now, so that their modules get the stand-in)
from moderator.store import Store
from moderator.training import from_files  # noqa: F401
from scripts.build_model import forum_examples, supporting_examples, train_bundled

SPAM_KEPT_OUT = 150


def parser_with_base(description: str | None) -> argparse.ArgumentParser:
    parser = parser_for(description)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--base", type=Path, help="keep the stand-in model in this file, for the next run")
    return parser


def stand_in(data: Path, path: Path) -> tuple[list[Row], list[Row]]:
    """Put it in the bundled model's place, and return the forum's posts and the spam that it has not seen."""
    forum = load(data, "forum_train")
    random.Random(0).shuffle(forum)
    fifth = len(forum) // 5
    spam = [row for row in load(data, "written_train") if row["grades"] == {"spam": 3}]
    spam = random.Random(0).sample(spam, SPAM_KEPT_OUT)
    if not path.exists():
        kept_out = {row["text"] for row in spam}
        supporting = [example for example in supporting_examples(data) if example.text not in kept_out]
        save_model(train_bundled([*forum_examples(forum[:fifth]), *supporting]).model, path)
    for name, module in sys.modules.items():
        if name.startswith("moderator.") and hasattr(module, "BUNDLED_MODEL"):
            module.BUNDLED_MODEL = path.absolute()
    return forum[fifth:], spam


@contextmanager
def new_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"MODERATOR_HOME": folder, "MODERATOR_DB": f"{folder}/store.sqlite"}
        yield Path(folder)


def write_rows(path: Path, rows: list[Row]) -> Path:
    """`category` and `grades` are left out: the labels name no category unless a row has `categories`."""
    kept = "id", "text", "label", "categories", "board"
    path.write_text("".join(json.dumps({key: row.get(key) for key in kept}) + "\n" for row in rows))
    return path


def import_rows(rows: list[Row], labeller: str = "moderator", random_sample: bool = False) -> None:
    path = write_rows(Path(os.environ["MODERATOR_HOME"], "import.jsonl"), rows)
    with Store.open() as store:
        import_files(store, [path], ReadOptions(), site="forum", labeller=labeller, random_sample=random_sample)


def marked(rows: list[Row], label: int | None, **fields: object) -> list[Row]:
    return [row | {"label": label} | fields for row in rows]
