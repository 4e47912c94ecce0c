"""Small JSON files in the home folder that carry the version of their format."""

from pathlib import Path
from typing import TypeVar

import msgspec

from moderator.atomic import replacing
from moderator.errors import ModeratorError

FORMAT_VERSION = 1


class Versioned(msgspec.Struct, kw_only=True):
    version: int = FORMAT_VERSION


R = TypeVar("R", bound=Versioned)


def write_record(record: Versioned, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(msgspec.json.encode(record) + b"\n")


def read_record(path: Path, kind: type[R]) -> R | None:
    """None if there is no such file."""
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=Versioned).version > FORMAT_VERSION:
            raise ModeratorError(f"{path} was written by a newer release: upgrade moderator")
        return msgspec.json.decode(content, type=kind)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise ModeratorError(f"{path} is damaged ({error}): restore it from a backup, or delete it") from None
