"""The Python interface to scoring, which the command and the server use too."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from moderator import config
from moderator.classifier.model_file import load_model
from moderator.judge import Judge
from moderator.post import Post
from moderator.verdicts import Result

StrPath = str | os.PathLike[str]


class Moderator:
    """Scores posts. It follows changes to its settings file, and to the current model, with no restart.

    >>> Moderator.load().score("ありがとう")["verdict"]
    'ok'
    """

    def __init__(self, path: Path | None, settings: config.ScoringSettings | Path | None = None) -> None:
        self._chosen_path, self._settings = path, settings
        watched = [] if path else [config.current_model_pointer()]
        if not isinstance(settings, config.ScoringSettings):
            watched.append(settings or config.config_path())
        self._watched = list(map(str, watched))
        self._stamps = list(map(_stamp, self._watched))
        self._path = path or config.current_model_path()
        self._judge = self._read(self._path, None)

    @classmethod
    def load(cls, path: StrPath | None = None, settings: Mapping[str, Any] | StrPath | None = None) -> Self:
        """Open a model file, or the current model: the bundled one until another has been trained.

        `settings` stands in for the home folder's config.toml: another such file, or its tables as a dictionary.
        """
        model = None if path is None else Path(path)
        if isinstance(settings, Mapping):
            return cls(model, config.ScoringSettings.of(settings, "the settings"))
        return cls(model, None if settings is None else Path(settings))

    @property
    def judge(self) -> Judge:
        """The model and the settings as they are now."""
        stamps = [_stamp(path) for path in self._watched]
        if stamps != self._stamps:
            path = self._chosen_path or config.current_model_path()
            self._judge = self._read(path, self._judge if self._chosen_path else None)
            self._path, self._stamps = path, stamps
        return self._judge

    @property
    def model_id(self) -> str:
        return self.judge.model_id

    @property
    def path(self) -> Path:
        """The file of the model in use."""
        _ = self.judge
        return self._path

    def score(
        self, text: Post | str, explain: bool = False, *, policy: str | None = None, all_categories: bool = False
    ) -> Result:
        return self.score_many([text], explain, policy=policy, all_categories=all_categories)[0]

    def score_many(
        self,
        texts: Iterable[Post | str],
        explain: bool = False,
        *,
        policy: str | None = None,
        all_categories: bool = False,
    ) -> list[Result]:
        """One result for each post, in order. One that cannot be scored has an `error` and no verdict."""
        if isinstance(texts, str):
            raise TypeError("score_many takes several texts; use score for one")
        posts = list(texts)
        faults = {n: fault for n, post in enumerate(posts) if not isinstance(post, str) and (fault := _fault(post))}
        for position in faults:
            posts[position] = ""
        verdicts = self.judge.decide(posts, explain, policy)
        return (replace(verdicts, errors=verdicts.errors | faults) if faults else verdicts).results(all_categories)

    def _read(self, path: Path, same_model: Judge | None) -> Judge:
        given = self._settings
        settings = given if isinstance(given, config.ScoringSettings) else config.Config.load(given).scoring
        model, model_id = (same_model.model, same_model.model_id) if same_model else load_model(path)
        return Judge(model, settings, model_id)


def _fault(post: object) -> str | None:
    """Why something from a caller, such as a data frame's NaN, is no post."""
    if not isinstance(post, Post):
        return f"the post is {type(post).__name__}, not text"
    for field in "text", "title", "name", "board":
        if not isinstance(value := getattr(post, field), str) and (value is not None or field == "text"):
            return f"the post's {field} is {type(value).__name__}, not text"
    return None


def _stamp(path: str) -> tuple[int, ...] | None:
    """What changes when a file is written or replaced."""
    try:
        status = os.stat(path)  # noqa: PTH116  (once for every call to score: pathlib would double its cost)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
