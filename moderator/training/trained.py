"""What training returns."""

from typing import NamedTuple

from moderator.arrays import Floats
from moderator.classifier.model import Model


class Trained(NamedTuple):
    """A model, and what each example scores when it takes no part in the training, with no screen.

    The arrays have shape (n_examples,). Unless the recipe is fitted, examples outside the SVM's sample score NaN.
    """

    model: Model
    score: Floats
    graham: Floats
    robinson: Floats
    category_scores: dict[str, Floats]
