"""The lines of a 2ch dat file: `name<>mail<>date and ID<>body<>title`.

The name, the mail field and what follows the date and ID can hold a poster's host or e-mail, so no record keeps them.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta, timezone
from enum import Enum
from typing import NamedTuple

from crawler.markup import html_to_text

_JST = timezone(timedelta(hours=9))
_STAMP = re.compile(
    r"(\d{2,4})/(\d\d?)/(\d\d?)\D{1,24}(\d\d?):(\d\d)(?::(\d\d)(?:\.\d{1,3})?)?(?: ID:[\w+/?]{1,12})?", re.ASCII
)
_CLOSING_DATE = re.compile(r"Over \d+ Thread|^(?:停止|移転)$")
_PROFILE_ICON = re.compile(r"sssp://[\w./%-]+ ?<br>", re.ASCII)
_THREAD_SETTINGS = re.compile(r"<hr>VIPQ2_EXTDAT:[^<]*(?:<br> *)?$")
_DELETION_WORDS = frozenset({"あぼーん", "あぼ〜ん", "あぼ～ん", "削除", "＜削除＞"})


class Kind(Enum):
    POST = "post"
    DELETED = "deleted"
    SYSTEM = "system"  # written by the server, or blank
    DAMAGED = "damaged"


class Line(NamedTuple):
    number: int
    kind: Kind
    text: str = ""
    title: str = ""  # the thread's, on its first line
    stamp: str = ""  # the date and the board's ID for the poster, as written; empty if there is no date


def parse_lines(
    lines: Iterable[str], first_number: int = 1, deletion_word: str = "", closed: bool = False
) -> Iterator[Line]:
    """One record for each line, with or without its line ending. Split text at "\\n" alone, not with `splitlines`.

    `deletion_word` is the board's own, if it is known. `closed` says that a closing line came before these.
    """
    for number, line in enumerate(lines, first_number):
        if "\0" in line:
            line = line.replace("\0", "")
        fields = line.split("<>")
        if len(fields) != 5:
            if not line.strip():
                yield Line(number, Kind.SYSTEM)
                continue
            fields = _irregular_fields(fields)
            if not fields:
                yield Line(number, Kind.DAMAGED)
                continue
        name, _, date, body, title = fields
        record = parse_fields(number, name, date, body, title, deletion_word)
        if not record.stamp and record.kind is not Kind.DELETED:
            closed = closed or record.kind is Kind.SYSTEM
            if closed:
                record = Line(number, Kind.SYSTEM)
        yield record


def parse_fields(number: int, name: str, date: str, body: str, title: str, deletion_word: str = "") -> Line:
    """What the fields of one line mean. Shitaraba and Machi BBS have the same ones in another order."""
    stamp = _STAMP.search(date)
    if not stamp:  # only then: a real post may well say あぼーん
        name, date = name.strip(), date.strip()
        if _CLOSING_DATE.search(date):
            return Line(number, Kind.SYSTEM)
        is_own_word = name == deletion_word or (name == body.strip() and date in ("", name))
        if name in _DELETION_WORDS or (name and is_own_word):
            return Line(number, Kind.DELETED)
    if "sssp://" in body and body.lstrip().startswith("sssp://"):
        body = _PROFILE_ICON.sub("", body, count=1)
    if number == 1:
        body = _THREAD_SETTINGS.sub("", body)
    return Line(number, Kind.POST, html_to_text(body), title and html_to_text(title), stamp[0] if stamp else "")


def posted_at(stamp: str) -> datetime | None:
    if not (match := _STAMP.match(stamp)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    if year < 100:
        year += 1900 if year >= 90 else 2000
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=_JST)
    except ValueError:  # boards make up dates on April Fools' Day
        return None


def _irregular_fields(fields: list[str]) -> list[str]:
    if len(fields) == 1:  # the oldest logs separate with commas, and write a comma as ＠｀
        fields = [field.replace("＠｀", ",") for field in fields[0].split(",")]
        return fields if len(fields) == 5 and (_STAMP.match(fields[2]) or fields[0] in _DELETION_WORDS) else []
    return fields[:5] if len(fields) > 5 and not "".join(fields[5:]).strip() else []
