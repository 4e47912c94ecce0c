"""Files in which a post could be lost or misread in silence."""

import json
from contextlib import suppress

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from moderator import ModeratorError
from moderator.files import sources
from moderator.files.table_writing import table_part
from moderator.files.writing import open_output
from tests.files.test_reading import POSTS, objects, outcomes, read, save_workbook, table  # noqa: F401

# ruff: noqa: F811  (`read` is a fixture)

LINES = ["今日は朝から雨が降っています", "①番の人はもう帰ってください", "髙橋さん、どうもありがとう"]


def test_euc_jp_with_windows_characters(read):
    content = "\n".join(LINES).replace("①", "@").replace("髙", "#").encode("euc_jp")
    assert read("p.txt", content.replace(b"@", b"\xad\xa1").replace(b"#", b"\xfc\xe2")) == list(enumerate(LINES, 1))


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "euc_jis_2004"])
@pytest.mark.parametrize("text", [*LINES[:2], "帰れ", "うるさいよ"])
def test_a_line_cut_in_a_character_is_an_error(read, text, encoding):
    [(_, outcome)] = read("p.txt", text.encode(encoding)[:-1])
    assert "--encoding" in outcome


def test_utf8_that_was_saved_as_latin_is_restored(read):
    texts = [LINES[0].encode().decode("latin-1"), "カス".encode().decode("cp1252"), "São café", "縺薙ｓ縺ｫって何"]
    assert [text for _, text in read("p.json", json.dumps(texts))] == [LINES[0], "カス", *texts[2:]]
    assert "文字化け" in read("p.txt", "うるさいよ".encode().decode("cp932", "replace"))[0][1]


def test_a_title_is_reported(read, tmp_path, caplog):
    save_workbook(tmp_path / "p.xlsx", posts=[["4月の投稿"], ["id", "text"], *POSTS])
    assert read("p.xlsx", None) == read("p.txt", "4月の投稿\n" + table()) == POSTS
    assert [message.split(": ", 1)[1] for message in caplog.messages] == [
        "skipped the title above the header: '4月の投稿'"
    ] * 2


@pytest.mark.parametrize(
    "content",
    ["帰れ\nコメント\nおはよう\n", "1,帰れ\n番号,内容\n3,おはよう\n", "帰れ\n" * 20 + "番号,内容\n1,おはよう\n"],
)
def test_posts_above_a_line_like_a_header_are_not_skipped(read, content):
    with pytest.raises(ModeratorError, match=r"帰れ' could be a post.*--no-header"):
        read("p.csv", content)


def test_plain_text_with_a_post_like_a_header(read):
    lines = ["帰れ", "id,text", "1,a", "おはよう"]
    assert read("p.txt", "\n".join(lines)) == list(enumerate(lines, 1))


def test_units_and_totals_are_no_posts(read, tmp_path, caplog):
    rows = [("", "(文字)", "件"), ("1", "合計", "2"), ("", "(帰れ)", ""), ("合計", "帰れ", "2"), ("合計", "", "1,004")]
    save_workbook(tmp_path / "p.xlsx", posts=[("id", "text", "likes"), *rows])
    expected = [("1", "合計"), (None, "(帰れ)"), ("合計", "帰れ")]
    assert read("p.xlsx", None) == read("p.csv", table(rows, ("id", "text", "likes"))) == expected
    assert "line 2: skipped a row of units" in caplog.text and "row 6: skipped a row of totals" in caplog.text


def test_stray_quotes_in_tsv_join_no_rows(read):
    rows = [("1", '"引用'), ("2", "帰れ"), ("3", '27"'), ("4", "おはよう")]
    assert read("p.tsv", "id\ttext\n" + "".join(f"{id_}\t{text}\n" for id_, text in rows)) == rows
    quoted = [("1", "表です\n緑茶\t100円"), ("2", "\\\n顔文字\\")]
    assert read("p.tsv", table(quoted, delimiter="\t")) == quoted
    assert read("p.tsv", "id\ttext\n1\t/(^o^)\\\n2\tb\\\n") == [("1", "/(^o^)\\"), ("2", "b\\")]


@given(
    texts=st.lists(st.lists(st.sampled_from(["あ", "\n", "\r\n", "\t"])).map("".join), min_size=1, max_size=5),
    block_bytes=st.integers(1, 60),
)
def test_tsv_as_mysql_writes_it(tmp_path_factory, texts, block_bytes):
    posts = [(str(number), f"茶{text}茶") for number, text in enumerate(texts)]
    escaped = [(id_, text.replace("\n", "\\\n").replace("\t", "\\\t")) for id_, text in posts]
    path = tmp_path_factory.mktemp("mysql") / "p.tsv"
    path.write_bytes("".join(f"{id_}\t{text}\n" for id_, text in [("id", "text"), *escaped]).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "BLOCK_BYTES", block_bytes)
        assert outcomes(path) == [(id_, text.replace("\r", "")) for id_, text in posts]


def test_a_huge_cell_of_many_lines_is_one_error(read):
    first, huge, last = read("p.csv", table([("1", "a"), ("2", f'{"x" * 90} "y"\n' * 100_000), ("3", "c")]))
    assert (first, last) == (("1", "a"), ("3", "c"))
    assert "line 3: the row is over the limit of 8 MB, and runs to line 100003" in huge[1]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("p", '<?xml version="1.0"?>\n<posts/>', "XML"),
        ("p.txt", "<posts>\n <post>a</post>\n</posts>", "XML"),
        ("p.csv", "<!DOCTYPE html>\n<p>a</p>", "HTML"),
        ("p.html", "<p>a</p>", "HTML"),
        ("p", "window.YTD.posts.part0 = [\n]", "JavaScript"),
        ("p", "-- MySQL dump 10.13\n", "SQL"),
    ],
)
def test_markup_is_not_one_post_a_line(read, name, content, kind):
    with pytest.raises(ModeratorError, match=f"is {kind}, which cannot be read"):
        read(name, content)
    assert read(name, content, format="text")[0] == (1, content.split("\n")[0])


@pytest.mark.parametrize("block_bytes", [7, sources.BLOCK_BYTES])
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        {"id": 5, "members": [{"name": "茶人"}], "messages": objects(), "count": 3},
        {"message": "success", "data": {"posts": objects()}},
    ],
)
def test_json_with_its_posts_under_a_key(read, monkeypatch, document, indent, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    assert read("p.json", json.dumps(document, indent=indent)) == POSTS


def test_a_post_with_an_array_in_it_is_one_post(read):
    assert read("p.json", json.dumps({"attachments": objects(), "text": "a"})) == [(1, "a")]
    with pytest.raises(ModeratorError, match="all hold posts"):
        read("p.json", json.dumps({"posts": objects(), "replies": objects()}))


def test_telegrams_text_in_pieces(read):
    messages = [{"id": 1, "text": ["もう", {"type": "bold", "text": "帰れ"}, ""]}]
    assert read("p.json", json.dumps({"messages": messages})) == [(1, "もう帰れ")]


@pytest.mark.parametrize("cells", [{(1_048_575, 25): "遠い"}, {(row, 0): "あ" * 32_000 for row in range(1, 8000)}])
def test_a_small_spreadsheet_that_needs_much_memory_is_refused(read, tmp_path, cells):
    with xlsxwriter.Workbook(tmp_path / "p.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for place, text in {(0, 0): "text", **cells}.items():
            sheet.write_string(*place, text)
    with pytest.raises(ModeratorError, match=r"needs more than 3\d\d MB of memory"):
        read("p.xlsx", None)


@pytest.mark.parametrize("kind", ["csv", "tsv"])
def test_our_own_output_is_read_back_as_it_was(read, tmp_path, kind):
    posts = [("@a", "=1"), ("'@b", "'こんにちは"), ("-3", "''+")]
    with open_output(tmp_path / f"p.{kind}") as write:
        write(
            table_part(kind, objects(posts), [text for _, text in posts], {"graham": [0.5] * 3, "robinson": [0.5] * 3})
        )
    assert read(f"p.{kind}", None) == posts
    assert read("theirs.csv", table([("'@a", "'=1")])) == [("'@a", "'=1")]


@given(
    pieces=st.lists(st.sampled_from(["1", "茶", ",", "\t", '"', "\\", "\n", "\r\n", "合計", "{", "}", '"text":', "["])),
    name=st.sampled_from(["p.csv", "p.tsv", "p.json", "p.dat", "p"]),
)
def test_any_rubbish_gives_posts_or_errors_wherever_it_is_cut(tmp_path_factory, pieces, name):
    path = tmp_path_factory.mktemp("rubbish") / name
    header = {"p.csv": "id,text\n", "p.tsv": "id\ttext\n"}.get(name, "")
    path.write_bytes((header + "".join(pieces)).encode())
    with suppress(ModeratorError), pytest.MonkeyPatch.context() as patch:
        whole = outcomes(path)
        patch.setattr(sources, "BLOCK_BYTES", 3)
        assert not header or outcomes(path) == whole


@pytest.mark.parametrize("block_bytes", [*range(5, 12), 65536])
@pytest.mark.parametrize("value", ["NaN", "-Infinity", '"a\tb"'])
def test_posts_under_a_key_in_loose_json(read, monkeypatch, value, block_bytes):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block_bytes)
    document = f'{{"mean": {value}, "posts": [{{"id": 1, "text": "NaN \\" NaN", "rating": {value}}}]}}'
    assert read("a.json", document.encode()) == [(1, 'NaN " NaN')]


def test_a_line_before_a_json_document_is_named_as_the_fault(read):
    with pytest.raises(ModeratorError, match="does not start with a JSON object"):
        read("a.json", b'// saved today\n{"posts": [{"text": "a"}]}\n')


def test_a_message_with_replies_and_no_id_is_the_post(read):
    assert read("a.json", '{"message": "親", "replies": [{"message": "子"}]}'.encode()) == [(1, "親")]


def test_a_first_post_about_a_tag_is_not_html(read):
    assert read("a.txt", "<table>が崩れる\n".encode()) == [(1, "<table>が崩れる")]
