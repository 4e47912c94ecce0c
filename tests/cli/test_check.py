import json
import sqlite3
from contextlib import closing

from moderator.store import connect
from tests.crawler.forums import lines, running_nginx
from tests.moderation.forum import SECRET, listening


def checked(run, *options, status):
    records = map(json.loads, run("check", *options, status=status).stdout.splitlines())
    return {record["part"]: f"{record['result']}: {record['detail']}" for record in records}


def test_every_part_is_tried_and_nothing_is_written(run, home, tmp_path):
    with closing(sqlite3.connect(home / "forum.sqlite")) as forum, forum:
        forum.execute("CREATE TABLE posts (id INTEGER PRIMARY KEY, text TEXT)")
        forum.execute("INSERT INTO posts VALUES (1, 'お茶がうまい')")
    with running_nginx(tmp_path) as nginx, listening() as hook, listening() as chat:
        nginx.thread(lines(1, 2, 3))
        (home / "config.toml").write_text(f"""
            sites = [
                {{ name = "bbs", url = "{nginx.url}/tea/", delay = 0 }},
                {{ name = "blog", source = "forum.sqlite", table = "posts" }},
            ]
            actions.bbs = {{ webhook = "http://{hook.address}/", secret = "{SECRET}" }}
            alerts.urls = ["json://{chat.address}/"]""")
        before = {path: path.read_bytes() for path in home.iterdir()}
        found = checked(run, status=0)
        checked(run, "--no-alert", status=0)
    assert (found["site bbs"], found["site blog"]) == ("ok: posts read: 3", "ok: posts read: 1")
    assert found["actions of bbs"] == "ok: only watching; the forum answers"
    assert [event["type"] for event, _, _ in hook.got] == ["ping", "ping"]
    assert len(chat.got) == 1
    assert {path: path.read_bytes() for path in home.iterdir()} == before


def test_every_fault_is_named_in_one_run_with_no_secret(run, home, tmp_path, mariadb_server):
    with running_nginx(tmp_path) as nginx, listening() as peer:
        peer.statuses += [401, 404]
        (home / "config.toml").write_text(f"""
            db = "mysql://forum:hunter2@127.0.0.1:{mariadb_server.port}/x"
            policies.default.spma = "allow"
            server.attributes.FLIRTATION = "absent.model"
            retrain.recipe = "papre"
            sites = [
                {{ name = "bbs", url = "{nginx.url}/tea/", delay = 0 }},
                {{ name = "blog", source = "absent.sqlite", table = "posts" }},
            ]
            actions.bbs = {{ webhook = "http://{peer.address}/hunter2", secret = "{SECRET}" }}
            alerts.urls = ["json://{peer.address}/hunter2", "slak://hunter2"]""")
        found = checked(run, status=1)
    causes = {"store": "Access denied", "settings": "spma", "server": "absent.model", "retrain": "papre"}
    causes |= {"site bbs": "/tea/", "site blog": "absent.sqlite", "actions of bbs": "401", "alerts": "address 1"}
    for part, cause in causes.items():
        assert found[part].startswith("failed") and cause in found[part], found[part]
    assert "address 2" in found["alerts"]
    assert "hunter2" not in str(found)


def test_an_empty_database_is_not_set_up(run, mariadb):
    assert "will be set up" in checked(run, "--db", mariadb, status=0)["store"]
    with closing(connect(mariadb)) as db:
        assert db.query("SHOW TABLES") == []
