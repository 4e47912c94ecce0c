"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from moderator.errors import ModeratorError
from moderator.files.decoding import MAX_ROW_BYTES, TOO_LONG, UNDECODABLE, Lines, is_decoded
from moderator.files.rows import ReadOptions, Unreadable
from moderator.files.tables import HEADER_SEARCH_ROWS, Header, TableBlock, find_header, known_names, no_header_found

_DELIMITERS = ",\t;|"
_BAD_QUOTE = 'a quote (") is not closed, or stands alone inside a quoted cell'
# After a bad quote the lines that it swallowed are read again. A file of nothing else would take quadratic time.
_MAX_LINES_READ_AGAIN = 5_000_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    spaced: bool  # a space follows each delimiter
    header: list[str]
    lines_before_posts: int
    is_certain: bool  # it could not be a run of plain posts


def split_lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(errors="surrogateescape"), newline="").readlines()


def find_layout(lines: list[str], options: ReadOptions, usual_delimiter: str = ",") -> Layout | None:
    layouts = []
    for delimiter in options.delimiter or dict.fromkeys(usual_delimiter + _DELIMITERS):
        rows, ends = _first_rows(lines, delimiter)
        if (position := find_header(rows, options)) is not None:
            header, below = rows[position], [row for row in rows[position + 1 :] if row]
            spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
            known = known_names(header, options)
            is_certain = known > 1 or (len(header) > 1 and {len(row) for row in below[:3]} == {len(header)})
            layout = Layout(delimiter, spaced, header, 0 if options.no_header else ends[position], is_certain)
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


def csv_blocks(source: str, pieces: Iterator[Lines], options: ReadOptions, delimiter: str) -> Iterator[TableBlock]:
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
    parser = _Parser(source, layout, Header.of(_readable(layout.header), options, source))
    yield parser.feed(lines[layout.lines_before_posts :])
    for _, data in pieces:
        yield parser.feed(split_lines(data)) if data is not None else parser.skip_long_line()
    yield parser.feed([], final=True)


class _Parser:
    """Parses lines as they come. A bad row fails alone: reading goes on from the line after its first."""

    def __init__(self, source: str, layout: Layout, header: Header) -> None:
        self._source, self._layout, self._header = source, layout, header
        self._waiting: list[str] = []  # the start of a row whose quoted cell is still open
        self._line = layout.lines_before_posts + 1  # the number of the first line that waits
        self._posts = self._read_again = 0

    def feed(self, new_lines: list[str], final: bool = False) -> TableBlock:
        block = TableBlock(self._source, self._header, self._posts + 1, "line")
        lines, done = self._waiting + new_lines, 0
        while done < len(lines):
            done, stopped_at, is_open = self._parse(lines, done, block)
            if done == len(lines) or (is_open and not final and sum(map(len, lines[done:])) <= MAX_ROW_BYTES):
                break
            self._read_again += stopped_at - done - 1
            if self._read_again > _MAX_LINES_READ_AGAIN:
                raise Unreadable(f"too many quotes are not closed, from line {self._line + done} on")
            self._add_unquoted(block, lines[done], self._line + done)
            done += 1
        if not is_decoded("".join(lines[:done])):
            for position, row in enumerate(block.cells):
                if not is_decoded("".join(row)):
                    block.cells[position], block.reasons[position] = _readable(row), UNDECODABLE
        self._waiting, self._line, self._posts = lines[done:], self._line + done, self._posts + len(block.cells)
        return block

    def skip_long_line(self) -> TableBlock:
        block = self.feed([], final=True)
        self._add(block, [], self._line, TOO_LONG)
        self._line, self._posts = self._line + 1, self._posts + 1
        return block

    def _parse(self, lines: list[str], start: int, block: TableBlock) -> tuple[int, int, bool]:
        """Add rows up to a bad quote. Gives the lines used, the lines seen, and whether more lines could mend it."""
        remaining = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(
            remaining, delimiter=self._layout.delimiter, skipinitialspace=self._layout.spaced, strict=True
        )
        width, text, names, done = len(self._header.names), self._header.text, self._layout.header, start
        try:
            for row in reader:
                end = start + reader.line_num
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


def _readable(cells: list[str]) -> list[str]:
    return [cell.encode(errors="surrogateescape").decode(errors="replace") for cell in cells]
