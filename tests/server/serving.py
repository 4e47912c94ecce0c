"""`moderator serve` in a process of its own, on loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import httpx
import psutil

from moderator.server.keys import KeyFile
from moderator.store import Store
from tests.storing import save_samples

KEY = "a-key-for-the-tests-0123456789"
RUDE, KIND = "お前ほんとバカだな、死ね", "今日はいい天気ですね"


def until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Running:
    """`http` and `post` send `key`: the one that was set, or else the server's first key. `keyless` sends none."""

    def __init__(self, process, home, db, key):
        self.process, self.home, self.db = process, home, db
        found = until(lambda: re.search(r"Serving on (\S+)/", self.log) or process.poll() is not None)
        assert process.poll() is None, self.log
        self.url = found[1]
        self.key = key or (home / "first-key").read_text().strip()
        self.link = f"{self.url}/#key={self.key}"
        options = {"base_url": self.url, "timeout": 60, "trust_env": False, "verify": False}  # no TLS to set up
        self.http, self.keyless = httpx.Client(headers=bearer(self.key), **options), httpx.Client(**options)

    @property
    def log(self):
        return (self.home / "serve.log").read_text()

    def add_key(self, name, role="moderator"):
        with mock.patch.dict(os.environ, MODERATOR_HOME=str(self.home)):
            return KeyFile().add(name, role)

    def store(self):
        return Store.open(self.db)

    def post(self, path, body, status=200, keyless=False, **options):
        response = (self.keyless if keyless else self.http).post(path, json=body, **options)
        assert response.status_code == status, response.text
        return response.json()

    def stored(self):
        with self.store() as store:
            return {post.id: post for page in store.posts.pages() for post in page}

    def labels(self):
        return {id: post.label for id, post in self.stored().items() if post.label}

    def add(self, *posts):
        """Store posts as `import` would, and wait for the server to score them."""
        with self.store() as store:
            save_samples(store, "board", posts)
        until(lambda: all(post.verdict for post in self.stored().values()))

    def children(self):
        return [child.pid for child in psutil.Process(self.process.pid).children()]

    def workers(self):
        return [pid for pid in self.children() if b"resource_tracker" not in Path(f"/proc/{pid}/cmdline").read_bytes()]


@contextmanager
def running(home, key="", db=None, status=0):
    db = db or str(home / "store.sqlite")
    environment = os.environ | {"MODERATOR_HOME": str(home), "MODERATOR_DB": db, "MODERATOR_KEY": key}
    command = [sys.executable, "-m", "moderator", "serve", "--port", "0"]
    with (
        (home / "serve.log").open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            server = Running(process, home, db, key)
            with server.http, server.keyless:
                yield server
        finally:
            process.terminate()
    assert process.returncode == status, server.log
    assert "Traceback" not in server.log and " in a request" not in server.log, server.log
