"""The bundled model beside its peers on forum_test, and how it behaves on padded, long and ordinary posts.

python -m benchmarks.accuracy DATA_FOLDER
"""

import random
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.categories import categories
from benchmarks.data import Row, at_least, at_most, certain, dialogues, load, parser_for, report
from benchmarks.disguises import disguises, false_alarms
from benchmarks.peers import PEERS, train_apart
from moderator.classifier.model import Model
from moderator.classifier.model_file import load_model
from moderator.clues.lexicon import Lexicon
from moderator.clues.term_search import always_harmful_terms
from moderator.judge import Judge
from moderator.resources import BUNDLED_MODEL
from moderator.training.metrics import Curve, average_precision, calibration_bins, calibration_error
from moderator.verdicts import HARMFUL, OK
from scripts.build_model import forum_examples, train_bundled


def compare(data: Path, bundled: Model, test: list[Row]) -> None:
    texts, harmful = [row["text"] for row in test], np.array([row["label"] == 1 for row in test])
    sexual = ~harmful | np.array([row["category"] == "sexual" for row in test])

    def ours(model: Model) -> Callable[[list[str]], list[float]]:
        return lambda texts: list(Judge(model).decide(texts).score)

    scorers = {"bundled": ours(bundled), "bundled, without its screen": ours(replace(bundled, screen=None))}
    for recipe in "default", "paper":
        scorers[f"{recipe} on forum_train alone"] = ours(
            train_bundled(forum_examples(load(data, "forum_train")), recipe).model
        )
    with tempfile.TemporaryDirectory() as folder:
        for name, (_, read) in PEERS.items():
            train_apart(name, data, Path(folder, name))
            scorers[name] = read(Path(folder, name))
    samples = np.random.default_rng(0).integers(len(test), size=(1000, len(test)))
    print(f"{'':<32}{'AP':>7}{'95% interval':>16}{'sexual AP':>11}{'best F1':>9}")
    for name, scorer in scorers.items():
        scores = np.array(scorer(texts))
        curve = Curve.of(scores, harmful)
        low, high = np.quantile([average_precision(scores[rows], harmful[rows]) for rows in samples], [0.025, 0.975])
        only_sexual = average_precision(scores[sexual], harmful[sexual])
        print(f"{name:<32}{curve.average_precision:7.3f}{low:10.3f}-{high:.3f}{only_sexual:11.3f}{curve.f1.max():9.3f}")


def verdicts(classifier: Judge, rows: list[Row]) -> None:
    test = certain(rows)
    scores, harmful = classifier.decide([row["text"] for row in test]), np.array([row["label"] == 1 for row in test])
    removed = scores.verdict == HARMFUL
    at_least("average precision", average_precision(scores.score, harmful), 0.88)
    at_least("F1 of `harmful`", 2 * (removed & harmful).sum() / (removed.sum() + harmful.sum()), 0.8)
    report("precision of `harmful`", harmful[removed].mean())
    report("recall of `harmful`", removed[harmful].mean())
    report("share of harmful posts that are `ok`", (scores.verdict == OK)[harmful].mean())
    report("share of harmless posts that are not `ok`", (scores.verdict != OK)[~harmful].mean())
    everything = classifier.decide([row["text"] for row in rows]).verdict
    unsure = np.array([row["label"] == "unsure" for row in rows])
    report("share of `harmful` verdicts that fall on unsure posts", unsure[everything == HARMFUL].mean())
    report("calibration error, over ten bins", calibration_error(scores.score, harmful))
    for size, predicted, observed in zip(*calibration_bins(scores.score, harmful, 5), strict=True):
        report(f"  share harmful among {size:,} posts that score {predicted:.2f} on average", observed)


def length(data: Path, classifier: Judge, test: list[Row]) -> None:
    chats, draw = dialogues(data), random.Random(0)
    lines = classifier.decide([line for chat in chats for line in chat]).verdict
    at_most("chat lines that are `harmful`, %", 100 * (lines == HARMFUL).mean(), 0.05)
    at_most("chat lines that are flagged, %", 100 * (lines != OK).mean(), 0.8)
    whole = classifier.decide(["\n".join(chat) for chat in chats]).verdict
    at_most("whole dialogues that are `harmful`, %", 100 * (whole == HARMFUL).mean(), 1)
    at_most("whole dialogues that are `review`, %", 100 * (whole == OK + 1).mean(), 10)

    posts = [row["text"] for row in test if row["label"] == 1]
    posts = [post for post, verdict in zip(posts, classifier.decide(posts).verdict, strict=True) if verdict == HARMFUL]
    long_chats = [chat[:30] for chat in chats if len(chat) >= 30]
    for name, joint in ("line breaks", "\n"), ("nothing", ""):
        heads, padded = [], []
        for post in posts:
            chat, place = draw.choice(long_chats), draw.randint(1, 29)
            heads.append(len(joint.join([*chat[:place], ""])))
            padded.append(joint.join([*chat[:place], post, *chat[place:]]))
        results = classifier.decide(padded, explain=True).results()
        kept = [result["verdict"] != "ok" for result in results]
        shown = [
            result["passage"][0] < head + len(post) and head < result["passage"][1]
            for result, head, post in zip(results, heads, posts, strict=True)
        ]
        at_least(f"harmful posts still flagged amid 30 lines joined by {name}, %", 100 * np.mean(kept), 90)
        report("  and the passage shown is theirs, %", 100 * np.mean(np.logical_and(kept, shown)))


def stop_word_labels(data: Path) -> None:
    for name in "forum_train", "forum_test":
        rows = load(data, name)
        marks = always_harmful_terms([row["text"] for row in rows], Lexicon.bundled())
        labels = [row["label"] for row, terms in zip(rows, marks, strict=True) if terms]
        at_least(f"precision of stop-word labels on {name}", labels.count(1) / (labels.count(1) + labels.count(0)), 0.9)
        report("  counting unsure posts as wrong", labels.count(1) / len(labels))
        report("  recall", labels.count(1) / sum(row["label"] == 1 for row in rows))


def main() -> None:
    data = parser_for(__doc__).parse_args().data
    bundled, _ = load_model(BUNDLED_MODEL)
    rows = load(data, "forum_test")
    compare(data, bundled, certain(rows))
    verdicts(Judge(bundled), rows)
    categories(data, bundled)
    length(data, Judge(bundled), rows)
    stop_word_labels(data)
    disguises(data, Judge(bundled), rows)
    for name in "forum_test", "chat":
        false_alarms(Judge(bundled), name, load(data, name))


if __name__ == "__main__":
    main()
