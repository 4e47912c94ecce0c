"""What a trained model holds."""

from dataclasses import dataclass

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.categories import Categories
from moderator.classifier.counted import CountedScorer
from moderator.classifier.decisions import Decision, Thresholds
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import sigmoid
from moderator.classifier.recipes import Recipe
from moderator.classifier.tf_idf import TfIdfScorer
from moderator.clues.lexicon import Lexicon

Scorer = FittedScorer | CountedScorer | TfIdfScorer


@dataclass(frozen=True)
class Screen:
    """A small model on characters alone, which clears plainly harmless passages before MeCab sees them."""

    scorer: FittedScorer
    characters: int  # the longest run of characters that it reads
    cutoff: float  # it clears a passage that holds no telling stop word and has Graham log-odds under this


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    lexicon: Lexicon  # its own copy, so that a later list cannot change its clues
    scorer: Scorer
    decision: Decision
    thresholds: Thresholds
    screen: Screen | None
    trained_on: Ints  # sorted hashes of the normalised texts that it, or its prior, learnt from
    posts: Ints  # its own harmful, harmless and unsure training posts
    categories: Categories | None = None

    @property
    def category_names(self) -> tuple[str, ...]:
        return self.categories.names if self.categories else ()

    @property
    def category_thresholds(self) -> dict[str, Thresholds]:
        return {model.name: model.thresholds for model in self.categories.models} if self.categories else {}

    def probabilities(self, graham: Floats, robinson: Floats) -> tuple[Floats, Floats]:
        """Graham's and Robinson's, as results give them. Where neither method is used, both stay at 0.5."""
        return sigmoid(np.zeros(len(graham)) if isinstance(self.scorer, TfIdfScorer) else graham), robinson
