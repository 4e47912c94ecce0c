"""2ch-compatible boards on a real nginx."""

import gzip

import pytest

from crawler.boards import parse_thread_list
from crawler.dat import parse_lines
from moderator.post import Label
from tests.crawler.forums import KEY, line, lines

THREAD = f"tea/{KEY}"
DAT = f"tea/dat/{KEY}.dat"
DELETED = "あぼーん<>あぼーん<>あぼーん<>あぼーん<>\n"


def counts(summary):
    return summary.new, summary.edited, summary.deleted


def size(posts):
    return len("".join(posts).encode("cp932"))


def test_a_second_run_fetches_only_what_is_new(nginx, collector):
    nginx.thread(lines(*range(1, 51)))
    assert collector.crawl(f"{nginx.url}/tea/").new == 50
    assert nginx.paths() == ["/robots.txt", "/tea/subject.txt", "/tea/SETTING.TXT", f"/{DAT}"]
    post = collector.posts()[f"{THREAD}/2"]
    assert (post.text, post.link, post.time) == ("本文2", f"{nginx.url}/test/read.cgi/{THREAD}/2", 1714946402)

    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (0, 0, 0)
    assert [request["status"] for request in nginx.requests(".dat")] == [304]

    nginx.thread(lines(*range(1, 52)))
    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (1, 0, 0)
    assert [(request["status"], request["bytes"]) for request in nginx.requests(".dat")] == [(206, size(lines(50, 51)))]


@pytest.mark.parametrize("path", [f"test/read.cgi/{THREAD}/l50", DAT])
def test_a_thread_alone_has_the_same_posts_as_on_its_board(nginx, collector, path):
    nginx.thread(lines(1), key="1700000001")
    for count in 1, 2:
        nginx.thread(lines(1, 2)[:count])
        assert collector.crawl(f"{nginx.url}/{path}").new == 1
    assert collector.crawl(f"{nginx.url}/tea").new == 1


def test_a_thread_that_is_nowhere_is_a_failure(nginx, collector):
    summary = collector.crawl(f"{nginx.url}/{DAT}", failures=1)
    assert "no such thread" in summary.problems[0].reason and not summary.reached


@pytest.mark.parametrize(
    ("key", "path"),
    [
        ("987654321", "oyster/9876/987654321.dat"),
        ("987654321", "kako/987/987654321.dat"),
        (KEY, f"kako/1700/17000/{KEY}.dat.gz"),
    ],
)
def test_an_archived_thread_is_read_from_the_archive(nginx, collector, key, path):
    content = "".join(lines(1, 2)).encode("cp932")
    nginx.put(f"tea/{path}", gzip.compress(content) if path.endswith(".gz") else content)
    summary = collector.crawl(f"{nginx.url}/tea/dat/{key}.dat")
    assert (summary.new, summary.archived) == (2, 1)
    nginx.requests()
    collector.crawl(f"{nginx.url}/tea/dat/{key}.dat")
    assert nginx.paths(".dat") == []


@pytest.mark.parametrize(
    "directives",
    ["", f"location /tea/dat/ {{ try_files $uri @old; }} location @old {{ return 302 /tea/oyster/1700/{KEY}.dat; }}"],
)
def test_the_archive_adds_only_the_posts_not_held(start_nginx, collector, directives):
    nginx = start_nginx(directives)
    nginx.thread(lines(1, 2))
    collector.crawl(f"{nginx.url}/tea/")
    nginx.remove(DAT)
    nginx.list(None)
    nginx.put(f"tea/oyster/1700/{KEY}.dat", "".join(lines(1, 2, 3)))
    summary = collector.crawl(f"{nginx.url}/tea/")
    assert (counts(summary), summary.archived) == ((1, 0, 0), 1)
    assert collector.texts() == {"1": "本文1", "2": "本文2", "3": "本文3"}


def test_ended_threads_with_no_archive_are_retired(start_nginx, collector):
    nginx = start_nginx("""
        location = /tea/dat/1700000002.dat { try_files $uri @moved; } location @moved { return 302 /gone.html; }
        location = /tea/dat/1700000003.dat { try_files $uri @stub; }
        location @stub { return 203 "kako<><>2024/05/06 07:00:00<>stub<>\\n"; }
        location /tea/kako/ { return 200 "<html>no such page</html>\\n"; }""")
    keys = ["1700000001", "1700000002", "1700000003"]
    for key in keys:
        nginx.thread(lines(1, 2), key)
    collector.crawl(f"{nginx.url}/tea/")
    held = collector.posts()
    for key in keys:
        nginx.remove(f"tea/dat/{key}.dat")
    nginx.requests()
    assert collector.crawl(f"{nginx.url}/tea/").archived == 3
    asked = nginx.paths()
    assert len(asked) == len(set(asked)) and sum("/oyster/" in path for path in asked) == 3
    collector.crawl(f"{nginx.url}/tea/")
    assert nginx.paths(".dat") == []
    assert collector.posts() == held


def test_403_is_a_refusal_unless_the_site_uses_it_for_archived_threads(start_nginx, collector):
    nginx = start_nginx("location /tea/dat/ { return 403; }")
    nginx.list(1)
    nginx.list(1, key="1700000001")
    collector.crawl(f"{nginx.url}/tea/", failures=1)
    assert len(nginx.paths(".dat")) == 1
    assert collector.crawl(f"{nginx.url}/tea/", archived_on_403=True).archived == 2


def test_a_gzipped_whole_file_in_answer_to_a_range(start_nginx, collector):
    nginx = start_nginx("gzip_static always; max_ranges 0;")
    for count, new in (20, 20), (21, 1):
        nginx.put(f"{DAT}.gz", gzip.compress("".join(lines(*range(1, count + 1))).encode("cp932")))
        nginx.list(count)
        assert counts(collector.crawl(f"{nginx.url}/tea/")) == (new, 0, 0)
    assert [request["status"] for request in nginx.requests(".dat")] == [200, 200]
    collector.crawl(f"{nginx.url}/tea/")
    assert nginx.requests(".dat")[0]["range"] == f"bytes={size(lines(*range(1, 22))) - 1}-"
    assert len(collector.posts()) == 21


@pytest.mark.parametrize("directives", ["etag off; add_header Last-Modified '';", "gzip on; gzip_types text/plain;"])
def test_an_unchanged_dat_is_not_reloaded(start_nginx, collector, directives):
    nginx = start_nginx(directives)
    nginx.thread(lines(1, 2))
    collector.crawl(f"{nginx.url}/tea/")
    nginx.requests()
    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (0, 0, 0)
    [request] = nginx.requests(".dat")
    assert request["range"] == f"bytes={size(lines(1, 2)) - 1}-"
    assert request["bytes"] == (1 if "etag off" in directives else 0)


def test_text_is_decoded_once_and_whole(nginx, collector):
    nginx.thread([line(1, "茶&#55356;&#57205;と&#55356;"), line(2, "①髙表 <br> &lt;b&gt;")])
    collector.crawl(f"{nginx.url}/tea/")
    assert collector.texts() == {"1": "茶🍵と\ufffd", "2": "①髙表\n<b>"}


def test_titles():
    title = "お茶&copy;部 &amp;lt;"
    listed = parse_thread_list(f"{KEY}.dat<>新茶&#127861; (2) (15)\n壊れた行\n1.dat<>{title}(3)\r\n")
    assert listed == {KEY: ("新茶🍵 (2)", 15), "1": ("お茶©部 &lt;", 3)}
    assert next(parse_lines([line(1, title=title)])).title == "お茶©部 &lt;"


@pytest.mark.parametrize("redirected", [False, True])
def test_a_move_to_another_host_keeps_identities(start_nginx, collector, redirected):
    new = start_nginx()
    old = start_nginx(f"location /tea/ {{ try_files $uri @moved; }} location @moved {{ return 301 {new.url}$uri; }}")
    old.thread(lines(1, 2))
    collector.crawl(f"{old.url}/tea/", hosts=[new.host])
    collector.label(f"{THREAD}/2")
    old.remove(DAT)
    old.remove("tea/subject.txt")
    new.thread(lines(1, 2, 3))
    assert counts(collector.crawl(f"{(old if redirected else new).url}/tea/", hosts=[new.host])) == (1, 0, 0)
    assert {post_id: post.label for post_id, post in collector.posts().items()} == {
        f"{THREAD}/1": None,
        f"{THREAD}/2": Label.HARMFUL,
        f"{THREAD}/3": None,
    }


@pytest.mark.parametrize("address", ["tea/", DAT])
@pytest.mark.parametrize("added", [(), (5,), (5, 6)])  # the lines are of one length, so a line feed stays in place
def test_a_silent_deletion_leaves_each_post_its_identity_and_label(nginx, collector, added, address):
    nginx.thread(lines(1, 2, 3, 4))
    collector.crawl(f"{nginx.url}/{address}")
    collector.label(f"{THREAD}/3")
    nginx.thread(lines(1, 3, 4, *added))
    assert counts(collector.crawl(f"{nginx.url}/{address}")) == (len(added), 0, 1)
    nginx.thread([*lines(1, 3, 4, *added), line(5 + len(added))])
    assert counts(collector.crawl(f"{nginx.url}/{address}")) == (1, 0, 0)
    assert collector.texts() == {str(number): f"本文{number}" for number in (1, 3, 4, *added, 5 + len(added))}
    [labelled] = [post for post in collector.posts().values() if post.label]
    assert labelled.text == "本文3" and labelled.link.endswith("/2")


def test_a_deleted_post_stays_only_if_a_moderator_labelled_it(nginx, collector):
    nginx.thread(lines(1, 2, 3))
    collector.crawl(f"{nginx.url}/tea/")
    collector.label(f"{THREAD}/2")
    nginx.thread([line(1), DELETED, DELETED])
    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (0, 0, 2)
    assert [(post.text, post.deleted, post.label) for post in collector.posts().values()] == [
        ("本文1", False, None),
        ("本文2", True, Label.HARMFUL),
    ]


@pytest.mark.parametrize("text", ["本文9", "本文1（追記）", "短"])
def test_an_edit_is_followed(nginx, collector, text):
    nginx.thread(lines(1, 2))
    collector.crawl(f"{nginx.url}/tea/")
    nginx.thread([line(1, text), line(2)])
    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (0, 1, 0)
    assert collector.texts()["1"] == text


@pytest.mark.parametrize("occasion", ["closed", "unlisted", "a week later"])
def test_an_edit_that_a_range_cannot_show_is_found_by_a_rereading(nginx, collector, days_pass, occasion):
    nginx.thread(lines(1, 2))
    collector.crawl(f"{nginx.url}/tea/")
    posts = [line(1, "本文9"), *lines(2, 3)]
    nginx.thread(posts)
    collector.crawl(f"{nginx.url}/tea/")
    if occasion == "closed":
        nginx.thread([*posts, "1001<><>Over 1000 Thread<>おわり<>\n"])
    elif occasion == "unlisted":
        nginx.list(None)
    else:
        days_pass(7)
    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (0, 1, 0)


@pytest.mark.parametrize("page", ["", "<html><body>メンテナンス中</body></html>\n"])
def test_an_error_page_deletes_nothing(nginx, collector, page):
    nginx.thread(lines(1, 2))
    collector.crawl(f"{nginx.url}/tea/")
    nginx.put(DAT, page)
    collector.crawl(f"{nginx.url}/tea/", failures=1)
    nginx.put("tea/subject.txt", '<html><script>window.location.href="http://new.example/"</script></html>')
    assert "moved" in collector.crawl(f"{nginx.url}/tea/", failures=1).problems[0].reason
    assert len(collector.texts()) == 2


def test_a_half_written_line_waits_and_a_damaged_one_is_reported(nginx, collector):
    nginx.thread([line(1), line(2)[:-6]])
    assert collector.crawl(f"{nginx.url}/tea/").new == 1
    nginx.thread([line(1), line(2), "壊れた行\n", line(4)[:-1]])
    assert "post 3" in collector.crawl(f"{nginx.url}/tea/", failures=1).problems[0].reason
    nginx.thread([line(1), line(2), "壊れた行\n", line(4), line(5)])
    assert counts(collector.crawl(f"{nginx.url}/tea/")) == (1, 0, 0)
    assert collector.texts() == {str(number): f"本文{number}" for number in (1, 2, 4, 5)}


def test_quiet_threads_are_rechecked_in_turn(nginx, collector):
    for key in range(1700000000, 1700000030):
        nginx.thread(lines(1), str(key))
    collector.crawl(f"{nginx.url}/tea/")
    nginx.requests()
    asked = []
    for _ in range(2):
        collector.crawl(f"{nginx.url}/tea/")
        asked += nginx.paths(".dat")
    assert (len(asked), len(set(asked))) == (40, 30)


def test_nothing_of_a_posters_host_or_mail_is_stored(nginx, collector):
    date = "2024/05/06(月) 07:08:09 ID:Ab3 HOST:pc2.isp.example 発信元:192.0.2.7"
    nginx.thread([f"</b>pc1.isp.example<b><>me@mail.example<>{date}<>本文<>題\n"])
    assert collector.crawl(f"{nginx.url}/tea/").new == 1
    assert ".example" not in collector.everything() and "192.0.2" not in collector.everything()


@pytest.mark.parametrize(("status", "later_failures"), [(500, 1), (400, 0)])
def test_an_unlisted_thread_is_tried_again_only_after_an_outage(start_nginx, collector, status, later_failures):
    nginx = start_nginx(f"location /tea/dat/ {{ return {status}; }}")
    for count, failures in (1, 1), (None, 1), (None, later_failures):
        nginx.list(count)
        collector.crawl(f"{nginx.url}/tea/", failures=failures)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_board_in_utf8_reads_as_one_in_cp932(nginx, collector, encoding):
    posts = [line(1, "お茶🍵の話"), DELETED, line(3, "ﾃｽ")]
    for count in 2, 3:
        nginx.put("tea/subject.txt", f"{KEY}.dat<>緑茶 ({count})\n", encoding)
        nginx.put(DAT, "".join(posts[:count]), encoding)
        assert counts(collector.crawl(f"{nginx.url}/tea/")) == (1, 0, 0)
    assert collector.texts() == {"1": "お茶🍵の話", "3": "ﾃｽ"}


def test_one_odd_line_does_not_garble_the_others(nginx, collector):
    cut = line(2, "途中で切れた茶").encode().replace("茶".encode(), "茶".encode()[:2])
    nginx.list(3)
    nginx.put(DAT, line(1, "ﾃｽ").encode("cp932") + cut + line(3).encode())
    collector.crawl(f"{nginx.url}/tea/")
    assert collector.texts() == {"1": "ﾃｽ", "2": "途中で切れた\ufffd", "3": "本文3"}


@pytest.mark.parametrize("address", ["tea/", f"test/read.cgi/tea/{KEY}/"])
def test_the_default_name_is_learnt_where_the_board_has_no_settings(nginx, collector, address):
    for numbers in [(1, 2, 3), (1, 2, 3, 4)]:
        nginx.thread([post.replace("名無しさん", "名も無きクズ") for post in lines(*numbers)])
        assert collector.crawl(f"{nginx.url}/{address}").new
    assert [post.name for post in collector.posts().values()] == [None] * 4
