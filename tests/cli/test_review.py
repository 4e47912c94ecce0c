import os
import pty
import select
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from moderator.post import Label, Post
from moderator.store import Store
from tests.storing import Sample, save_samples


class Terminal:
    def __init__(self, master):
        self.master, self.shown = master, b""

    def press(self, keys, until=b"quit"):
        start = len(self.shown)
        os.write(self.master, keys.encode())
        while until not in self.shown[start:]:
            assert select.select([self.master], [], [], 60)[0], self.shown
            self.shown += os.read(self.master, 65536)


@pytest.fixture
def store():
    with Store.open() as opened:
        save_samples(opened, "s", [Sample("1", "お前は死ね\x1b]0;owned\x07\x9b2J[/bold]"), Sample("2", "ありがとう")])
        yield opened


@contextmanager
def reviewing():
    master, slave = pty.openpty()
    terminal = Terminal(master)
    command = [sys.executable, "-m", "moderator", "review", "--by", "mod"]
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment) as process:
        try:
            terminal.press("")
            yield terminal
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(slave)
            os.close(master)


def test_review_labels_undoes_and_keeps_control_characters_out(store):
    with reviewing() as terminal:
        terminal.press("\x1b[3~2")  # the Delete key is no 3
        assert store.posts.find("1").label == Label.HARMLESS
        terminal.press("u")
        assert store.posts.find("1").label is None
        terminal.press("c", until=b"go back")
        terminal.press("fgag", until=b"categories: violence spam\r")
        terminal.press("\n")
        assert store.posts.find("1").label_categories == ("violence", "spam")
        terminal.press("u")
        terminal.press("１")
        terminal.press("s", until=b"No post is waiting")
        terminal.press("q", until=b"Labelled 1 posts")
    assert [(post.label, post.labeller) for post in store.posts.recent(2)] == [(None, None), (Label.HARMFUL, "mod")]
    shown = terminal.shown.decode()
    assert "\x1b[1;4;31m" in shown
    assert not any(raw in shown for raw in ("\x1b]0", "\x07", "\x9b"))


def test_review_judges_a_flood_at_once_and_shows_the_authors_record():
    raid = Post("この掲示板は本日で閉鎖します。新しい避難所に移動してね", author="77", time=time.time())
    with Store.open() as store:
        store.posts.save("s", {str(n): raid for n in range(12)})
        with reviewing() as terminal:
            assert b"A flood of 12 posts" in terminal.shown
            terminal.press("o")
            terminal.press("2")
            assert b"author 77: 1 harmless" in terminal.shown and b"the 11 that wait" in terminal.shown
            terminal.press("1")
            assert [post.label for post in store.posts.recent(12)].count(Label.HARMFUL) == 11
            terminal.press("u")
            terminal.press("s", until=b"No post is waiting")
            terminal.press("q", until=b"Labelled 1 posts")
        assert sum(post.judged for post in store.posts.recent(12)) == 1


def test_review_needs_a_terminal(store, run):
    assert "needs a terminal" in run("review", status=2).stderr
