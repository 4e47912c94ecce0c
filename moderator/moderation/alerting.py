"""Sending alerts through Apprise, in groups, so that a raid makes a few messages."""

import logging
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from moderator.categories import URGENT
from moderator.errors import ModeratorError
from moderator.moderation.pipeline import Pipeline
from moderator.moderation.settings import AlertSettings, ModerationSettings
from moderator.store import BusyError, Store, StoredPost
from moderator.store.alerts import Alert, AlertKind
from moderator.store.records import now

_TITLES = {
    AlertKind.URGENT: "Urgent post / 緊急の投稿",
    AlertKind.FLOOD: "Flood of posts / 連続投稿",
    AlertKind.BREAKER: "Automatic hiding has stopped / 自動非表示を停止",
    AlertKind.QUEUE: "Posts are waiting / 未確認の投稿",
    AlertKind.NIGHT: "Retraining did not succeed / 再学習の失敗",
    AlertKind.SITE: "The site cannot be read / サイトを読めません",
    AlertKind.DELIVERY: "Actions do not reach the forum / 操作が届きません",
}
# A group's alerts go out at once while it has had no more than _PROMPT_ALERTS in the last _WINDOW_SECONDS.
# Past that, they wait and go out together, _PAUSE_SECONDS apart. All three are guesses.
_PROMPT_ALERTS = 6
_WINDOW_SECONDS = 900
_PAUSE_SECONDS = 180
# On a busy site the limit is this share of its posts instead, so that only an unusual rate holds an alert back.
_PROMPT_SHARE = 0.03  # about three times the share of forum posts that are flagged for violence
_LISTED = 5  # alerts in one message, the surest first; the rest are counted. Discord takes 2,000 characters
_EXCERPT_CHARACTERS = 120
_MESSAGE_CHARACTERS = 1000
_RETRY_SECONDS = 30  # after no address took a message
_QUEUE_CHECK_SECONDS = 60
_DAY_SECONDS = 86400

# With these in full width, text can neither mention anyone nor be markup, in any chat service or e-mail.
_INERT = str.maketrans({sign: chr(ord(sign) + 0xFEE0) for sign in "@<>&`[]*~|\\"})
_WEB_LINK = re.compile(r"https?://\S+", re.IGNORECASE)


def _inert(text: str) -> str:
    """One line that pings nobody and links nowhere."""
    return "".join(c if c.isprintable() else " " for c in text).translate(_INERT).replace("://", "：//")


def _lines(alert: Alert, post: StoredPost | None, settings: AlertSettings) -> list[str]:
    if post is None:
        return [_inert(alert.message[:_MESSAGE_CHARACTERS])]
    lines = [_inert(f"{alert.message}: post {post.id[:80]}" + (f" on {post.board[:80]}" if post.board else ""))]
    if post.link and _WEB_LINK.fullmatch(post.link):
        lines.append(quote(post.link, safe=":/?#&=%+,;"))
    if settings.include_text:
        text = " / ".join(filter(None, [post.title, post.text]))
        lines.append(f"「{_inert(text[:_EXCERPT_CHARACTERS])}{'…' * (len(text) > _EXCERPT_CHARACTERS)}」")
    return lines


def _urgency(post: StoredPost | None) -> float:
    return max((score for name, score in post.categories.items() if name in URGENT), default=0) if post else 0


def _message(alerts: Sequence[Alert], posts: dict[int, StoredPost], settings: AlertSettings) -> tuple[str, str]:
    """The title and body for the alerts of one group."""
    kind, site, _ = alerts[0].group
    title = f"{_inert(site) or 'moderator'}: {_TITLES[kind]}" + (f" ({len(alerts):,})" if len(alerts) > 1 else "")
    listed = sorted(alerts, key=lambda alert: -_urgency(posts.get(alert.post or 0)))[:_LISTED]
    lines = [line for alert in listed for line in _lines(alert, posts.get(alert.post or 0), settings)]
    if len(alerts) > _LISTED:
        lines.append(f"and {len(alerts) - _LISTED:,} more")
    return title, "\n".join([*lines, settings.review_page] if settings.review_page else lines)


def address_faults(settings: AlertSettings) -> list[str]:
    """What is wrong with the way the addresses are written. Nothing is sent."""
    return [fault for fault in _notify(settings, None) if fault]


def _notify(settings: AlertSettings, message: tuple[str, str] | None) -> list[str | None]:
    """For each address, why it did not take the title and body, if it did not. No fault shows an address."""
    import apprise  # it loads over a hundred services

    logging.getLogger("apprise").propagate = False  # its messages about a wrong address show the address
    faults: list[str | None] = []
    for number, url in enumerate(settings.urls, 1):
        service, fault = apprise.Apprise(), None
        if not service.add(url):
            fault = "Apprise does not understand it; see https://appriseit.com"
        elif message:
            with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as warnings:  # type: ignore[no-untyped-call]
                if not service.notify(title=message[0], body=message[1], body_format="text"):
                    fault = warnings.getvalue().strip().partition("\n")[0] or "it was not accepted"
        faults.append(fault and f"alert address {number}: {fault}")
    return faults


def send_test_alert(settings: AlertSettings) -> list[str | None]:
    """For each address, why the test did not arrive, if it did not."""
    return _notify(settings, ("moderator: Test / テスト", "Alerts will arrive here. 通知はここに届きます。"))


def send_now(alert: Alert, settings: AlertSettings) -> list[str]:
    """For a job that ends, and whose store may be what failed. Returns the faults."""
    return list(filter(None, _notify(settings, _message([alert], {}, settings)))) if settings.urls else []


class AlertSender:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._next_queue_check = self._next_attempt = 0.0

    def send_due(self, settings: ModerationSettings) -> None:
        """Send what is due. A message counts as sent once any address has taken it; a fault is then raised."""
        if not settings.alerts.urls or time.monotonic() < self._next_attempt:
            return
        if time.monotonic() >= self._next_queue_check:
            self._check_queue(settings)
            self._next_queue_check = time.monotonic() + _QUEUE_CHECK_SECONDS
        if self._store.alerts.any_unsent():
            with suppress(BusyError), self._store.db.lock("alert", wait=False):  # else another process is sending
                self._send_groups(settings.alerts)

    def _check_queue(self, settings: ModerationSettings) -> None:
        hours = settings.alerts.max_wait_hours
        alerts = [
            Alert(AlertKind.QUEUE, f"Flagged posts that have waited over {hours:g} hours for a person: {count:,}", site)
            for site, count in self._store.queue.waiting_between(0, now() - hours * 3600).items()
        ]
        Pipeline(self._store, settings).alert(alerts, quiet_seconds=_DAY_SECONDS)

    def _prompt_limit(self, alert: Alert, posts: dict[int, StoredPost]) -> float:
        """Neither an archive that is being read nor a run of near-copies makes a site busy."""
        if alert.subject not in URGENT or all(now() - (post.time or now()) > _DAY_SECONDS for post in posts.values()):
            return _PROMPT_ALERTS
        return max(
            _PROMPT_ALERTS, _PROMPT_SHARE * self._store.verdicts.traffic_since(alert.site, now() - _WINDOW_SECONDS)
        )

    def _send_groups(self, settings: AlertSettings) -> None:
        store, faults = self._store, set[str | None]()
        groups: dict[tuple[AlertKind, str, str], dict[int, Alert]] = defaultdict(dict)
        for number, alert in store.alerts.unsent().items():
            groups[alert.group][number] = alert
        for numbered in groups.values():
            alerts = list(numbered.values())
            raised, last_sent = store.alerts.recent(alerts[0], now() - _WINDOW_SECONDS)
            first = store.posts.get_many(alert.post for alert in alerts[:_LISTED] if alert.post)
            if now() - (last_sent or 0) < _PAUSE_SECONDS and raised > self._prompt_limit(alerts[0], first):
                continue
            posts = store.posts.get_many(alert.post for alert in alerts if alert.post)
            faults.update(results := _notify(settings, _message(alerts, posts, settings)))
            if all(results):
                self._next_attempt = time.monotonic() + _RETRY_SECONDS
                break
            store.alerts.mark_sent(numbered, drop_before=now() - 2 * _DAY_SECONDS)
        if reasons := sorted(filter(None, faults)):
            raise ModeratorError("; ".join(reasons))
