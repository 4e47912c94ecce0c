"""The Python interface, which the command and the server use too."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from moderator import config
from moderator.classifier.model_file import load_model
from moderator.classifier.results import Result, Scores
from moderator.classifier.scoring import Classifier


class _Loaded(NamedTuple):
    classifier: Classifier
    path: Path
    model_id: str


class Moderator:
    """Scores posts. It follows config.toml, and the current model unless given another, with no restart.

    >>> Moderator.load().score("ありがとう")["verdict"]
    'ok'
    """

    def __init__(self, path: Path | None) -> None:
        self._chosen_path = path
        self._watched = [str(config.config_path())] + ([] if path else [str(config.current_model_pointer())])
        self._stamps: list[tuple[int, ...] | None] = []
        self._loaded: _Loaded | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Open a model file, or the current model: the bundled one until another has been trained."""
        moderator = cls(None if path is None else Path(path))
        moderator._current()
        return moderator

    @property
    def model_id(self) -> str:
        return self._current().model_id

    @property
    def path(self) -> Path:
        return self._current().path

    @property
    def classifier(self) -> Classifier:
        """The model and the thresholds in force."""
        return self._current().classifier

    def score(self, text: str, explain: bool = False) -> Result:
        return self.score_many([text], explain)[0]

    def score_many(self, texts: Iterable[str], explain: bool = False) -> list[Result]:
        """One result for each text, in order. One that cannot be scored has an `error` and no verdict."""
        if isinstance(texts, str):
            raise TypeError("score_many takes several texts; use score for one")
        posts = list(texts)
        scores = self.score_batch([post if isinstance(post, str) else "" for post in posts], explain)
        for position, post in enumerate(posts):
            if not isinstance(post, str):  # such as a data frame's NaN
                scores.errors[position] = f"the post is {type(post).__name__}, not text"
        return scores.results()

    def score_batch(self, texts: Sequence[str], explain: bool = False) -> Scores:
        """As `score_many`, but in arrays."""
        return self.classifier.score(texts, explain)

    def _current(self) -> _Loaded:
        stamps = [_stamp(path) for path in self._watched]
        if self._loaded is None or stamps != self._stamps:
            self._loaded, self._stamps = self._read(), stamps
        return self._loaded

    def _read(self) -> _Loaded:
        settings = config.Config.load()
        path = self._chosen_path or config.current_model_path()
        if self._loaded and self._chosen_path:
            model, model_id = self._loaded.classifier.model, self._loaded.model_id
        else:
            model, model_id = load_model(path)
        thresholds = model.thresholds.overruled(settings.thresholds)
        classifier = Classifier(model, thresholds, settings.stop_words.add, settings.stop_words.exempt)
        return _Loaded(classifier, path, model_id)


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116  (once for every call to score: pathlib would double its cost)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
