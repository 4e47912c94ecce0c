"""A post's optional fields, from the columns of a user's file. A value that makes no sense is left out, not refused."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import repeat
from typing import Any

from moderator.files.columns import fold
from moderator.post import Post

# The column names of each field, the preferred one first. The fields are in the order of Post's.
FIELD_NAMES = {
    "title": ("title", "subject", "タイトル", "件名", "題名"),
    "name": ("name", "display_name", "sender_name", "名前", "表示名", "投稿者", "投稿者名", "ニックネーム"),
    "author": ("author", "author_id", "user_id", "投稿者id", "ユーザーid"),
    "board": ("board", "板", "板名", "掲示板"),
    "time": ("time", "posted_at", "created_at", "timestamp", "date", "投稿日時", "日時", "投稿日", "日付"),
    "link": ("link", "url", "リンク"),
}
SCORED_FIELDS = ("title", "name", "board")  # those on which a verdict depends

_JAPAN = timezone(timedelta(hours=9))
_WRITTEN_TIME = re.compile(r"(\d{4})[/.年-](\d\d?)[/.月-](\d\d?)\D*(?:(\d\d?)[:時](\d\d?)(?:[:分](\d\d?))?[.\d分秒]*)?")
# A number is a Unix time only from 1973 to 2286. Below that it is more likely a count, or a date such as 20260401.
_UNIX_TIMES = 1e8, 1e10


def field_columns(columns: Iterable[str], fields: Iterable[str], taken: Iterable[str | None]) -> dict[str, list[str]]:
    """The columns of each of `fields` that has any. `taken` are those of the text and the id."""
    excluded = set(taken)
    folded = [(fold(column), column) for column in columns if column not in excluded]
    found = {
        field: [column for usual in FIELD_NAMES[field] for name, column in folded if name == usual] for field in fields
    }
    return {field: names for field, names in found.items() if names}


def make_posts(
    texts: Sequence[str], columns: Mapping[str, Sequence[Any]], values: Callable[[Any], Iterable[object]]
) -> list[Post]:
    """`columns` gives each field's columns, and `values` reads one column: a value for each text."""
    if not columns:
        return list(map(Post, texts))
    fields: list[Iterable[Any]] = []
    for field in FIELD_NAMES:
        read = [map(_READERS.get(field, _as_text), values(column)) for column in columns.get(field, ())]
        if len(read) < 2:
            fields.append(read[0] if read else repeat(None))
        elif field in ("title", "name"):  # readers may see any of them, so all are scored
            fields.append("\n".join(dict.fromkeys(filter(None, row))) or None for row in zip(*read, strict=True))
        else:
            fields.append(next(filter(None, row), None) for row in zip(*read, strict=True))
    return list(map(Post, texts, *fields))


def _as_text(value: object) -> str | None:
    if isinstance(value, str):
        return value.strip() or None
    return str(value) if type(value) in (int, float, Decimal) else None


def _as_link(value: object) -> str | None:
    link = _as_text(value)
    return link if link and link.startswith(("http://", "https://")) else None


def _as_time(value: object) -> float | None:
    """A time with no zone is Japan's."""
    written = fold(value.isoformat() if isinstance(value, date) else _as_text(value) or "").upper()
    with suppress(ValueError):
        number = float(written)
        return next((time for time in (number, number / 1000) if _UNIX_TIMES[0] < time < _UNIX_TIMES[1]), None)
    with suppress(ValueError, OverflowError):
        if match := _WRITTEN_TIME.fullmatch(written):
            year, month, day, hour, minute, second = map(int, match.groups("0"))
            moment = datetime(year, month, day, hour + 12 * ("午後" in written and hour < 12), minute, second)
        else:
            moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or _JAPAN).timestamp()
    return None


_READERS: dict[str, Callable[[object], object]] = {"time": _as_time, "link": _as_link}
