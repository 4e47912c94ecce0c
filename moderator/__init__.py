"""Finds harmful posts on Japanese forums."""

import importlib
from typing import TYPE_CHECKING

from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.api import Moderator
    from moderator.evaluation.from_files import evaluate
    from moderator.moderation.file_scoring import score_file
    from moderator.post import Post
    from moderator.training.from_files import train

__all__ = ["Moderator", "ModeratorError", "Post", "evaluate", "score_file", "train"]

# Each name's module is imported on first use, as loading numpy and MeCab would slow `moderator --help`.
_MODULES = {
    "Moderator": "moderator.api",
    "Post": "moderator.post",
    "score_file": "moderator.moderation.file_scoring",
    "evaluate": "moderator.evaluation.from_files",
    "train": "moderator.training.from_files",
}


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
