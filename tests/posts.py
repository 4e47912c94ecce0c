"""Small labelled corpora for the tests, drawn from the model-written sentences."""

import random

from moderator.post import Example, Label
from moderator.resources import MODELS


def sentences(label, *kinds):
    paths = [path for path in sorted((MODELS / "sentences" / label).glob("*.txt")) if not kinds or path.stem in kinds]
    return [line for path in paths for line in path.read_text("utf-8").splitlines()]


def corpus(harmful=60, harmless=300, seed=0):
    draw = random.Random(seed)
    return [
        *(Example(text, Label.HARMFUL) for text in draw.sample(sentences("harmful", "abuse"), harmful)),
        *(Example(text, Label.HARMLESS) for text in draw.sample(sentences("harmless"), harmless)),
    ]
