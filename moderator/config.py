"""The user's home folder and the settings in its config.toml."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from moderator.errors import ModeratorError
from moderator.resources import BUNDLED_MODEL

FORMAT_VERSION = 1
# Each part of the program declares the type of its own section, and reads it with `Config.get`.
_KEYS = {"version", "db", "thresholds", "stop_words", "sites", "retrain", "server"}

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


class StopWordSettings(Section, frozen=True):
    add: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()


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
    def load(cls) -> "Config":
        path = config_path()
        config = cls(path, read_toml(path) if path.exists() else {})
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
    def thresholds(self) -> ThresholdSettings:
        return self.get("thresholds", ThresholdSettings, ThresholdSettings())

    @property
    def stop_words(self) -> StopWordSettings:
        return self.get("stop_words", StopWordSettings, StopWordSettings())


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
