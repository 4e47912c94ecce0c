"""The log of what was done on forums, or would have been. Its pending rows are the outbox."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from moderator.store.database import Database, Row
from moderator.store.records import decode_categories, decode_optional, encode, encode_categories, encode_optional, now
from moderator.store.schema import take_numbers


class Action(StrEnum):
    HIDE = "hide"
    HOLD = "hold"  # out of sight until a person has looked
    RESTORE = "restore"
    LEAVE = "leave"  # the breaker stopped a `hide`; nothing is sent

    @property
    def conceals(self) -> bool:
        return self in (Action.HIDE, Action.HOLD)


class Cause(StrEnum):
    MODEL = "model"
    BREAKER = "breaker"  # the verdict was `harmful`, but too much was being hidden, so it was treated as `review`
    LABEL = "label"  # a person's
    UNDO = "undo"  # a person reversed an action, without labelling the post


class LoggedAction(NamedTuple):
    post: int
    site: str
    id: str  # the post's
    action: Action
    cause: Cause
    reason: str  # for people, in English; it never quotes the post
    categories: tuple[str, ...]
    moderator: str | None  # who decided, if it was a person
    live: bool  # False if the site was only being watched
    pending: bool  # it has yet to reach the forum
    time: float
    event: str  # an id that stays the same through every attempt to send it
    number: int = 0
    attempts: int = 0  # that failed
    attempted: float | None = None
    error: str | None = None  # of the last attempt. If it is not pending, the forum refused it for good

    @property
    def status(self) -> str:
        if not self.live:
            return "watching"
        return "pending" if self.pending else "refused" if self.error else "done"


def new_event_id() -> str:
    return f"msg_{secrets.token_hex(16)}"


_WRITTEN = "post, site, action, cause, reason, categories, moderator, live, pending, time, event, error"
_SELECT = """SELECT a.post, a.site, p.id, a.action, a.cause, a.reason, a.categories, a.moderator, a.live, a.pending,
    a.time, a.event, a.number, a.attempts, a.attempted, a.error
    FROM moderator_actions a JOIN moderator_posts p ON p.number = a.post"""


def _logged(row: Row) -> LoggedAction:
    post, site, id, action, cause, reason, categories, moderator, live, pending, time, event, *delivery, error = row
    what = Action(action.decode()), Cause(cause.decode()), reason.decode(), decode_categories(categories)
    how = decode_optional(moderator), bool(live), bool(pending), time, event.decode()
    return LoggedAction._make((post, site.decode(), id.decode(), *what, *how, *delivery, decode_optional(error)))


class Actions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, actions: Sequence[LoggedAction]) -> None:
        """Log actions in order, inside a transaction."""
        db, numbers = self._db, take_numbers(self._db, len(actions))
        rows = [
            (
                *(number, a.post, *map(encode, (a.site, a.action, a.cause, a.reason)), encode_categories(a.categories)),
                *(encode_optional(a.moderator), int(a.live), int(a.pending), a.time, encode(a.event)),
                encode_optional(a.error),
            )
            for number, a in zip(numbers, actions, strict=True)
        ]
        db.insert("moderator_actions", f"number, {_WRITTEN}", rows)
        latest = "SELECT MAX(a.number) FROM moderator_actions a WHERE a.post = moderator_posts.number"
        db.among(f"UPDATE moderator_posts SET action = ({latest}) WHERE number IN (...)", {a.post for a in actions})

    def latest(self, posts: Iterable[int]) -> dict[int, LoggedAction]:
        """The last action on each post that has had one."""
        rows = self._db.among(f"{_SELECT} WHERE a.number = p.action AND p.number IN (...)", posts)
        return {row[0]: _logged(row) for row in rows}

    def history(self, posts: Iterable[int]) -> dict[int, list[LoggedAction]]:
        """Each post's actions, oldest first."""
        history = defaultdict(list)
        for row in self._db.among(f"{_SELECT} WHERE a.post IN (...) ORDER BY a.post, a.number", posts):
            history[row[0]].append(_logged(row))
        return dict(history)

    def log(
        self,
        limit: int | None = None,
        *,
        site: str | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
        post: int | None = None,
    ) -> list[LoggedAction]:
        """Latest first. To page, give as `before` the number of the last action shown."""
        conditions = {
            "a.site = ?": None if site is None else encode(site),
            "a.time >= ?": since,
            "a.time < ?": until,
            "a.number < ?": before,
            "a.post = ?": post,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        ending = "" if limit is None else f" LIMIT {int(limit)}"
        sql = f"{_SELECT} WHERE {' AND '.join(given) or '1 = 1'} ORDER BY a.number DESC{ending}"
        return list(map(_logged, self._db.query(sql, list(given.values()))))

    def count(self, site: str, since: float) -> int:
        sql = "SELECT COUNT(*) FROM moderator_actions WHERE site = ? AND time >= ?"
        return int(self._db.query(sql, [encode(site), since])[0][0])

    def automatically_hidden(self, site: str, since: float) -> list[tuple[int, int | None, str | None]]:
        """The number, flood and author of each post that the model has hidden since then, or tried to."""
        rows = self._db.query(
            "SELECT p.number, p.flood, p.author FROM moderator_actions a JOIN moderator_posts p ON p.number = a.post"
            " WHERE a.site = ? AND a.time >= ? AND (a.cause = ? OR (a.cause = ? AND a.action = ?))",
            [encode(site), since, *map(encode, (Cause.BREAKER, Cause.MODEL, Action.HIDE))],
        )
        return [(number, flood, decode_optional(author)) for number, flood, author in rows]

    def pending_by_site(self) -> dict[str, int]:
        sql = "SELECT site, COUNT(*) FROM moderator_actions WHERE pending = 1 GROUP BY site"
        return {site.decode(): count for site, count in self._db.query(sql)}

    def next_pending(self, site: str) -> LoggedAction | None:
        """The oldest action in a site's outbox."""
        sql = "SELECT MIN(number) FROM moderator_actions WHERE pending = 1 AND site = ?"
        return next(map(_logged, self._db.query(f"{_SELECT} WHERE a.number = ({sql})", [encode(site)])), None)

    def send_again(self, number: int) -> None:
        """Put an action back in the outbox, inside a transaction. Its new id keeps it from being taken for a repeat."""
        sql = "UPDATE moderator_actions SET pending = 1, attempts = 0, attempted = NULL, error = NULL, event = ?"
        self._db.query(f"{sql} WHERE number = ?", [encode(new_event_id()), number])

    def note_attempt(self, number: int, error: str | None = None, *, retry: bool = False) -> None:
        """With no error, the forum has taken the action."""
        with self._db.transaction():
            self._db.query(
                "UPDATE moderator_actions SET pending = ?, attempts = attempts + ?, attempted = ?, error = ?"
                " WHERE number = ?",
                [int(retry), int(error is not None), now(), encode_optional(error), number],
            )
