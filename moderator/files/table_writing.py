"""CSV, TSV and xlsx output: the input's columns, then ours."""

import csv
import datetime
import io
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from moderator.errors import ModeratorError
from moderator.files.columns import fold
from moderator.files.rows import Record

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_UNITS = 1_048_576, 16_384, 32_767
_CUT_MARK = "…[cut: too long for a cell]"
_EXACT_DIGITS = 15
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_JSON = msgspec.json.Encoder(decimal_format="number")

Row = list[Any]


def table_part(kind: str, records: Sequence[Record], texts: Sequence[str], added: Sequence[Record]) -> bytes:
    """Some rows, ready for `table_writer`: each input record, with its post, and the cells that we add to it."""
    theirs, ours = _names(records), _names(added)
    cell = _sheet_cell if kind == "xlsx" else _csv_cell
    rows = [
        [cell(record.get(name), text) for name in theirs] + [cell(extra.get(name), text) for name in ours]
        for record, text, extra in zip(records, texts, added, strict=True)
    ]
    return pickle.dumps((theirs, ours, pickle.dumps(rows)))


@contextmanager
def table_writer(file: BinaryIO, kind: str, folder: Path | None) -> Iterator[Callable[[bytes], None]]:
    """Rows wait in a nameless file, as the last input may bring a column that the header must name."""
    theirs: dict[str, None] = {}
    ours: dict[str, None] = {}
    sizes: list[int] = []

    def write(part: bytes) -> None:
        their_names, our_names, _ = pickle.loads(part)
        theirs.update(dict.fromkeys(their_names))
        ours.update(dict.fromkeys(our_names))
        if len(theirs) + len(ours) > _SHEET_COLUMNS:
            raise ModeratorError(f"the input has more columns than a spreadsheet's {_SHEET_COLUMNS:,}: write .jsonl")
        sizes.append(spool.write(part))

    def rows() -> Iterator[Row]:
        spool.seek(0)
        for size in sizes:
            their_names, our_names, cells = pickle.loads(spool.read(size))
            at = _positions(theirs, their_names, 0) + _positions(ours, our_names, len(their_names))
            if at == list(range(len(at))):
                yield from pickle.loads(cells)
            else:
                yield from ([None if i is None else row[i] for i in at] for row in pickle.loads(cells))

    with tempfile.TemporaryFile(dir=folder) as spool:
        yield write
        header = [*theirs, *_apart_from(theirs, ours)]
        if kind == "xlsx":
            _write_workbook(file, header, rows(), folder)
        else:
            # The byte-order mark is what makes Japanese Excel read UTF-8.
            text = io.TextIOWrapper(file, "utf-8-sig", newline="")
            writer = csv.writer(text, delimiter="\t" if kind == "tsv" else ",")
            writer.writerow(_csv_cell(name, name) for name in header)
            writer.writerows(rows())
            text.detach()


def _names(records: Iterable[Record]) -> list[str]:
    return list({name: None for names in dict.fromkeys(map(tuple, records)) for name in names})


def _positions(wanted: Iterable[str], present: list[str], offset: int) -> list[int | None]:
    positions = {name: position for position, name in enumerate(present, offset)}
    return [positions.get(name) for name in wanted]


def _apart_from(theirs: Iterable[str], ours: Iterable[str]) -> Iterator[str]:
    taken = set(map(fold, theirs))
    for name in ours:
        while name in taken:
            name = f"moderator_{name}"
        yield name


def _csv_cell(value: object, post: str) -> object:
    if isinstance(value, str):
        is_formula = _FORMULA.match(value) and (value == post or not _NEGATIVE_NUMBER.fullmatch(value))
        return f"'{value}" if is_formula else value
    return _JSON.encode(value).decode() if isinstance(value, dict | list | bool) else value


def _sheet_cell(value: object, _post: str) -> object:
    if isinstance(value, dict | list):
        value = _JSON.encode(value).decode()
    elif isinstance(value, int) and abs(value) >= 10**_EXACT_DIGITS:  # a spreadsheet would round it
        value = str(value)
    elif isinstance(value, Decimal):
        value = float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, str) and 2 * len(value) > _CELL_UNITS:
        units = value.encode("utf-16-le")
        if len(units) > 2 * _CELL_UNITS:
            value = units[: 2 * (_CELL_UNITS - len(_CUT_MARK))].decode("utf-16-le", "ignore") + _CUT_MARK
    return value


def _write_workbook(file: BinaryIO, header: list[str], rows: Iterator[Row], folder: Path | None) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import XlsxWriterException

    with tempfile.TemporaryDirectory(prefix=".moderator-", dir=folder) as scratch:
        workbook = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        styles = {
            datetime.datetime: workbook.add_format({"num_format": "yyyy/mm/dd hh:mm:ss"}),
            datetime.date: workbook.add_format({"num_format": "yyyy/mm/dd"}),
            datetime.time: workbook.add_format({"num_format": "hh:mm:ss"}),
            datetime.timedelta: workbook.add_format({"num_format": "[h]:mm:ss"}),
        }

        def write_row(sheet: Any, number: int, row: Row) -> None:
            for column, value in enumerate(row):
                if not isinstance(value, str):
                    sheet.write(number, column, value, styles.get(type(value)))
                elif value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would take it for its own XML
                    sheet.write_rich_string(number, column, value[0], value[1], value[2:])
                elif value:
                    sheet.write_string(number, column, value)

        def new_sheet() -> Any:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, max(len(header) - 1, 0), 18)
            write_row(sheet, 0, header)
            return sheet

        sheet, number = new_sheet(), 1
        for row in rows:
            if number == _SHEET_ROWS:
                sheet, number = new_sheet(), 1
            write_row(sheet, number, row)
            number += 1
        try:
            workbook.close()
        except XlsxWriterException as error:
            raise ModeratorError(f"cannot write the spreadsheet: {error}") from None
