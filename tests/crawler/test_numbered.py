"""Shitaraba and Machi BBS on a real nginx."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.encodings import decode
from tests.crawler.forums import KEY

DATE = "2024/05/06(月) 07:08:09"
MACHI = f"bbs/offlaw.cgi/2/tokyo/{KEY}"
SHITARABA = f"bbs/rawmode.cgi/game/123/{KEY}"


def machi(number, body="本文"):
    return f"{number}<>名無し<>me@mail.example<>{DATE} ID:Ab3<>{body}<>pc1.isp.example<>pc2.isp.example\n"


def shitaraba(*numbers):
    return "".join(f"{number}<>名無し<>sage<>{DATE}<>本文{number}<><>pc.isp.example\n" for number in numbers)


def test_machi_posts_keep_their_own_numbers(nginx, collector):
    nginx.put("tokyo/subject.txt", f"{KEY}.cgi,お茶, 好き(4)\n")
    nginx.put(f"{MACHI}/1-", machi(1) + "2<>削除<>削除<>削除<>削除<><>\n" + machi(4))
    collector.crawl(f"{nginx.url}/tokyo/")
    assert list(collector.posts()) == [f"tokyo/{KEY}/1", f"tokyo/{KEY}/4"]
    nginx.requests()
    nginx.put(f"{MACHI}/5-", machi(5))
    assert collector.crawl(f"{nginx.url}/bbs/read.cgi/tokyo/{KEY}/l50").new == 1
    assert nginx.paths("offlaw") == [f"/{MACHI}/5-"]
    assert "pc2.isp.example" not in collector.everything() and "mail.example" not in collector.everything()


@pytest.mark.parametrize("gone", ["<ERROR>", "<html><body>ログが見つかりません。</body></html>"])
def test_machi_error_bodies_are_not_posts(nginx, collector, gone):
    nginx.put("tokyo/subject.txt", f"{KEY}.cgi,お茶(1)\n")
    nginx.put(f"{MACHI}/1-", "<html>混雑しています</html>")
    collector.crawl(f"{nginx.url}/tokyo/", failures=1)
    nginx.put(f"{MACHI}/1-", gone)
    assert collector.crawl(f"{nginx.url}/tokyo/").archived == 1
    assert collector.posts() == {}


def test_shitaraba_is_read_by_number_and_reread_daily(nginx, collector, days_pass):
    nginx.put("game/123/subject.txt", f"{KEY}.cgi,お茶(3)\n" * 2, "euc_jp")
    nginx.put("bbs/api/setting.cgi/game/123/index.html", "BBS_ADULT=1\n")
    content = shitaraba(1, 2, 3).encode("euc_jp").replace("本文1".encode("euc_jp"), b"\xad\xa1\xfc\xe2\xa4\xa2")
    nginx.put(f"{SHITARABA}/1-", content)
    nginx.put(f"{SHITARABA}/4-", "")
    for new in 3, 0:
        assert collector.crawl(f"{nginx.url}/game/123/", labels={"adult": "harmful"}).new == new
    assert nginx.paths("rawmode") == [f"/{SHITARABA}/1-", f"/{SHITARABA}/4-"]
    assert collector.texts() == {"1": "①髙あ", "2": "本文2", "3": "本文3"}
    assert {post.label for post in collector.posts().values()} == {"harmful"}
    assert ".example" not in collector.everything()

    nginx.put(f"{SHITARABA}/1-", shitaraba(1) + "3<>＜削除＞<>＜削除＞<>＜削除＞<>＜削除＞<><>\n", "euc_jp")
    days_pass(1)
    collector.crawl(f"{nginx.url}/bbs/read.cgi/game/123/{KEY}/")
    assert collector.texts() == {"1": "本文1"}


def test_shitarabas_error_header_counts_whatever_the_status(start_nginx, collector):
    nginx = start_nginx("""
        location /bbs/rawmode.cgi/game/1/ { add_header ERROR "STORAGE IN"; return 200 ""; }
        location /bbs/rawmode.cgi/game/2/ { add_header ERROR "BBS NOT FOUND"; return 200 ""; }""")
    for board in 1, 2:
        nginx.put(f"game/{board}/subject.txt", f"{KEY}.cgi,tea(3)\n")
    assert collector.crawl(f"{nginx.url}/game/1/").archived == 1
    assert "BBS NOT FOUND" in collector.crawl(f"{nginx.url}/game/2/", failures=1).problems[0].reason


@given(st.binary(max_size=20))
def test_bad_bytes_never_swallow_a_separator(damage):
    for codec in "cp932", "euc_jp":
        for separator in "<>", "\n":
            assert decode(damage + separator.encode(), codec).endswith(separator)
