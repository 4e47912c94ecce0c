"""Writing a file so that its name never holds half of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from moderator.errors import ModeratorError


def check_writable(path: Path) -> None:
    """To be called before long work, so that its result is not lost."""
    if not os.access(path.resolve().parent, os.W_OK):
        raise ModeratorError(f"cannot write {path}: its folder is missing or read-only")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended well."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:  # /dev/null or a pipe must not be renamed over
            yield device
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise ModeratorError(f"cannot write {path}: {error.strerror}") from error
    try:
        with file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
