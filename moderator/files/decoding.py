"""From a file's bytes to whole lines of UTF-8.

Bytes that do not decode stay invalid in the result, so that only the row that holds them fails.
"""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from crawler.encodings import JAPANESE_CODECS, MARK_INVALID, detect_encoding
from moderator.errors import ModeratorError
from moderator.files.rows import Unreadable
from moderator.files.sources import peek

# Room for the largest post with every character escaped, and for other columns.
MAX_ROW_BYTES = 8_000_000
TOO_LONG = f"the row is over the limit of {MAX_ROW_BYTES // 1_000_000} MB"
UNDECODABLE = "its bytes do not decode; name the file's encoding with --encoding"
_ENDLESS_LINE_BYTES = 256_000_000  # after which a stream with no line ends is given up


class Lines(NamedTuple):
    first: int
    data: bytes | None  # ends with a line break; None stands for one line over the limit


def as_declared(chunks: Iterator[bytes], encoding: str | None) -> tuple[Iterator[bytes], bool]:
    """Apply the encoding that the user or a byte-order mark declares, and tell whether there was one."""
    head, chunks = peek(chunks, len(codecs.BOM_UTF8))
    if encoding is None and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf_32" if head.startswith(codecs.BOM_UTF32_LE) else "utf_16"
    if encoding is not None:
        head, chunks = peek(_transcoded(chunks, encoding), len(codecs.BOM_UTF8))
    next(chunks)
    return chain([head.removeprefix(codecs.BOM_UTF8)], chunks), bool(encoding) or head.startswith(codecs.BOM_UTF8)


def as_detected(pieces: Iterator[Lines], usual: str) -> Iterator[Lines]:
    """Decode by the first piece whose encoding can be told, however late it comes. Those before it get the `usual`."""
    encoding = ""
    for first, data in pieces:
        if data and (not data.isascii() or b"\x1b$" in data):
            encoding = encoding or detect_encoding(data, usual="")
            data = b"".join(_transcoded(iter([data]), encoding or usual))
        yield Lines(first, data)


def _transcoded(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    encoding = JAPANESE_CODECS.get(encoding.lower(), encoding)
    try:
        "".encode(encoding)
    except LookupError:
        raise ModeratorError(f"unknown encoding {encoding!r}; try utf-8, cp932, euc-jp or utf-16") from None
    name = codecs.lookup(encoding).name
    if name == "utf-8":
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(JAPANESE_CODECS.get(name, name))(MARK_INVALID)
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode(errors="surrogateescape")
        yield decoder.decode(b"", final=True).encode(errors="surrogateescape")
    except UnicodeError as error:
        raise Unreadable(f"it is not {encoding}: {error}") from None


def whole_lines(chunks: Iterator[bytes]) -> Iterator[Lines]:
    """Cut at line ends, holding no more than one row's worth of an unfinished line."""
    line, rest, skipped, seen_line_feed = 1, b"", 0, False
    for chunk in chunks:
        seen_line_feed = seen_line_feed or b"\n" in chunk
        if not seen_line_feed and b"\r" in rest[-1:] + chunk[:-1]:  # old Mac files end their lines with CR alone
            rest, chunk = rest.replace(b"\r", b"\n"), chunk[:-1].replace(b"\r", b"\n") + chunk[-1:]
        end = chunk.find(b"\n")
        if not skipped and len(rest) + (len(chunk) if end < 0 else end) > MAX_ROW_BYTES:
            yield Lines(line, None)
            line, rest, skipped = line + 1, b"", len(rest) + 1
        if skipped and end < 0:
            if (skipped := skipped + len(chunk)) > _ENDLESS_LINE_BYTES:
                raise Unreadable(f"line {line - 1} does not end")
            continue
        data = chunk[end + 1 :] if skipped else rest + chunk
        cut = data.rfind(b"\n") + 1
        rest, skipped = data[cut:], 0
        if cut:
            yield Lines(line, data[:cut])
            line += data.count(b"\n")
    if rest.strip(b"\x1a"):  # DOS programs end a file with Ctrl-Z
        yield Lines(line, rest + b"\n")


def is_decoded(text: str) -> bool:
    """Whether text decoded with `surrogateescape` came from valid bytes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
