"""The user's home folder and the settings in its config.toml."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from moderator.categories import checked_category
from moderator.errors import ModeratorError
from moderator.resources import BUNDLED_MODEL

FORMAT_VERSION = 1
DEFAULT_POLICY = "default"
# Each part of the program declares the type of its own section, and reads it with `Config.get`.
_KEYS = {"version", "db", "thresholds", "stop_words", "policies", "policy_rules", "sites", "retrain", "server"}
_KEYS |= {"actions", "alerts", "floods", "expiry", "review"}

T = TypeVar("T")
Probability = Annotated[float, msgspec.Meta(gt=0, le=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every table in config.toml: a misspelt key is an error."""


class ThresholdSettings(Section, frozen=True):
    harmful: Probability | None = None
    review: Probability | None = None

    def __post_init__(self) -> None:
        if self.harmful is not None and self.review is not None and self.review > self.harmful:
            raise ValueError("review must not be above harmful")


class AddedTerm(Section, frozen=True):
    term: str
    category: str | None = None


class StopWordSettings(Section, frozen=True):
    add: tuple[str | AddedTerm, ...] = ()
    exempt: tuple[str, ...] = ()

    @property
    def added(self) -> list[AddedTerm]:
        return [AddedTerm(entry) if isinstance(entry, str) else entry for entry in self.add]


class PolicyRule(Section, frozen=True):
    """Gives a policy to a site, to boards, or to boards of a site."""

    policy: str
    site: str | None = None
    board: str | None = None  # may hold * and ?


# The highest verdict that a category may reach, or its own thresholds.
CategorySetting = str | ThresholdSettings


class ScoringSettings(Section, frozen=True):
    """All the settings that a verdict depends on."""

    thresholds: ThresholdSettings = ThresholdSettings()
    stop_words: StopWordSettings = StopWordSettings()
    policies: dict[str, dict[str, CategorySetting]] = msgspec.field(default_factory=dict)
    policy_rules: tuple[PolicyRule, ...] = ()

    @classmethod
    def of(cls, tables: Mapping[str, Any], origin: object) -> "ScoringSettings":
        try:
            settings = msgspec.convert(tables, cls)
            settings._check_names()
        except (msgspec.ValidationError, ModeratorError) as error:
            raise ModeratorError(f"{origin}: {str(error).replace('`$.', '`')}") from None
        return settings

    def checked_policy(self, name: str) -> str:
        if name != DEFAULT_POLICY and name not in self.policies:
            names = ", ".join({DEFAULT_POLICY: None} | self.policies)
            raise ModeratorError(f"there is no policy {name[:80]!r}; the policies are {names}")
        return name

    def policy_name(self, site: str | None, board: str | None, named: str | None = None) -> str:
        """A post's policy: the one `named` for it, if that still exists, or else that of the first rule which fits."""
        if named is not None and (named == DEFAULT_POLICY or named in self.policies):
            return named
        for rule in self.policy_rules:
            if rule.site in (None, site) and (rule.board is None or fnmatchcase(board or "", rule.board)):
                return rule.policy
        return DEFAULT_POLICY

    def _check_names(self) -> None:
        for term in self.stop_words.added:
            if term.category is not None:
                checked_category(term.category)
        for rule in self.policy_rules:
            self.checked_policy(rule.policy)
        for name, policy in self.policies.items():
            for category, setting in policy.items():
                place = f"policies.{name}.{checked_category(category)}"
                if isinstance(setting, str) and setting not in ("allow", "review", "harmful"):
                    raise ModeratorError(f'{place} must be "allow", "review", "harmful" or a table of thresholds')
                if category == "self_harm" and (setting == "harmful" if isinstance(setting, str) else setting.harmful):
                    raise ModeratorError(f"{place} cannot be harmful: the writer needs help, not removal")


def home() -> Path:
    if chosen := os.environ.get("MODERATOR_HOME"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("moderator", appauthor=False)


def config_path() -> Path:
    return home() / "config.toml"


def current_model_pointer() -> Path:
    """A text file that holds the name of the current model, which lies beside it."""
    return home() / "models" / "current"


def current_model_path() -> Path:
    pointer = current_model_pointer()
    try:
        return pointer.with_name(pointer.read_text("utf-8").strip())
    except FileNotFoundError:
        return BUNDLED_MODEL


class Config:
    def __init__(self, path: Path, values: dict[str, Any]) -> None:
        self.path = path
        self._values = values

    @classmethod
    def load(cls, chosen: Path | None = None) -> "Config":
        """A chosen file, which must exist, or the home folder's, which need not."""
        path = chosen or config_path()
        config = cls(path, read_toml(path) if chosen or path.exists() else {})
        if config.get("version", int, FORMAT_VERSION) > FORMAT_VERSION:
            raise ModeratorError(f"{path} was written for a newer release: upgrade moderator")
        if unknown := sorted(config._values.keys() - _KEYS):
            raise ModeratorError(f"{path}: unknown setting {unknown[0]!r}; known are {', '.join(sorted(_KEYS))}")
        return config

    def get(self, key: str, kind: type[T], default: T) -> T:
        if key not in self._values:
            return default
        try:
            return msgspec.convert(self._values[key], kind)
        except msgspec.ValidationError as error:
            raise ModeratorError(f"{self.path}: in {key}: {error}") from None

    @property
    def scoring(self) -> ScoringSettings:
        keys = ScoringSettings.__struct_fields__
        return ScoringSettings.of({key: self._values[key] for key in keys if key in self._values}, self.path)


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ModeratorError(f"{path} is not UTF-8: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ModeratorError(f"{path}: {error}") from None
    except OSError as error:
        raise ModeratorError(f"cannot read {path}: {error.strerror}") from None
