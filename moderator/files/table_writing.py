"""CSV, TSV and xlsx output: the input's columns, then ours."""

import codecs
import csv
import datetime
import io
import pickle
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import msgspec

from moderator.errors import ModeratorError
from moderator.files.columns import fold
from moderator.files.csv_rows import FORMULA
from moderator.files.rows import Record

# Excel's limits.
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_CELL_UNITS = 32_767  # of UTF-16
_EXACT_DIGITS = 15
_CUT_MARK = "…[cut: too long for a cell]"
_DIALECTS = {"csv": "excel", "tsv": "excel-tab"}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_JSON = msgspec.json.Encoder(decimal_format="number")

Cells = Sequence[Any]


class _EncodedRows(NamedTuple):
    input_columns: list[str]
    added_columns: list[str]
    content: bytes  # CSV text, or for xlsx the pickled rows


def table_part(kind: str, records: Sequence[Record], texts: Sequence[str], added: Mapping[str, Cells]) -> bytes:
    """Some rows, ready for `table_writer`: the input's records, their posts, and the columns that we add."""
    input_columns = _names(records)
    columns = [*([record.get(name) for record in records] for name in input_columns), *added.values()]
    if kind == "xlsx":
        content = pickle.dumps(list(zip(*(map(_sheet_cell, column) for column in columns), strict=True)))
    else:
        content = _csv_bytes(kind, zip(*(_csv_column(column, texts) for column in columns), strict=True))
    return pickle.dumps(_EncodedRows(input_columns, list(added), content))


@contextmanager
def table_writer(file: BinaryIO, kind: str, folder: Path | None) -> Iterator[Callable[[bytes], None]]:
    """Rows wait in a nameless file, as the last input may bring a column that the header must name."""
    input_columns: dict[str, None] = {}
    added_columns: dict[str, None] = {}
    sizes: list[int] = []

    def write(data: bytes) -> None:
        part: _EncodedRows = pickle.loads(data)
        input_columns.update(dict.fromkeys(part.input_columns))
        added_columns.update(dict.fromkeys(part.added_columns))
        if len(input_columns) + len(added_columns) > _SHEET_COLUMNS:
            raise ModeratorError(f"the input has more columns than a spreadsheet's {_SHEET_COLUMNS:,}: write .jsonl")
        sizes.append(spool.write(data))

    def under_header(part: _EncodedRows, rows: Iterable[Cells]) -> Iterator[Cells]:
        at = _positions(input_columns, part.input_columns, 0) + _positions(
            added_columns, part.added_columns, len(part.input_columns)
        )
        return ([None if position is None else row[position] for position in at] for row in rows)

    with tempfile.TemporaryFile(dir=folder) as spool:
        yield write
        spool.seek(0)
        parts: Iterator[_EncodedRows] = (pickle.loads(spool.read(size)) for size in sizes)
        header = [*input_columns, *_apart_from(input_columns, added_columns)]
        if kind == "xlsx":
            rows = (row for part in parts for row in under_header(part, pickle.loads(part.content)))
            _write_workbook(file, header, rows, folder)
            return
        # The byte-order mark is what makes Japanese Excel read UTF-8.
        file.write(codecs.BOM_UTF8 + _csv_bytes(kind, [_csv_column(header, header)]))
        for part in parts:
            if (part.input_columns, part.added_columns) == (list(input_columns), list(added_columns)):
                file.write(part.content)
            else:
                reader = csv.reader(io.StringIO(part.content.decode(), newline=""), _DIALECTS[kind])
                file.write(_csv_bytes(kind, under_header(part, reader)))


def _names(records: Iterable[Record]) -> list[str]:
    return list({name: None for names in dict.fromkeys(map(tuple, records)) for name in names})


def _positions(wanted: Iterable[str], present: list[str], offset: int) -> list[int | None]:
    positions = {name: position for position, name in enumerate(present, offset)}
    return [positions.get(name) for name in wanted]


def _apart_from(input_columns: Iterable[str], added_columns: Iterable[str]) -> Iterator[str]:
    taken = set(map(fold, input_columns))
    for name in added_columns:
        while name in taken:
            name = f"moderator_{name}"
        yield name


def _csv_bytes(kind: str, rows: Iterable[Cells]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, _DIALECTS[kind]).writerows(rows)
    return text.getvalue().encode()


def _csv_column(values: Cells, posts: Sequence[str]) -> Cells:
    kinds = set(map(type, values))
    if kinds == {float}:  # many times faster than repr, with the same digits
        return _JSON.encode(values).decode()[1:-1].split(",")
    if kinds & {dict, list, bool}:
        values = [_JSON.encode(value).decode() if isinstance(value, dict | list | bool) else value for value in values]
    if str not in kinds:
        return values
    return [
        f"'{value}"
        if type(value) is str and FORMULA.match(value) and (value == post or not _NEGATIVE_NUMBER.fullmatch(value))
        else value
        for value, post in zip(values, posts, strict=True)
    ]


def _sheet_cell(value: object) -> object:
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


def _write_workbook(file: BinaryIO, header: list[str], rows: Iterator[Cells], folder: Path | None) -> None:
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

        def write_row(sheet: Any, number: int, row: Cells) -> None:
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
