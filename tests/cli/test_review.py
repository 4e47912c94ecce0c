import os
import pty
import select
import subprocess
import sys

import pytest

from moderator.post import Label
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


def test_review_labels_undoes_and_keeps_control_characters_out(store):
    master, slave = pty.openpty()
    terminal = Terminal(master)
    command = [sys.executable, "-m", "moderator", "review", "--by", "mod"]
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment) as process:
        try:
            terminal.press("")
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
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(slave)
            os.close(master)
    assert [(post.label, post.labeller) for post in store.posts.recent(2)] == [(None, None), (Label.HARMFUL, "mod")]
    shown = terminal.shown.decode()
    assert "\x1b[1;4;31m" in shown
    assert not any(raw in shown for raw in ("\x1b]0", "\x07", "\x9b"))


def test_review_needs_a_terminal(store, run):
    assert "needs a terminal" in run("review", status=2).stderr
