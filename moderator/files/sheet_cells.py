"""The posts among a spreadsheet's cells."""

import io
import re
from collections.abc import Iterator
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from moderator.errors import ModeratorError
from moderator.files.rows import Note, ReadOptions
from moderator.files.sheet_formulas import formulas_in_column
from moderator.files.tables import HEADER_SEARCH_ROWS, Header, TableBlock, check_title, find_header, no_header_found

_BLOCK_ROWS = 2500  # about as many posts as a block of a text file holds
# A formula that names another cell is a real one, not a post that was taken for one.
_REFERENCE = re.compile(r"\b[A-Z]{1,3}\$?[0-9]+\b")


def read_sheet(source: str, content: bytes, options: ReadOptions) -> Iterator[TableBlock | Note]:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet is not None and options.sheet not in workbook.sheet_names:
            raise ModeratorError(f"{source}: no sheet {options.sheet!r} among {workbook.sheet_names}")
        names = workbook.sheet_names if options.sheet is None else [options.sheet]
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except PasswordError:
        raise ModeratorError(f"{source} has a password: save it without one") from None
    except CalamineError as error:
        raise ModeratorError(f"{source} is not a spreadsheet that can be read: {error}") from None
    tops = {
        name: [[_as_text(cell) for cell in row] for row in rows[:HEADER_SEARCH_ROWS]]
        for name, rows in sheets.items()
        if rows
    }
    found = {name: position for name, top in tops.items() if (position := find_header(top, options)) is not None}
    if len(found) > 1:
        raise ModeratorError(f"{source}: the sheets {list(found)} all hold posts; choose one with --sheet")
    if not found:
        if tops:
            raise no_header_found(next(iter(tops.values())), options, source)
        return
    [(name, position)] = found.items()
    header = Header.of(tops[name][position], options, source)
    start = position if options.no_header else position + 1
    if not options.no_header:
        yield from check_title(tops[name], position, header, source)
    formulas = formulas_in_column(content, name, header.text)
    rows = sheets[name]
    rows += [[""] * len(header.names)] * (max(formulas, default=0) - len(rows))
    filled = (
        (number, row)
        for number, row in enumerate(rows[start:], start + 1)
        if number in formulas or str(row[header.text]).strip() or "".join(map(str, row)).strip()
    )
    first = 1
    while batch := list(islice(filled, _BLOCK_ROWS)):
        block = TableBlock(source, header, first, "row")
        for number, row in batch:
            cells = [_as_text(cell) if at in (header.text, header.id) else _exact(cell) for at, cell in enumerate(row)]
            if number in formulas:
                cells[header.text] = formula = formulas[number] or ""
                if not formula or _REFERENCE.search(formula):
                    block.reasons[len(block.cells)] = "the cell holds an error, or a formula that gave no text"
            block.cells.append(cells)
            block.lines.append(number)
        yield from block.drop_summary_rows()
        first += len(block.cells)
        yield block


def _exact(cell: object) -> object:
    """A spreadsheet holds every number as a float, but shows 12, not 12.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    return str(cell).upper() if isinstance(cell, bool) else str(_exact(cell))
