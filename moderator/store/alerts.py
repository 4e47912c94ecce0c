"""Alerts. Each is saved in the same transaction as its cause, and sent later."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from moderator.store.database import Database
from moderator.store.records import encode, now
from moderator.store.schema import take_numbers


class AlertKind(StrEnum):
    URGENT = "urgent"
    FLOOD = "flood"
    BREAKER = "breaker"
    QUEUE = "queue"  # posts have waited too long
    NIGHT = "night"  # retraining was refused, or failed
    SITE = "site"  # it cannot be read
    DELIVERY = "delivery"  # actions do not reach it


class Alert(NamedTuple):
    kind: AlertKind
    message: str  # it must not quote a post
    site: str = ""
    subject: str = ""  # alerts of one kind, site and subject are sent as a group
    post: int | None = None

    @property
    def group(self) -> tuple[AlertKind, str, str]:
        return self.kind, self.site, self.subject


class Alerts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, alerts: Sequence[Alert]) -> None:
        if not alerts:
            return
        with self._db.transaction():
            rows = [
                (number, *map(encode, alert.group), encode(alert.message), alert.post, now())
                for number, alert in zip(take_numbers(self._db, len(alerts)), alerts, strict=True)
            ]
            self._db.insert("moderator_alerts", "number, kind, site, subject, message, post, time", rows)

    def any_unsent(self) -> bool:
        return bool(self._db.query("SELECT 1 FROM moderator_alerts WHERE sent IS NULL LIMIT 1"))

    def unsent(self) -> dict[int, Alert]:
        """By number, oldest first."""
        sql = (
            "SELECT number, kind, message, site, subject, post FROM moderator_alerts WHERE sent IS NULL ORDER BY number"
        )
        return {
            number: Alert(AlertKind(kind.decode()), message.decode(), site.decode(), subject.decode(), post)
            for number, kind, message, site, subject, post in self._db.query(sql)
        }

    def recent(self, like: Alert, since: float) -> tuple[int, float | None]:
        """How many alerts of this one's group have been raised since then, and when one of those was last sent."""
        [(count, sent)] = self._db.query(
            "SELECT COUNT(*), MAX(sent) FROM moderator_alerts WHERE kind = ? AND site = ? AND subject = ?"
            " AND time >= ?",
            [*map(encode, like.group), since],
        )
        return count, sent

    def mark_sent(self, numbers: Iterable[int], drop_before: float) -> None:
        """Alerts that were sent before `drop_before` are no longer needed."""
        with self._db.transaction():
            self._db.among("UPDATE moderator_alerts SET sent = ? WHERE number IN (...)", numbers, [now()])
            self._db.query("DELETE FROM moderator_alerts WHERE sent < ?", [drop_before])
