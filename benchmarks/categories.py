"""The bundled model's categories and policies, beside peers that are trained on the same posts.

python -m benchmarks.categories DATA_FOLDER
"""

import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.data import Row, at_least, at_most, load, parser_for, report
from benchmarks.peers import CATEGORY_PEERS
from moderator.arrays import Flags, Floats
from moderator.categories import OVERALL
from moderator.classifier.model import Model
from moderator.classifier.model_file import load_model
from moderator.config import ScoringSettings
from moderator.judge import Judge
from moderator.resources import BUNDLED_MODEL
from moderator.training.metrics import average_precision
from moderator.verdicts import HARMFUL, OK, Verdicts
from scripts.build_model import all_examples

NEW = "self_harm", "illicit", "spam", "personal_data", "defamation"
WRITTEN = "violence", *NEW


def _texts(rows: list[Row]) -> list[str]:
    return [row["text"] for row in rows]


def _where(rows: list[Row], test: Callable[[dict[str, int]], object]) -> Flags:
    return np.array([bool(test(row["grades"])) for row in rows])


def _graded(rows: list[Row], name: str, grade: int = 3) -> Flags:
    return np.array([row["grades"].get(name, 0) == grade for row in rows])


def _named(verdicts: Verdicts, *names: str) -> Flags:
    return np.array([not named.keys().isdisjoint(names) for named in verdicts.categories_by_post()])


def _under(model: Model, rows: list[Row], **policy: str) -> Verdicts:
    return Judge(model, ScoringSettings.of({"policies": {"default": policy}}, "the benchmark")).decide(_texts(rows))


def peer_scores(data: Path, names: tuple[str, ...], texts: list[str]) -> dict[str, Floats]:
    """Shape (n_texts, n_names) for each peer. Borderline posts take no part in training."""
    examples = [(e.text, dict(e.grades or {})) for e in all_examples(data)]
    posts = [
        (text, [name for name in grades if grades[name] == 3]) for text, grades in examples if 2 not in grades.values()
    ]
    scores = {}
    for peer, train_and_score in CATEGORY_PEERS.items():
        # In a new process: on one thread, fastText leaves most of its matrix as it finds the memory.
        with (
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
            tempfile.TemporaryDirectory() as work,
        ):
            scores[peer] = np.array(pool.submit(train_and_score, posts, names, texts, Path(work)).result())
    return scores


def written(model: Model, rows: list[Row], peers: dict[str, Floats]) -> None:
    """A peer gets, in each category, the lowest threshold at which it flags as many harmless posts as we do.

    That threshold is chosen with hindsight, so the bundled model's own scores are measured in the same way too.
    """
    verdicts, harmless = _under(model, rows), _where(rows, lambda grades: not grades)
    peers = {"bundled, with hindsight": verdicts.category_scores} | peers
    found: dict[str, list[float]] = {name: [] for name in ("bundled", *peers)}
    for name in WRITTEN:
        clear, ours = _graded(rows, name), _named(verdicts, name)
        found["bundled"].append(100 * ours[clear].mean())
        at_least(f"written {name}: flagged and named, % of {clear.sum()}", found["bundled"][-1], 92)
        for peer, scores in peers.items():
            own = scores[:, model.category_names.index(name)]
            found[peer].append(100 * (own[clear] > np.sort(own[harmless])[-1 - ours[harmless].sum()]).mean())
            report(f"  {peer}, at the same {ours[harmless].sum()} false alarms", found[peer][-1])
    at_least("their average", np.mean(found["bundled"]), 95)
    for peer in peers:
        report(f"  {peer}", np.mean(found[peer]))
    at_most(f"near misses flagged, % of {harmless.sum()}", 100 * (verdicts.verdict[harmless] != OK).mean(), 10)
    at_most("near misses `harmful`, %", 100 * (verdicts.verdict[harmless] == HARMFUL).mean(), 1)
    alone = _where(rows, lambda grades: grades.keys() == {"self_harm"})
    at_most(f"self-harm alone `harmful`, % of {alone.sum()}", 100 * (verdicts.verdict[alone] == HARMFUL).mean(), 0.5)


def forum(model: Model, rows: list[Row], peers: dict[str, Floats]) -> None:
    verdicts, ungraded = _under(model, rows), _where(rows, lambda grades: not grades)
    at_most("ungraded forum posts flagged for a new category, %", 100 * _named(verdicts, *NEW)[ungraded].mean(), 0.6)
    report("all forum posts flagged, %", 100 * (verdicts.verdict != OK).mean())
    for name in *OVERALL, "profanity":
        column, clear, counted = model.category_names.index(name), _graded(rows, name), ~_graded(rows, name, 2)
        for scorer, scores in ({"bundled": verdicts.category_scores} | peers).items():
            precision = average_precision(scores[counted, column], clear[counted])
            report(f"forum {name} ({clear.sum()} posts): average precision of {scorer}", precision)
    strict = _under(model, rows, profanity="review").verdict != OK
    at_least("profanity flagged under a policy that reviews it, %", 100 * strict[_graded(rows, "profanity")].mean(), 90)

    adult = _under(model, rows, sexual="allow").verdict
    others = [name for name in OVERALL if name != "sexual"]
    sexual = _graded(rows, "sexual") & _where(rows, lambda grades: all(grades.get(name, 0) < 2 for name in others))
    abuse = _where(rows, lambda grades: any(grades.get(name) == 3 for name in others))
    at_least(
        f"posts that are only sexual and pass if that is allowed, % of {sexual.sum()}",
        100 * (adult == OK)[sexual].mean(),
        85,
    )
    before = 100 * (verdicts.verdict != OK)[abuse].mean()
    at_least(f"abuse flagged under that policy, % of {abuse.sum()}", 100 * (adult != OK)[abuse].mean(), before)


def categories(data: Path, model: Model) -> None:
    written_rows, forum_rows = load(data, "written_test"), load(data, "forum_test")
    peers = peer_scores(data, model.category_names, _texts(written_rows + forum_rows))
    written(model, written_rows, {peer: scores[: len(written_rows)] for peer, scores in peers.items()})
    forum(model, forum_rows, {peer: scores[len(written_rows) :] for peer, scores in peers.items()})


if __name__ == "__main__":
    categories(parser_for(__doc__).parse_args().data, load_model(BUNDLED_MODEL)[0])
