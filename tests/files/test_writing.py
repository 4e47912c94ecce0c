import csv
import datetime
import gzip
import json
from decimal import Decimal

import openpyxl
import pytest

from moderator import ModeratorError
from moderator.files import Input, table_writing
from moderator.files.table_writing import table_part
from moderator.files.writing import check_output, open_output, output_format


def write_table(path, *parts):
    with open_output(path) as write:
        for records in parts:
            texts = [record.get("text", "") for record in records]
            write(table_part(output_format(path), records, texts, {"score": [0.5] * len(records)}))


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_later_columns_reach_the_header_and_ours_give_way(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, [{"id": 1, "text": "あ\nい"}], [{"Score": 9, "text": "う", "tags": ["x"]}])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert csv_rows(path) == [
        ["id", "text", "Score", "tags", "moderator_score"],
        ["1", "あ\nい", "", "", "0.5"],
        ["", "う", "9", '["x"]', "0.5"],
    ]


def test_csv_holds_no_formula(tmp_path):
    path = tmp_path / "out.csv"
    write_table(path, [{"text": text, "=votes": "-3"} for text in ("=1+1", "+a", "-1", "@a", "a=b")])
    header, *rows = csv_rows(path)
    assert header[1] == "'=votes"
    assert [row[:2] for row in rows] == [[text, "-3"] for text in ("'=1+1", "'+a", "'-1", "'@a", "a=b")]


def test_a_spreadsheet_keeps_text_as_text_and_numbers_exact(tmp_path):
    path, day = tmp_path / "out.xlsx", datetime.datetime(2026, 4, 1, 7, 8)
    texts = ["=1+1", "007", "https://example.com/", "<r>&<t></r>"]
    write_table(path, [{"text": text, "id": 10**18 + 1, "day": day, "rate": Decimal("1.5")} for text in texts])
    rows = list(openpyxl.load_workbook(path).active.iter_rows(min_row=2))
    assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in texts]
    assert [cell.value for cell in rows[0][1:]] == [str(10**18 + 1), day, 1.5, 0.5]


def test_a_spreadsheets_limits_lose_no_row(tmp_path, monkeypatch):
    monkeypatch.setattr(table_writing, "_SHEET_ROWS", 3)
    path = tmp_path / "out.xlsx"
    write_table(path, [{"text": text} for text in ("a", "b", "😀" * 20_000)])
    first, second = ([row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(path))
    assert first == ["text", "a", "b"] and second[0] == "text"
    assert second[1].endswith("😀…[cut: too long for a cell]") and len(second[1].encode("utf-16-le")) <= 2 * 32_767


@pytest.mark.parametrize("parts", [[], [b'{"id":1}\n{"id":2}\n', b"", b'{"id":3}\n']])
def test_a_zipped_json_array(tmp_path, parts):
    path = tmp_path / "out.json.gz"
    with open_output(path) as write:
        for part in parts:
            write(part)
    assert json.loads(gzip.decompress(path.read_bytes())) == [json.loads(line) for line in b"".join(parts).split()]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.xlsx"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, name):
    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_output(path):
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_outputs_that_would_destroy_something(tmp_path):
    posts, link = tmp_path / "posts.csv", tmp_path / "link.jsonl"
    posts.write_text("text\n")
    link.symlink_to(posts)
    with pytest.raises(ModeratorError, match="also an input"):
        check_output(link, [Input(posts)], True, "results")
    with pytest.raises(ModeratorError, match="--force"):
        check_output(posts, [], False, "results")
    with pytest.raises(ModeratorError, match="cannot tell the format"):
        output_format(tmp_path / "out.pdf")
