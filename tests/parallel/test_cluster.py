import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import numpy as np
import pytest
from distributed import Client, LocalCluster

from moderator.classifier.counts import add_counts, count_posts
from moderator.classifier.recipes import load_recipe
from moderator.parallel import cluster as on_cluster
from moderator.post import Label

WORDS = ["今日は", "お茶を", "飲んだ", "黙れ", "クズ", "猫が", "好き", "電車", "遅れた", "死ね", "抹茶", "ありがとう"]


def posts(number):
    chance = random.Random(1)
    return ["".join(chance.choices(WORDS, k=4)) + str(n) for n in range(number)]


def local_cluster(workers, **options):
    return LocalCluster(n_workers=workers, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its workers have a home of their own, with other settings than any test's."""
    home = tmp_path_factory.mktemp("workers")
    (home / "config.toml").write_text("[thresholds]\nharmful = 0.0001\n")
    options = {"env": {"MODERATOR_HOME": str(home)}, "local_directory": str(home), "threads_per_worker": 2}
    with local_cluster(2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def kill_a_worker(client):
    client.wait_for_workers(2)
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


def plugins(client):
    names = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
    return [name for name in names if name.startswith("moderator")]


def same_counts(one, other):
    pairs = [(getattr(one, name), getattr(other, name)) for name in ("keys", "holding", "posts")]
    return all(np.array_equal(a, b) and a.dtype == b.dtype for a, b in pairs)


@pytest.mark.parametrize("recipe", ["paper", "default"])
@pytest.mark.parametrize("number", [0, 1, 900])
def test_counts_equal_the_local_ones(client, monkeypatch, recipe, number):
    monkeypatch.setattr(on_cluster, "_CHARACTERS_A_BLOCK", 3000)
    job = posts(number), [list(Label)[n % 3] for n in range(number)], load_recipe(recipe).clues
    with on_cluster.counter(client.scheduler.address) as count:
        assert same_counts(count(*job), count_posts(*job))


def test_counting_survives_a_killed_worker(client, monkeypatch, tmp_path):
    monkeypatch.setattr(on_cluster, "_CHARACTERS_A_BLOCK", 3000)
    job = posts(6000), [Label.HARMFUL, Label.HARMLESS] * 3000, load_recipe("paper").clues
    killed = tmp_path / "killed"

    def add_or_die(parts):
        """The first worker to get this far dies, with the counts that it holds."""
        with suppress(FileExistsError):
            killed.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return add_counts(parts)

    monkeypatch.setattr(on_cluster, "add_counts", add_or_die)
    with on_cluster.counter(client.scheduler.address) as count:
        counts = count(*job)
    assert killed.exists()
    assert same_counts(counts, count_posts(*job))


def scoring(*arguments):
    command = [sys.executable, "-m", "moderator", "score", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


@pytest.fixture
def files(tmp_path):
    """Enough that a run is still under way while its reader pauses."""
    for number in range(30):
        (tmp_path / f"{number:02}.txt").write_text("\n".join(posts(100 + number)), "utf-8")
    return tmp_path


def test_scores_equal_the_local_ones_though_a_worker_is_killed(client, run, home, files):
    default = run("score", files).stdout
    (home / "config.toml").write_text('[thresholds]\nharmful = 0.99\n[stop_words]\nadd = ["抹茶"]\n', "utf-8")
    with scoring(files, "--scheduler", client.scheduler.address) as process:
        first = process.stdout.readline()
        kill_a_worker(client)
        assert process.poll() is None
        assert first + process.stdout.read() == run("score", files).stdout != default
    assert process.returncode == 0
    assert not plugins(client)


def test_policies_and_categories_reach_the_workers(client, run, home, tmp_path):
    (home / "config.toml").write_text(
        '[stop_words]\nadd = [{term = "抹茶", category = "spam"}]\n[policies.market]\nspam = "allow"\n'
        '[[policy_rules]]\nboard = "market"\npolicy = "market"\n',
        "utf-8",
    )
    (tmp_path / "p.csv").write_text("text,board\n抹茶,tea\n抹茶,market\n", "utf-8")
    for options, flagged in ([], 1), (["--policy", "default", "--all-categories", "--explain"], 2):
        there = run("score", tmp_path / "p.csv", *options, "--scheduler", client.scheduler.address).stdout
        assert there == run("score", tmp_path / "p.csv", *options).stdout
        assert there.count('"verdict":"review"') == flagged


def test_the_model_of_a_killed_run_is_cleared_by_the_next(client, run, files):
    client.wait_for_workers(2)
    with scoring(files, "--scheduler", client.scheduler.address) as process:
        process.stdout.readline()
        process.kill()
    assert plugins(client)
    explained = run("score", files / "00.txt", "--explain", "--scheduler", client.scheduler.address).stdout
    assert explained == run("score", files / "00.txt", "--explain").stdout
    assert not plugins(client)


def test_a_scheduler_that_stops_is_an_error(files):
    with local_cluster(1) as cluster, scoring(files, "--scheduler", cluster.scheduler_address) as process:
        process.stdout.readline()
        cluster.close()
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 2 and "lost the Dask scheduler" in errors and "Traceback" not in errors, errors


def test_an_unreachable_scheduler_is_named(run):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert address in run("score", "--scheduler", address, stdin="お茶\n", status=2).stderr


def test_without_dask_the_install_command_is_given(run, tmp_path, monkeypatch):
    (tmp_path / "distributed.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "pip install 'dask[distributed]>=" in run("score", "--scheduler", "unused", stdin="お茶\n", status=2).stderr


def test_a_table_is_scored_on_the_cluster_and_saved_by_the_driver(client, run, home, tmp_path):
    with closing(sqlite3.connect(tmp_path / "forum.db")) as forum, forum:
        forum.execute("CREATE TABLE posts (id INTEGER PRIMARY KEY, text TEXT)")
        forum.executemany("INSERT INTO posts VALUES (?, ?)", enumerate([None, *posts(2500)]))
    source = "score", "--source", tmp_path / "forum.db", "--table", "posts", "--into"
    run(*source, "here", status=1)
    run(*source, "there", "--scheduler", client.scheduler.address, status=1)
    with closing(sqlite3.connect(home / "store.sqlite")) as store:
        here, there = (store.execute(f"SELECT * FROM {table}").fetchall() for table in ("here", "there"))
    assert len(here) == 2501 and here == there
