"""Recipes: which clues, how a clue gets its probability, how clues combine, and how the result is decided."""

from typing import Annotated, Literal

import msgspec

from moderator.config import Section, read_toml
from moderator.errors import ModeratorError
from moderator.resources import MODELS
from moderator.text.clues import ClueSettings

Positive = Annotated[float, msgspec.Meta(gt=0)]
NotNegative = Annotated[float, msgspec.Meta(ge=0)]
Between = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]


class Graham(Section, frozen=True):
    bias: Positive = 2.0
    threshold: Positive = 5.0
    assumed: Between = 0.4
    cutoff: Annotated[float, msgspec.Meta(gt=0, lt=0.5)] = 0.01
    features: Count = 15


class Robinson(Section, frozen=True):
    robs: Positive = 1.0
    robx: Between = 0.5
    combine: Literal["geometric", "fisher"] = "geometric"
    features: Count | None = None  # all clues, unless given


class Svm(Section, frozen=True):
    gamma: Positive = 1024.0
    c: Positive = 2.0
    harmful_weight: Positive = 1.0


class Fit(Section, frozen=True):
    """The logistic regression that gives each clue its log-odds."""

    c: Positive = 0.7
    unsure: Between = 0.4  # the target of an `unsure` post
    smoothing: Positive = 3.0  # how many average posts each clue is taken to have been seen in
    # A clue enters the fit scaled by its kind, and by base + slope · |its counted log-odds|.
    base: Positive = 0.25
    slope: NotNegative = 0.5
    characters: NotNegative = 0.6
    words: NotNegative = 1.0
    pairs: NotNegative = 0.5
    stop_words: NotNegative = 1.5
    length_allowance: NotNegative = 0.3  # taken off Graham's log-odds, times the logarithm of the number of passages
    screen: Annotated[int, msgspec.Meta(ge=0)] = 2  # the longest run of characters in the screen; 0 for none


class Recipe(Section, frozen=True):
    name: str
    clues: ClueSettings
    # rate: from b/B and g/G. share: b/n. fitted: by logistic regression.
    probability: Literal["rate", "share", "fitted"] = "rate"
    decision: Literal["svm", "graham", "robinson"] = "svm"
    graham: Graham = Graham()
    robinson: Robinson = Robinson()
    svm: Svm = Svm()
    fit: Fit = Fit()

    @property
    def length_allowance(self) -> float | None:
        return self.fit.length_allowance if self.clues.passage else None


def recipe_names() -> list[str]:
    return sorted(path.stem for path in (MODELS / "recipes").glob("*.toml"))


def load_recipe(name: str) -> Recipe:
    if name not in recipe_names():
        raise ModeratorError(f"there is no recipe {name!r}; choose from {', '.join(recipe_names())}")
    return msgspec.convert({"name": name, **read_toml(MODELS / "recipes" / f"{name}.toml")}, Recipe)
