"""The one way out to a forum: sending the actions that the pipeline has logged, in order, until each has arrived."""

import time
from contextlib import closing, suppress

from xxhash import xxh3_64_hexdigest

from moderator.forums.connector import ActionRefusedError, Connector, DeliveryError
from moderator.moderation.pipeline import Pipeline
from moderator.moderation.settings import ActionSettings, ModerationSettings
from moderator.store import BusyError, Store
from moderator.store.actions import LoggedAction
from moderator.store.alerts import Alert, AlertKind
from moderator.store.records import encode, now

_LONGEST_WAIT_SECONDS = 60  # between attempts. The wait doubles from a second up to this
_ALERT_AFTER_SECONDS = 300  # long enough for a forum to restart
_ALERT_EVERY_SECONDS = 6 * 3600  # while an outage lasts
_SECONDS_PER_TURN = 2  # so that one site's backlog does not hold up the others


def connector_for(settings: ActionSettings) -> Connector | None:
    """There is one exactly when `settings.has_connector`."""
    if settings.webhook is not None:
        from moderator.forums.webhook import WebhookConnector  # httpx is slow to load

        return WebhookConnector(settings.webhook, settings.secret or "")
    if settings.wordpress is not None:
        from moderator.forums.wordpress import WordPressConnector

        return WordPressConnector(settings.wordpress)
    return None


def send_actions(store: Store, settings: ModerationSettings, *, at_once: bool = False) -> dict[str, str]:
    """Send every site's pending actions. Returns, by site, why some are still waiting.

    Each site gets one turn, and none during the pause after a failure; `at_once` sends until all is sent, or fails.
    A site that another process is sending to is left to it.
    """
    faults: dict[str, str] = {}
    sites = list(store.actions.pending_by_site())
    while sites:
        site = sites.pop(0)
        with suppress(BusyError), store.db.lock(f"send-{xxh3_64_hexdigest(encode(site))}", wait=False):
            try:
                if _send_for_a_turn(store, settings, site, at_once) and at_once:
                    sites.append(site)
            except DeliveryError as error:
                faults[site] = str(error)
    return faults


def _send_for_a_turn(store: Store, settings: ModerationSettings, site: str, at_once: bool) -> bool:
    """Returns whether the turn ended before the outbox did."""
    if (action := store.actions.next_pending(site)) is None:
        return False
    if not at_once and now() < _next_attempt(action):
        raise DeliveryError(action.error)
    if (connector := connector_for(settings.actions_of(site))) is None:
        raise DeliveryError("config.toml no longer says where to send its actions")
    deadline = time.monotonic() + _SECONDS_PER_TURN
    with closing(connector):
        while action and time.monotonic() < deadline:
            _send_one(store, Pipeline(store, settings), connector, action)
            action = store.actions.next_pending(site)
    return action is not None


def _next_attempt(action: LoggedAction) -> float:
    return (action.attempted or 0) + min(2 ** min(action.attempts - 1, 16), _LONGEST_WAIT_SECONDS)


def _send_one(store: Store, pipeline: Pipeline, connector: Connector, action: LoggedAction) -> None:
    try:
        if post := store.posts.get(action.post):  # otherwise it has just been forgotten, with its actions
            connector.send(action, post)
    except ActionRefusedError as error:
        store.actions.note_attempt(action.number, str(error))
        message = f"The forum refused to {action.action} a post: {error}"
        pipeline.alert([Alert(AlertKind.DELIVERY, message, action.site, "refused", action.post)])
    except DeliveryError as error:
        store.actions.note_attempt(action.number, str(error), retry=True)
        if now() - action.time > _ALERT_AFTER_SECONDS:
            message = f"Posts are not being hidden or restored: {error}. The actions are kept, and tried again."
            pipeline.alert([Alert(AlertKind.DELIVERY, message, action.site)], _ALERT_EVERY_SECONDS)
        raise
    else:
        store.actions.note_attempt(action.number)
