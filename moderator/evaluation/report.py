"""The report: one HTML page that needs no other file, and runs no script."""

import base64
import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from moderator.errors import ModeratorError
from moderator.evaluation import figures
from moderator.evaluation.comparing import Comparison, Progress, paper_methods
from moderator.evaluation.measures import BAYES_NOTE, summary, summary_table
from moderator.evaluation.outcomes import LabelledCorpus, Mistake, Outcome
from moderator.evaluation.splits import ReadPosts
from moderator.evaluation.tanaka import learning_curves, selected_words, tanaka_recipes
from moderator.training.svm import svm_sample

_WORDS_SHOWN = 15
_EXCERPT = 400  # characters


def render_report(
    sources: Sequence[str],
    outcomes: Sequence[Outcome],
    records: list[dict[str, Any]],
    posts: LabelledCorpus,
    comparison: Comparison | None,
    base_rate: float | None = None,
    progress: Progress = lambda _: None,
) -> bytes:
    """`records` are the outcomes' summaries; `comparison` is what made them, unless they are a ready model's."""
    if any(record["average_precision"] is None for record in records):
        raise ModeratorError("the report needs both harmful and harmless posts to judge; leave out --report")
    confusion = outcomes[0].threshold_rows[0].confusion
    try:
        papers, why_not = _papers(posts, comparison, progress), None
    except ModeratorError as error:  # a file can be large enough to judge a model, and too small to train one
        papers, why_not = None, str(error)
    progress("Drawing the report")
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"image": _image, "plane": figures.plane, "marked": _marked, "number": "{:,.0f}".format}
    page = environment.get_template("report.html").render(
        sources=sources,
        method="model" if comparison is None else "test" if comparison.test else "folds",
        records=records,
        table=summary_table(records),
        note=BAYES_NOTE,
        rate=base_rate or confusion[0].sum() / confusion.sum(),
        base_rate=base_rate,
        curves=figures.curves(outcomes),
        outcomes=outcomes,
        papers=papers,
        why_not=why_not,
    )
    return page.encode(errors="replace")


def _papers(posts: LabelledCorpus, comparison: Comparison | None, progress: Progress) -> dict[str, Any]:
    """Both papers' experiments. Joachims's time grows with the square of the posts, so a large file gives a sample."""
    certain = (posts.corpus.harmful | posts.corpus.harmless).nonzero()[0]
    sample = certain[svm_sample(posts.corpus.harmful[certain])]
    if len(sample) < len(certain):
        comparison = Comparison(
            LabelledCorpus.of(posts.chosen(sample)), comparison.test if comparison else None, progress
        )
    comparison = comparison or Comparison(posts, None, progress)
    outcomes = [comparison.run(recipe) for recipe in paper_methods()]
    progress("Drawing learning curves")
    recipes = tanaka_recipes()
    read = ReadPosts.of(posts, recipes[0].clues)
    learnt = learning_curves(read, recipes)
    words = partial(selected_words, read, recipes[0].clues, count=_WORDS_SHOWN)
    return {
        "sample": len(sample) if len(sample) < len(certain) else None,
        "records": [summary(outcome) for outcome in outcomes],
        "paper": outcomes[0],
        "learning": figures.learning(learnt) if learnt.sizes else None,
        "words": {
            "Most often, keeping 2": words(per_post=2),
            "Most often, keeping 16": words(per_post=16),
            "Highest χ²": words(per_post=16, by_chi2=True),
        },
    }


def _image(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(figures.rendered(figure, "svg")).decode()


def _marked(mistake: Mistake) -> list[tuple[int, str]]:
    """A post in runs, each with the sign of its clue's weight, or 0. A long one is cut around its strongest clue."""
    text, clues = mistake.text, mistake.result["clues"]
    signs = np.zeros(len(text), int)
    for clue in reversed(clues):
        for start, end in clue["spans"]:
            signs[start:end] = np.sign(clue["weight"])
    start = max(min(clues[0]["spans"][0][0] - _EXCERPT // 2, len(text) - _EXCERPT), 0) if clues else 0
    end = start + _EXCERPT
    shown = itertools.groupby(zip(signs[start:end].tolist(), text[start:end], strict=True), lambda pair: pair[0])
    runs = [(sign, "".join(character for _, character in run)) for sign, run in shown]
    return [(0, "…")] * (start > 0) + runs + [(0, "…")] * (end < len(text))
