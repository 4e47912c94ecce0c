import csv
import gzip
import io
import json
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from moderator import ModeratorError
from moderator.files import ReadOptions, decoding, read_examples, read_rows, sources
from moderator.post import Example, Label

POSTS = [("a1", "今日はいい天気ですね"), ("a2", 'お前は"馬鹿"か,\n帰れ'), ("a3", "①ラーメンがうまい～")]


@pytest.fixture
def read(tmp_path):
    """Save the content under a name, and give (id, text or error) for each row."""

    def read_file(name, content, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return outcomes(path, **options)

    return read_file


def outcomes(path, **options):
    return [
        (id_, "! " + rows.errors[at].replace(f"{path.parent}/", "") if at in rows.errors else text)
        for rows in read_rows([path], ReadOptions(**options))
        for at, (id_, text) in enumerate(zip(rows.ids, rows.texts, strict=True))
    ]


def table(rows=POSTS, header=("id", "text"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def objects(rows=POSTS):
    return [{"id": id_, "text": text} for id_, text in rows]


def json_lines(rows=POSTS):
    return "".join(json.dumps(post) + "\n" for post in objects(rows))


SAME_POSTS = {
    "clean.csv": table(),
    "bom.csv": table().encode("utf-8-sig"),
    "excel.csv": table().encode("cp932"),
    "japanese.csv": table(header=("番号", "本文")),
    "unicode-text.txt": table(delimiter="\t").encode("utf-16"),
    "semicolons.csv": table(delimiter=";"),
    "tabs.tsv": table(delimiter="\t"),
    "names.csv": table(header=("ＩＤ", " Body ")),
    "title.csv": "4月の投稿\n出力日,2026/04/01\n\n" + table(),
    "blank-rows.csv": table([POSTS[0], (), ("", ""), *POSTS[1:], ()]),
    "joined.csv": table(POSTS[:1]) + table(POSTS[1:]),
    "zipped.csv.gz": gzip.compress(table().encode()),
    "csv-with-no-name": table(),
    "clean.jsonl": json_lines(),
    "windows.jsonl": json_lines().replace("\n", "\r\n\r\n").encode("utf-16"),
    "members.jsonl.gz": gzip.compress(json_lines(POSTS[:1]).encode()) + gzip.compress(json_lines(POSTS[1:]).encode()),
    "jsonl-with-no-name": json_lines().rstrip(),
    "array.json": json.dumps(objects(), ensure_ascii=False),
    "indented.json": json.dumps(objects(), indent=2).encode("utf-8-sig"),
    "from-jq.jsonl": "\n".join(json.dumps(post, indent=2) for post in objects()),
}


@pytest.mark.parametrize("block_bytes", [7, sources.BLOCK_BYTES])
@pytest.mark.parametrize("name", SAME_POSTS)
def test_every_way_of_saving_gives_the_same_posts(read, monkeypatch, name, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    assert read(name, SAME_POSTS[name]) == POSTS


@given(
    texts=st.lists(st.text('あ𠮷a ,"\n\r\t\\[]{}\0\u2028'), min_size=1, max_size=8),
    block_bytes=st.integers(1, 60),
    name=st.sampled_from(["p.csv", "p.jsonl", "p.json"]),
)
def test_posts_come_back_wherever_the_blocks_are_cut(tmp_path_factory, texts, block_bytes, name):
    posts = [(f"n{number}", text) for number, text in enumerate(texts)]
    content = {"p.csv": table(posts), "p.jsonl": json_lines(posts), "p.json": json.dumps(objects(posts), indent=1)}
    path = tmp_path_factory.mktemp("cut") / name
    path.write_bytes(content[name].encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BLOCK_BYTES", block_bytes)
        assert outcomes(path) == posts


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_plain_text_has_a_post_on_every_line(read, ending):
    lines = ["[悲報] 雨", "", "hello,message", "{笑}"]
    assert read("p.txt", ending.join(lines)) == list(enumerate(lines, 1))
    assert read("p.txt", ending.join([*lines, "", " ", ""])) == list(enumerate(lines, 1))


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp", "iso2022_jp", "utf-8"])
def test_japanese_after_a_megabyte_of_ascii(read, encoding):
    content = ("plain words " * 8 + "\n") * 11_000 + "お前は本当に馬鹿だな\n"
    assert read("p.txt", content.encode(encoding))[-1] == (11_001, "お前は本当に馬鹿だな")


@pytest.mark.parametrize("text", ["「デ", "(´", "復活だ♡", "ｷﾓｲ"])
def test_a_scrap_of_utf8_is_not_taken_for_another_encoding(read, text):
    assert read("p.txt", text) == [(1, text)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "おはよう\n@\nおやすみ\n"),
        ("p.csv", "text\nおはよう\n@\nおやすみ\n"),
        ("p.jsonl", '{"text":"おはよう"}\n{"text":"@"}\n{"text":"おやすみ"}\n'),
    ],
)
def test_bytes_that_do_not_decode_fail_their_row_alone(read, name, content):
    first, broken, last = (text for _, text in read(name, content.encode().replace(b"@", b"\x82\xff")))
    assert (first, last) == ("おはよう", "おやすみ")
    assert broken.startswith(f"! {name}, line") and "--encoding" in broken


def test_the_encoding_can_be_named(read):
    assert read("p.txt", "café".encode("latin-1"), encoding="latin-1") == [(1, "café")]
    assert read("p.txt", "①".encode("cp932"), encoding="Shift_JIS") == [(1, "①")]
    with pytest.raises(ModeratorError, match="unknown encoding 'rot13'"):
        read("p.txt", "a", encoding="rot13")


def test_json_lines_that_are_no_posts(read):
    lines = ['{"id":1,"text":"a"}', '{"id":2,"te', "", '{"id":4,"text":null}', '{"id":5,"text":[1]}', "7", '{"id":7}']
    assert read("p.jsonl", "\n".join([*lines, "[" * 100_000, '{"text":"b"}'])) == [
        (1, "a"),
        (None, "! p.jsonl, line 2: not valid JSON (Unterminated string starting at)"),
        (4, "! p.jsonl, line 4: 'text' is null"),
        (5, "! p.jsonl, line 5: 'text' is not a string"),
        (None, "! p.jsonl, line 6: not a JSON object"),
        (7, "! p.jsonl, line 7: it has no 'text'"),
        (None, "! p.jsonl, line 8: not valid JSON (too deep or too large)"),
        (None, "b"),
    ]


def test_json_ids_stay_as_they_are(read):
    ids = ["123456789012345678901234567890", '"007"', "1.10", "0"]
    rows = read("p.jsonl", "".join(f'{{"id":{id_},"text":""}}\n' for id_ in ids))
    assert [id_ for id_, _ in rows] == [123456789012345678901234567890, "007", Decimal("1.10"), 0]


def test_half_an_emoji_hides_no_text(read):
    assert read("p.jsonl", r'{"text":"a\ud83db\ud83d\ude00","x":NaN}') == [(1, "a\u2060b😀")]


def test_json_is_never_scored_as_plain_text_by_a_guess(read):
    content = 'starting\nconnected\n{"text": "\\u99ac\\u9e7f"}\n'
    assert "--format jsonl" in read("log", content)[2][1]
    assert read("log", content, format="text")[2] == (3, '{"text": "\\u99ac\\u9e7f"}')


def test_an_array_of_strings_and_one_cut_short(read):
    assert read("p.json", '["a", "b"]') == [(1, "a"), (2, "b")]
    for content in ('[{"text": "a"},', '[{"text": "a"}, {"te'):
        first, rest = read("p.json", content)
        assert first == (1, "a")
        assert rest[1].startswith("! cannot read the rest of p.json")


@pytest.mark.parametrize("later", ["c", '"c"', '"c, d"'])
def test_an_unclosed_quote_swallows_no_row(read, later):
    rows = read("p.csv", f'id,text\n1,"a\n2,b\n3,{later}\n')
    assert rows[0][0] == "1" and rows[0][1].startswith('! p.csv, line 2: a quote (") is not closed')
    assert rows[1:] == [("2", "b"), ("3", later.strip('"'))]


def test_tsv_written_without_quoting(read):
    assert read("p.tsv", 'id\ttext\n1\t"神" だね\n2\tb\n') == [("1", '"神" だね'), ("2", "b")]


def test_a_row_of_the_wrong_width_is_not_scored_in_part(read):
    rows = read("p.csv", "id,text,note\n1,いいね,でも,馬鹿\n2\n3,c\n4,d,,,\n")
    assert "line 2: it has 4 cells and the header has 3" in rows[0][1]
    assert "line 3: it has 1 cell" in rows[1][1]
    assert rows[2:] == [("3", "c"), ("4", "d")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "id,本文,コメント\n1,a,b\n", "'本文', 'コメント'; choose one with --text-column"),
        ("p.csv", "ID,番号,text\nx,1,a\n", "choose one with --id-column"),
        ("p.csv", "id;words\n1;a\n", "no text column among 'id', 'words'"),
        ("p.csv", "1,おはよう\n2,コメント\n3,おやすみ\n", "--no-header"),
        ("p.jsonl", '{"words": "a"}\n', "no text column among 'words'"),
        ("p.xlsx", "not a workbook", "not a spreadsheet"),
        ("p.txt", "ばか\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ("p.txt", "%PDF-1.7\n", "is not CSV"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, name, content, message):
    with pytest.raises(ModeratorError, match=message):
        read(name, content)


def test_a_title_that_is_a_column_name(read):
    assert read("p.csv", "コメント\n" + table()) == POSTS


def test_options_settle_the_layout(read):
    assert read("p.csv", "no,本文,コメント\n7,a,b\n", text_column="コメント", id_column="NO") == [("7", "b")]
    assert read("p.csv", "7:a\n8:b\n", no_header=True, text_column="2", delimiter=":") == [(1, "a"), (2, "b")]
    assert read("p.txt", "<p>a&amp;b<br>c</p>", html=True) == [(1, "a&b\nc")]
    with pytest.raises(ModeratorError, match="no column 'key'"):
        read("p.csv", table(), id_column="key")


def test_gzip_cut_short_keeps_whole_rows_and_says_so(read):
    posts = [(f"n{number}", f"投稿 {number**3}") for number in range(3000)]
    zipped = gzip.compress(json_lines(posts).encode())
    *whole, last = read("p.jsonl.gz", zipped[: len(zipped) // 2])
    assert len(whole) > 1000 and whole == posts[: len(whole)]
    assert last == (None, "! cannot read the rest of p.jsonl.gz: the gzip data is cut short")


@pytest.mark.parametrize(("name", "header"), [("p.txt", ""), ("p.csv", "text\n")])
def test_a_line_over_the_limit_fails_alone(read, name, header):
    first, long, last = read(name, f"{header}a\n{'x' * (decoding.MAX_ROW_BYTES + 1)}\nb\n")
    assert (first, last) == ((1, "a"), (3, "b"))
    assert "over the limit of 8 MB" in long[1]


def test_an_endless_line_is_given_up():
    *_, last = read_rows(["/dev/zero"], ReadOptions())
    assert "line 1 does not end" in last.errors[0]


def test_dat_keeps_post_numbers(read):
    lines = [
        "名無し<>sage<>2026/04/01(水) 07:08:09.12 ID:abc<> 新茶だ <br> &lt;b&gt;うまい <>お茶",
        "あぼーん<>あぼーん<>あぼーん<>あぼーん<>あぼーん",
        "壊れた行",
        "名無し<><>2026/04/01(水) 07:10:00.00 ID:def<> &gt;&gt;1 いいね <>",
    ]
    for name in ("1.dat", "no-name"):
        first, damaged, last = read(name, "\n".join(lines).encode("cp932"), html=True)
        assert (first, last) == ((1, "新茶だ\n<b>うまい"), (4, ">>1 いいね"))
        assert "line 3: not a dat line" in damaged[1]


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def test_a_spreadsheet_with_a_title_and_notes(read, tmp_path):
    rows = [["4月の投稿"], [], [None, "番号", "本文"], [None, 1, "おはよう"], [], [None, 2, 888]]
    save_workbook(tmp_path / "p.xlsx", notes=[["メモ"]], posts=rows)
    assert read("p.xlsx", None) == [("1", "おはよう"), ("2", "888")]


def test_two_sheets_of_posts_need_a_choice(read, tmp_path):
    save_workbook(tmp_path / "p.xlsx", april=[["text"], ["a"]], may=[["text"], ["b"]])
    with pytest.raises(ModeratorError, match="--sheet"):
        read("p.xlsx", None)
    assert read("p.xlsx", None, sheet="may") == [(1, "b")]


def test_a_post_taken_for_a_formula_is_not_read_as_empty(read, tmp_path):
    save_workbook(tmp_path / "p.xlsx", posts=[["text"], ["#NAME?"], ["=B3"], ["=馬鹿"]])
    error, reference, post = read("p.xlsx", None)
    assert "row 2: the cell holds an error" in error[1] and "row 3" in reference[1]
    assert post == (3, "=馬鹿")
    with xlsxwriter.Workbook(tmp_path / "q.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["text", "=馬鹿"])
        sheet.write_formula(2, 0, "=B3", value="計算済み")
    assert read("q.xlsx", None) == [(1, "=馬鹿"), (2, "計算済み")]


def test_a_folder_is_read_in_order_past_a_bad_file(tmp_path):
    (tmp_path / "sub").mkdir()
    files = {"a.csv": "x\n1\n", "b.txt": "b", "sub/c.jsonl": '{"text":"c"}', ".hidden.txt": "no", "logo.png": "no"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    bad, *good = read_rows([tmp_path], ReadOptions())
    assert "a.csv: no text column" in bad.errors[0]
    assert [rows.texts for rows in good] == [["b"], ["c"]]


def test_examples(tmp_path):
    rows = [("a", "NG", "g", ""), ("b", "ＯＫ", "", "board"), ("c", "?", "", "moderator"), ("d", "", "", "")]
    path = tmp_path / "p.csv"
    path.write_text(table([*rows, ("e", "spam", "", "")], ("本文", "ラベル", "Group", "label_source")), "utf-8")
    examples, failures, unlabelled = read_examples([path], ReadOptions())
    assert examples == [
        Example("a", Label.HARMFUL, "g"),
        Example("b", Label.HARMLESS, representative=False),
        Example("c", Label.UNSURE),
    ]
    assert len(failures) == 1 and "line 6: unknown label 'spam'" in failures[0]
    assert unlabelled == 1


def test_json_labels(tmp_path):
    path = tmp_path / "p.jsonl"
    path.write_text("".join(json.dumps({"text": "a", "Label": label}) + "\n" for label in (1, False, 1.0, None)))
    [rows] = read_rows([path], ReadOptions())
    assert rows.labels() == [Label.HARMFUL, Label.HARMLESS, Label.HARMFUL, None]
    assert not rows.own_ids
