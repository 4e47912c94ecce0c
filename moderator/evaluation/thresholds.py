"""What other thresholds would do to a forum's posts: the report's threshold table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from moderator.arrays import Ints
from moderator.classifier.decisions import Thresholds
from moderator.classifier.results import Scores
from moderator.config import ThresholdSettings
from moderator.judge import Judge
from moderator.verdicts import HARMFUL, OK, REVIEW

PER_POSTS = 10_000
_REMOVE_AT = 0.99, 0.95, 0.9, 0.8, 0.7, 0.5, 0.3, 0.2, 0.1
_REVIEW_AT = 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005


class ThresholdRow(NamedTuple):
    section: str
    thresholds: Thresholds
    confusion: Ints  # (3, 3): the harmful, harmless and unsure posts, by their verdict

    def per_10_000(self, base_rate: float | None) -> list[float]:
        """Posts removed rightly, wrongly and though unsure; sent to review; and missed.

        With a `base_rate`, the posts are weighted so that this share of them is harmful.
        """
        counts = self.confusion / self.confusion.sum()
        if base_rate is not None:
            counts[0] *= base_rate / counts[0].sum()
            counts[1:] *= (1 - base_rate) / counts[1:].sum()
        return [PER_POSTS * float(share) for share in (*counts[:, HARMFUL], counts[:, REVIEW].sum(), counts[0, OK])]


def threshold_rows(judge: Judge, policy: str, texts: Sequence[str], labels: Ints) -> list[ThresholdRow]:
    """Each row's verdicts come from a Judge, as those of `score` do. `labels` are rows of the confusion matrix."""
    # Rounded as the report shows them, so that copying a row into config.toml gives that row's numbers.
    review, harmful = (float(f"{value:.3g}") for value in (judge.thresholds.review, judge.thresholds.harmful))
    tried = [
        ("As it stands", judge.thresholds),
        *(("Moving the threshold for removal", Thresholds(min(review, value), value)) for value in _REMOVE_AT),
        *(("Moving the threshold for review", Thresholds(value, max(value, harmful))) for value in _REVIEW_AT),
    ]
    # Scores differ only under a `review` threshold that is below the model's own, as the screen follows it down.
    by_screen, rows = dict[float, Scores](), []
    for section, pair in tried:
        settings = msgspec.structs.replace(judge.settings, thresholds=ThresholdSettings(pair.harmful, pair.review))
        other, lowest = Judge(judge.model, settings), min(pair.review, judge.model.thresholds.review)
        if lowest not in by_screen:
            by_screen[lowest] = other.classifier.score(texts)
        own = replace(by_screen[lowest], score=by_screen[lowest].score.copy())  # an added term raises a score in place
        verdict = other.apply_policies(own, [policy] * len(texts)).verdict
        rows.append(ThresholdRow(section, pair, np.bincount(3 * labels + verdict, minlength=9).reshape(3, 3)))
    return rows
