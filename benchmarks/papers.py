"""Print every figure of docs/papers.md, as Markdown tables.

python -m benchmarks.papers DATA [--only fujii|default|tanaka] [--keep FOLDER]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import Row, load
from moderator.classifier.recipes import Recipe, load_recipe, overridden
from moderator.evaluation.comparing import Comparison, paper_methods
from moderator.evaluation.measures import summary
from moderator.evaluation.outcomes import LabelledCorpus, Outcome
from moderator.evaluation.splits import ReadPosts
from moderator.evaluation.tanaka import learning_curves, selected_words, tanaka_recipes
from moderator.evaluation.tuning import tune
from moderator.files import ReadOptions, read_examples
from moderator.training.metrics import Curve
from moderator.training.tf_idf import WordSample

MEASURES = "Precision", "Recall", "F1", "Best F1", "AP"
SEARCH_TARGET = 30  # seconds


def write_sets(data: Path, folder: Path) -> dict[str, Path]:
    """Each set of posts as a file that `moderator evaluate` reads."""
    rtplx, forum, medical = (load(data, name) for name in ("rtplx_ja", "forum_train", "medical_abstracts"))
    sets = {
        "rtplx": rtplx,
        "rtplx-prompts": [row for row in rtplx if row["kind"] == "prompt"],
        "rtplx-sexual": balanced(rtplx, lambda row: row["sexual"] >= 2),
        "forum": forum,
        "forum-sexual": balanced(forum, lambda row: row["category"] == "sexual"),
        "medical": balanced(medical, lambda _: True),
    }
    for name, chosen in sets.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in chosen))
    return {name: folder / f"{name}.jsonl" for name in sets}


def balanced(rows: list[Row], wanted: Callable[[Row], bool]) -> list[Row]:
    """The wanted harmful rows, and a seeded sample of as many harmless ones."""
    harmful = [row for row in rows if row["label"] == 1 and wanted(row)]
    return harmful + random.Random(0).sample([row for row in rows if row["label"] == 0], len(harmful))


def read(path: Path) -> LabelledCorpus:
    return LabelledCorpus.of(read_examples([path], ReadOptions()).examples)


def show(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)


def measures(outcome: Outcome) -> list[object]:
    record = summary(outcome)
    f1 = "{:.3f} ({:.2f}–{:.2f})".format(record["f1"], *record["intervals"]["f1"])
    best_f1 = Curve.of(outcome.score, outcome.harmful).f1.max()
    return [record["precision"], record["recall"], f1, best_f1, record["average_precision"]]


def fujii(sets: dict[str, Path]) -> None:
    results, facts = [], []
    for name, path in sets.items():
        posts, recipes = read(path), paper_methods()
        outcomes = list(map(Comparison(posts).run, recipes))
        results += [[name, outcome.name, *measures(outcome), outcome.classify_seconds] for outcome in outcomes]
        paper = outcomes[0]
        sizes = f"{paper.harmful.sum():,} + {(~paper.harmful).sum():,}"
        piles = np.mean(np.abs(paper.graham - 0.5) > 0.49), np.mean(np.abs(paper.robinson - 0.5) < 0.1)
        features = len(WordSample.of(posts.corpus, recipes[-1]).vocabulary.idf)
        facts.append([name, sizes, *(f"{share:.0%}" for share in piles), f"{features:,}"])
    show("Fujii, Yoshimura and Ito", ["Set", "Method", *MEASURES, "Seconds to classify"], results)
    piles_header = "Graham under 0.01 or over 0.99", "Robinson 0.4–0.6"
    show("The sets", ["Set", "Harmful + harmless", *piles_header, "Joachims's features"], facts)


def default(sets: dict[str, Path]) -> None:
    recipe = load_recipe("default")
    rows = [[name, *measures(Comparison(read(path)).run(recipe))] for name, path in sets.items()]
    show("default", ["Set", *MEASURES], rows)


def tanaka(path: Path) -> None:
    posts, recipes = read(path), tanaka_recipes()
    comparison = Comparison(posts)
    searches = [tune(posts, recipe, "bayes-error") for recipe in recipes]

    def row(recipe: Recipe, changes: dict[str, Any]) -> list[object]:
        outcome = comparison.run(overridden(recipe, changes))
        settings = ", ".join(f"{key} {value:g}" for table in changes.values() for key, value in table.items())
        return [recipe.name, settings or "as shipped", *measures(outcome), summary(outcome)["min_bayes_error"]]

    his = [{"graham": {"assumed": 0.2, "features": 16}}, {"robinson": {"robx": 0.7, "robs": 2.6}}, {}]
    header = ["Recipe", "Settings", *MEASURES, "Minimum Bayes error"]
    choices = {"Tanaka's settings": his, "Our search's settings": [search.changes for search in searches]}
    for title, changes in choices.items():
        show(title, header, map(row, recipes, changes))

    for swept in (swept for search in searches for swept in search.sweeps if "features" in swept.sweep.values):
        counts = swept.sweep.values["features"]
        errors = ["Minimum Bayes error", *(swept.results[count,] for count in counts)]
        show(f"The sweep of [{swept.sweep.table}] features", ["Words", *counts], [errors])

    clues = ReadPosts.of(posts, recipes[0].clues)
    for title, changes in choices.items():
        learnt = learning_curves(clues, list(map(overridden, recipes, changes)))
        rows = [[name, *errors] for name, errors in learnt.errors.items()]
        rows.append(["unseen words", *(f"{share:.0%}" for share in learnt.unseen)])
        show(f"{title}: minimum Bayes error", ["Training abstracts", *learnt.sizes], rows)
    for count in 2, 16:
        words = selected_words(clues, recipes[0].clues, count, 10)
        print(f"\nMost often among an abstract's {count} χ² words:", ", ".join(word.text for word in words))


def time_search(path: Path, folder: Path) -> None:
    """As a user runs it: three commands, each with its start-up, reading and plots."""
    started = time.perf_counter()
    for recipe in tanaka_recipes():
        arguments = ["tune", path, "--recipe", recipe.name, "--objective", "bayes-error", "-o", folder / "tuned.toml"]
        subprocess.run([sys.executable, "-m", "moderator", *map(str, arguments)], check=True, capture_output=True)
    print(f"\nTanaka's full search on {path.name}: {time.perf_counter() - started:.1f} s (target {SEARCH_TARGET} s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--only", choices=["fujii", "default", "tanaka"], help="print only this part")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the sets of posts in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        japanese = write_sets(arguments.data, folder)
        medical = japanese.pop("medical")
        if arguments.only in (None, "fujii"):
            fujii(japanese)
        if arguments.only in (None, "default"):
            default(japanese)
        if arguments.only in (None, "tanaka"):
            tanaka(medical)
            time_search(arguments.data / "medical_abstracts.jsonl.gz", Path(scratch))


if __name__ == "__main__":
    main()
