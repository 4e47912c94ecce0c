"""Recipes: which clues, how a clue gets its probability, how clues combine, and how the result is decided."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from moderator.clues.reader import ClueSettings
from moderator.config import Section, read_toml
from moderator.errors import ModeratorError
from moderator.resources import MODELS

FORMAT_VERSION = 1  # of users' recipe files

# Within these bounds no clue's probability rounds to 0 or 1, and no logarithm is infinite.
Positive = Annotated[float, msgspec.Meta(ge=1e-5, le=1e6)]
NotNegative = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Between = Annotated[float, msgspec.Meta(ge=0.001, le=0.999)]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]


class Graham(Section, frozen=True):
    """The defaults are from Graham's "A Plan for Spam". docs/method.md has the formulas."""

    bias: Positive = 2.0
    threshold: Positive = 5.0
    assumed: Between = 0.4
    cutoff: Annotated[float, msgspec.Meta(ge=1e-12, lt=0.5)] = 0.01
    features: Count = 15


class Robinson(Section, frozen=True):
    robs: Positive = 1.0
    robx: Between = 0.5
    combine: Literal["geometric", "fisher"] = "geometric"
    features: Count | None = None  # all clues, unless given


class Svm(Section, frozen=True):
    """LIBSVM's -g, -c and -w1. The defaults are the paper's."""

    gamma: Positive = 1024.0
    c: Positive = 2.0
    harmful_weight: Positive = 1.0


class Fit(Section, frozen=True):
    """The logistic regression that gives each clue its log-odds."""

    c: Positive = 0.7  # the inverse of the L2 penalty's strength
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
    least_weight: NotNegative = 0.003  # most clues have smaller log-odds than this, and are left out
    screen: Annotated[int, msgspec.Meta(ge=0)] = 2  # the longest run of characters in the screen; 0 for none


class CategoryFit(Section, frozen=True):
    """The category models. The first four settings replace `Fit`'s for a category that is rare on the forum."""

    c: Positive = 2.0
    # Runs of characters carry over to other writers' posts better than these kinds of clue do.
    words: NotNegative = 0.4
    pairs: NotNegative = 0.15
    stop_words: NotNegative = 0.4
    length_allowance: NotNegative = 0.15
    length_exponent: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.5  # like TF-IDF's unit length
    least_weight: NotNegative = 0.02  # a clue of smaller log-odds is left out, which keeps the model under 25 MB
    # The scores from which a category flags a post, set where a tenth of other writers' near misses are flagged in all.
    review: Between = 0.5
    review_for_recall: Between = 0.35  # for violence, self-harm and defamation
    review_if_common: Between = 0.2  # for a category that is calibrated at a forum's own, low rate
    harmful: Between = 0.95  # for a policy that lets a category reach `harmful`


class Chi2(Section, frozen=True):
    features: Count | None = None  # keep this many of each post's clues, those of highest χ²; all, unless given


class TfIdf(Section, frozen=True):
    least_seen: Count = 3  # a word seen fewer times in training is no feature


class Recipe(Section, frozen=True):
    name: str
    clues: ClueSettings
    # rate: from b/B and g/G. share: b/n. fitted: by logistic regression. tf-idf: none, the SVM sees the words.
    probability: Literal["rate", "share", "fitted", "tf-idf"] = "rate"
    decision: Literal["svm", "graham", "robinson"] = "svm"
    graham: Graham = Graham()
    robinson: Robinson = Robinson()
    svm: Svm = Svm()
    fit: Fit = Fit()
    categories: CategoryFit = CategoryFit()
    chi2: Chi2 = Chi2()
    tf_idf: TfIdf = TfIdf()

    @property
    def is_counted(self) -> bool:
        return self.probability in ("rate", "share")

    @property
    def length_allowance(self) -> float | None:
        return self.fit.length_allowance if self.clues.passage else None


def recipe_names() -> list[str]:
    return sorted(path.stem for path in (MODELS / "recipes").glob("*.toml"))


def load_recipe(name_or_path: str) -> Recipe:
    """One of ours by name, or a user's TOML file, which overrides the one that its `base` names."""
    settings = recipe_settings(name_or_path)
    base = settings.pop("base")
    try:
        own = read_toml(MODELS / "recipes" / f"{base}.toml")
        recipe = overridden(msgspec.convert({"name": Path(name_or_path).name, **own}, Recipe), settings)
    except msgspec.ValidationError as error:
        raise ModeratorError(f"{name_or_path}: {str(error).replace('`$.', '`')}") from None
    if fault := _fault(recipe) or _idle_setting(recipe, settings):
        raise ModeratorError(f"{name_or_path}: {fault}")
    return recipe


def recipe_settings(name_or_path: str) -> dict[str, Any]:
    """The `base` of a recipe, and whatever its user's file changes."""
    names = recipe_names()
    if name_or_path in names:
        return {"base": name_or_path}
    path = Path(name_or_path)
    if path.suffix != ".toml" and not path.is_file():
        raise ModeratorError(f"there is no recipe {name_or_path!r}; give a TOML file or one of {', '.join(names)}")
    settings = {"base": "default", **read_toml(path)}
    if (version := settings.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise ModeratorError(
            f"{path} has version {version!r}, and this release reads {FORMAT_VERSION}: upgrade moderator"
        )
    if settings["base"] not in names:
        raise ModeratorError(f"{path}: base must be one of {', '.join(names)}")
    return settings


def overridden(recipe: Recipe, settings: Mapping[str, Any]) -> Recipe:
    """A table in `settings` changes only the keys that it names."""
    return msgspec.convert(merged(msgspec.to_builtins(recipe), settings), Recipe)


def merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(settings)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = result[key] | value if both_tables else value
    return result


def _fault(recipe: Recipe) -> str | None:
    """Why these settings cannot work together."""
    clues, kind = recipe.clues, f'probability = "{recipe.probability}"'
    if not (clues.words or clues.all_pairs or clues.pair_window or clues.characters):
        return "there are no clues: set words, all_pairs, pair_window or characters in [clues]"
    if not recipe.is_counted and recipe.decision != "svm":
        return f'{kind} works only with decision = "svm"'
    if recipe.probability != "fitted" and (clues.stop_words or clues.passage):
        return f"{kind} cannot use stop_words or passage in [clues]: choose a base that has neither, such as paper"
    if recipe.probability == "fitted" and recipe.robinson.combine == "fisher":
        return f'{kind} cannot use combine = "fisher", whose scores of 0 and 1 have no log-odds'
    return None


def _idle_setting(recipe: Recipe, settings: Mapping[str, Any]) -> str | None:
    """A setting that would change nothing is a mistake, as a misspelt one is."""
    used = {
        "graham": recipe.is_counted,
        "chi2": recipe.is_counted,
        "robinson": recipe.probability != "tf-idf",
        "robinson.robs": recipe.is_counted,
        "robinson.robx": recipe.is_counted,
        "svm": recipe.decision == "svm",
        "fit": recipe.probability == "fitted",
        "categories": recipe.probability == "fitted",
        "tf_idf": recipe.probability == "tf-idf",
    }
    given = [*settings, *(f"robinson.{key}" for key in settings.get("robinson", ()))]
    if idle := [key for key in given if not used.get(key, True)]:
        return f'{idle[0]} has no effect with probability = "{recipe.probability}" and decision = "{recipe.decision}"'
    return None
