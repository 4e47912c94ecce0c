import functools
import itertools
import time
from contextlib import ExitStack

import msgspec
import pytest

from crawler.web import Limits
from moderator.forums import collect
from moderator.forums.sites import WebSite
from moderator.post import Label, LabelSource
from moderator.store import Batch, Store
from tests.crawler.forums import running_nginx, running_script


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def servers():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_nginx(servers, tmp_path):
    numbers = itertools.count()
    return lambda directives="": servers.enter_context(running_nginx(tmp_path / f"nginx{next(numbers)}", directives))


@pytest.fixture
def nginx(start_nginx):
    return start_nginx()


@pytest.fixture
def script(servers):
    return lambda answer: servers.enter_context(running_script(answer))


@pytest.fixture
def limits(monkeypatch):
    """Set the crawler's limits. Backing off is always quick."""

    def set_limits(**values):
        monkeypatch.setattr(collect, "Limits", functools.partial(Limits, **{"backoff": 0.01, **values}))

    set_limits()
    return set_limits


class Collector:
    def __init__(self, store):
        self.store = store

    def crawl(self, url, failures=0, reread=False, **settings):
        site = msgspec.convert({"name": "site", "url": url, "delay": 0, **settings}, WebSite)
        [summary] = collect.collect(self.store, [site], reread=reread)
        assert summary.failures == failures, summary.problems
        return summary

    def posts(self):
        return {post.id: post for post in self.store.posts.where("1 = 1")}

    def texts(self):
        """By the last part of each id."""
        return {post_id.rpartition("/")[2]: post.text for post_id, post in self.posts().items() if not post.deleted}

    def label(self, post_id, label=Label.HARMFUL):
        self.store.labels.give(Batch.start(LabelSource.MODERATOR, "me"), {self.posts()[post_id].number: label})

    def everything(self):
        return repr(
            [self.store.db.query(f"SELECT * FROM moderator_{name}") for name in ("posts", "labels", "positions")]
        )


@pytest.fixture
def collector(limits):
    with Store.open() as store:
        yield Collector(store)


@pytest.fixture
def days_pass(monkeypatch):
    def move_clock(days):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + days * 86400)

    return move_clock
