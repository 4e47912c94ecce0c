import json
import shlex
import shutil

import pytest

from moderator import Moderator
from moderator.nightly.retrain import Request, retrain
from tests.crawler.forums import running_nginx
from tests.nightly.forum import Forum, holding_common_word
from tests.posts import corpus


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_an_empty_store_is_named(run, home):
    assert str(home / "store.sqlite") in run("retrain", status=2).stderr
    [status] = records(run("status", status=2))
    assert (status["model"], status["decision"], status["last_good_night"]) == ("bundled", "failed", None)


def test_a_failed_night_names_the_sites_that_could_not_be_read(run, home, tmp_path):
    with running_nginx(tmp_path) as nginx:
        (home / "config.toml").write_text(f'[[sites]]\nname = "gone"\nurl = "{nginx.url}/gone/"\ndelay = 0\n')
        errors = run("retrain", status=2).stderr
    assert "holds no posts" in errors and "gone: failed" in errors


def test_only_a_file_that_is_said_to_be_a_random_sample_sets_the_thresholds(run, tmp_path):
    path = tmp_path / "sample.jsonl"
    path.write_text("".join(json.dumps({"text": e.text, "label": e.label}) + "\n" for e in corpus(80, 600)))
    bundled = Moderator.load().judge.thresholds
    run("import", path)
    assert (retrain(None, Request()).decision, Moderator.load().judge.thresholds) == ("promoted", bundled)
    run("import", path, "--random-sample")
    assert "train" in retrain(None, Request()).seconds
    retrain(None, Request(force=True))
    [trained] = records(run("train", path, "--random-sample", "-o", tmp_path / "forum.model"))
    assert bundled.harmful != Moderator.load().judge.thresholds.harmful == trained["harmful_threshold"]


def test_a_refused_night_says_how_to_mend_it(run):
    forum = Forum()
    forum.save(posts := forum.posts(700))
    [good] = records(run("retrain"))
    batch = forum.save(holding_common_word(posts), "thief")
    assert records(run("status"))[0]["backlog"] > 20

    message = run("retrain", status=3).stderr
    [status] = records(run("status", status=3))
    assert (status["model"], status["last_good_night"]) == (good["model"], good["started"])
    assert (status["decision"], status["suspects"], status["backlog"]) == ("refused", batch, 0)
    refused, promoted = records(run("status", "--runs", 5))
    assert "reverse earlier ones" in refused["reasons"][0]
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
    assert "reverse earlier ones" in retrain(None, Request()).reasons[0]


@pytest.mark.parametrize(("content", "message"), [('{"version": 2}', "newer release"), ("{", "damaged")])
def test_a_record_that_cannot_be_read_is_named(run, home, content, message):
    (home / "runs").mkdir()
    (home / "runs" / "1.json").write_text(content)
    errors = run("status", status=2).stderr
    assert message in errors and "1.json" in errors
