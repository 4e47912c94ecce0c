import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from moderator import Moderator
from moderator.atomic import replacing
from moderator.classifier.decisions import SingleDecision
from moderator.classifier.model_file import load_model, save_model
from moderator.resources import BUNDLED_MODEL
from moderator.store import Store
from tests.server.serving import KIND, RUDE, running, until
from tests.storing import Sample, save_samples

TEXTS = [RUDE, RUDE * 40, RUDE * 900]  # one for the event loop and one for each worker


@pytest.fixture
def other_model(home):
    path = home / "models" / "other.model"
    path.parent.mkdir()
    save_model(replace(load_model(BUNDLED_MODEL)[0], decision=SingleDecision(by_graham=False)), path)
    return path


def promote(home, name):
    with replacing(home / "models" / "current") as file:
        file.write(name.encode())


def scores(site):
    return [site.post("/v1/score", {"text": text})["score"] for text in TEXTS]


def test_a_promoted_model_is_picked_up_and_a_broken_one_is_not(home, other_model):
    old, new = ([result["score"] for result in Moderator.load(path).score_many(TEXTS)] for path in (None, other_model))
    assert old != new
    stop = threading.Event()

    def keep_asking():
        while not stop.is_set():
            assert set(scores(site)) <= {*old, *new}

    with running(home) as site, ThreadPoolExecutor(1) as pool:
        site.add(Sample("1", KIND))
        traffic = pool.submit(keep_asking)
        try:
            assert scores(site) == old
            promote(home, other_model.name)
            assert scores(site) == new
            until(lambda: site.stored()["1"].model == Moderator.load().model_id)
            other_model.with_name("cut.model").write_bytes(other_model.read_bytes()[:5000])
            promote(home, "cut.model")
            assert scores(site) == new
        finally:
            stop.set()
        traffic.result()
        assert "moderator_reload_failing 1.0" in site.http.get("/metrics").text
        assert site.log.count("damaged") == 1

        (home / "config.toml").write_text("[thresholds")
        promote(home, other_model.name)
        until(lambda: "config.toml" in site.log)
        assert scores(site) == new
        with replacing(home / "config.toml") as file:
            file.write(b"[thresholds]\nharmful = 0.000001")
        until(lambda: site.post("/v1/score", {"text": KIND})["verdict"] == site.stored()["1"].verdict == "harmful")


def test_an_attribute_can_have_a_model_file_of_its_own(home, other_model):
    (home / "config.toml").write_text('[server.attributes]\nINSULT = "models/other.model"')
    with running(home) as site:
        for text in TEXTS[:2]:
            body = {"comment": {"text": text}, "requestedAttributes": {"INSULT": {}, "TOXICITY": {}}}
            found = site.post("/v1alpha1/comments:analyze", body)["attributeScores"]
            for name, model in ("INSULT", other_model), ("TOXICITY", None):
                assert found[name]["summaryScore"]["value"] == Moderator.load(model).score(text)["score"]


def test_a_model_with_no_categories_says_so_rather_than_scoring_them_zero(home):
    (home / "models").mkdir()
    shutil.copy(Path(__file__).parents[1] / "classifier" / "format_1" / "default.model", home / "models")
    promote(home, "default.model")
    body = {"comment": {"text": RUDE}, "requestedAttributes": {"THREAT": {}, "TOXICITY": {}}}
    with running(home) as site:
        assert "lacks its category" in site.post("/v1alpha1/comments:analyze", body, 400)["error"]["message"]
        dropped = site.post("/v1alpha1/comments:analyze", body | {"dropUnsupportedAttributes": True})
        assert dropped["attributeScores"].keys() == {"TOXICITY"}
        assert site.post("/v1/moderations", {"input": RUDE}, 400)["error"]["code"] == "model_lacks_categories"


def test_killed_workers_are_replaced_and_none_outlives_the_server(home):
    with running(home) as site:
        before, killed = scores(site), site.workers()
        for worker in killed:
            os.kill(worker, signal.SIGKILL)
        assert scores(site) == before
        site.add(Sample("1", RUDE))
        workers = site.workers()
        assert len(workers) == len(killed) == 3
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)


def test_ctrl_c_does_not_wait_for_the_backlog(home):
    with Store.open() as store:
        save_samples(store, "board", [Sample(str(n), KIND * 30) for n in range(30_000)])
        with running(home, status=130) as site:
            until(lambda: store.queue.next(1))
            site.process.send_signal(signal.SIGINT)
            site.process.wait(60)
        assert store.posts.recent(1)[0].verdict is None


def test_a_missing_attribute_model_stops_the_start(home, run):
    (home / "config.toml").write_text('[server.attributes]\nINSULT = "absent.model"')
    assert "absent.model" in run("serve", "--port", 0, status=2).stderr


def test_without_the_extra_serve_says_how_to_install_it():
    script = "import sys; sys.modules['uvicorn'] = None; from moderator.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "serve"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    *command, fastapi, prometheus, uvicorn = shlex.split(done.stderr.partition("server extra with: ")[2])
    assert command == [sys.executable, "-m", "pip", "install"]
    assert [name.partition(">=")[0] for name in (fastapi, prometheus, uvicorn)] == [
        "fastapi",
        "prometheus-client",
        "uvicorn[standard]",
    ]
