"""Models that outlast a broken replacement."""

import logging
import multiprocessing
import time
from functools import cache
from pathlib import Path

from moderator.api import Moderator
from moderator.errors import ModeratorError
from moderator.judge import Judge
from moderator.moderation.settings import LiveSettings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_TRIES = 1.0  # so that a broken file is not read again for every request


class LastGoodModerator(Moderator):
    """Keeps the model and settings that it has for as long as the new ones cannot be read."""

    fault: str | None = None  # why they cannot
    _next_try = 0.0

    @property
    def judge(self) -> Judge:
        if time.monotonic() >= self._next_try:
            before = self._judge.model_id
            try:
                after = super().judge.model_id
            except (ModeratorError, OSError, UnicodeError) as error:
                if str(error) != self.fault:
                    _log_once(f"{error}; still answering with the earlier model and settings")
                self.fault, self._next_try = str(error), time.monotonic() + _SECONDS_BETWEEN_TRIES
            else:
                if self.fault or after != before:
                    _log_once(f"now answering with model {after}")
                self.fault = None
        return self._judge


def _log_once(message: str) -> None:
    if not multiprocessing.parent_process():  # every worker sees the same change, and would repeat the message
        log.warning(message)


@cache
def loaded_moderator(model: Path | None) -> LastGoodModerator:
    """This process's copy of a model file, or of the current model if `model` is None."""
    moderator = LastGoodModerator.load(model)
    moderator.score("準備")  # MeCab starts on first use
    return moderator


@cache
def live_settings() -> LiveSettings:
    """This process's settings for actions and alerts."""
    return LiveSettings()


def config_fault() -> str | None:
    """Why the server is running on an earlier model or earlier settings, if it is."""
    moderator, settings = loaded_moderator(None), live_settings()
    _ = moderator.judge, settings.get()  # each looks at its files again
    return moderator.fault or settings.fault
