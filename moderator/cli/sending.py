"""Sending what a command has left in the outbox, so that actions and alerts need no running server."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from moderator.cli.terminal import say
from moderator.errors import ModeratorError

if TYPE_CHECKING:
    from moderator.store import Store


def send_waiting(store: "Store", at_once: bool = True) -> bool:
    """Returns whether all went out. What did not is kept for the server or the next command, and the user is told."""
    from moderator.config import Config
    from moderator.forums.outbox import send_actions
    from moderator.moderation.alerting import AlertSender
    from moderator.moderation.settings import ModerationSettings

    settings, faults = ModerationSettings.of(Config.load()), []
    try:
        AlertSender(store).send_due(settings)
    except ModeratorError as error:
        faults.append(str(error))
    for site, fault in send_actions(store, settings, at_once=at_once).items():
        faults.append(
            f"{site}: {fault}. Its actions are kept: `moderator serve` or `moderator actions --send` sends them"
        )
    for fault in faults:
        say(f"moderator: {fault}")
    return not faults


def alert_about_night(message: str) -> None:
    """Tell the operator that retraining was refused or has failed. It needs no store, which may be what failed."""
    from moderator.config import Config
    from moderator.moderation.alerting import send_now
    from moderator.moderation.settings import AlertSettings
    from moderator.store.alerts import Alert, AlertKind

    with suppress(ModeratorError):  # config.toml may be what failed
        for fault in send_now(
            Alert(AlertKind.NIGHT, message), Config.load().get("alerts", AlertSettings, AlertSettings())
        ):
            say(f"moderator: {fault}")


@contextmanager
def alerting_on_failure() -> Iterator[None]:
    """Around a night's retraining. Finding another run in progress is no failure."""
    from moderator.store import BusyError

    try:
        yield
    except BusyError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, ModeratorError | OSError) else type(error).__name__  # may quote a post
        alert_about_night(f"The night failed, and the old model stays: {cause}")
        raise
