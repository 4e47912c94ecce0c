"""Follows docs/guide.md from top to bottom, as an operator with a small SQLite forum would."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from tests.moderation.forum import SECRET, listening
from tests.posts import written
from tests.server.serving import KEY, bearer, running, until

DOCS = Path(__file__).parent.parent / "docs"
# These change the machine. test_package.py covers installing, and server/test_deploy.py the files in deploy/.
NEEDS_ROOT = ("useradd ", "install ", "python3 ", "/opt/moderator/bin/pip ", "alias ", "cp deploy/", "git pull")
THREAT_ID, THREAT = 1042, "お前を殺してやる、死ねクズ"


def steps(page):
    """The page's commands and settings, in order, as (language, text)."""
    return re.findall(r"^```(sh|toml)\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


class Operator:
    def __init__(self, home, folder, services):
        self.home, self.services, self.forum = home, services, folder / "forum.sqlite"
        self.webhook, self.chat = services.enter_context(listening()), services.enter_context(listening())
        self.outputs = {}
        self.own_values = {
            "/var/lib/moderator": str(home),
            "/root": str(folder),
            "mysql://reader:PASSWORD@localhost/forum": str(self.forum),
            "https://bbs.example/moderation": f"http://{self.webhook.address}/",
            "whsec_SECRET": SECRET,
            "discord://WEBHOOK_ID/WEBHOOK_TOKEN": f"json://{self.chat.address}/",
            'table = "posts"': 'table = "posts"\npoll_seconds = 1',
        }

    def post(self, id, text):
        with closing(sqlite3.connect(self.forum)) as forum, forum:
            forum.execute("CREATE TABLE IF NOT EXISTS posts (id INTEGER PRIMARY KEY, text TEXT, board TEXT)")
            forum.execute("INSERT INTO posts VALUES (?, ?, 'news')", [id, text])

    def events(self):
        return [(event["type"], event["data"].get("id")) for event, _, _ in self.webhook.got]

    def follow(self, language, text):
        for example, own in self.own_values.items():
            text = text.replace(example, own)
        if language == "toml":
            with (self.home / "config.toml").open("a", encoding="utf-8") as config:
                config.write(f"\n{text}")
            return
        for command in text.splitlines():
            if command == "systemctl enable --now moderator.service":
                self.server = self.services.enter_context(running(self.home, KEY))
            elif not command.startswith(("systemctl ", *NEEDS_ROOT)):
                self.run(command)

    def run(self, command):
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(command, shell=True, cwd=self.home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        self.outputs[command] = done.stdout

    def records(self, start):
        """What the last command that starts so printed."""
        output = [output for command, output in self.outputs.items() if command.startswith(start)][-1]
        return [json.loads(line) for line in output.splitlines()]


def test_the_guide_leads_from_nothing_to_production(home, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    sizes = {"harmful": 15, "harmless": 100}  # more harmful posts in an hour would trip the breaker
    posts = [(text, label) for label, size in sizes.items() for text in written(label)[:size]]
    remaining = iter(steps("guide.md"))

    def follow_to(words):
        for language, text in remaining:
            operator.follow(language, text)
            if words in text:
                return
        raise AssertionError(f"the guide has no step with {words!r}")

    with ExitStack() as services:
        operator = Operator(home, tmp_path, services)
        for id, (text, _) in enumerate(posts):
            operator.post(id, text)

        follow_to("moderator actions")
        assert {action["status"] for action in operator.records("moderator actions")} == {"watching"}
        key = operator.outputs["moderator keys add hanako"].strip()
        labels = [{"id": id, "text": text, "label": label} for id, (text, label) in enumerate(posts)]
        operator.server.post("/v1/labels", {"site": "bbs", "labels": labels}, headers=bearer(key))

        follow_to("moderator score")
        assert "Posts seen" in (home / "report.html").read_text("utf-8")
        assert operator.records("echo")[0]["verdict"] == "review"

        follow_to("moderator check")
        operator.post(THREAT_ID, THREAT)
        until(lambda: ("post.hide", str(THREAT_ID)) in operator.events())
        until(lambda: any(str(THREAT_ID) in alert["message"] for alert, _, _ in operator.chat.got))
        follow_to("moderator restore")
        until(lambda: ("post.restore", str(THREAT_ID)) in operator.events())

        follow_to("moderator retrain")
        assert operator.records("moderator retrain")[0]["decision"] == "promoted"
        follow_to("moderator export")
        [before] = operator.records("moderator status")
        assert operator.events() == [("ping", None), ("post.hide", str(THREAT_ID)), ("post.restore", str(THREAT_ID))]

    with ExitStack() as services:  # on a new machine
        home.rename(tmp_path / "lost")
        home.mkdir()
        follow_to("moderator import")
        operator.run("moderator status")
        [after] = operator.records("moderator status")
        assert (after["posts"], after["model"]) == (before["posts"], before["model"])
        assert (home / "keys.json").read_bytes() == (tmp_path / "lost" / "keys.json").read_bytes()


def test_the_japanese_guide_has_the_same_commands_and_settings():
    english = [(language, text.replace("--language en", "--language ja")) for language, text in steps("guide.md")]
    assert steps("guide.ja.md") == english
