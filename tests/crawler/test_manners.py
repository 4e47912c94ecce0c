import gzip
import itertools
import threading
import time
import tracemalloc
from email.utils import formatdate

import pytest

from moderator.forums.collect import collect
from moderator.forums.sites import WebSite
from tests.crawler.forums import KEY, lines

FEED = b'<rss version="2.0"><channel><item><description>tea</description></item></channel></rss>'


def reason(summary):
    return summary.problems[0].reason


@pytest.mark.parametrize(
    "rules",
    [
        "User-agent: *\nDisallow: /*.dat$",
        "\ufeffUser-agent: Moderator\n\nDisallow: /tea/dat\n\nUser-agent: *\nAllow: /",
    ],
)
def test_robots_txt_is_obeyed(nginx, collector, rules):
    nginx.put("robots.txt", rules, "utf-8")
    nginx.thread(lines(1))
    assert "robots.txt" in reason(collector.crawl(f"{nginx.url}/tea/", failures=1))
    assert nginx.paths(".dat") == []


@pytest.mark.parametrize("status", [500, 429])
def test_nothing_is_fetched_while_robots_txt_fails(start_nginx, collector, status):
    nginx = start_nginx(f"location = /robots.txt {{ return {status}; }}")
    nginx.thread(lines(1))
    assert str(status) in reason(collector.crawl(f"{nginx.url}/tea/", failures=1))
    assert nginx.paths() == ["/robots.txt"] * 3


@pytest.mark.parametrize("path", ["/robots.txt", "/tea/subject.txt", f"/tea/dat/{KEY}.dat"])
def test_no_redirect_leads_to_a_host_that_was_not_named(start_nginx, collector, path):
    other = start_nginx()
    nginx = start_nginx(
        f"location = {path} {{ return 302 /hop$uri; }} location /hop/ {{ return 302 {other.url}{path}; }}"
    )
    nginx.thread(lines(1))
    assert f"{other.host}, which you have not named" in reason(collector.crawl(f"{nginx.url}/tea/", failures=1))
    assert other.paths() == []


def test_a_redirect_is_checked_against_the_next_hosts_rules_and_takes_no_credentials(start_nginx, collector):
    other = start_nginx()
    other.put("robots.txt", "User-agent: *\nDisallow: /tea/dat/")
    other.thread(lines(1))
    nginx = start_nginx(f"location /tea/ {{ return 301 {other.url}$uri; }}")
    summary = collector.crawl(f"http://me:s3cret@{nginx.host}/tea/", failures=1, hosts=[other.host])
    assert "robots.txt" in reason(summary)
    assert {request["auth"] for request in nginx.requests()} == {"Basic bWU6czNjcmV0"}
    assert [(request["path"], request["auth"]) for request in other.requests()] == [
        (path, "") for path in ("/robots.txt", "/tea/subject.txt", "/tea/SETTING.TXT")
    ]
    assert "s3cret" not in repr(summary) + collector.everything()


@pytest.mark.parametrize("location", ["/feed.xml", "mailto:me@mail.example", "http://[broken/"])
def test_a_redirect_that_goes_nowhere_is_a_failure(script, collector, location):
    server = script(lambda _: (302, b"", {"Location": location}))
    collector.crawl(f"{server.url}/feed.xml", failures=1)
    assert len(server.paths) <= 7


@pytest.mark.parametrize(("delay", "rules"), [(0.1, ""), (0, "User-agent: *\nCrawl-delay: 0.1")])
def test_requests_are_apart_and_say_who_we_are(nginx, collector, delay, rules):
    nginx.put("robots.txt", rules)
    nginx.thread(lines(1))
    collector.crawl(f"{nginx.url}/tea/", delay=delay, contact="ops@bbs.example")
    requests = nginx.requests()
    assert min(after["time"] - before["time"] for before, after in itertools.pairwise(requests)) >= 0.09
    [agent] = {request["agent"] for request in requests}
    assert "(moderator/" in agent and agent.endswith("; ops@bbs.example)")


def test_hosts_are_crawled_side_by_side_and_each_one_request_at_a_time(script, collector):
    both_asked, overlaps = threading.Barrier(2), []

    def host():
        busy = threading.Lock()

        def answer(_):
            overlaps.append(busy.locked())
            with busy:
                both_asked.wait(timeout=20)
            return 200, FEED

        return script(answer).url

    urls = [f"{url}/{name}.xml" for url in (host(), host()) for name in "ab"]
    summaries = collect(collector.store, [WebSite(name=url, url=url, delay=0) for url in urls])
    assert [summary.new for summary in summaries] == [1] * 4 and overlaps == [False] * 4


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_out(script, collector, as_date):
    times = []

    def answer(_):
        times.append(time.time())
        after = formatdate(time.time() + 2, usegmt=True) if as_date else "1"
        return (429, b"", {"Retry-After": after}) if len(times) == 1 else (200, FEED)

    assert collector.crawl(f"{script(answer).url}/feed.xml").new == 1
    assert times[1] - times[0] >= 0.99


def test_a_long_retry_after_outlasts_the_run(start_nginx, collector, days_pass):
    nginx = start_nginx("location /tea/ { add_header Retry-After 3600 always; return 503; }")
    for asked in ["/robots.txt", "/tea/subject.txt"], []:
        assert "asked not to be crawled until" in reason(collector.crawl(f"{nginx.url}/tea/", failures=1))
        assert nginx.paths() == asked
    days_pass(1)
    collector.crawl(f"{nginx.url}/tea/", failures=1)
    assert nginx.paths("subject")


def test_failures_are_retried_after_growing_pauses(script, collector, limits):
    limits(backoff=0.1)
    times = []

    def answer(_):
        times.append(time.monotonic())
        return [None, (502, b""), (200, FEED)][len(times) - 1]

    assert collector.crawl(f"{script(answer).url}/feed.xml").new == 1
    assert times[1] - times[0] >= 0.1 and times[2] - times[1] >= 0.2


@pytest.mark.parametrize("how", ["plain", "encoded", "archived"])
def test_the_size_limit_holds_after_decompression(script, collector, limits, how):
    limits(max_bytes=1_000_000)
    body = bytes(2_000_000) if how == "plain" else gzip.compress(bytes(1_000_000)) * 100
    server = script(lambda _: (200, body, {"Content-Encoding": "gzip"} if how == "encoded" else {}))
    tracemalloc.start()
    summary = collector.crawl(f"{server.url}/tea/dat/{KEY}.dat", failures=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "larger than 1 MB" in reason(summary) and peak < 30_000_000


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX-Slow: ", b"HTTP/1.0 200 OK\r\n\r\n"], ids=["head", "body"])
def test_the_time_limit_holds_against_a_slow_drip(script, collector, limits, start):
    limits(max_seconds=1)

    def drip(request):
        request.wfile.write(start)
        for _ in range(200):
            request.wfile.write(b"x")
            time.sleep(0.05)

    assert "within 1 seconds" in reason(collector.crawl(f"{script(drip).url}/feed.xml", failures=1))


def test_a_cut_answer_is_not_taken_for_a_shorter_thread(script, collector):
    content = "".join(lines(1, 2)).encode("cp932")
    replies = [(200, content)]
    server = script(lambda request: replies[-1] if request.path.endswith(".dat") else (404, b""))
    collector.crawl(f"{server.url}/tea/dat/{KEY}.dat")
    half = content[: len(content) // 2]
    for cut in (half, {"Content-Length": len(content)}), (gzip.compress(half)[:-8], {"Content-Encoding": "gzip"}):
        replies.append((200, *cut))
        collector.crawl(f"{server.url}/tea/dat/{KEY}.dat", failures=1)
    assert len(collector.texts()) == 2
