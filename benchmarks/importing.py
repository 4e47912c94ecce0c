"""Time `moderator import` of labelled posts into SQLite and MariaDB, then the review queue over them.

python -m benchmarks.importing DATA_FOLDER [--posts N]
"""

import itertools
import json
import random
import tempfile
import time
from pathlib import Path

from benchmarks.data import at_most, load, parser_for, report
from benchmarks.processes import measure
from moderator import Moderator
from moderator.moderation.pipeline import Pipeline
from moderator.store import Store
from tests.databases import running_server

SECONDS_PER_MILLION = {"SQLite": 20, "MariaDB": 60}


def write_posts(data: Path, path: Path, count: int) -> None:
    posts = load(data, "forum_train")
    ids = random.Random(0).sample(range(10 * count), count)  # out of order, which is harder on the index
    with path.open("w", encoding="utf-8") as file:
        for number, post in zip(ids, itertools.cycle(posts)):
            print(
                json.dumps({"id": number, "text": post["text"], "label": post["label"]}, ensure_ascii=False), file=file
            )


def time_store(name: str, url: str, path: Path, count: int) -> None:
    first, again = (measure(path.parent, "import", path, "--db", url) for _ in range(2))
    at_most(f"{name}: import of {count:,} posts, seconds", first.seconds, SECONDS_PER_MILLION[name] * count / 1e6)
    report("  the same file again", again.seconds)
    with Store.open(url) as store:
        assert store.posts.count() == count
        store.labels.withdraw(sorted(store.labels.standing())[: count * 9 // 10])
        Pipeline(store).score_stored(Moderator.load().judge)
        start = time.perf_counter()
        assert len(store.queue.next(20)) == 20
        report("  the next 20 posts to review, seconds", time.perf_counter() - start)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "posts.jsonl")
        write_posts(arguments.data, path, arguments.posts)
        time_store("SQLite", f"{folder}/store.sqlite", path, arguments.posts)
        with running_server("mariadb") as server:
            time_store("MariaDB", server.new_database(), path, arguments.posts)


if __name__ == "__main__":
    main()
