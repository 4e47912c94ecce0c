"""What a trained model holds."""

from dataclasses import dataclass

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.counted import CountedScorer
from moderator.classifier.decisions import Decision
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import sigmoid
from moderator.classifier.recipes import Recipe
from moderator.classifier.tf_idf import TfIdfScorer
from moderator.clues.lexicon import Lexicon
from moderator.config import ThresholdSettings

Scorer = FittedScorer | CountedScorer | TfIdfScorer


@dataclass(frozen=True)
class Thresholds:
    """The least score for each verdict."""

    review: float
    harmful: float

    def overruled(self, chosen: ThresholdSettings) -> "Thresholds":
        """With the user's. The model's own gives way where it would cross one of those."""
        review = self.review if chosen.review is None else chosen.review
        harmful = max(self.harmful, review) if chosen.harmful is None else chosen.harmful
        return Thresholds(min(review, harmful), harmful)


@dataclass(frozen=True)
class Screen:
    """A small model on characters alone, which clears plainly harmless passages before MeCab sees them."""

    scorer: FittedScorer
    characters: int  # its longest run
    cutoff: float  # it clears a passage that holds no stop word and has Graham log-odds under this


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

    def probabilities(self, graham: Floats, robinson: Floats) -> tuple[Floats, Floats]:
        """Graham's and Robinson's, as results give them. Where neither method is used, both stay at 0.5."""
        return sigmoid(np.zeros(len(graham)) if isinstance(self.scorer, TfIdfScorer) else graham), robinson
