"""What a trained model holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from moderator.arrays import Floats, Ints
from moderator.classifier.categories import Categories
from moderator.classifier.counted import CountedScorer
from moderator.classifier.decisions import Decision, GridDecision, Thresholds
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import sigmoid
from moderator.classifier.recipes import Recipe
from moderator.classifier.screen import COLUMN_OF, GRAHAM, HashedScreen, Screen
from moderator.classifier.tf_idf import TfIdfScorer
from moderator.clues.lexicon import Lexicon

Scorer = FittedScorer | CountedScorer | TfIdfScorer


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    lexicon: Lexicon  # its own copy, so that a later list cannot change its clues
    scorer: Scorer
    decision: Decision
    thresholds: Thresholds
    screen: HashedScreen | Screen | None
    trained_on: Ints  # sorted hashes of the normalised texts that it, or its prior, learnt from
    posts: Ints  # its own harmful, harmless and unsure training posts
    categories: Categories | None = None
    sounds: str = ""  # of the lexicon's words, from `Respeller.sounds`: a quicker start, and the same results

    @property
    def category_names(self) -> tuple[str, ...]:
        return self.categories.names if self.categories else ()

    @property
    def category_thresholds(self) -> dict[str, Thresholds]:
        return {model.name: model.thresholds for model in self.categories.models} if self.categories else {}

    def screened_for(self, review: float, by_category: Mapping[str, float]) -> "Model":
        """With a screen that is as careful at these `review` thresholds as it is at the model's own."""
        if not isinstance(screen := self.screen, HashedScreen) or not isinstance(self.decision, GridDecision):
            return self
        screen = screen.lowered(GRAHAM, self.decision, self.thresholds.review, review)
        for own in self.categories.models if self.categories else ():
            screen = screen.lowered(COLUMN_OF[own.name], own.decision, own.thresholds.review, by_category[own.name])
        return replace(self, screen=screen)

    def batches_at_once(self, explain: bool) -> int:
        """A screen leaves about a quarter of the text to be read in full. Explaining would take too much memory."""
        return 4 if self.screen and not explain else 1

    def probabilities(self, graham: Floats, robinson: Floats) -> tuple[Floats, Floats]:
        """Graham's and Robinson's, as results give them. Where neither method is used, both stay at 0.5."""
        return sigmoid(np.zeros(len(graham)) if isinstance(self.scorer, TfIdfScorer) else graham), robinson
