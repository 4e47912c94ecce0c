"""CSV and TSV."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from moderator.errors import ModeratorError
from moderator.files.decoding import MAX_ROW_BYTES, TOO_LONG, UNDECODABLE, Lines, is_decoded
from moderator.files.rows import Note, ReadOptions, Unreadable
from moderator.files.tables import (
    HEADER_SEARCH_ROWS,
    Header,
    TableBlock,
    check_title,
    find_header,
    known_names,
    no_header_found,
)

# What a spreadsheet would run. Our output puts a ' before such a cell, and before one that seems to have that already.
FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
_DELIMITERS = ",\t;|"
_ESCAPE = re.compile(r"\\[\\\t\n]")
_BAD_QUOTE = 'a quote (") is not closed, or stands alone inside a quoted cell'
# After a bad quote the lines that it swallowed are read again. A file of nothing else would take quadratic time.
_MAX_LINES_READ_AGAIN = 5_000_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    spaced: bool  # a space follows each delimiter
    top: list[list[str]]  # the first rows
    position: int  # of the header among them
    lines_before_posts: int
    is_certain: bool  # it could not be a run of plain posts

    @property
    def header(self) -> list[str]:
        return self.top[self.position]


def split_lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(errors="surrogateescape"), newline="").readlines()


def find_layout(lines: list[str], options: ReadOptions, usual_delimiter: str = ",") -> CsvLayout | None:
    layouts = []
    for delimiter in options.delimiter or dict.fromkeys(usual_delimiter + _DELIMITERS):
        rows, ends = _first_rows(lines, delimiter)
        if (position := find_header(rows, options)) is not None:
            header, below = rows[position], [row for row in rows[position + 1 :] if row]
            spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
            known = known_names(header, options)
            if "".join(map("".join, rows[:position])).strip():  # only rows that all fit show that this is a title
                is_certain = len(header) > 1 and {len(row) for row in below} == {len(header)}
            else:
                is_certain = known > 1 or (len(header) > 1 and {len(row) for row in below[:3]} == {len(header)})
            layout = CsvLayout(
                delimiter, spaced, rows, position, 0 if options.no_header else ends[position], is_certain
            )
            layouts.append(((known, len(header) > 1), layout))
    return max(layouts, key=lambda ranked: ranked[0])[1] if layouts else None


def _first_rows(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    rows, ends = [], []
    reader = csv.reader(lines, delimiter=delimiter)
    with suppress(csv.Error):
        for row in islice(reader, HEADER_SEARCH_ROWS):
            rows.append([cell.replace(' "', " ").removesuffix('"') if cell[:2] == ' "' else cell for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def csv_blocks(
    source: str, pieces: Iterator[Lines], options: ReadOptions, delimiter: str
) -> Iterator[TableBlock | Note]:
    lines: list[str] = []
    layout = None
    for _, data in pieces:
        if data is None:
            raise ModeratorError(f"{source}, line {len(lines) + 1}: {TOO_LONG}")
        lines += split_lines(data)
        if (layout := find_layout(lines, options, delimiter)) or len(lines) >= HEADER_SEARCH_ROWS:
            break
    if layout is None:
        if not is_decoded(top := "".join(lines[:HEADER_SEARCH_ROWS])):
            raise ModeratorError(f"{source}: {UNDECODABLE}")
        if top.strip():
            delimiter = options.delimiter or max(delimiter + _DELIMITERS, key=top.count)
            raise no_header_found(_first_rows(lines, delimiter)[0] or [[]], options, source)
        if any(data is None or data.strip() for _, data in pieces) or "".join(lines).strip():
            raise ModeratorError(f"{source}: no header in its first {HEADER_SEARCH_ROWS} lines")
        return
    header = Header.of(_readable(layout.header), options, source)
    if not options.no_header:
        yield from check_title(list(map(_readable, layout.top)), layout.position, header, source)
    parser = _Parser(source, layout, header)
    yield from parser.feed(lines[layout.lines_before_posts :])
    for _, data in pieces:
        yield from parser.feed(split_lines(data)) if data is not None else parser.skip_long_line()
    yield from parser.feed([], final=True)


class _Parser:
    """Parses lines as they come. A bad row fails alone: reading goes on from the line after its first."""

    def __init__(self, source: str, layout: CsvLayout, header: Header) -> None:
        self._source, self._layout, self._header = source, layout, header
        self._waiting: list[str] = []  # the start of a row whose quoted cell is still open
        self._line = layout.lines_before_posts + 1  # the number of the first line that waits
        self._posts = self._read_again = 0
        self._long_row: int | None = None  # the first line of a row over the limit, while its other lines are skipped
        self._is_our_output = {"graham", "robinson"} <= {name.removeprefix("moderator_") for name in header.names}

    def feed(self, new_lines: list[str], final: bool = False) -> Iterator[TableBlock | Note]:
        block = TableBlock(self._source, self._header, self._posts + 1, "line")
        lines, done = self._waiting + new_lines, 0
        content = "".join(lines)
        has_escapes = self._layout.delimiter == "\t" and ("\\\n" in content or "\\\t" in content)
        while done < len(lines) or (final and self._long_row):
            if self._long_row:
                done = self._skip_long_row(block, lines, done, final)
                continue
            done, stopped_at, is_open = self._parse(lines, done, block, has_escapes, final)
            is_long = sum(map(len, lines[done:stopped_at])) > MAX_ROW_BYTES
            if done == len(lines) or (is_open and not final and not is_long):
                break
            if is_long and not self._mostly_rows(lines[done + 1 : stopped_at]):
                self._long_row, done = self._line + done, done + 1
                continue
            self._read_again += stopped_at - done - 1
            if self._read_again > _MAX_LINES_READ_AGAIN:
                raise Unreadable(f"too many quotes are not closed, from line {self._line + done} on")
            self._add_unquoted(block, lines[done], self._line + done)
            done += 1
        if not is_decoded(content):
            for position, row in enumerate(block.cells):
                if not is_decoded("".join(row)):
                    block.cells[position], block.reasons[position] = _readable(row), UNDECODABLE
        if self._is_our_output and "'" in content:
            block.cells = [[_unguarded(cell) for cell in row] for row in block.cells]
        yield from block.drop_summary_rows()
        self._waiting, self._line, self._posts = lines[done:], self._line + done, self._posts + len(block.cells)
        yield block

    def skip_long_line(self) -> Iterator[TableBlock | Note]:
        yield from self.feed([], final=True)
        block = TableBlock(self._source, self._header, self._posts + 1, "line")
        self._add(block, [], self._line, TOO_LONG)
        self._line, self._posts = self._line + 1, self._posts + 1
        yield block

    def _skip_long_row(self, block: TableBlock, lines: list[str], start: int, final: bool) -> int:
        """Pass over the lines of an open cell, and give the number used. Quotes inside a cell come in pairs."""
        end = next((at + 1 for at in range(start, len(lines)) if lines[at].count('"') % 2), None)
        if self._long_row and (end or final):
            extent = f"runs to line {self._line + end - 1}" if end else "takes the rest of the file, as a quote is open"
            self._add(block, [], self._long_row, f"{TOO_LONG}, and {extent}")
            self._long_row = None
        return end or len(lines)

    def _parse(
        self, lines: list[str], start: int, block: TableBlock, has_escapes: bool, final: bool
    ) -> tuple[int, int, bool]:
        """Add rows up to a bad quote. Gives the lines used, the lines seen, and whether more lines could mend it."""
        remaining = map(lines.__getitem__, range(start, len(lines)))
        delimiter = self._layout.delimiter
        reader = csv.reader(remaining, delimiter=delimiter, skipinitialspace=self._layout.spaced, strict=True)
        width, text, names, done = len(self._header.names), self._header.text, self._layout.header, start
        try:
            for row in reader:
                end = start + reader.line_num
                if end - done > 1 and delimiter == "\t" and self._are_unquoted_rows(lines[done:end]):
                    return done, end, False
                if has_escapes and end - done == 1 and width > 1:
                    escaped, escaped_end = _escaped_row(lines, done, width)
                    self._read_again += (escaped_end - end) * (
                        len(escaped) != width and (final or escaped_end <= len(lines))
                    )
                    if self._read_again > _MAX_LINES_READ_AGAIN:
                        raise Unreadable(f"too many lines end with a backslash, from line {self._line + done} on")
                    if escaped_end > len(lines) and not final:
                        return done, len(lines), True
                    if len(escaped) == width and escaped_end <= len(lines) and (escaped_end > end or len(row) > width):
                        row, start, end = escaped, start + escaped_end - end, escaped_end
                        deque(islice(remaining, end - done - 1), maxlen=0)  # the reader must not see its other lines
                if len(row) == width and (row[text].strip() or "".join(row).strip()):
                    if row != names or not self._layout.lines_before_posts or width == 1:  # joined files repeat it
                        block.cells.append(row)
                        block.lines.append(self._line + done)
                elif "".join(row).strip():
                    if end - done > 1 and self._swallowed_rows(row):
                        return done, end, False
                    self._add_ragged(block, row, self._line + done)
                done = end
        except csv.Error as error:
            return done, start + reader.line_num, "end of data" in str(error)
        return done, done, False

    def _mostly_rows(self, lines: list[str]) -> bool:
        fitting = sum(line.count(self._layout.delimiter) >= len(self._header.names) - 1 for line in lines)
        return 2 * fitting > len(lines)

    def _are_unquoted_rows(self, lines: list[str]) -> bool:
        """Whether the lines between two quotes are rows in their own right, as in TSV with no quoting."""
        width, id_ = len(self._header.names), self._header.id
        rows = [line.split("\t") for line in lines if line.strip()]
        if width == 1 or len(rows) == 1 or any(len(row) != width for row in rows):
            return False
        return id_ is None or all(re.fullmatch(r"[!#-~]+", row[id_].strip()) for row in rows)

    def _swallowed_rows(self, row: list[str]) -> bool:
        """Whether a row of the wrong width has a cell whose later lines look like rows themselves."""
        later_lines = (line for cell in row for line in cell.split("\n")[1:])
        return any(self._layout.delimiter in line for line in later_lines)

    def _add_unquoted(self, block: TableBlock, line: str, number: int) -> None:
        row = line.rstrip("\r\n").split(self._layout.delimiter)
        # Many programs write TSV with no quoting at all; there a quote is part of the post.
        is_whole = self._layout.delimiter == "\t" and len(row) == len(self._header.names)
        self._add(block, row, number, None if is_whole else _BAD_QUOTE)

    def _add_ragged(self, block: TableBlock, row: list[str], number: int) -> None:
        width, reason = len(self._header.names), None
        if len(row) <= self._header.text or "".join(row[width:]).strip():
            reason = f"it has {len(row)} cell{'s' * (len(row) > 1)} and the header has {width}"
            if len(row) > width:
                reason += f"; a post that holds {self._layout.delimiter!r} must be in quotes"
        self._add(block, row, number, reason)

    def _add(self, block: TableBlock, row: list[str], number: int, reason: str | None) -> None:
        width = len(self._header.names)
        if reason:
            block.reasons[len(block.cells)] = reason
            if len(row) > width:  # keep all of it for the person who mends it
                row = [*row[: width - 1], self._layout.delimiter.join(row[width - 1 :])]
        block.cells.append((row + [""] * width)[:width])
        block.lines.append(number)


def _escaped_row(lines: list[str], start: int, width: int) -> tuple[list[str], int]:
    """A row as MySQL's INTO OUTFILE writes it, with \\ before each tab and line feed in a cell; and where it ends.

    The end is past the last line if the row goes on there.
    """
    tabs = 0
    for end in range(start + 1, len(lines) + 1):
        bare = _ESCAPE.sub("", lines[end - 1])
        tabs += bare.count("\t")
        if tabs >= width:
            return [], end
        # MySQL does not escape the first half of a CRLF.
        if bare.endswith("\n") or (bare.endswith("\r") and lines[end : end + 1] != ["\\\n"]):
            row = "".join(lines[start:end]).replace("\r\\\n", "\\\n")
            return next(csv.reader([row], delimiter="\t", escapechar="\\", quoting=csv.QUOTE_NONE), []), end
    return [], len(lines) + 1


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _readable(cells: list[str]) -> list[str]:
    return [cell.encode(errors="surrogateescape").decode(errors="replace") for cell in cells]
