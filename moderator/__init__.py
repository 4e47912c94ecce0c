"""Finds sexual, abusive and violent posts on Japanese forums."""

from typing import TYPE_CHECKING

from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.api import Moderator

__all__ = ["Moderator", "ModeratorError"]


def __getattr__(name: str) -> object:
    # numpy and MeCab load on first use, which keeps `moderator --help` quick.
    if name == "Moderator":
        from moderator.api import Moderator

        return Moderator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
