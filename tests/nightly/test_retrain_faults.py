"""Real kills, a real limit on file size, and real dropped connections."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from moderator import Moderator
from moderator.errors import ModeratorError
from moderator.nightly import registry
from moderator.nightly.retrain import Request, retrain
from moderator.nightly.runs import recent_runs
from moderator.post import Label
from moderator.store import Store
from tests.nightly.forum import Forum, marked

# Counts the steps that change anything lasting. At the chosen one, it sends itself a signal.
_INTERRUPTED_RUN = """
import itertools, os, sys
from moderator.cli import main
from moderator.store import database, dictionary

dictionary.ROWS_PER_TRANSACTION, dictionary.POSTS_PER_TRANSACTION = 1000, 50
kind, at, signal_number = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
steps = itertools.count()

def step(taken):
    if taken == kind and next(steps) == at:
        os.kill(os.getpid(), signal_number)

def audit(event, arguments):
    if event in ("os.rename", "os.remove") and "models" in str(arguments[0]):
        step("file")

insert_or_update = dictionary.clue_table.add
dictionary.clue_table.add = lambda *given, **named: (insert_or_update(*given, **named), step("write"))
begin = database.Database.transaction
database.Database.transaction = lambda self: (step("transaction"), begin(self))[1]
sys.addaudithook(audit)
del sys.argv[1:4]
main()
"""


def interrupted(db, kind, at, signal_number):
    command = [sys.executable, "-c", _INTERRUPTED_RUN, kind, str(at), str(int(signal_number)), "retrain", "--db", db]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


@contextmanager
def paused(db, kind, at):
    with interrupted(db, kind, at, signal.SIGSTOP) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield process
        finally:
            process.kill()


def finished(process):
    process.send_signal(signal.SIGCONT)
    output, errors = process.communicate(timeout=120)
    assert "Traceback" not in errors
    return process.returncode, output, errors


def busy_day(forum):
    """New posts, and old ones edited and relabelled."""
    old, forum.latest = forum.latest, forum.posts(200)
    forum.save([*forum.latest, marked(old[1], Label.UNSURE), type(old[2])(old[2].id, "書き直した", label=old[2].label)])


def start(db):
    forum = Forum(db)
    forum.latest = forum.posts(600)
    forum.save(forum.latest)
    assert retrain(db, Request()).decision == "promoted"
    busy_day(forum)
    return forum


def assert_whole():
    assert Moderator.load().score("ありがとう")["verdict"] == "ok"
    assert all(registry.path_of(model["id"]).exists() for model in registry.kept_models())


def assert_next_run_mends(db):
    with Store.open(db) as store:
        with store.run_lock(wait=True):  # a server takes a moment to notice that its client is dead
            pass
        assert retrain(db, Request()).decision in ("promoted", "unchanged")
        assert (store.dictionary.check().wrong, store.dictionary.backlog().size) == (0, 0)
        assert Moderator.load().judge.model.posts.tolist() == list(store.dictionary.posts_by_label().values())
    assert not [*registry.folder().glob(".*"), *registry.folder().glob("candidate*")]


def test_a_kill_at_any_step_loses_nothing(db):
    forum, chance = start(db), random.Random(db.partition(":")[0] == "mysql")
    rounds = int(os.environ.get("MODERATOR_TEST_KILLS", 1))
    for kind, steps in [("transaction", 12), ("write", 2), ("file", 4)] * rounds:
        with interrupted(db, kind, chance.randrange(steps), signal.SIGKILL) as process:
            errors = process.communicate(timeout=120)[1]
            assert process.returncode == -signal.SIGKILL, errors
        assert recent_runs(1)[0]["decision"] == "unfinished"
        assert_whole()
        assert_next_run_mends(db)
        busy_day(forum)


@pytest.mark.parametrize("room", [0, 40_000, 3_000_000], ids=["record", "store", "model"])
def test_a_full_disk_keeps_the_model(home, run, room):
    db = str(home / "store.sqlite")
    start(db)
    before = registry.current()
    run("retrain", status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert registry.current() == before
    assert_whole()
    assert_next_run_mends(db)


@pytest.mark.parametrize("stage", ["Writing the dictionary", "Fitting the clues"])
def test_a_dropped_connection_keeps_the_model(server, stage):
    db = server.new_database()
    start(db)
    before = registry.current()
    with pytest.raises(ModeratorError, match=r"mysql://forum@127\.0\.0\.1"):
        retrain(db, Request(), lambda message: message.startswith(stage) and server.drop_connections(db))
    assert (registry.current(), recent_runs(1)[0]["decision"]) == (before, "failed")
    assert_next_run_mends(db)


def test_during_a_run_a_second_leaves_while_scoring_and_labelling_go_on(db, run):
    forum = start(db)
    with paused(db, "file", 0) as first:
        assert "another run is in progress" in run("retrain", "--db", db, status=2).stderr
        assert json.loads(run("score", stdin="ありがとう\n").stdout)["verdict"] == "ok"
        run("label", forum.latest[3].id, "unsure", "--db", db)
        assert finished(first)[0] == 0
    assert [record["decision"] for record in recent_runs(5)] == ["promoted", "promoted"]
    assert retrain(db, Request()).counts["changed"] == 1
