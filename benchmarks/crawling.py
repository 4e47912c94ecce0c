"""Posts a second from dat files on a local nginx into SQLite, with no delay. The target is 20,000.

python -m benchmarks.crawling DATA_FOLDER [--threads 200]
"""

import argparse
import html
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.data import load
from tests.crawler.forums import line, running_nginx

TARGET = 20_000
POSTS_A_THREAD = 990
ADDED_LATER = 10


def timed_crawl(name: str, url: str, home: Path, expected: int) -> float:
    """The whole command, start-up included."""
    environment = os.environ | {"MODERATOR_HOME": str(home), "MODERATOR_DB": str(home / "store.sqlite")}
    command = [sys.executable, "-m", "moderator", "crawl", "--delay", "0", url]
    before, started = os.times(), time.perf_counter()
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    seconds, after = time.perf_counter() - started, os.times()
    if (new := json.loads(done.stdout)["new"]) != expected:
        sys.exit(f"{name}: {new} new posts, not {expected}")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    figures = {"run": name, "posts": new, "seconds": round(seconds, 2), "cpu_seconds": round(cpu, 2)}
    print(json.dumps(figures | {"posts_a_second": round(new / seconds)}))
    return new / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds forum_train.jsonl.gz")
    parser.add_argument("--threads", type=int, default=200)
    arguments = parser.parse_args()
    texts = [html.escape(row["text"]).replace("\n", " <br> ") for row in load(arguments.data, "forum_train")]
    bodies = itertools.cycle(text.encode("cp932", "xmlcharrefreplace").decode("cp932") for text in texts)

    with tempfile.TemporaryDirectory() as name, running_nginx(Path(name) / "nginx") as nginx:
        threads: dict[str, list[str]] = {str(1_700_000_000 + number): [] for number in range(arguments.threads)}
        rates = []
        for run, added in ("first", POSTS_A_THREAD), ("grown", ADDED_LATER), ("unchanged", 0):
            for key, posts in threads.items() if added else ():
                posts += [line(len(posts) + number, next(bodies)) for number in range(added)]
                nginx.thread(posts, key)
            rates.append(timed_crawl(run, f"{nginx.url}/tea/", Path(name), added * len(threads)))
    print(json.dumps({"target": TARGET, "met": rates[0] >= TARGET}))


if __name__ == "__main__":
    main()
