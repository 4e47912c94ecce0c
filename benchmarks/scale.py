"""Time and memory at the paper's scale, and scoring from a MariaDB table. Each figure is a whole command.

python -m benchmarks.scale DATA_FOLDER [--size 0.05] [--steps train retrain default table]

The posts are made up from forum_train, for timing only. Targets are judged at full size alone.
Work files go in TMPDIR, which needs about 15 GB.
"""

import filecmp
import json
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from string import ascii_lowercase

from benchmarks.data import Row, at_least, at_most, load, parser_for, report
from benchmarks.processes import Measured, measure
from moderator.classifier.counts import count_posts
from moderator.classifier.recipes import load_recipe
from moderator.post import Label
from moderator.store import connect
from tests.databases import running_server

POSTS, NEW_POSTS, SCORED_POSTS, TABLE_POSTS = 200_000, 2000, 8000, 1_000_000
PAIRS = 50_000_000
JOINED = 8
KATAKANA = [chr(code) for code in range(ord("ア"), ord("ン") + 1)]
STEPS = "train", "retrain", "default", "table"


def joined_posts(posts: list[Row], seed: str) -> Iterator[Row]:
    """Posts as long as the paper's. Joined alone they hold 38 million distinct pairs; made-up names add the rest."""
    chance, naming = random.Random(seed), random.Random(f"{seed} names")
    while True:
        parts = chance.sample(posts, JOINED)
        names = ["".join(naming.choices(ascii_lowercase, k=7)) for _ in range(naming.choice([1, 1, 1, 2]))]
        text = "\n".join([*(part["text"] for part in parts), "、".join(names)])
        yield {"text": text, "label": int(any(part["label"] == 1 for part in parts))}


def varied_posts(posts: list[Row], seed: str) -> Iterator[Row]:
    """Halves of two posts of one label, around a made-up word from an endless, long-tailed vocabulary."""
    chance, by_label = random.Random(seed), {}
    for post in posts:
        by_label.setdefault(post["label"], []).append(post["text"])
    while True:
        post = chance.choice(posts)
        first, second = post["text"], chance.choice(by_label[post["label"]])
        number, word = int(chance.paretovariate(0.15)) + len(KATAKANA), ""
        while number and len(word) < 6:
            number, digit = divmod(number, len(KATAKANA))
            word += KATAKANA[digit]
        yield {"text": first[: len(first) // 2] + word + second[len(second) // 2 :], "label": post["label"]}


def distinct_pairs(path: Path) -> int:
    texts = [json.loads(line)["text"] for line in path.read_bytes().splitlines()]
    return len(count_posts(texts, [Label.HARMLESS] * len(texts), load_recipe("paper").clues))


class Scale:
    def __init__(self, posts: list[Row], folder: Path, size: float, buffer_pool: str) -> None:
        self.posts, self.folder, self.size = posts, folder, size
        self.server_options = "mariadb", f"--innodb-buffer-pool-size={buffer_pool}"

    def write(self, name: str, posts: Iterable[Row], count: int) -> tuple[Path, int]:
        path, count = self.folder / f"{name}.jsonl", round(count * self.size)
        with path.open("w", encoding="utf-8") as file:
            for number, post in enumerate(islice(posts, count)):
                print(json.dumps({"id": number, **post}, ensure_ascii=False), file=file)
        return path, count

    def judge(self, what: str, value: float, most: float | None) -> None:
        if most is None or self.size != 1:
            report(what, value)
        else:
            at_most(what, value, most)

    def show(self, what: str, run: Measured, seconds: float | None = None, gigabytes: float | None = None) -> None:
        self.judge(f"{what}: seconds", run.seconds, seconds)
        report(f"{what}: CPU seconds", run.cpu_seconds)
        self.judge(f"{what}: peak GB", run.gigabytes, gigabytes)

    @cached_property
    def corpus(self) -> tuple[Path, int, int]:
        """The file of long posts, their number, and that of their distinct pairs."""
        path, count = self.write("paper", joined_posts(self.posts, "paper"), POSTS)
        with ProcessPoolExecutor(1) as pool:  # a child starts with its parent's peak memory, so ours must stay low
            pairs = pool.submit(distinct_pairs, path).result()
        at_least(f"paper: distinct pairs in {count:,} posts", pairs, PAIRS * self.size)
        if pairs < PAIRS * self.size:
            sys.exit("too few distinct pairs for the paper's scale")
        return path, count, pairs

    def train(self) -> None:
        (path, count, _), model = self.corpus, self.folder / "paper.model"
        run = measure(self.folder, "train", path, "-o", model, "--recipe", "paper")
        self.show(f"paper: train on {count:,} posts", run, 180, 8)
        path, count = self.write("unseen", joined_posts(self.posts, "unseen"), SCORED_POSTS)
        run = measure(self.folder, "score", path, "--model", model)
        assert run.output.read_bytes().count(b'"verdict"') == count
        self.show(f"paper: score {count:,} posts", run, 3)

    def retrain(self) -> None:
        (path, _, pairs), home = self.corpus, self.folder / "nightly"
        home.mkdir()

        def stages(what: str, dictionary_seconds: float | None = None) -> None:
            for stage, seconds in json.loads(max((home / "runs").glob("*.json")).read_bytes())["seconds"].items():
                self.judge(f"{what}: {stage}, seconds", seconds, dictionary_seconds if stage == "dictionary" else None)

        with running_server(*self.server_options) as server:
            db = "--db", server.new_database()
            report("MariaDB's buffer pool, GiB", server.execute("SELECT @@innodb_buffer_pool_size")[0][0] / 2**30)
            measure(home, "import", path, *db)
            # The gate's tests still run, but `paper` is weaker than the bundled model, and would be refused.
            run = measure(home, "retrain", "--recipe", "paper", "--force", *db)
            self.show("paper: first retrain", run, 360)
            stages("paper: first retrain")
            assert measure(home, "dictionary", "stats", *db).record()["clues"] == pairs
            path, count = self.write("new", joined_posts(self.posts, "new"), NEW_POSTS)
            measure(home, "import", path, *db)
            run = measure(home, "retrain", *db, statuses=(0, 3))
            assert run.record()["new"] == count
            self.show(f"paper: retrain with {count:,} new posts", run)
            stages(f"paper: retrain with {count:,} new posts", 30)

    def default(self) -> None:
        runs = []
        for posts, seconds, gigabytes in (POSTS, 60, None), (10 * POSTS, None, 12):
            path, count = self.write("varied", varied_posts(self.posts, "varied"), posts)
            runs.append(measure(self.folder, "train", path, "-o", self.folder / f"{count}.model"))
            self.show(f"default: train on {count:,} posts", runs[-1], seconds, gigabytes)
        self.judge("default: time for ten times the posts, times", runs[1].seconds / runs[0].seconds, 12)

    def table(self) -> None:
        path, count = self.write("table", varied_posts(self.posts, "table"), TABLE_POSTS)
        with running_server(*self.server_options) as server, path.open("rb") as lines:
            url = server.new_database()
            with closing(connect(url)) as db:
                db.query("CREATE TABLE posts (id BIGINT PRIMARY KEY, text TEXT) CHARSET=utf8mb4")
                while posts := list(map(json.loads, islice(lines, 2000))):
                    db.insert("posts", "id, text", [(post["id"], post["text"]) for post in posts])
            source = "score", "--source", url, "--table", "posts"
            from_file = measure(self.folder, "score", path)
            expected = from_file.output.rename(self.folder / "expected")
            from_table = measure(self.folder, *source)
            assert filecmp.cmp(from_table.output, expected, shallow=False)
            self.show(f"score {count:,} posts from JSON Lines", from_file)
            self.show(f"score {count:,} posts from MariaDB", from_table)
            self.judge("MariaDB against JSON Lines, times", from_table.seconds / from_file.seconds, 1.5)
            for what, scored in ("the same with --into", count), ("its rerun, with nothing new", 0):
                run = measure(self.folder, *source, "--into", "verdicts", "--db", url)
                assert run.record()["scored"] == scored
                self.show(what, run)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--size", type=float, default=1, help="the share of the full size to run")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS, help="train includes scoring")
    parser.add_argument("--buffer-pool", default="4G", help="MariaDB's; by default 4G")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scale = Scale(load(arguments.data, "forum_train"), Path(folder), arguments.size, arguments.buffer_pool)
        for step in dict.fromkeys(arguments.steps):
            getattr(scale, step)()


if __name__ == "__main__":
    main()
