import json
import math
import random
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from moderator.cli import cli
from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.forums.collect import collect
from moderator.forums.sites import WebSite, choose_sites, load_sites
from moderator.store import BusyError, Store
from tests.crawler.forums import KEY, line, lines


def crawl(*arguments, status=0):
    done = CliRunner().invoke(cli, ["crawl", "--delay", "0", *arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_the_summary_and_the_exit_status(nginx, run):
    nginx.thread(lines(1, 2))
    done = run("crawl", "--delay", 0, f"{nginx.url}/tea/", f"http://me:s3cret@{nginx.host}/x?token=s3cret", status=1)
    summary = json.loads(done.stdout)
    assert (summary["site"], summary["new"], summary["failures"]) == (nginx.host, 2, 1)
    assert f"failed: {nginx.url}/x: no board" in done.stderr and "s3cret" not in done.stderr
    crawl(f"{nginx.url}/tea/")
    crawl(f"{nginx.url}/x", status=2)


def test_configured_sites_are_crawled_when_no_address_is_given(nginx, home):
    assert "nothing to crawl" in crawl(status=2).stderr
    nginx.thread(lines(1))
    nginx.thread(lines(1), board="rice")
    (home / "config.toml").write_text(f'[[sites]]\nname = "mine"\nurl = "{nginx.url}/tea/"\nlabels.others = "harmless"')
    crawl()
    nginx.thread(lines(1, 2))
    crawl(f"{nginx.url}/test/read.cgi/tea/{KEY}/", f"{nginx.url}/rice/")
    with Store.open() as store:
        assert [(post.site, post.label) for post in store.posts.recent(9)] == [
            (nginx.host, None),
            ("mine", "harmless"),
            ("mine", "harmless"),
        ]


def test_a_sites_secrets_are_not_lent_to_another_host():
    site = WebSite(name="mine", url="https://me:pw@a.example/", token="t0k")
    own, other = choose_sites([site], ["https://a.example/posts.json", "https://b.example/"], "mine")
    assert (own.address.password, own.token, other.address.password, other.token) == ("pw", "t0k", "", "")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('url = "me:s3cret@bbs.example/tea/"', "not a web address"),
        ('url = "http://me:s3cret/x@bbs.example/"', "not a web address"),
        ('url = "http://me:1/s3cret@bbs.example/"', "not a web address"),
        ('url = "http://bbs.example/"\ntoken = "s3cret\\n"', "one line of ASCII"),
        ('url = "http://bbs.example/"\nkind = "wiki"', "kind must be one of"),
        ('url = "http://bbs.example/"\nhosts = ["http://me:s3cret@b.example"]', "write a host as"),
        ('url = "http://bbs.example/"\nlabels.adult = "bad"', "labels.adult"),
        ('url = "http://bbs.example/"\ndely = 1', "unknown field `dely`"),
        ('url = "http://bbs.example/"\n[[sites]]\nname = "a"\nurl = "http://b.example/"', "2 sites are named"),
    ],
)
def test_bad_settings_are_named_without_their_secrets(home, settings, message):
    (home / "config.toml").write_text(f'[[sites]]\nname = "a"\n{settings}')
    with pytest.raises(ModeratorError, match=message) as raised:
        load_sites(Config.load())
    assert "s3cret" not in str(raised.value)


def test_the_manuals_settings_are_valid(home):
    manual = (Path(__file__).parents[2] / "docs" / "crawling.md").read_text("utf-8")
    (home / "config.toml").write_text("".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)), "utf-8")
    assert load_sites(Config.load())[0].labels.of("tea", adult=True) == "harmful"


def test_two_crawls_do_not_run_at_once(nginx):
    with Store.open() as store, store.db.lock("crawl", wait=False):
        assert "another crawl is in progress" in crawl(f"{nginx.url}/tea/", status=2).stderr


def test_a_crawl_waits_for_the_servers_poll(nginx):
    nginx.thread([line(1, "こんにちは")])
    sites = choose_sites([], [f"{nginx.url}/tea/"], None)
    with Store.open() as server, Store.open() as store, ExitStack() as poll:
        poll.enter_context(server.db.lock("poll", wait=False))
        with pytest.raises(BusyError):
            collect(store, sites, polling=True)
        [summary] = collect(store, [replace(sites[0], delay=0)], report=lambda _: poll.close())
    assert summary.new == 1


class Relay:
    """Passes requests on to nginx until it has answered for `threads` threads, so that no crawl can finish."""

    def __init__(self, nginx):
        self.nginx = nginx
        self.start_round(math.inf)

    def start_round(self, threads):
        self.left, self.answered, self.over = threads, threading.Event(), threading.Event()

    def __call__(self, request):
        is_thread, over = request.path.endswith(".dat"), self.over
        if is_thread and not self.left:
            over.wait()
            return None
        with closing(HTTPConnection(self.nginx.host)) as connection:
            connection.request("GET", request.path, headers=dict(request.headers))
            response = connection.getresponse()
            reply = response.status, response.read(), response.getheaders()
        self.left -= is_thread
        if not self.left:
            self.answered.set()
        return reply


def test_a_kill_at_any_point_loses_and_doubles_nothing(nginx, script, home, db, store):
    relay, chance = Relay(nginx), random.Random(0)
    url = script(relay).url
    (home / "config.toml").write_text(f'[[sites]]\nname = "a"\nurl = "{url}/tea/"\nlabels.others = "harmless"')
    threads = {str(1700000000 + number): list(range(1, 101)) for number in range(30)}
    for round_number in range(5):
        for key, numbers in threads.items():
            numbers += range(numbers[-1] + 1, numbers[-1] + 20)
            if chance.random() < 0.5:
                del numbers[chance.randrange(50)]
            nginx.thread(lines(*numbers), key)
        relay.start_round(2 + 3 * round_number)
        with subprocess.Popen([sys.executable, "-m", "moderator", "crawl", "--delay", "0", "--db", db]) as process:
            answered = relay.answered.wait(120)
            time.sleep(chance.random() / 100)  # varies where in saving that thread it dies; any point must do
            process.kill()
        relay.over.set()
        assert answered and process.returncode == -signal.SIGKILL
        with store.db.lock("crawl", wait=True):  # a server takes a moment to notice the death
            pass
    relay.start_round(math.inf)
    crawl("--db", db)
    posts = store.posts.where("1 = 1")
    assert sorted((post.id.split("/")[1], post.text) for post in posts) == sorted(
        (key, f"本文{number}") for key, numbers in threads.items() for number in numbers
    )
    assert len(store.labels.standing()) == len(posts)


def test_a_run_that_would_delete_much_of_a_site_stops(nginx, collector, run):
    crawl = "crawl", "--delay", 0, "--site", "site", f"{nginx.url}/tea/"
    for kept, status in (100, 0), (10, 1), (100, 0), (10, 1):  # a file that was cut short by mistake comes back
        nginx.thread(lines(*range(1, kept + 1)))
        assert ("90 of the 100 stored posts" in run(*crawl, status=status).stderr) == bool(status)
        assert len(collector.texts()) == 100
    assert json.loads(run(*crawl, "--confirm-deletions").stdout)["deleted"] == 90
    assert len(collector.texts()) == 10


@pytest.mark.parametrize(("scheme", "message"), [("socks5", "the proxy did not"), ("socks4", "socks5://host")])
def test_a_proxy_that_cannot_be_used_is_named(nginx, collector, monkeypatch, scheme, message):
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:s3cret@{nginx.host}")  # which speaks no SOCKS
    [problem] = collector.crawl(f"{nginx.url}/tea/", failures=1).problems
    assert message in problem.reason and "s3cret" not in problem.reason
