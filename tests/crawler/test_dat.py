from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.dat import DatLine, LineKind, parse_lines, posted_at

DATE = "2024/05/06(月) 07:08:09.12 ID:Ab3+xY/z0"


def test_a_post_keeps_its_text_and_nothing_of_the_posters_host():
    body = ' sssp://img.example/cat.gif <br> <a href="../1">&gt;&gt;1</a> いいね <hr>VIPQ2_EXTDAT: none:1000 '
    line = f"茶人 </b>pc1.isp.example<b><>me@mail.example<>{DATE} HOST:192.0.2.7<>{body}<>お茶&copy;部\r\n"
    assert list(parse_lines([line])) == [DatLine(1, LineKind.POST, ">>1 いいね", "お茶©部", DATE, "茶人")]


@pytest.mark.parametrize("address", ["192.0.2.7", "2001:db8::7", "me@mail.example", "p1-tokyo.isp.example"])
def test_a_name_keeps_no_address(address):
    [line] = parse_lines([f"茶人{address}<><>{DATE}<>本文<>{address}"], 2)
    assert (line.name, line.title, line.author) == ("茶人", None, "Ab3+xY/z0")


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("あぼーん<>あぼーん<>あぼーん<>あぼーん<>あぼーん", LineKind.DELETED),
        ("あぼーん<>あぼーん<><> あぼーん <>", LineKind.DELETED),
        ("うふーん<>うふーん<>うふーん<>うふーん<>", LineKind.DELETED),
        ("消しました<><><>規約違反<>", LineKind.DELETED),
        (f"あぼーん<><>{DATE}<> あぼーん <>", LineKind.POST),
        ("名無し<><>きのう<>日付が読めない<>", LineKind.POST),
        (f"名無し<><>{DATE}<>\0欠け<><>", LineKind.POST),
        ("名無し,sage,99/05/30(日) 12:00,昔のログ,", LineKind.POST),
        ("１００１<><>Over 1000 Thread<>もう書けません<>", LineKind.SYSTEM),
        ("停止しました。。。<>停止<>停止<>スレッドストッパー<>停止", LineKind.SYSTEM),
        ("\r\n", LineKind.SYSTEM),
        (f"名無し<><>{DATE}<>途中で切れ", LineKind.DAMAGED),
        ("<html>Not Found</html>", LineKind.DAMAGED),
    ],
)
def test_kinds_of_line(line, kind):
    assert [record.kind for record in parse_lines([line], deletion_word="消しました")] == [kind]


def test_a_dateless_line_after_the_closing_one_is_the_servers():
    lines = ["1001<><>Over 1000 Thread<>おわり<>", "1002<><><>広告<>", f"名無し<><>{DATE}<>滑り込み<>"]
    assert [record.kind for record in parse_lines(lines, 1001)] == [LineKind.SYSTEM, LineKind.SYSTEM, LineKind.POST]


def test_dates_are_japanese_time():
    assert posted_at(DATE) == datetime.fromisoformat("2024-05-06T07:08:09+09:00").timestamp()
    assert posted_at("99/05/30 12:00") == datetime.fromisoformat("1999-05-30T12:00:00+09:00").timestamp()
    assert posted_at("2024/03/32(月) 00:00:00") is None


@given(
    st.lists(st.lists(st.sampled_from(["<>", DATE, "あぼーん", ",", "\0", "<br>", "茶"])).map("".join)),
    st.integers(1, 999),
)
def test_every_line_uses_up_one_number(lines, first):
    assert [record.number for record in parse_lines(lines, first)] == list(range(first, first + len(lines)))
