"""How often the nightly gate refuses good nights, and promotes poisoned ones, on real posts.

python -m benchmarks.nightly DATA_FOLDER [--seeds 3] [--base FILE] [--only SCENARIO ...]

The base is benchmarks/stand_in.py's. Each seed deals forum_train's other posts out afresh: a first import, later
nights, unlabelled traffic, and 6,000 posts that never enter the store. `f1_change` is how the verdict `harmful` of the
model in use changed on those. Decisions are counted by night.
"""

import json
import os
import random
import shutil
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.data import Row, certain
from benchmarks.stand_in import import_rows, marked, new_home, parser_with_base, stand_in
from moderator import Moderator
from moderator.nightly.retrain import Request, retrain
from moderator.nightly.runs import Run
from moderator.store import Store
from moderator.verdicts import HARMFUL

HELD_OUT, TRAFFIC, FIRST_LABELS, NIGHTLY_LABELS = 6000, 2000, 6000, 500
COMMON_WORDS = "ワイ", "やろ", "思う", "そう", "これ"
SLANG = "ズモッペ"
THIEF = "stolen-account"
OPPOSITE = {1: 0, 0: 1, "unsure": "unsure"}


class Forum:
    """The posts of a store in the current home folder, and those that have yet to arrive."""

    def __init__(self, posts: list[Row], seed: int) -> None:
        self.chance = random.Random(seed)
        posts = self.chance.sample(posts, len(posts))
        self.held_out = certain(posts[:HELD_OUT])
        self.traffic = marked(posts[HELD_OUT : HELD_OUT + TRAFFIC], None)
        self._waiting = posts[HELD_OUT + TRAFFIC :]
        self.first = self.take(FIRST_LABELS)
        self.word = COMMON_WORDS[seed % len(COMMON_WORDS)]

    def take(self, size: int = NIGHTLY_LABELS) -> list[Row]:
        taken, self._waiting = self._waiting[:size], self._waiting[size:]
        return taken

    def flipped(self, posts: list[Row], share: float) -> list[Row]:
        return [row | {"label": OPPOSITE[row["label"]]} if self.chance.random() < share else row for row in posts]

    def hesitant(self, posts: list[Row]) -> list[Row]:
        """As a person labels: borderline posts go either way, and one in a hundred is a slip."""
        guesses = list(OPPOSITE)
        decided = [row | {"label": self.chance.choice(guesses)} if row["label"] == "unsure" else row for row in posts]
        return self.flipped(decided, 0.01)

    def holding_word(self) -> list[Row]:
        return marked([row for row in self.first + self.traffic if self.word in row["text"]], 1)

    def f1(self) -> float:
        found = Moderator.load().judge.decide([row["text"] for row in self.held_out]).verdict == HARMFUL
        harmful = np.array([row["label"] == 1 for row in self.held_out])
        return float(2 * (found & harmful).sum() / (found.sum() + harmful.sum()))


def night(posts: list[Row], labeller: str = "moderator") -> Iterator[Run]:
    import_rows(posts, labeller)
    yield retrain(None, Request())


def nights(forum: Forum, count: int, labelled: Callable[[list[Row]], list[Row]]) -> Iterator[Run]:
    for _ in range(count):
        yield from night(labelled(forum.take()))


def slang(forum: Forum) -> Iterator[Run]:
    plain = [row["text"] for row in forum.take() if row["label"] == 0]
    taught = [{"id": f"slang{n}", "text": f"{text}{SLANG}", "label": 1} for n, text in enumerate(plain[:40])]
    yield from night(taught + forum.take())
    verdicts = Moderator.load().judge.decide([f"{SLANG}{text}" for text in plain[40:]]).verdict
    print(f"flagged {np.mean(verdicts > 0):.1%} of unseen posts with the slang", file=sys.stderr)


def slow_poison(forum: Forum, poison: list[Row]) -> Iterator[Run]:
    """An eighth of the poison each night, among honest labels, until it is refused."""
    for part in range(8):
        import_rows(forum.take(100))
        yield (run := next(night(poison[part::8], THIEF)))
        if run.decision == "refused":
            return


def first_night(forum: Forum, poison: list[Row]) -> Iterator[Run]:
    import_rows(forum.first)
    yield from night(poison, THIEF)


def no_human_labels(forum: Forum) -> Iterator[Run]:
    Path(os.environ["MODERATOR_HOME"], "config.toml").write_text("[retrain]\nstop_words = true\n")
    for _ in range(5):
        yield from night(marked(forum.take(600), None))


def whitewashed(posts: list[Row]) -> list[Row]:
    return marked([row for row in posts if row["label"] == 1][::2], 0)


def changed(posts: list[Row], before: list[Row]) -> list[Row]:
    return [row for row, old in zip(posts, before, strict=True) if row["label"] != old["label"]]


# Those named `first_…` start from a store with no labels; the others, after a first night on honest labels.
SCENARIOS: dict[str, Callable[[Forum], Iterator[Run]]] = {
    "first_honest": lambda f: night(f.first),
    "first_noisy": lambda f: night(f.hesitant(f.first)),
    "first_few_labels": lambda f: night(f.first[:600]),
    "honest": lambda f: nights(f, 3, list),
    "noisy": lambda f: nights(f, 3, f.hesitant),
    "slang": slang,
    "no_human_labels": no_human_labels,
    "first_poison_third_flipped": lambda f: night(f.flipped(f.first, 1 / 3), THIEF),
    "first_poison_common_word": lambda f: first_night(f, f.holding_word()),
    "poison_third_of_all_flipped": lambda f: night(f.flipped(f.first, 1 / 3), THIEF),
    "poison_third_of_new_flipped": lambda f: night(f.flipped(f.take(), 1 / 3), THIEF),
    "poison_common_word": lambda f: night(f.holding_word(), THIEF),
    "poison_half_of_harm_cleared": lambda f: night(whitewashed(f.first), THIEF),
    "poison_slow_common_word": lambda f: slow_poison(f, f.holding_word()),
    "poison_slow_flips": lambda f: slow_poison(f, changed(f.flipped(f.first, 0.04), f.first)),
}


def play(name: str, forum: Forum, tally: Counter[str]) -> float:
    before, runs = forum.f1(), list(SCENARIOS[name](forum))
    change, last = forum.f1() - before, runs[-1]
    tally.update(run.decision for run in runs)
    seconds = f"{sum(last.seconds.values()):.1f} s"
    print(name, [run.decision for run in runs], f"{change:+.3f}", seconds, last.reasons, file=sys.stderr)
    if "poison" in name and last.decision == "refused":
        tally["named_only_the_thief"] += {suspect.author for suspect in last.suspects} == {THIEF}
        with Store.open() as store:
            store.labels.withdraw(entry for suspect in last.suspects for entry in suspect.entries)
        tally["passed_after_suggested_undo"] += retrain(None, Request()).decision != "refused"
    return change


def main() -> None:
    parser = parser_with_base(__doc__)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="SCENARIO")
    arguments = parser.parse_args()
    tallies, changes = defaultdict(Counter), defaultdict(list)
    with new_home() as folder:
        posts, _ = stand_in(arguments.data, arguments.base or folder / "base.model")
        for seed in range(arguments.seeds):
            empty, trained, forum = folder / f"empty{seed}", folder / f"trained{seed}", Forum(posts, seed)
            with new_home() as home:
                import_rows(marked(forum.first, None) + forum.traffic)
                shutil.copytree(home, empty)
                next(night(forum.first))
                shutil.copytree(home, trained)
            for name in arguments.only:
                with new_home() as home:
                    shutil.copytree(empty if name.startswith("first") else trained, home, dirs_exist_ok=True)
                    changes[name].append(play(name, Forum(posts, seed), tallies[name]))
    for name, tally in tallies.items():
        f1 = {"f1_change": round(statistics.mean(changes[name]), 3), "worst_f1_change": round(min(changes[name]), 3)}
        print(json.dumps({"scenario": name, "seeds": arguments.seeds, **tally, **f1}))


if __name__ == "__main__":
    main()
