"""Finds sexual, abusive and violent posts on Japanese forums."""

import importlib
from typing import TYPE_CHECKING

from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.api import Moderator
    from moderator.moderation.file_scoring import score_file
    from moderator.post import Post

__all__ = ["Moderator", "ModeratorError", "Post", "score_file"]

# Each name's module is imported on first use, as loading numpy and MeCab would slow `moderator --help`.
_MODULES = {"Moderator": "moderator.api", "Post": "moderator.post", "score_file": "moderator.moderation.file_scoring"}


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
