"""The cells of an xlsx sheet that hold a formula or an error, which calamine shows as empty or as 0.

A post that starts with = + or - becomes such a cell when Excel opens a CSV file, or when pandas writes it.
"""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

_FORMULA_OR_ERROR = re.compile(rb'<(?:\w+:)?f[ >]|t="e"')


def formulas_in_column(content: bytes, sheet: str, column: int) -> dict[int, str | None]:
    """By row number, the formula as typed where it gave no text; None for an error with no formula."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        xml = archive.read(_sheet_path(archive, sheet))
    found: dict[int, str | None] = {}
    if _FORMULA_OR_ERROR.search(xml):
        from xlsxwriter.utility import xl_col_to_name

        place = re.compile(rf"{xl_col_to_name(column)}(\d+)")
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            if element.tag.endswith("}row"):
                element.clear()
            elif element.tag.endswith("}c") and (match := place.fullmatch(element.get("r", ""))):
                formula, kind = element.findtext("{*}f"), element.get("t")
                gave_text = kind == "str" and element.findtext("{*}v") is not None
                if kind == "e" or (formula is not None and not gave_text):
                    found[int(match[1])] = f"={formula}" if formula else None
    return found


def _sheet_path(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    return posixpath.join("/xl", next(item.attrib["Target"] for item in links if item.get("Id") == link)).lstrip("/")
