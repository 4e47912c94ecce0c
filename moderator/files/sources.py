"""Finding the files to read, and streaming their bytes."""

import os
import select
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from moderator.errors import ModeratorError
from moderator.files.rows import Unreadable

# About 10,000 forum posts, which is the batch that scoring likes best.
BLOCK_BYTES = 1024 * 1024
FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
    ".dat": "dat",
    ".txt": None,  # Excel saves tab-separated tables under this name too
}
_GZIP_MAGIC = b"\x1f\x8b"


def extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class Input:
    path: Path | None  # None is standard input

    @property
    def name(self) -> str:
        # A name from a Japanese zip file is often not UTF-8, and would then be refused by JSON.
        return "standard input" if self.path is None else os.fsencode(self.path).decode(errors="backslashreplace")

    @property
    def format(self) -> str | None:
        return None if self.path is None else FORMATS.get(extension(self.path))

    @property
    def is_live(self) -> bool:
        """Whether reading may have to wait for a writer."""
        return not stat.S_ISREG(self.status().st_mode)

    def status(self) -> os.stat_result:
        return os.fstat(sys.stdin.fileno()) if self.path is None else self.path.stat()

    def chunks(self) -> Iterator[bytes]:
        """The content, unzipped, in pieces that may end anywhere."""
        head, chunks = peek(self._stored_chunks(), len(_GZIP_MAGIC))
        return _unzipped(chunks) if head.startswith(_GZIP_MAGIC) else chunks

    def _stored_chunks(self) -> Iterator[bytes]:
        try:
            # Unbuffered, so that a read returns what a pipe holds now and does not wait for more.
            with open(self.path or sys.stdin.fileno(), "rb", buffering=0, closefd=self.path is not None) as file:
                # Without the wait, a pause on a non-blocking pipe would pass for the end.
                while select.select([file], [], []) and (chunk := file.read(BLOCK_BYTES)):
                    while len(chunk) < BLOCK_BYTES and select.select([file], [], [], 0)[0]:
                        if not (more := file.read(BLOCK_BYTES - len(chunk))):
                            yield chunk
                            return
                        chunk += more
                    yield chunk
        except OSError as error:
            raise Unreadable(error.strerror) from None


def find_inputs(paths: Iterable[str | Path], or_stdin: bool = True) -> list[Input]:
    """The files that `paths` name, with folders opened. `-` is standard input; with `or_stdin`, so is no path."""
    inputs = []
    for path in map(Path, list(paths) or ["-"] * or_stdin):
        if str(path) == "-":
            if sys.stdin is None:
                raise ModeratorError("standard input is closed: name a file to read")
            inputs.append(Input(None))
        elif path.is_dir():
            if not (found := sorted(_files_under(path))):
                raise ModeratorError(f"{path} holds no file of posts ({', '.join(FORMATS)})")
            inputs += map(Input, found)
        elif path.exists():
            inputs.append(Input(path))
        else:
            raise ModeratorError(f"cannot read {path}: no such file or folder")
    return inputs


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least `size` bytes from the start, or the first line if that is shorter, and the whole stream again."""
    head = b""
    while len(head) < size and b"\n" not in head and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, chain([head], chunks)


def _files_under(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "~$")):  # the second is Excel's lock file
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _files_under(path)
        elif path.is_file() and extension(path) in FORMATS:
            yield path


def _unzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # gzip.open would wait for a full buffer, and drops what it has unzipped when it meets a cut.
    member = zlib.decompressobj(wbits=31)
    try:
        for chunk in chunks:
            while chunk:
                if member.eof:
                    if not (chunk := chunk.lstrip(b"\0")):
                        break
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(chunk, BLOCK_BYTES)
                chunk = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error:
        raise Unreadable("the gzip data is damaged") from None
    if not member.eof:
        raise Unreadable("the gzip data is cut short")
