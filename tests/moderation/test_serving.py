"""`moderator serve` with a forum's table and the example receiver, each in a process of its own."""

import os
import random
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from moderator.store import Store
from tests.crawler.forums import line, running_nginx
from tests.moderation.forum import SECRET, listening
from tests.server.serving import KIND, RUDE, running, until

RECEIVER = Path(__file__).parents[2] / "examples" / "receiver.py"


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, timeout=60)) as db, db:
        return db.execute(statement, values).fetchall()


@contextmanager
def receiving(forum, port):
    command = [sys.executable, RECEIVER, forum, str(port)]
    with subprocess.Popen(command, env=os.environ | {"WEBHOOK_SECRET": SECRET}, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_killing_the_server_and_the_receiver_loses_nothing(home):
    forum, chance = home / "forum.sqlite", random.Random(0)
    sql(forum, "CREATE TABLE posts (id INTEGER PRIMARY KEY, text TEXT, hidden INTEGER DEFAULT 0)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "config.toml").write_text(
        '[[sites]]\nname = "bbs"\nsource = "forum.sqlite"\ntable = "posts"\npoll_seconds = 1\n'
        "[actions.bbs]\nenabled = true\nmax_hidden_share = 1\n"
        f'webhook = "http://127.0.0.1:{port}/"\nsecret = "{SECRET}"'
    )

    def hidden():
        return {id for (id,) in sql(forum, "SELECT id FROM posts WHERE hidden")}

    wanted, cleared = set(), set()
    with Store.open(str(home / "store.sqlite")) as store:
        for start in range(0, 900, 300):
            rows = ", ".join(f"({n}, '{RUDE if n % 2 else KIND}')" for n in range(start, start + 300))
            sql(forum, f"INSERT INTO posts (id, text) VALUES {rows}")
            wanted |= set(range(start + 1, start + 300, 2))
            with running(home, status=-9) as server:
                until(lambda start=start: store.posts.texts("bbs", [str(start + 299)]))
                cleared |= (some := set(chance.sample(sorted(wanted), 20)))
                server.post("/v1/labels", {"labels": [{"id": n, "label": "harmless"} for n in some], "author": "sato"})
                # Each dies with events still on their way.
                goal = store.actions.pending_by_site()["bbs"] - chance.randrange(5, 50)
                with receiving(forum, port):
                    until(lambda goal=goal: store.actions.pending_by_site().get("bbs", 0) < goal)
                    if start:  # in the first round the receiver dies first
                        server.process.kill()
                server.process.kill()
        with receiving(forum, port), running(home):
            until(lambda: not store.actions.pending_by_site())
        assert hidden() == wanted - cleared
        assert len(store.actions.log()) == len(wanted) + len(cleared)
        decided = store.db.query("SELECT id FROM bbs_verdicts WHERE decision = 'harmful'")
        assert {id for (id,) in decided} == wanted - cleared


def test_a_site_that_cannot_be_read_alerts(home, listener):
    (home / "config.toml").write_text(
        '[[sites]]\nname = "bbs"\nsource = "missing.sqlite"\ntable = "posts"\npoll_seconds = 0.1\n'
        f'[alerts]\nurls = ["json://{listener.address}/"]'
    )
    with running(home):
        until(lambda: listener.got)
    assert [alert["title"][:28] for alert, _, _ in listener.got] == ["bbs: The site cannot be read"]


def test_one_process_crawls_scores_hides_and_alerts(home, listener, tmp_path):
    with running_nginx(tmp_path) as nginx, listening() as hook:
        nginx.thread([line(1, KIND)])
        (home / "config.toml").write_text(
            f'[[sites]]\nname = "bbs"\nurl = "{nginx.url}/tea/"\ndelay = 0\npoll_seconds = 0.1\n'
            f'[actions.bbs]\nenabled = true\nwebhook = "http://{hook.address}/"\nsecret = "{SECRET}"\n'
            f'[alerts]\nurls = ["json://{listener.address}/"]'
        )
        with running(home) as server:
            until(server.stored)
            nginx.thread([line(1, KIND), line(2, "お前の家に行ってぶっ殺すぞ、死ね")])
            until(lambda: hook.got and listener.got)
            server.post(
                "/v1/score", {"id": "sad", "site": "bbs", "text": "もう死にたい。今夜死にます", "queue": "flagged"}
            )
            until(lambda: len(listener.got) == 2)
    [(event, _, _)] = hook.got
    assert (event["type"], event["data"]["board"]) == ("post.hide", "tea")
    assert event["data"]["id"] in listener.got[0][0]["message"] and nginx.url in listener.got[0][0]["message"]
    assert listener.got[1][0]["message"] == "self_harm: post sad"
