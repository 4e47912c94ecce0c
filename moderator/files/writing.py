"""Where results go: standard output, or a file in the format that its extension names."""

import gzip
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, cast

import msgspec

from moderator.atomic import replacing
from moderator.errors import ModeratorError
from moderator.files.decoding import MAX_ROW_BYTES
from moderator.files.sources import Input, extension, peek

Content = Literal["results", "a model", "an export"]

TABLE_FORMATS = ("csv", "tsv", "xlsx")
_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", "": "jsonl", ".json": "json", **{f".{n}": n for n in TABLE_FORMATS}}
_RESULT_KEYS = {"id", "verdict", "score", "graham", "robinson", "categories", "error", "file"}
_RESULT_KEYS |= {"clues", "category_clues", "passage"}
# An export's first line has this key; that of an empty store has no line.
_EXPORT_START = re.compile(rb'(\[\n)?(\{"site":.*"moderator_export":|\]?\s*$)')


def output_format(path: Path | None) -> str:
    if path is None:
        return "jsonl"
    if (kind := _FORMATS.get(extension(path))) is None:
        raise ModeratorError(f"cannot tell the format for {path}: end its name with .jsonl, .json, .csv, .tsv or .xlsx")
    return kind


def check_output(path: Path | None, inputs: list[Input], force: bool, content: Content) -> None:
    """Refuse, before any work, an output that would destroy an input, or anything but earlier `content`."""
    if path is not None and path.is_dir():
        raise ModeratorError(f"{path} is a folder: name a file to write")
    with suppress(FileNotFoundError):
        status = os.fstat(sys.stdout.fileno()) if path is None else path.stat()
        if not stat.S_ISREG(status.st_mode):
            return
        if any(os.path.samestat(status, source.status()) for source in inputs):
            raise ModeratorError(f"{path or 'standard output'} is also an input: write somewhere else")
        if path is None or force or not status.st_size:
            return
        if content == "results" and _FORMATS.get(extension(path)) in TABLE_FORMATS:
            raise ModeratorError(f"{path} exists and may hold someone's notes: add --force to replace it")
        if not _holds(path, content):
            raise ModeratorError(f"{path} exists and holds something other than {content}: add --force to replace it")


def _holds(path: Path, content: Content) -> bool:
    """Judged by the start of the file."""
    with suppress(ModeratorError, ValueError):
        head, _ = peek(Input(path).chunks(), MAX_ROW_BYTES)
        if content == "a model":
            from moderator.classifier.model_file import MAGIC

            return head.startswith(MAGIC)
        if content == "an export":
            return bool(_EXPORT_START.match(head))
        *whole, last = head.split(b"\n")
        lines = [line.removesuffix(b",") for line in whole or [last] if line not in (b"[", b"]", b"")]
        results = (msgspec.json.decode(line, type=dict) for line in lines)
        return all(result.keys() <= _RESULT_KEYS and result.keys() & {"verdict", "error"} for result in results)
    return False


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
