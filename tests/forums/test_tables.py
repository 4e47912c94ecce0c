"""Scoring a forum's own table, on each kind of database."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from dataclasses import replace

import pytest

from moderator import Moderator
from moderator.classifier.decisions import Thresholds
from moderator.classifier.model_file import save_model
from moderator.errors import ModeratorError
from moderator.forums import table_rows, table_verdicts
from moderator.moderation.pipeline import Pipeline, is_sampled
from moderator.post import Label, LabelSource
from moderator.store import Batch, Store
from moderator.store.database import quoted
from tests.databases import PASSWORD
from tests.forums.tables import KIND, RUDE, Forum, queued, verdicts
from tests.storing import Sample, save_samples


def kind_rows(ids):
    return [(id_, KIND, 0) for id_ in ids]


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_table_scores_as_a_file_does(forum, run, home, tmp_path):
    rows = [(n - 5, f"{RUDE if n % 7 else KIND}🍵{n}", 0) for n in range(4001)]
    forum.create(rows)
    lines = "".join(json.dumps({"id": id_, "text": text}) + "\n" for id_, text, _ in rows)
    assert run("score", "--source", forum.url, "--table", "posts").stdout == run("score", stdin=lines).stdout
    run("score", "--source", forum.url, "--table", "posts", "-o", tmp_path / "out.csv")
    assert f"-5,{KIND}🍵0,ok," in (tmp_path / "out.csv").read_text("utf-8")
    assert not list(home.iterdir())


def test_a_rerun_takes_new_rows_wherever_they_fall(forum, store):
    forum.create(kind_rows(range(0, 200, 10)))
    assert forum.score(store).tally.posts == 20
    assert forum.score(store).tally.posts == 0
    forum.db.query("DELETE FROM posts WHERE id = 20")  # so that its page holds as many rows as before
    forum.add([(21, RUDE, 0), *kind_rows([-1, *range(101, 109), 500])])
    assert forum.score(store).tally.posts == 11
    assert forum.score(store).tally.posts == 0
    assert len(verdicts(store)) == 31 and verdicts(store)[21] == "harmful"
    assert forum.score(store, everything=True).tally.posts == 30


@pytest.mark.parametrize(
    "kind", ["VARCHAR(40)", "VARCHAR(40) COLLATE utf8mb4_bin", "VARCHAR(40) CHARSET sjis", "BINARY(16)"]
)
def test_random_keys_miss_nothing(forum, store, kind):
    chance = random.Random(3)
    keys = [uuid.UUID(int=chance.getrandbits(128)) for _ in range(60)]
    keys = [key.bytes if "BINARY" in kind else chance.choice("aBあ'%?") + key.hex for key in keys]
    forum.create(kind_rows(keys[:20]), f"id {'TEXT' if forum.is_sqlite else kind} PRIMARY KEY, body TEXT, edited INT")
    for start in 20, 40:
        assert forum.score(store).tally.posts == 20
        forum.add(kind_rows(keys[start : start + 20]))
    assert forum.score(store).tally.posts == 20
    assert set(verdicts(store)) == {key.hex() if isinstance(key, bytes) else key for key in keys}


@pytest.mark.parametrize(("settings", "edited"), [({}, 1), ({"updated_column": ""}, 0)])
def test_a_site_follows_edits_unless_it_is_told_not_to(forum, store, monkeypatch, settings, edited):
    monkeypatch.setattr("moderator.forums.table_verdicts.SETTLING_SECONDS", -60)
    forum.create([(1, KIND, 0)])
    forum.score(store, **settings)
    forum.db.query("UPDATE posts SET body = ?", [RUDE])
    assert forum.score(store, **settings).tally.harmful == edited


def test_edits_are_followed_even_within_one_second(forum, store, monkeypatch):
    forum.create([*kind_rows(range(12)), (12, RUDE, 100)])
    forum.score(store, updated_column="edited")
    assert queued(store)["12"].verdict == "harmful"
    forum.db.query("UPDATE posts SET body = ? WHERE id = 12", [KIND])
    assert forum.score(store, updated_column="").tally.posts == 0
    assert forum.score(store, updated_column="edited").edited == 1
    assert (verdicts(store)[12], queued(store)["12"].verdict, queued(store)["12"].text) == ("ok", "ok", KIND)

    forum.db.query("UPDATE posts SET body = ? WHERE id = 2", [RUDE])
    assert forum.score(store, updated_column="edited").tally.harmful == 1

    monkeypatch.setattr(table_verdicts, "SETTLING_SECONDS", 0)
    forum.score(store, updated_column="edited")
    pages_read, read = [], table_rows.TableReader.page
    monkeypatch.setattr(table_rows.TableReader, "page", lambda *given: pages_read.append(1) or read(*given))
    forum.db.query("UPDATE posts SET body = ?, edited = 50 WHERE id = 7", [RUDE])
    assert forum.score(store, updated_column="edited").tally.harmful == 1
    assert len(pages_read) == 1


def test_flagged_posts_and_a_sample_are_queued_and_rescored(forum, store, home):
    forum.create([*kind_rows(range(300)), (300, RUDE, 0), (301, RUDE, 0)])
    forum.score(store, link="https://forum.example/p/{id}#{edited}")
    sample = {str(n) for n in range(300) if is_sampled("forum", str(n))}
    assert sample and set(queued(store)) == sample | {"300", "301"}
    assert queued(store)["300"].link == "https://forum.example/p/300#0"
    assert "300" in {post.id for post in store.queue.flagged(10)}
    assert set(verdicts(store, "model").values()) == {Moderator.load().model_id}

    store.posts.forget([queued(store)["301"][1:3]])
    lenient = replace(Moderator.load().judge.model, thresholds=Thresholds(2.0, 2.0))
    new_id = save_model(lenient, home / "new.model")
    forum.score(store, everything=True, model=home / "new.model")
    assert set(verdicts(store, "model").values()) == {new_id} == {queued(store)["300"].model}
    assert verdicts(store)[300] == queued(store)["300"].verdict != "harmful"
    assert "301" not in queued(store)


def test_unreadable_text_is_an_error(forum, store, run):
    forum.create([(1, None), (2, RUDE.encode("cp932")), (3, b"")], "id INTEGER PRIMARY KEY, body BLOB")
    source = "--source", forum.url, "--table", "posts"
    first, second, third = records(run("score", *source, status=1))
    assert "id 1: its text is NULL" in first["error"] and "--encoding" in second["error"] and third["verdict"] == "ok"
    assert forum.score(store).tally.failed == 2
    assert verdicts(store) == {1: None, 2: None, 3: "ok"} and "NULL" in verdicts(store, "error")[1]
    forum.score(store, encoding="shift_jis")
    assert verdicts(store)[2] == "harmful"


@pytest.mark.parametrize(("charset", "stored"), [("latin1", "utf-8"), ("cp932", "cp932"), ("ujis", "euc-jp")])
def test_old_character_sets_are_read(mariadb, charset, stored):
    forum = Forum(mariadb)
    forum.db.query(f"CREATE TABLE posts (id INT PRIMARY KEY, body TEXT CHARSET {charset})")
    forum.db.query(f"INSERT INTO posts VALUES (1, X'{RUDE.encode(stored).hex()}')")
    with Store.open() as store:
        forum.score(store)
        assert queued(store)["1"].text == RUDE


@pytest.mark.parametrize("name", ["a`; DROP TABLE keep; -- b", '"it\'s" %s ? (...)', "投稿 /* 表 */", "select"])
def test_odd_names_are_only_names(forum, store, name):
    forum.create(kind_rows(range(12)), table="keep")
    columns = {"id_column": f"{name}1", "text_column": f"{name}2", "updated_column": f"{name}3"}
    key, text, updated = map(quoted, columns.values())
    forum.db.query(f"CREATE TABLE {quoted(name)} AS SELECT id AS {key}, body AS {text}, edited AS {updated} FROM keep")
    into = name.replace("%", "").replace("?", "")
    for everything in False, True:
        assert forum.score(store, everything, table=name, into=into, **columns).tally.ok == 12
    assert len(verdicts(store, table=into)) == 12 and forum.db.has_table("keep")


def test_into_touches_no_other_table(forum, store, run, db):
    forum.create(kind_rows([1]))
    forum.create(kind_rows([1]), table="others")
    store.db.query("CREATE TABLE mine (id INTEGER, verdict TEXT)")
    store.db.query("INSERT INTO mine VALUES (1, 'kept')")
    for into in "mine", "moderator_posts", "Moderator_new", "a?", "":
        with pytest.raises(ModeratorError, match=r"did not make|cannot keep"):
            forum.score(store, into=into)
    assert verdicts(store, table="mine") == {1: "kept"}

    arguments = "score", "--db", db, "--source", forum.url, "--into", "verdicts", "--table"
    run(*arguments, "posts")
    assert "holds the verdicts of id of posts" in run(*arguments, "others", status=2).stderr
    store.db.query("DROP TABLE verdicts")
    store.db.query("CREATE TABLE verdicts (id INTEGER)")
    assert "did not make" in run(*arguments, "posts", status=2).stderr


def test_deleted_verdicts_come_back(forum, store):
    forum.create(kind_rows(range(12)))
    forum.score(store)
    store.db.query("DELETE FROM verdicts WHERE id = 3")
    assert forum.score(store).tally.posts == 1
    store.db.query("DROP TABLE verdicts")
    assert forum.score(store).tally.posts == 12


def test_the_store_may_be_the_forums_own_database(db, store):
    forum = Forum(db)
    forum.create([(1, RUDE, 0)])
    with pytest.raises(ModeratorError, match="did not make"):
        forum.score(store, into="posts")
    forum.score(store)
    assert store.db.query("SELECT body, verdict FROM posts JOIN verdicts USING (id)") == [(RUDE, "harmful")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"table": "missing"}, "missing"),
        ({"text_column": "missing"}, "no column 'missing'"),
        ({"updated_column": "missing"}, "no column 'missing'"),
        ({"id_column": "edited"}, "same in several rows"),
        ({"id_column": "body"}, "NULL in some rows"),
        ({"link": "https://forum.example/{missing}"}, "no column 'missing'"),
        ({"link": "javascript:{id}"}, "link must be"),
        ({"encoding": "rot13"}, "unknown encoding"),
    ],
)
def test_wrong_settings_are_named(forum, store, settings, message):
    forum.create([(1, KIND, 0), (2, None, 0)])
    with pytest.raises(ModeratorError, match=message):
        forum.score(store, **settings)
    assert not store.db.has_table("verdicts")


# The command, killed in the middle of its third page: the verdicts are written, but not committed or queued.
KILLED_AT_THE_THIRD_PAGE = """
import itertools, os, signal
from moderator.cli import cli
from moderator.forums.verdict_table import VerdictTable

save, pages = VerdictTable.save, itertools.count(1)

def save_and_die(*arguments):
    save(*arguments)
    if next(pages) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

VerdictTable.save = save_and_die
cli()
"""


@pytest.mark.parametrize("again", [[], ["--all"]])
def test_a_killed_run_resumes_with_no_gap_or_double(forum, store, db, run, again):
    size = 7_000
    forum.create([(n, RUDE if n % 50 == 0 else KIND, 0) for n in range(size)])
    arguments = ["score", "--db", db, "--source", forum.url, "--table", "posts", "--into", "verdicts", "--jobs", "1"]
    if again:
        run(*arguments)

    def done():
        sql = f"SELECT COUNT(*) FROM verdicts WHERE moderator_round = {1 + len(again)}"
        return store.db.query(sql)[0][0] if store.db.has_table("verdicts") else 0

    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD_PAGE, *arguments, *again], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    with store.db.transaction():  # a server takes a moment to notice the death
        saved = done()
    assert saved == 4_000  # two whole pages
    assert records(run(*arguments))[0]["scored"] == size - saved
    assert done() == size and sorted(verdicts(store)) == list(range(size))
    assert store.queue.waiting()["harmful"] == size // 50


def test_wordpress_and_phpbb_as_sites(forum, store, db, run, home):
    comments = "comment_ID BIGINT PRIMARY KEY, comment_post_ID BIGINT, comment_author TEXT, comment_content TEXT"
    forum.create([(7, 3, "花子", "<p>死<b>ね</b>よクズ、殺すぞ&hellip;</p>")], comments, "wp_comments")
    posts = "post_id INT PRIMARY KEY, post_text MEDIUMTEXT, post_checksum VARCHAR(32), bbcode_uid VARCHAR(8)"
    forum.create([(8, "<r>死<B><s>[b]</s>ね<e>[/b]</e></B>よクズ、殺すぞ</r>", "0", "")], posts, "phpbb_posts")
    (home / "config.toml").write_text(f"""
        db = "{db}"
        [[sites]]
        name = "blog"
        source = "{forum.url}"
        table = "wp_comments"
        updated_column = "comment_content"
        link = "https://blog.example/?p={{comment_post_ID}}#comment-{{id}}"
        [[sites]]
        name = "gone"
        source = "{forum.url}"
        table = "missing"
        [[sites]]
        name = "board"
        source = "{forum.url}"
        table = "phpbb_posts"
        updated_column = "post_checksum"
    """)
    assert records(run("score", "--site", "blog"))[0]["queued"] == 1
    crawled = run("crawl", "--delay", "0", status=1)
    assert [(site["new"], site["failures"]) for site in records(crawled)] == [(0, 0), (0, 1), (1, 0)]
    assert {id_: (post.site, post.text, post.link) for id_, post in queued(store).items()} == {
        "7": ("blog", f"{RUDE}…", "https://blog.example/?p=3#comment-7"),
        "8": ("board", RUDE, None),
    }
    assert verdicts(store, table="board_verdicts") == {8: "harmful"}
    assert PASSWORD not in crawled.stderr + str(store.db.query("SELECT * FROM moderator_positions"))


def test_a_reader_needs_only_select_and_a_wrong_password_is_not_shown(mariadb_server, mariadb, run):
    Forum(mariadb).create(kind_rows([1]))
    name = mariadb.rpartition("/")[2]
    user = f"{name}@'127.0.0.1'"
    mariadb_server.execute(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'", f"GRANT SELECT ON {name}.posts TO {user}")
    arguments = "score", "--table", "posts", "--into", "verdicts", "--source"
    assert records(run(*arguments, mariadb.replace("forum:", f"{name}:")))[0]["ok"] == 1
    assert "hunter2" not in run(*arguments, mariadb.replace(PASSWORD, "hunter2"), status=2).stderr


def test_an_sqlite_forum_is_left_as_it_was(run, tmp_path):
    path = tmp_path / "forum"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA encoding = 'UTF-16'; CREATE TABLE t (id, text); INSERT INTO t VALUES (1, '{RUDE}')")
    before = path.read_bytes()
    assert records(run("score", "--source", path, "--table", "t", "--into", "v"))[0]["harmful"] == 1
    assert "also an input" in run("score", "--source", path, "--table", "t", "-o", path, "--force", status=2).stderr
    run("score", "--source", tmp_path / "missing", "--table", "t", status=2)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_stored_posts_are_scored_once(run):
    assert "has no posts" in run("score", "--stored", status=2).stderr
    with Store.open() as store:
        save_samples(store, "board", [Sample("1", KIND), Sample("2", RUDE)])
        assert [records(run("score", "--stored", *more))[0]["scored"] for more in ([], [], ["--all"])] == [2, 0, 2]
        assert [post.id for post in store.queue.flagged(5)] == ["2"]


@pytest.mark.parametrize(
    "arguments",
    ["--table t", "--into v", "--source s", "a.csv --stored", "--source s --table t --updated-column u", "--all"],
)
def test_an_option_that_would_do_nothing_is_refused(run, arguments):
    assert "Usage:" in run("score", *arguments.split(), status=2).stderr


def test_a_persons_decision_shows_in_the_table_until_the_row_is_edited(forum, store):
    forum.create([(1, RUDE, 0), (2, RUDE, 0)])
    forum.score(store, updated_column="edited")
    batch, number = Batch.start(LabelSource.MODERATOR, "sato"), queued(store)["1"].number
    entries = Pipeline(store).label(batch, {number: Label.HARMLESS})
    assert verdicts(store, "decision") == {1: "ok", 2: "harmful"}
    Pipeline(store).withdraw(entries.values())
    assert verdicts(store, "decision")[1] == "harmful"
    Pipeline(store).label(batch, {number: Label.HARMLESS})
    forum.score(store, everything=True, updated_column="edited")
    assert (verdicts(store)[1], verdicts(store, "decision")[1]) == ("harmful", "ok")
    forum.db.query("UPDATE posts SET body = ?, edited = 1 WHERE id = 1", [RUDE + "！"])
    forum.score(store, updated_column="edited")
    assert verdicts(store, "decision")[1] == "harmful"


def test_new_settings_score_every_row_again_and_missing_columns_are_added(forum, store, home):
    forum.create([(1, "モゲラの話", 0), (2, KIND, 0)])
    forum.score(store)
    for column in "decision", "categories", "policy":
        store.db.query(f"ALTER TABLE verdicts DROP COLUMN {column}")
    (home / "config.toml").write_text(
        '[stop_words]\nadd = [{ term = "モゲラ", category = "spam" }]\n'
        '[policies.own]\n[[policy_rules]]\nsite = "forum"\npolicy = "own"'
    )
    assert [forum.score(store).tally.posts for _ in range(2)] == [2, 0]
    assert verdicts(store, "decision") == {1: "review", 2: "ok"}
    assert (verdicts(store, "categories"), verdicts(store, "policy")[1]) == ({1: "spam", 2: ""}, "own")
    assert store.verdicts.traffic_since("forum", 0) == 2
