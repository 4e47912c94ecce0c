"""Every way of scoring, beside the peers in the same run. Times are of whole processes, and the better of two.

python -m benchmarks.speed DATA_FOLDER [--posts 1000000]
"""

import csv
import gc
import html
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path

from benchmarks.data import at_least, at_most, dialogues, load, parser_for, report
from benchmarks.peers import train_apart
from benchmarks.processes import MODERATOR, Measured, measure, run_measured

REPEATS = 2


class Speed:
    def __init__(self, data: Path, folder: Path, posts: int) -> None:
        self.data, self.folder, self.posts = data, folder, posts
        # Posts that the model was not trained on, and so that its screen was not fitted to.
        self.forum = self.texts("forum_test")
        self.large = self.write("large", islice(cycle(self.forum), posts))

    def texts(self, name: str) -> list[str]:
        return [row["text"] for row in load(self.data, name)]

    def write(self, name: str, texts: Iterable[str]) -> Path:
        with (path := self.folder / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for number, text in enumerate(texts):
                print(json.dumps({"id": number, "text": text}, ensure_ascii=False), file=file)
        return path

    def ours(self, *arguments: object, stdin: Path | None = None) -> Measured:
        return min(measure(self.folder, *arguments, stdin=stdin) for _ in range(REPEATS))

    def peer(self, name: str, path: Path) -> Measured:
        command = [sys.executable, "-m", "benchmarks.peers", name, self.folder / name, path, self.folder / "peer"]
        return min(run_measured(command, self.folder) for _ in range(REPEATS))

    def against_peers(self) -> None:
        for name in "fasttext", "svm":
            train_apart(name, self.data, self.folder / name)
        self.both, self.single = self.ours("score", self.large), self.ours("score", self.large, "--jobs", 1)
        fasttext, svm = self.peer("fasttext", self.large), self.peer("svm", self.large)
        runs = {"moderator": self.both, "moderator --jobs 1": self.single, "fastText": fasttext, "TF-IDF SVM": svm}
        for name, run in runs.items():
            report(f"{name}: forum posts a second", self.posts / run.seconds)
            report(f"{name}: CPU microseconds a post", run.cpu_seconds / self.posts * 1e6)
        at_least("against fastText by the clock, times", fasttext.seconds / self.both.seconds, 1.6)
        at_least("against fastText per CPU second, times", fasttext.cpu_seconds / self.both.cpu_seconds, 2)
        at_least("  with --jobs 1", fasttext.cpu_seconds / self.single.cpu_seconds, 2)
        at_most("peak memory with all workers, GB", self.both.gigabytes, 1)

        completions = [row["text"] for row in load(self.data, "rtplx_ja") if row["kind"] == "toxic_completion"]
        others = {
            "5,000 forum posts": self.forum[:5000],
            "forum_train, ten times over": self.texts("forum_train") * 10,
            "chat lines": self.texts("chat"),
            "chat dialogues": ["\n".join(lines) for lines in dialogues(self.data)],
            "toxic completions, twenty times over": completions * 20,
            "English abstracts": self.texts("medical_abstracts"),
        }
        for name, texts in others.items():
            path = self.write("other", texts)
            ours, theirs = self.ours("score", path), self.peer("fasttext", path)
            report(f"{name}: against fastText by the clock, times", theirs.seconds / ours.seconds)
            report("  per CPU second", theirs.cpu_seconds / ours.cpu_seconds)

    def formats(self) -> None:
        with (table := self.folder / "large.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text")])
            csv.writer(file).writerows(enumerate(islice(cycle(self.forum), self.posts)))
        bodies = [html.escape(text).replace("\n", " <br> ") for text in self.forum]
        with (dat := self.folder / "large.dat").open("w", encoding="cp932", errors="xmlcharrefreplace") as file:
            stamp = "2024/05/06(月) 07:08:09.12 ID:Ab3xYz0"
            file.writelines(f"名無し<>sage<>{stamp}<> {body} <>\n" for body in islice(cycle(bodies), self.posts))
        runs = {
            "CSV": self.ours("score", table),
            "dat": self.ours("score", dat),
            "standard input": self.ours("score", stdin=self.large),
        }
        for name, run in runs.items():
            at_most(f"{name} against JSON Lines, times", run.seconds / self.both.seconds, 1.5)
        explained = measure(self.folder, "score", self.large, "--explain")
        at_most("--explain against plain, times", explained.seconds / self.both.seconds, 5)

    def latency(self) -> None:
        at_most("--help, seconds", self.ours("--help").seconds, 0.2)
        at_most(
            "one post from a cold start, seconds", self.ours("score", self.write("one", ["お前はバカか"])).seconds, 0.6
        )
        waits = []
        with subprocess.Popen(
            [*MODERATOR, "score"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        ) as process:
            assert process.stdin and process.stdout
            time.sleep(1)
            for line in self.write("few", self.forum[:50]).read_bytes().splitlines(keepends=True):
                started = time.perf_counter()
                process.stdin.write(line)
                assert b"verdict" in process.stdout.readline()
                waits.append(time.perf_counter() - started)
                time.sleep(0.02)
        at_most("a slow pipe: the longest wait for a result, seconds", max(waits), 0.1)

    def growth(self) -> None:
        tenth = self.ours("score", self.write("tenth", islice(cycle(self.forum), self.posts // 10)))
        at_most("ten times the posts: time, times", self.both.seconds / tenth.seconds, 12)
        at_most("ten times the posts: memory, times", self.both.gigabytes / tenth.gigabytes, 1.2)
        draw, runs = random.Random(0), []
        for lines in 1200, 12_000:
            path = self.write("long", ("\n".join(draw.choices(self.forum, k=lines)) for _ in range(20)))
            runs.append(self.ours("score", path, "--jobs", 1))
        at_most("posts of 0.8 MB against a tenth of that: time, times", runs[1].seconds / runs[0].seconds, 12)
        training = self.data / "forum_train.jsonl.gz", "-o", self.folder / "model"
        at_most("train on forum_train, seconds", self.ours("train", *training).seconds, 15)
        at_most("  with --from-scratch", self.ours("train", *training, "--from-scratch").seconds, 15)

    def library(self) -> None:
        from moderator import Moderator  # last, as a child process starts with its parent's peak memory

        def microseconds(call: Callable[[], object], posts: int) -> float:
            return min(timeit.repeat(call, "gc.enable()", number=1, repeat=REPEATS, globals={"gc": gc})) / posts * 1e6

        moderator, texts = Moderator.load(), self.forum * 20
        command = self.single.seconds / self.posts * 1e6
        at_most(
            "score_many, microseconds a post",
            microseconds(lambda: moderator.score_many(texts), len(texts)),
            round(command, 1),
        )
        at_most(
            "score, microseconds a post",
            microseconds(lambda: list(map(moderator.score, self.forum)), len(self.forum)),
            300,
        )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--scoring-only", action="store_true", help="leave out the steps that need MariaDB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MODERATOR_HOME"] = folder
        speed = Speed(arguments.data, Path(folder), arguments.posts)
        for step in speed.against_peers, speed.formats, speed.latency, speed.growth:
            step()
        if not arguments.scoring_only:
            size = ["--steps", "table", "--size", arguments.posts / 1e6]
            for module, options in ("scale", size), ("importing", ["--posts", arguments.posts]):
                command = [sys.executable, "-m", f"benchmarks.{module}", arguments.data, *options]
                subprocess.run(list(map(str, command)), check=True)
        speed.library()


if __name__ == "__main__":
    main()
