"""A post's title, name, author, board, time and link, and a label's categories."""

import json
from datetime import datetime

import pytest

from moderator.files import ReadOptions, read_examples, read_rows
from moderator.post import Example, Label, Post
from tests.files.test_reading import save_workbook, table

NOON = datetime.fromisoformat("2026-04-01T12:00:00+09:00").timestamp()
WHOLE = Post("本文です", "題です", "茶人", "7", "tea", NOON, "https://bbs.example/1")


def posts(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    batches = list(read_rows([path], ReadOptions()))
    assert not any(rows.errors for rows in batches)
    return [post for rows in batches for post in rows.posts]


@pytest.mark.parametrize(
    "header",
    [
        ("text", "Title", "name", "author", "board", "time", "link"),
        ("本文", "件名", "名前", "投稿者ＩＤ", "板", "投稿日時", "URL"),
    ],
)
def test_every_format_gives_the_whole_post(tmp_path, header):
    row = ["本文です", "題です", "茶人", 7, "tea", "2026/04/01 12:00", "https://bbs.example/1"]
    line = json.dumps(dict(zip(header, row, strict=True))) + "\n"
    assert posts(tmp_path / "p.csv", table([row], header)) == [WHOLE]
    assert posts(tmp_path / "p.jsonl", line) == posts(tmp_path / "p.jsonl", f"\n{line}") == [WHOLE]
    save_workbook(tmp_path / "p.xlsx", posts=[header, [*row[:5], datetime(2026, 4, 1, 12), row[6]]])
    assert posts(tmp_path / "p.xlsx") == [WHOLE]


@pytest.mark.parametrize(
    "written",
    [NOON, NOON * 1000, str(int(NOON)), "2026-04-01T03:00:00Z", "2026年4月1日(水) 12時00分", "2026-04-01 12:00:00.0"],
)
def test_ways_to_write_a_time(tmp_path, written):
    assert posts(tmp_path / "p.jsonl", json.dumps({"text": "a", "time": written})) == [Post("a", time=NOON)]


@pytest.mark.parametrize("odd", ["きのう", "2026/13/45", "04/01/2026", 3, True, "nan", "javascript:0", [1], {"a": 1}])
def test_an_odd_value_is_left_out(tmp_path, odd, caplog):
    assert posts(tmp_path / "p.jsonl", json.dumps({"text": "a", "time": odd, "link": odd})) == [Post("a")]
    assert "line 1: times like" in caplog.text


def test_two_title_columns_are_both_read(tmp_path):
    content = table([("a", "一", "二"), ("b", "", "二")], ("text", "title", "件名"))
    assert posts(tmp_path / "p.csv", content) == [Post("a", "一\n二"), Post("b", "二")]


def test_a_title_that_only_a_late_line_has(tmp_path):
    content = '{"id": 1, "text": "a"}\n' * 500 + '{"id": 2, "text": "b", "Subject": "題"}'
    assert posts(tmp_path / "p.jsonl", content)[-1] == Post("b", "題")


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("茶人<>sage<>{date}<>{text}<>{title}", "cp932"), ("{n}<>茶人<>sage<>{date}<>{text}<>{title}<>", "euc_jp")],
)
def test_a_threads_title_goes_with_its_first_post(tmp_path, line, encoding):
    date = "2026/04/01(水) 12:00:00 ID:abc"
    lines = [line.format(n=n, date=date, text="おはようございます", title="お茶の話") for n in (1, 2)]
    assert posts(tmp_path / "1.dat", "\n".join(lines).encode(encoding)) == [
        Post("おはようございます", title, "茶人", "abc", time=NOON) for title in ("お茶の話", None)
    ]


def test_examples_have_their_title_and_categories(tmp_path):
    written = ["spam, Hate", "hate spam", '["spam", "hate"]', ["hate", "spam"], "", "hat"]
    lines = [{"text": "a", "title": "題", "label": 1, "Categories": names} for names in written]
    lines.append({"text": "b", "label": 0, "label_source": "moderator", "categories": "spam", "allowed": ["sexual"]})
    path = tmp_path / "p.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)))
    examples, [failure], _ = read_examples([path], ReadOptions())
    assert examples == [
        *[Example("題\na", Label.HARMFUL, categories=("spam", "hate"))] * 4,
        Example("題\na", Label.HARMFUL),
        Example("b", Label.HARMLESS, allowed=("sexual",)),
    ]
    assert "line 6: there is no category 'hat'; the categories are violence, self_harm" in failure
