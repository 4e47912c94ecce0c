import json
import shlex
import shutil

import pytest

from moderator import Moderator
from moderator.nightly.retrain import Request, retrain
from tests.nightly.forum import Forum, holding_common_word


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_an_empty_store_is_named(run, home):
    assert str(home / "store.sqlite") in run("retrain", status=2).stderr
    [status] = records(run("status"))
    assert (status["model"], status["decision"], status["last_good_night"]) == ("bundled", "failed", None)


def test_a_refused_night_says_how_to_mend_it(run):
    forum = Forum()
    forum.save(posts := forum.posts(700))
    [good] = records(run("retrain"))
    batch = forum.save(holding_common_word(posts), "thief")
    assert records(run("status"))[0]["backlog"] > 20

    message = run("retrain", status=3).stderr
    [status] = records(run("status"))
    assert (status["model"], status["last_good_night"]) == (good["model"], good["started"])
    assert (status["decision"], status["suspects"], status["backlog"]) == ("refused", batch, 0)
    refused, promoted = records(run("status", "--runs", 5))
    assert refused["figures"]["f1"] < refused["figures"]["f1_before"]
    assert list(promoted["seconds"]) == ["collect", "dictionary", "train", "test", "promote"]

    [undo] = [line for line in message.splitlines() if "--undo" in line]
    run(*shlex.split(undo)[1:])
    run("retrain")


def test_rollback_use_and_unpin(run):
    forum, ids = Forum(), []
    for _ in range(2):
        forum.save(forum.posts(200))
        ids.insert(0, retrain(None, Request()).model)
    moderator = Moderator.load()

    run("models", "rollback")
    assert moderator.model_id == ids[1]
    listed = [(model["id"], model["current"], model["pinned"]) for model in records(run("models", "list"))]
    assert listed == [(ids[0], False, False), (ids[1], True, True), ("bundled", False, False)]
    assert "pinned" in run("retrain", status=3).stderr

    run("models", "use", "bundled")
    assert moderator.path.name == "bundled.model"
    assert "none before it" in run("models", "rollback", status=2).stderr
    assert ids[0] in run("models", "use", "../elsewhere", status=2).stderr

    run("models", "unpin")
    run("retrain")
    assert moderator.model_id == ids[0]


def test_a_restored_backup_gives_the_same_model_and_is_still_guarded(run, home, tmp_path, monkeypatch):
    forum = Forum()
    forum.save(posts := forum.posts(700))
    model_id = retrain(None, Request()).model
    run("export", "-o", tmp_path / "posts.jsonl.gz")
    shutil.copytree(home / "models", tmp_path / "restored" / "models")
    monkeypatch.setenv("MODERATOR_HOME", str(tmp_path / "restored"))
    run("import", tmp_path / "posts.jsonl.gz")
    restored = retrain(None, Request())
    assert (restored.decision, restored.model) == ("unchanged", model_id)
    forum.save(holding_common_word(posts))
    assert f"saved with model {model_id}" in retrain(None, Request()).reasons[0]


@pytest.mark.parametrize(("content", "message"), [('{"version": 2}', "newer release"), ("{", "damaged")])
def test_a_record_that_cannot_be_read_is_named(run, home, content, message):
    (home / "runs").mkdir()
    (home / "runs" / "1.json").write_text(content)
    errors = run("status", status=2).stderr
    assert message in errors and "1.json" in errors
