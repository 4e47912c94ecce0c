"""The model-written posts that ship with the package, and that training on a forum's labels relies on."""

from pathlib import Path

import msgspec
from xxhash import xxh3_64_intdigest

from moderator.resources import MODELS
from moderator.training.corpus import CLEAR


class WrittenPost(msgspec.Struct):
    text: str
    grades: dict[str, int]  # by category; empty for a harmless post

    @property
    def clear(self) -> set[str]:
        """The categories that it clearly belongs to."""
        return {name for name, grade in self.grades.items() if grade == CLEAR}


def reference_posts() -> list[WrittenPost]:
    """The posts that every new model is checked on. No model trains on them."""
    return _read(MODELS / "reference.jsonl")


def written_sample(size: int) -> list[str]:
    """Texts that the bundled model trained on, of every category and harmless. They are the same each time."""
    texts = {post.text for path in (MODELS / "posts").glob("*.jsonl") for post in _read(path)}
    return sorted(texts, key=lambda text: xxh3_64_intdigest(text.encode()))[:size]


def _read(path: Path) -> list[WrittenPost]:
    return msgspec.json.Decoder(WrittenPost).decode_lines(path.read_bytes())
