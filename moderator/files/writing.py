"""Where results go: standard output, or a file in the format that its extension names."""

import gzip
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from moderator.atomic import replacing
from moderator.errors import ModeratorError
from moderator.files.sources import Input, extension

TABLE_FORMATS = ("csv", "tsv", "xlsx")
_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", "": "jsonl", ".json": "json", **{f".{n}": n for n in TABLE_FORMATS}}


def output_format(path: Path | None) -> str:
    if path is None:
        return "jsonl"
    if (kind := _FORMATS.get(extension(path))) is None:
        raise ModeratorError(f"cannot tell the format for {path}: end its name with .jsonl, .json, .csv, .tsv or .xlsx")
    return kind


def check_output(path: Path | None, inputs: list[Input], force: bool) -> None:
    """Refuse, before any work, an output that would destroy something."""
    if path is not None and path.is_dir():
        raise ModeratorError(f"{path} is a folder: name a file to write")
    with suppress(FileNotFoundError):
        status = os.fstat(sys.stdout.fileno()) if path is None else path.stat()
        if not stat.S_ISREG(status.st_mode):
            return
        if any(os.path.samestat(status, source.status()) for source in inputs):
            raise ModeratorError(f"{path or 'standard output'} is also an input: write somewhere else")
        if path and _FORMATS.get(extension(path)) in TABLE_FORMATS and status.st_size and not force:
            raise ModeratorError(f"{path} exists and may hold someone's notes: add --force to replace it")


@contextmanager
def open_output(path: Path | None) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that takes JSON Lines, or for a table format the bytes of `table_part`."""
    kind = output_format(path)
    with ExitStack() as stack:
        file = sys.stdout.buffer if path is None else stack.enter_context(replacing(path))
        if path is not None and path.suffix.lower() == ".gz":
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 4, file, mtime=0)))
        if path is not None and kind in TABLE_FORMATS:
            from moderator.files.table_writing import table_writer

            # The system's temporary folder may be in memory.
            folder = path.resolve().parent if path.is_file() or not path.exists() else None
            yield stack.enter_context(table_writer(file, kind, folder))
        elif kind == "json":
            yield stack.enter_context(_array_writer(file))
        else:

            def write(lines: bytes) -> None:
                file.write(lines)
                file.flush()

            yield write


@contextmanager
def _array_writer(file: BinaryIO) -> Iterator[Callable[[bytes], None]]:
    separator = b"\n"

    def write(lines: bytes) -> None:
        nonlocal separator
        if lines:
            file.write(separator + lines[:-1].replace(b"\n", b",\n"))
            separator = b",\n"

    file.write(b"[")
    yield write
    file.write(b"\n]\n")
