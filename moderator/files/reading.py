"""Telling a file's format, and cutting it into blocks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from crawler.dat import default_name
from crawler.markup import html_to_text
from moderator.errors import ModeratorError
from moderator.files.csv_rows import csv_blocks, find_layout, split_lines
from moderator.files.decoding import TOO_LONG, Lines, as_declared, as_detected, whole_lines
from moderator.files.fields import field_columns
from moderator.files.json_documents import unwrapped, values_as_lines
from moderator.files.json_rows import json_blocks
from moderator.files.line_rows import JSON_OBJECT, DatBlock, TextBlock
from moderator.files.mojibake import repair_mojibake
from moderator.files.rows import Block, Note, ReadOptions, Rows, Unreadable
from moderator.files.sources import BLOCK_BYTES, Input, extension, find_inputs, peek

_SPREADSHEET_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OTHER_MAGIC = b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh91AY", b"SQLite format 3\0"
# An array, or an object laid out over several lines. A post may well begin with [悲報].
_JSON_DOCUMENT = re.compile(rb'\s*(\[\s*(\{\s*("|$)|"[^\n]*"\s*[,\]]|\]\s*$|$)|\{[ \t\r]*\n\s*("|$))')
_JSON_OBJECT_START = re.compile(rb'\s*\{\s*("|$)')
# In 2ch's form the date is the third field, and here it is the fourth.
_NUMBERED_DAT = re.compile(rb"(?m)^\d+<>(?:(?:(?!<>).)*<>){2}\d{2,4}/\d")
# Formats that are text, but whose lines are not posts: how each starts, and its extensions.
# A tag with Japanese straight after it is more likely a post about that tag.
_NOT_POSTS = {
    "HTML": (rb"(?i)\s*<(!doctype html|html|head|body|table|meta)\b(?![^<>]*>[^\0-\x7f])", (".html", ".htm", ".mht")),
    "XML": (rb"\s*<(\?xml|!DOCTYPE|!--|rss\b|feed\b|[\w:]+( [^<>]*)?>\s*\n\s*<\w)", (".xml", ".rss", ".atom")),
    "JavaScript": (rb"\s*(window\.|(var|let|const) )[\w.$]+ *= *[\[{]", (".js",)),
    "SQL": (rb"\s*(-- (MySQL|MariaDB|phpMyAdmin|PostgreSQL)|/\*M?!\d|INSERT INTO |CREATE TABLE )", (".sql",)),
    "RTF": (rb"\{\\rtf", (".rtf",)),
}
_LINES_FOR_NAME = 100  # of a dat file, to find its default name. A guess
_HEAD_BYTES = 4096  # enough for some lines of any format


def read_rows(paths: Iterable[str | Path], options: ReadOptions) -> Iterator[Rows]:
    """Stream the posts of files and folders in batches. No path, or `-`, is standard input."""
    source = None
    for block in read_blocks(find_inputs(paths), options):
        if rows := block.parse():
            if rows.source != source and "time" in options.fields:
                _check_times(rows)
            source = rows.source
            yield rows


def read_blocks(inputs: list[Input], options: ReadOptions) -> Iterator[Block]:
    """Do the part of reading that must be done in order.

    A lone file of which nothing can be read raises. Any other failure becomes an error row, and reading goes on.
    """
    for source in inputs:
        started = False
        try:
            for block in _blocks(source, options):
                if isinstance(block, Note):
                    _warn(block)
                    continue
                started = True
                if isinstance(block, Lines):
                    yield Rows.failure(source.name, f"{source.name}, line {block.first}: {TOO_LONG}", block.first)
                else:
                    yield _WithOptions(block, options)
        except ModeratorError as error:
            message = str(error)
            if isinstance(error, Unreadable):
                message = f"cannot read {'the rest of ' if started else ''}{source.name}: {error}"
            if len(inputs) == 1 and not started:
                raise ModeratorError(message) from None
            yield Rows.failure(source.name, message)


def _check_times(rows: Rows) -> None:
    """Say so if a file's first posts have times in a form that is not read, such as 01/04/2026."""
    for position, record in enumerate(rows.records()[:10]):
        written = [record[column] for column in field_columns(record, ["time"], ()).get("time", ()) if record[column]]
        if written and rows.posts[position].time is None and position not in rows.errors:
            _warn(f"{rows.place(position)}: times like {str(written[0])[:40]!r} are left out; write 2026-04-30 12:00")
            return


def _warn(message: str) -> None:
    import logging

    logging.getLogger("moderator").warning("%s", message)  # on standard error, unless the program says otherwise


@dataclass(frozen=True)
class _WithOptions:
    """A block with the options that hold for every format."""

    block: Block
    options: ReadOptions

    def parse(self) -> Rows:
        rows = self.block.parse()
        rows.label_column = self.options.label_column
        repair_mojibake(rows)
        if self.options.html and not isinstance(self.block, DatBlock):  # whose HTML has been read already
            for post in rows.posts:
                post.text = html_to_text(post.text)
        return rows


def _blocks(source: Input, options: ReadOptions) -> Iterator[Block | Lines | Note]:
    """The blocks of one file; `Lines` stands for a line over the limit."""
    name, kind = source.name, options.format or source.format
    head, chunks = peek(source.chunks(), _HEAD_BYTES)
    if kind == "xlsx" or head.startswith(_SPREADSHEET_MAGIC):
        from moderator.files.sheet_rows import sheet_blocks

        yield from sheet_blocks(name, b"".join(chunks), options)
        return
    if head.startswith(_OTHER_MAGIC):
        raise ModeratorError(f"{name} is not CSV, TSV, JSON, xlsx, text or dat, nor gzip of those")
    chunks, declared = as_declared(chunks, options.encoding)
    head, chunks = peek(chunks, _HEAD_BYTES)
    if not declared and 2 * head.count(b"\n\0") > head.count(b"\n"):  # its kana would pass for harmless ASCII
        raise ModeratorError(f"{name} looks like UTF-16 with no byte-order mark: add --encoding utf-16-le")
    if not options.format:
        _refuse_markup(source, head, options)
    is_array = False
    if kind in (None, "json", "jsonl") and _JSON_OBJECT_START.match(head):
        chunks, is_array = unwrapped(chunks, options)
    if is_array or (kind in (None, "json", "jsonl") and _JSON_DOCUMENT.match(head)):
        yield from json_blocks(name, values_as_lines(chunks, options), options, unit="item")
        return
    kind = kind or _guess_by_lines(head)
    pieces = whole_lines(chunks) if source.is_live else _first_two_joined(whole_lines(chunks))
    if kind in ("json", "jsonl"):  # which is UTF-8 by definition
        yield from json_blocks(name, pieces, options)
        return
    numbered = bool(_NUMBERED_DAT.search(head))
    if not declared:
        pieces = as_detected(pieces, usual="cp932" if kind == "dat" and not numbered else "utf_8")
    if kind is None and (first := next(pieces, None)):
        pieces = chain([first], pieces)
        layout = find_layout(split_lines(first.data or b""), options)
        names_a_column = options.text_column or options.id_column or options.delimiter or options.no_header
        kind = "csv" if names_a_column or (layout and layout.is_certain) else None
    if kind in ("csv", "tsv"):
        yield from csv_blocks(name, pieces, options, "\t" if kind == "tsv" else ",")
        return
    name_of_guests = None
    for piece in pieces if source.is_live else _without_blank_end(pieces):
        if piece.data is None:
            yield piece
        elif kind == "dat":
            block = DatBlock(name, piece.first, piece.data, numbered)
            name_of_guests = name_of_guests or default_name(islice(block.lines(), _LINES_FOR_NAME))
            yield replace(block, default_name=name_of_guests)
        else:
            yield TextBlock(name, piece.first, piece.data, guessed=kind is None)


def _refuse_markup(source: Input, head: bytes, options: ReadOptions) -> None:
    suffix = extension(source.path) if source.path and not options.html else ""
    names = [name for name, (start, _) in _NOT_POSTS.items() if re.match(start, head)]
    if names := names or [name for name, (_, suffixes) in _NOT_POSTS.items() if suffix in suffixes]:
        raise ModeratorError(
            f"{source.name} is {names[0]}, which cannot be read: export its posts as CSV or JSON or, "
            "if it does hold one post a line, add --format text"
        )


def _first_two_joined(pieces: Iterator[Lines]) -> Iterator[Lines]:
    """A last line with no line break is a piece of its own, but a short file needs it to show its encoding and form."""
    start: list[Lines] = []
    try:
        start.extend(islice(pieces, 2))
    except Unreadable:
        yield from start
        raise
    if len(start) == 2 and start[0].data and start[1].data and len(start[0].data) < _HEAD_BYTES:
        start = [Lines(1, start[0].data + start[1].data)]
    yield from chain(start, pieces)


def _without_blank_end(pieces: Iterator[Lines]) -> Iterator[Lines]:
    """A blank line is an empty post, but editors leave some after the last one."""
    blank = Lines(1, b"")  # held back until a post follows
    for first, data in pieces:
        held = blank.data or b""
        if data and data.isspace() and len(held) < BLOCK_BYTES:
            blank = Lines(blank.first, held + data)
            continue
        if held:
            yield blank
        if data is None:
            yield Lines(first, None)
            blank = Lines(first + 1, b"")
        else:
            end = data.index(b"\n", len(data.rstrip())) + 1
            yield Lines(first, data[:end])
            blank = Lines(first + data.count(b"\n", 0, end), data[end:])
    if blank.first == 1 and blank.data:  # nothing else is there
        yield blank


def _guess_by_lines(head: bytes) -> str | None:
    lines = [line for line in head.decode(errors="replace").split("\n", 20)[:20] if line.strip()]
    if lines and 2 * sum(bool(JSON_OBJECT.match(line)) for line in lines) >= len(lines):
        return "jsonl"
    if lines and 2 * sum(line.count("<>") >= 4 for line in lines) >= len(lines):
        return "dat"
    return None
