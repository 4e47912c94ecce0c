"""Workers started from a script with no `__main__` guard, as people write in notebooks."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.cli.test_score import many_posts, running_in_group, wait_until

SCRIPT = """
import os
import moderator
from moderator.classifier.recipes import load_recipe
from moderator.parallel import workers
from moderator.parallel.counting import counter_for
from moderator.post import Example, Label
from moderator.training.train import train

print("started")
workers._CHARACTERS_WORTH_SPAWNING = 0
workers._SECONDS_WORTH_A_POOL = -1
workers.usable_cores = lambda: 2
pools, process_pool = [], workers.process_pool
workers.process_pool = lambda *arguments: pools.append(arguments) or process_pool(*arguments)

texts = [f"{('黙れクズ', 'おはよう')[n % 2]} {n} {'あいうえおかきくけこ'[n % 10]}" for n in range(200)]
labels = [Label.HARMFUL, Label.HARMLESS] * 100
recipe = load_recipe("default")
with counter_for(None) as count:
    print(count(texts, labels, recipe.clues).posts.tolist(), len(pools))
print(train(list(map(Example, texts, labels)), recipe).model.posts.tolist(), len(pools) > 1)
pools.clear()
print(moderator.score_file("posts.jsonl", "out.jsonl", jobs=2).posts, len(pools))
"""


def test_counting_training_and_scoring_run_the_script_once(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    (tmp_path / "posts.jsonl").write_bytes(many_posts(20_000))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    assert done.stdout.splitlines() == ["started", "[100, 100, 0] 1", "[100, 100, 0] True", "20000 1"]
    assert [json.loads(line)["id"] for line in (tmp_path / "out.jsonl").read_text().splitlines()] == list(range(20_000))


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_workers_end_with_the_script(send, number):
    script = """
import time
from moderator.parallel.workers import process_pool
try:
    with process_pool(2) as pool:
        print(pool.submit(int).result(), flush=True)
        time.sleep(300)
except KeyboardInterrupt:
    pass
"""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **streams) as process:
        assert process.stdout.readline() == b"0\n"
        send(process.pid, number)
        wait_until(lambda: not running_in_group(process.pid))
        assert b"Traceback" not in process.stderr.read()
