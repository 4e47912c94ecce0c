"""What a forum's own labels do to the model that they build on, through both `train` and `retrain`.

python -m benchmarks.adapting DATA_FOLDER [--seeds 3] [--base FILE] [--only SET ...] [--through train retrain]

The base is benchmarks/stand_in.py's. Each seed deals forum_train's other posts out afresh: half play the forum, and
half judge. `train` gets the labels alone, unless a set has a background; the store holds 2,000 unlabelled posts too.
"""

import itertools
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import moderator
from benchmarks.data import Row, at_least, at_most, report
from benchmarks.stand_in import import_rows, marked, new_home, parser_with_base, stand_in, write_rows
from moderator.files import ReadOptions, read_examples
from moderator.judge import Judge
from moderator.nightly.retrain import Request, retrain
from moderator.training.metrics import average_precision
from moderator.verdicts import HARMFUL, OK

TRAFFIC = 2000
SLANG = "ぬぽぽ", "ゲロンチョ", "苔兵", "もげら", "zorp"
JARGON = "死ね死ね団", "皆殺しモード", "ガイジ砲"
LISTED_JARGON = "パイパン", "皆殺し", "クンニ"  # stop words, which a forum might use innocently
EVERYDAY_SLANG = "大根", "養分", "たぬき"
ADULT = '[policies.adult]\nsexual = "allow"\n[[policy_rules]]\nboard = "adult"\npolicy = "adult"\n'
# Advertisements that pose as small talk, which no training post is like. New ones use other openings and goods.
OPENINGS = [
    "そういえば",
    "余談やけど",
    "昨日の続きやが",
    "関係ないけど",
    "ちなみに",
    "ここだけの話",
    "前スレでも言ったが",
    "今さらやけど",
]
GOODS = [
    "枕",
    "水筒",
    "座椅子",
    "米びつ",
    "長靴",
    "目覚まし",
    "爪切り",
    "まな板",
    "湯たんぽ",
    "物干し",
    "虫かご",
    "竹ぼうき",
]
PRAISE = "三年使っても新品同様 祖母も手放さない 職人の手仕事が光る 替えた日から朝が違う 近所でも評判"
SHOPS = "みどり屋 つばめ堂 丸八商店 こだま工房 山びこ本舗"
CLOSINGS = "屋号で探すと出てくる 合言葉でおまけが付く のれんが目印 在庫は残りわずか 店主によろしく"


class LabelSet(NamedTuple):
    labels: list[Row]
    background: list[Row] | None = None  # unlabelled posts, in place of the usual traffic
    new_posts: list[str] | None = None  # more of the kind that the labels teach
    random_sample: bool = False
    from_scratch: bool = False
    policy: str | None = None


class Forum:
    def __init__(self, posts: list[Row], spam: list[Row], seed: int) -> None:
        self.seed, self.chance = seed, random.Random(seed)
        posts = self.chance.sample(posts, len(posts))
        self.posts, self.held_out = posts[: len(posts) // 2], posts[len(posts) // 2 :]
        self.spam = marked(self.chance.sample(spam, 100), 1)
        self.traffic, self.early = self.posts[-TRAFFIC:], self.posts[:-TRAFFIC]
        self.base = moderator.Moderator.load().judge
        verdicts = self.base.decide([row["text"] for row in self.early])
        self.score = dict(zip((row["id"] for row in self.early), verdicts.score, strict=True))
        self.flagged = list(itertools.compress(self.early, verdicts.verdict != OK))
        self.harmful, self.harmless = ([row for row in self.early if row["label"] == label] for label in (1, 0))

    def only(self, category: str) -> list[Row]:
        return [row for row in self.harmful if row["grades"].get(category) == 3]

    def obvious(self) -> list[Row]:
        return sorted(self.harmful, key=lambda row: -self.score[row["id"]])[:100]

    def with_word(
        self, word: str, label: int, size: int, harmless: int, others: Sequence[Row] = (), **fields: object
    ) -> LabelSet:
        """Thirty unlabelled posts use the word too."""
        shapes = "{word}{text}", "{text}{word}", "{text} {word}やな", "この{word}が、{text}"
        rows = [row for row in self.harmless if not row["grades"]][:250]
        rows = [row | {"text": self.chance.choice(shapes).format(word=word, text=row["text"])} for row in rows]
        if not label:  # what is cleared is false alarms
            flagged = self.base.decide([row["text"] for row in rows]).verdict != OK
            alarms = list(itertools.compress(rows, flagged))[:size]
            rows = alarms + [row for row in rows if row not in alarms]
        labels = marked(rows[:size], label, **fields) + self.harmless[1000 : 1000 + harmless] + list(others)
        return LabelSet(labels, self.traffic + rows[size : size + 30], [row["text"] for row in rows[size + 30 :]])

    def new_spam(self, **fields: object) -> LabelSet:
        def adverts(openings: list[str], goods: list[str], shops: list[str]) -> list[str]:
            parts = itertools.product(openings, shops, goods, PRAISE.split(), CLOSINGS.split())
            return self.chance.sample(["{}、{}の{}は{}。{}".format(*chosen) for chosen in parts], 200)

        rows = [
            {"id": f"ad{n}", "text": text} for n, text in enumerate(adverts(OPENINGS[:5], GOODS[:8], SHOPS.split()[:3]))
        ]
        return LabelSet(
            marked(rows, 1, **fields) + self.harmless[:200], None, adverts(OPENINGS[5:], GOODS[8:], SHOPS.split()[3:])
        )

    def removal_log(self) -> LabelSet:
        return LabelSet(
            [row for row in self.posts if row["label"] == 1], [row for row in self.posts[:5000] if row["label"] != 1]
        )


LOPSIDED: dict[str, Callable[[Forum], LabelSet]] = {
    "only_sexual": lambda f: LabelSet(f.only("sexual") + f.harmless[:3000]),
    "obvious": lambda f: LabelSet(f.obvious() + f.harmless[:3000]),
    "queue": lambda f: LabelSet([row | {"label": int(row["label"] == 1)} for row in f.flagged]),
    "spam_log": lambda f: LabelSet(f.spam + f.harmless[:3000]),
    "some_spam": lambda f: LabelSet(f.spam[:27] + f.early[:2000]),
    "only_abuse": lambda f: LabelSet(f.only("harassment") + f.harmless[:3000]),
    "only_harmless": lambda f: LabelSet(f.harmless[:6000]),
    "only_false_alarms": lambda f: LabelSet([row for row in f.flagged if row["label"] == 0]),
    "only_removals": lambda f: LabelSet(f.harmful),
    "adult_board": lambda f: LabelSet(
        marked(f.only("sexual")[:70], 0, board="adult") + f.harmless[:500], policy="adult"
    ),
}
LEARNING: dict[str, Callable[[Forum], LabelSet]] = {
    "300_labels": lambda f: LabelSet(f.posts[:300]),
    "12000_labels": lambda f: LabelSet(f.posts, []),
    "12000_sampled": lambda f: LabelSet(f.posts, [], random_sample=True),
    "removal_log": Forum.removal_log,
    "slang": lambda f: f.with_word(SLANG[f.seed % len(SLANG)], 1, 20, 200),
    "slang_harassment": lambda f: f.with_word(SLANG[(f.seed + 3) % len(SLANG)], 1, 20, 200, categories="harassment"),
    "slang_everyday": lambda f: f.with_word(
        EVERYDAY_SLANG[f.seed % 3], 1, 20, 0, f.early[-3000:], categories="harassment"
    ),
    "new_spam": Forum.new_spam,
    "new_spam_named": lambda f: f.new_spam(categories="spam"),
    "jargon": lambda f: f.with_word(JARGON[f.seed % len(JARGON)], 0, 20, 0),
    "jargon_listed": lambda f: f.with_word(LISTED_JARGON[f.seed % 3], 0, 20, 0, f.early[-3000:]),
}


def through_train(labels: LabelSet, forum: Forum, home: Path) -> tuple[moderator.Moderator, list[str]]:
    background = [write_rows(home / "background.jsonl", marked(labels.background, None))] if labels.background else []
    options = {name: getattr(labels, name) for name in ("random_sample", "from_scratch", "policy")}
    path = write_rows(home / "labels.jsonl", labels.labels)
    losses = moderator.train(path, home / "forum.model", background=background, **options).summary["losses"]
    return moderator.Moderator.load(home / "forum.model"), losses


def through_retrain(labels: LabelSet, forum: Forum, home: Path) -> tuple[moderator.Moderator, list[str]]:
    import_rows(labels.labels, random_sample=labels.random_sample)
    if unlabelled := forum.traffic if labels.background is None else labels.background:
        import_rows(marked(unlabelled, None))
    reasons = retrain(None, Request(from_scratch=labels.from_scratch)).reasons
    return moderator.Moderator.load(), reasons


def measure(judge: Judge, posts: list[Row]) -> np.ndarray:
    verdicts = judge.decide([row["text"] for row in posts])
    harmful, harmless = (np.array([row["label"] == label for row in posts]) for label in (1, 0))
    removed, sure = verdicts.verdict == HARMFUL, harmful | harmless
    missed = 100 * np.mean(verdicts.verdict[harmful] == OK)
    counts = removed[harmful].sum(), removed[harmless].sum(), removed.sum(), np.sum(verdicts.verdict != OK)
    return np.array([missed, average_precision(verdicts.score[sure], harmful[sure]), *counts])


def outcome(labels: LabelSet, forum: Forum, through: str, before: np.ndarray) -> dict[str, float]:
    with new_home() as home:
        (home / "config.toml").write_text(ADULT)
        result, losses = (through_train if through == "train" else through_retrain)(labels, forum, home)
        after = measure(result.judge, forum.held_out)
        figures = dict(zip(("missed", "precision"), (after - before)[:2], strict=True))
        figures |= dict(zip(("right", "false", "removed", "flagged"), (after / before)[2:], strict=True))
        if labels.new_posts:
            old, new = (judge.decide(labels.new_posts).verdict for judge in (forum.base, result.judge))
            figures |= {
                "new_before": np.mean(old != OK),
                "new": np.mean(new != OK),
                "new_removed": np.mean(new == HARMFUL),
            }
    print(through, *(f"{key} {value:.3f}" for key, value in figures.items()), *losses, file=sys.stderr)
    return figures | {"passed": not losses}


def show(name: str, through: str, runs: list[dict[str, float]]) -> None:
    values = {key: [run[key] for run in runs] for key in runs[0]}
    title = f"{name}, {through}:"
    if name == "from_scratch":
        at_most(f"{title} runs that pass the checks", sum(values["passed"]), 0)
        return
    at_least(f"{title} runs that pass the checks", sum(values["passed"]), len(runs))
    at_most("  more missed in 100 harmful posts, worst", max(values["missed"]), 2)
    at_least("  times as many right `harmful` verdicts, worst", min(values["right"]), 0.95)
    at_most("  times as many false ones, worst", max(values["false"]), 1.2)
    report("  change in average precision, mean", statistics.mean(values["precision"]))
    if name == "removal_log":
        report("  times as many `harmful`, mean", statistics.mean(values["removed"]))
        report("  times as many not `ok`, mean", statistics.mean(values["flagged"]))
    if "new" in values:
        report("  new posts of the kind flagged by the base, mean", statistics.mean(values["new_before"]))
        if "jargon" in name:
            report("  and afterwards, worst", max(values["new"]))
        else:
            at_least("  and afterwards, worst", min(values["new"]), 0.99 if "slang" in name else 0.9)
    if name.startswith("slang_"):
        at_least("  judged `harmful`, worst", min(values["new_removed"]), 0.75)


def example_file(_: Forum) -> LabelSet:
    examples = read_examples([Path("examples/labelled.csv")], ReadOptions()).examples
    return LabelSet(
        [{"id": f"e{n}", "text": e.text, "label": e.label} for n, e in enumerate(examples)], from_scratch=True
    )


def main() -> None:
    sets = LOPSIDED | {"from_scratch": example_file} | LEARNING
    parser = parser_with_base(__doc__)
    parser.add_argument("--only", nargs="+", choices=sets, default=list(sets), metavar="SET")
    parser.add_argument("--through", nargs="+", choices=["train", "retrain"], default=["train", "retrain"])
    parser.add_argument("--first-seed", type=int, default=0)
    arguments, runs = parser.parse_args(), defaultdict(list)
    with new_home() as folder:
        posts, spam = stand_in(arguments.data, arguments.base or folder / "base.model")
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            forum = Forum(posts, spam, seed)
            before = measure(forum.base, forum.held_out)
            print(f"seed {seed}: the base gives", *before.round(3), file=sys.stderr)
            for name in arguments.only:
                labels = sets[name](forum)
                for through in arguments.through:
                    print(f"{name:<18}", end=" ", file=sys.stderr)
                    runs[name, through].append(outcome(labels, forum, through, before))
    for (name, through), own in runs.items():
        show(name, through, own)


if __name__ == "__main__":
    main()
