"""One pass through each dependency's main use. tests/lowest.py runs this file against their lowest versions."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from standardwebhooks import Webhook

from tests.crawler.forums import running_script
from tests.moderation.forum import SECRET, listening
from tests.server.serving import KIND, RUDE, running, until

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_files_and_tables_are_scored_and_a_model_is_trained(run, tmp_path):
    (tmp_path / "posts.csv").write_text(f"id,text\n1,{RUDE}\n2,{KIND}\n", "cp932")
    run("score", tmp_path / "posts.csv", "-o", tmp_path / "verdicts.xlsx")
    with closing(sqlite3.connect(tmp_path / "forum.sqlite")) as forum, forum:
        forum.execute("CREATE TABLE posts (id INTEGER PRIMARY KEY, text TEXT)")
        forum.executemany("INSERT INTO posts (text) VALUES (?)", [(RUDE,), (KIND,)])
    for source in [tmp_path / "verdicts.xlsx"], ["--source", tmp_path / "forum.sqlite", "--table", "posts"]:
        assert [json.loads(line)["verdict"] for line in run("score", *source).stdout.splitlines()] == ["harmful", "ok"]
    run("train", EXAMPLES / "labelled.csv", "--from-scratch", "--recipe", "paper", "-o", tmp_path / "model")
    assert json.loads(run("score", "--model", tmp_path / "model", stdin=KIND).stdout)["verdict"]


def test_the_server_scores_and_labels_on_mariadb(home, mariadb):
    with running(home, db=mariadb) as site:
        assert site.post("/v1/score", {"id": 1, "text": RUDE, "queue": True})["verdict"] == "harmful"
        site.post("/v1/labels", {"id": 1, "label": "harmful"})
        assert site.labels() == {"1": "harmful"}
        site.post("/v1/labels", {}, 401, keyless=True)
        for path in "/", "/static/icon.svg", "/metrics", "/openapi.json":
            assert site.http.get(path).status_code == 200


def test_a_feed_is_crawled_a_post_is_hidden_and_a_flood_alerts(home, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    text = f"{RUDE}。この掲示板に書いているやつは全員いますぐ消えろ"
    items = "".join(f"<item><guid>{n}</guid><description>{text}</description></item>" for n in range(2))
    pages = {"/feed": f'<rss version="2.0"><channel>{items}</channel></rss>', "/robots.txt": "User-agent: *\nAllow: /"}
    with (
        running_script(lambda request: (200, pages[request.path].encode())) as forum,
        listening() as hook,
        listening() as chat,
    ):
        (home / "config.toml").write_text(f"""
            sites = [{{ name = "bbs", url = "{forum.url}/feed", kind = "feed", delay = 0 }}]
            actions.bbs = {{ enabled = true, webhook = "http://{hook.address}/", secret = "{SECRET}" }}
            alerts.urls = ["json://{chat.address}/"]""")
        with running(home) as site:
            [(event, headers, body), *_] = until(lambda: hook.got)
            assert Webhook(SECRET).verify(body, headers) == event and event["type"] == "post.hide"
            posts = [{"id": f"copy{n}", "text": f"{text}{'！あ' * (n % 3)}{n}"} for n in range(20)]
            site.post("/v1/score", {"site": "bbs", "posts": posts, "queue": "flagged"})
            until(lambda: any("Flood" in alert["title"] for alert, _, _ in chat.got))
