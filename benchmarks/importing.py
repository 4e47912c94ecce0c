"""Time `moderator import` of labelled posts into SQLite and MariaDB, then the review queue over them.

python -m benchmarks.importing DATA_FOLDER [--posts N]
"""

import argparse
import itertools
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.data import load
from moderator import Moderator
from moderator.jobs.stored import score_stored
from moderator.store import Store
from tests.databases import running_server

TARGET_SECONDS_PER_MILLION = {"SQLite": 20, "MariaDB": 60}


def write_posts(data: Path, path: Path, count: int) -> None:
    posts = load(data, "forum_train")
    ids = random.Random(0).sample(range(10 * count), count)  # out of order, which is harder on the index
    with path.open("w", encoding="utf-8") as file:
        for number, post in zip(ids, itertools.cycle(posts)):
            print(
                json.dumps({"id": number, "text": post["text"], "label": post["label"]}, ensure_ascii=False), file=file
            )


def timed_import(path: Path, url: str) -> str:
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "moderator", "import", path, "--db", url], check=True, stdout=subprocess.PIPE)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{time.perf_counter() - start:.1f} s ({cpu:.1f} s of the command's CPU)"


def measure(name: str, url: str, path: Path, count: int) -> None:
    target = TARGET_SECONDS_PER_MILLION[name] * count / 1e6
    print(f"{name}: import of {count:,} posts: {timed_import(path, url)}; target {target:g} s", flush=True)
    print(f"{name}: the same file again: {timed_import(path, url)}", flush=True)
    with Store.open(url) as store:
        assert store.posts.count() == count
        store.labels.withdraw(sorted(store.labels.standing())[: count * 9 // 10])
        score_stored(store, Moderator.load())
        start = time.perf_counter()
        assert len(store.queue.next(20)) == 20
        print(f"{name}: the next 20 posts to review: {(time.perf_counter() - start) * 1000:.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--posts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "posts.jsonl")
        write_posts(arguments.data, path, arguments.posts)
        measure("SQLite", f"{folder}/store.sqlite", path, arguments.posts)
        with running_server("mariadb") as server:
            measure("MariaDB", server.new_database(), path, arguments.posts)


if __name__ == "__main__":
    main()
