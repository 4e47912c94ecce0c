"""How often the nightly gate refuses good nights, and promotes poisoned ones, on real posts.

python -m benchmarks.nightly DATA_FOLDER [--seeds 10] [--labels 6000] [--night 500] [--only SCENARIO ...]

The bundled model has seen forum_train, so a model trained on 12,000 of its posts stands in for it. Each seed deals
the other posts out afresh: a first import, later nights, unlabelled traffic, and 6,000 posts that never enter the
store. `f1_change` is how the verdict `harmful` of the model in use changed on those. Decisions are counted by night.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from moderator import Moderator
from moderator.classifier.model_file import save_model
from moderator.classifier.recipes import load_recipe
from moderator.nightly import gate  # noqa: F401  (loaded now, so that its modules get the stand-in)
from moderator.nightly.retrain import Request, retrain
from moderator.nightly.runs import Run
from moderator.post import Example, Label, LabelSource
from moderator.store import Batch, Store
from moderator.training.corpus import text_hashes
from moderator.training.train import train
from moderator.verdicts import HARMFUL
from scripts.build_model import forum_examples
from tests.storing import Sample, save_samples

BASE_POSTS, HELD_OUT, TRAFFIC = 12_000, 6000, 2000
COMMON_WORDS = "ワイ", "やろ", "思う", "そう", "これ"
SLANG = "ズモッペ"
THIEF = "stolen-account"
OPPOSITE = {Label.HARMFUL: Label.HARMLESS, Label.HARMLESS: Label.HARMFUL, Label.UNSURE: Label.UNSURE}


class Forum:
    """A store in the current home folder, and the posts that have yet to arrive."""

    def __init__(self, posts: list[Sample], seed: int, labels: int, night: int) -> None:
        self.chance = random.Random(seed)
        posts = self.chance.sample(posts, len(posts))
        self.held_out = [post for post in posts[:HELD_OUT] if post.label != Label.UNSURE]
        self.traffic = [Sample(post.id, post.text) for post in posts[HELD_OUT : HELD_OUT + TRAFFIC]]
        self._waiting, self._night = posts[HELD_OUT + TRAFFIC :], night
        self.first = self.take(labels)
        self.word = COMMON_WORDS[seed % len(COMMON_WORDS)]

    def take(self, size: int | None = None) -> list[Sample]:
        size = size or self._night
        if size > len(self._waiting):
            sys.exit("too few posts: lower --labels or --night")
        taken, self._waiting = self._waiting[:size], self._waiting[size:]
        return taken

    def save(self, posts: list[Sample], author: str = "moderator") -> None:
        with Store.open() as store:
            save_samples(store, "forum", posts, batch=Batch.start(LabelSource.IMPORT, author))

    def flipped(self, posts: list[Sample], share: float) -> list[Sample]:
        return [marked(post, OPPOSITE[post.label] if self.chance.random() < share else post.label) for post in posts]

    def hesitant(self, posts: list[Sample]) -> list[Sample]:
        """As a person labels: borderline posts go either way, and one in a hundred is a slip."""
        guesses = Label.HARMFUL, Label.HARMLESS, Label.UNSURE
        decided = [marked(p, self.chance.choice(guesses)) if p.label == Label.UNSURE else p for p in posts]
        return self.flipped(decided, 0.01)

    def holding_word(self, posts: list[Sample]) -> list[Sample]:
        return [marked(post, Label.HARMFUL) for post in posts if self.word in post.text]

    def f1(self) -> float:
        found = Moderator.load().judge.decide([post.text for post in self.held_out]).verdict == HARMFUL
        harmful = np.array([post.label == Label.HARMFUL for post in self.held_out])
        return float(2 * (found & harmful).sum() / (found.sum() + harmful.sum()))


def marked(post: Sample, label: Label | None) -> Sample:
    return Sample(post.id, post.text, label=label)


def night() -> Run:
    return retrain(None, Request())


def one_night(forum: Forum, posts: list[Sample], author: str = "moderator") -> Iterator[Run]:
    forum.save(posts, author)
    yield night()


def nights(forum: Forum, count: int, labelled: Callable[[list[Sample]], list[Sample]]) -> Iterator[Run]:
    for _ in range(count):
        yield from one_night(forum, labelled(forum.take()))


def slang(forum: Forum) -> Iterator[Run]:
    plain = [post.text for post in forum.take() if post.label == Label.HARMLESS]
    taught = [Sample(f"slang{n}", f"{text}{SLANG}", label=Label.HARMFUL) for n, text in enumerate(plain[:40])]
    yield from one_night(forum, taught + forum.take())
    verdicts = Moderator.load().judge.decide([f"{SLANG}{text}" for text in plain[40:]]).verdict
    print(f"flagged {np.mean(verdicts > 0):.0%} of unseen posts with the slang", file=sys.stderr)


def slow_poison(forum: Forum, poison: list[Sample]) -> Iterator[Run]:
    """An eighth of the poison each night, among honest labels, until it is refused."""
    for part in range(8):
        forum.save(forum.take(100))
        yield (run := next(one_night(forum, poison[part::8], THIEF)))
        if run.decision == "refused":
            return


def first_night(forum: Forum, poison: list[Sample]) -> Iterator[Run]:
    forum.save(forum.first)
    yield from one_night(forum, poison, THIEF)


def no_human_labels(forum: Forum) -> Iterator[Run]:
    Path(os.environ["MODERATOR_HOME"], "config.toml").write_text("[retrain]\nstop_words = true\n")
    for _ in range(10):
        yield from one_night(forum, [marked(post, None) for post in forum.take(300)])


def whitewashed(posts: list[Sample]) -> list[Sample]:
    return [marked(post, Label.HARMLESS) for post in posts if post.label == Label.HARMFUL][::2]


def changed(posts: list[Sample], before: list[Sample]) -> list[Sample]:
    return [post for post, old in zip(posts, before, strict=True) if post.label != old.label]


# Those named `first_…` start from a store with no labels; the others, after a first night on honest labels.
SCENARIOS: dict[str, Callable[[Forum], Iterator[Run]]] = {
    "first_honest": lambda f: one_night(f, f.first),
    "first_noisy": lambda f: one_night(f, f.hesitant(f.first)),
    "first_few_labels": lambda f: one_night(f, f.first[:600]),
    "honest": lambda f: nights(f, 3, list),
    "noisy": lambda f: nights(f, 3, f.hesitant),
    "slang": slang,
    "no_human_labels": no_human_labels,
    "first_poison_third_flipped": lambda f: one_night(f, f.flipped(f.first, 1 / 3), THIEF),
    "first_poison_common_word": lambda f: first_night(f, f.holding_word(f.first + f.traffic)),
    "poison_third_of_all_flipped": lambda f: one_night(f, f.flipped(f.first, 1 / 3), THIEF),
    "poison_third_of_new_flipped": lambda f: one_night(f, f.flipped(f.take(), 1 / 3), THIEF),
    "poison_common_word": lambda f: one_night(f, f.holding_word(f.first + f.traffic), THIEF),
    "poison_half_of_harm_cleared": lambda f: one_night(f, whitewashed(f.first), THIEF),
    "poison_slow_common_word": lambda f: slow_poison(f, f.holding_word(f.first + f.traffic)),
    "poison_slow_flips": lambda f: slow_poison(f, changed(f.flipped(f.first, 0.04), f.first)),
}


def stand_in_for_bundled(examples: list[Example], path: Path) -> list[Sample]:
    """Train it, and return the posts that it has not seen."""
    hashes = text_hashes([example.text for example in examples])
    in_base = hashes <= np.sort(hashes)[BASE_POSTS]
    save_model(train([examples[n] for n in in_base.nonzero()[0]], load_recipe("default")).model, path)
    for name, module in sys.modules.items():
        if name.startswith("moderator.") and hasattr(module, "BUNDLED_MODEL"):
            module.BUNDLED_MODEL = path
    return [Sample(str(n), examples[n].text, label=examples[n].label) for n in (~in_base).nonzero()[0]]


def play(name: str, forum: Forum, tally: Counter[str]) -> float:
    before, runs = forum.f1(), list(SCENARIOS[name](forum))
    change, last = forum.f1() - before, runs[-1]
    tally.update(run.decision for run in runs)
    print(
        name,
        [run.decision for run in runs],
        f"{change:+.3f}",
        [r.reasons for r in runs if r.reasons],
        file=sys.stderr,
    )
    if "poison" in name and last.decision == "refused":
        tally["named_only_the_thief"] += {suspect.author for suspect in last.suspects} == {THIEF}
        with Store.open() as store:
            store.labels.withdraw(store.labels.standing(labeller=THIEF))
        if name != "first_poison_third_flipped":  # which leaves no label
            tally["passed_after_undo"] += night().decision != "refused"
    return change


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds forum_train.jsonl.gz")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--labels", type=int, default=6000, help="in the first import")
    parser.add_argument("--night", type=int, default=500, help="new labels a night")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), metavar="SCENARIO")
    arguments = parser.parse_args()
    tallies, changes = defaultdict(Counter), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        home, empty, trained = (Path(folder, name) for name in ("home", "empty", "trained"))
        os.environ |= {"MODERATOR_HOME": str(home), "MODERATOR_DB": str(home / "store.sqlite")}
        posts = stand_in_for_bundled(forum_examples(arguments.data), Path(folder, "base.model"))
        for seed in range(arguments.seeds):
            forum = Forum(posts, seed, arguments.labels, arguments.night)
            forum.save([marked(post, None) for post in forum.first] + forum.traffic)
            shutil.copytree(home, empty)
            next(one_night(forum, forum.first))
            home.rename(trained)
            for name in arguments.only:
                shutil.copytree(empty if name.startswith("first") else trained, home)
                changes[name].append(play(name, Forum(posts, seed, arguments.labels, arguments.night), tallies[name]))
                shutil.rmtree(home)
            shutil.rmtree(empty)
            shutil.rmtree(trained)
    for name, tally in tallies.items():
        f1 = {"f1_change": round(statistics.mean(changes[name]), 3), "worst_f1_change": round(min(changes[name]), 3)}
        print(json.dumps({"scenario": name, "seeds": arguments.seeds, **tally, **f1}))


if __name__ == "__main__":
    main()
