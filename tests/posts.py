"""Small labelled corpora for the tests, from posts.toml, which the bundled model was not trained on."""

import random
import tomllib
from pathlib import Path

from moderator.post import Example, Label

_WRITTEN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def written(label, *kinds):
    """Posts that share no sentence with one another, so that some can be held out from training on the rest."""
    return [post for kind in kinds or _WRITTEN[label] for post in _WRITTEN[label][kind].splitlines()]


def sentences(label, *kinds):
    """The written posts. Tests need more harmless ones, so each of those is also joined to three others."""
    posts = written(label, *kinds)
    if label == Label.HARMFUL:
        return posts
    return posts + [f"{post}。{posts[at - back]}" for back in (1, 2, 3) for at, post in enumerate(posts)]


def corpus(harmful=60, harmless=300, seed=0):
    draw = random.Random(seed)
    plain = written("harmless")
    if harmless > len(plain):
        plain = sentences("harmless")
    return [
        *(Example(text, Label.HARMFUL) for text in draw.sample(written("harmful", "abuse"), harmful)),
        *(Example(text, Label.HARMLESS) for text in draw.sample(plain, harmless)),
    ]
