"""The lines of a 2ch dat file: `name<>mail<>date and ID<>body<>title`.

The mail field and what follows the date and ID can hold a poster's host or e-mail address, so no record keeps them.
Names are kept without those.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta, timezone
from enum import Enum
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from crawler.markup import html_to_text

_JST = timezone(timedelta(hours=9))
_STAMP = re.compile(
    r"(\d{2,4})/(\d\d?)/(\d\d?)\D{1,24}(\d\d?):(\d\d)(?::(\d\d)(?:\.\d{1,3})?)?(?: ID:[\w+/?]{1,12})?", re.ASCII
)
_CLOSING_DATE = re.compile(r"Over \d+ Thread|^(?:停止|移転)$")
_PROFILE_ICON = re.compile(r"sssp://[\w./%-]+ ?<br>", re.ASCII)
_THREAD_SETTINGS = re.compile(r"<hr>VIPQ2_EXTDAT:[^<]*(?:<br> *)?$")
# A name is shown in bold, so the server puts what it adds (a trip code, a host, an IP address) between </b> and <b>.
_ADDED_TO_NAME = re.compile(r"</b>.*?(?:<b>|$)", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<![\w.+-])(?:[\w.+-]+@)?[\w-]+(?:\.[\w*-]+)+|(?<![\w:])\w*(?::[\w*]*){2,}", re.ASCII)
_LEAST_SHARING_DEFAULT = 5  # writers, for a name that does not say "nameless" to be the default. A guess
_DELETION_WORDS = frozenset({"あぼーん", "あぼ〜ん", "あぼ～ん", "削除", "＜削除＞"})


class LineKind(Enum):
    POST = "post"
    DELETED = "deleted"
    SYSTEM = "system"  # written by the server, or blank
    DAMAGED = "damaged"


class DatLine(NamedTuple):
    number: int
    kind: LineKind
    text: str = ""
    title: str | None = None  # the thread's, on its first line only
    stamp: str = ""  # the date and the board's ID for the poster, as written; empty if there is no date
    name: str | None = None

    @property
    def author(self) -> str | None:
        """The board's ID for the poster. Boards that hide it write ???."""
        id_ = self.stamp.partition(" ID:")[2]
        return id_ if id_ and "?" not in id_ else None


def parse_lines(
    lines: Iterable[str], first_number: int = 1, deletion_word: str = "", closed: bool = False
) -> Iterator[DatLine]:
    """One record for each line, with or without its line ending. Split text at "\\n" alone, not with `splitlines`.

    `deletion_word` is the board's own, if it is known. `closed` says that a closing line came before these.
    """
    for number, line in enumerate(lines, first_number):
        if "\0" in line:
            line = line.replace("\0", "")
        fields = line.split("<>")
        if len(fields) != 5:
            if not line.strip():
                yield DatLine(number, LineKind.SYSTEM)
                continue
            fields = _irregular_fields(fields)
            if not fields:
                yield DatLine(number, LineKind.DAMAGED)
                continue
        name, _, date, body, title = fields
        record = _parse_fields(number, name, date, body, title, deletion_word)
        if not record.stamp and record.kind is not LineKind.DELETED:
            closed = closed or record.kind is LineKind.SYSTEM
            if closed:
                record = DatLine(number, LineKind.SYSTEM)
        yield record


def parse_numbered_lines(
    lines: Iterable[str],
    first_number: int = 1,
    deletion_word: str = "",
    is_deleted: Callable[[str, str, str], bool] = lambda name, date, body: False,
) -> Iterator[DatLine]:
    """As `parse_lines`, for Shitaraba's and Machi BBS's `number<>name<>mail<>date<>body<>title<>ID`."""
    number = first_number - 1
    for line in lines:
        fields = line.replace("\0", "").split("<>")
        number = int(fields[0]) if fields[0].isdecimal() and len(fields[0]) < 10 else number + 1
        if len(fields) < 6 or not fields[0].isdecimal():
            yield DatLine(number, LineKind.DAMAGED if line.strip() else LineKind.SYSTEM)
            continue
        _, name, _, date, body, title = fields[:6]
        if is_deleted(name, date, body):
            yield DatLine(number, LineKind.DELETED)
        else:
            yield _parse_fields(number, name, date, body, title, deletion_word)


def _parse_fields(number: int, name: str, date: str, body: str, title: str, deletion_word: str = "") -> DatLine:
    stamp = _STAMP.search(date)
    if not stamp:  # only then: a real post may well say あぼーん
        name, date = name.strip(), date.strip()
        if _CLOSING_DATE.search(date):
            return DatLine(number, LineKind.SYSTEM)
        is_own_word = name == deletion_word or (name == body.strip() and date in ("", name))
        if name in _DELETION_WORDS or (name and is_own_word):
            return DatLine(number, LineKind.DELETED)
    if "sssp://" in body and body.lstrip().startswith("sssp://"):
        body = _PROFILE_ICON.sub("", body, count=1)
    if number == 1:
        body = _THREAD_SETTINGS.sub("", body)
    # After the first post, the title's place may hold the poster's host.
    shown_title = html_to_text(title) if number == 1 else None
    return DatLine(
        number, LineKind.POST, html_to_text(body), shown_title or None, stamp[0] if stamp else "", shown_name(name)
    )


@lru_cache(maxsize=256)  # most posts of a thread have the same name
def shown_name(field: str) -> str | None:
    """What the poster typed as a name, less anything like an address."""
    return _ADDRESS.sub("", html_to_text(_ADDED_TO_NAME.sub("", field))).strip() or None


def default_name(lines: Iterable[DatLine]) -> str | None:
    """The name that the board seems to show for those who give none: one that most of several writers share."""
    names = {line.author or line.number: line.name for line in lines if line.kind is LineKind.POST}
    name, writers = max(Counter(names.values()).items(), key=itemgetter(1), default=(None, 0))
    least = 2 if re.search("名[無な]し|名も[無な]き", name or "") else _LEAST_SHARING_DEFAULT
    return name if writers >= least and 2 * writers > len(names) else None


def posted_at(stamp: str) -> float | None:
    if not (match := _STAMP.match(stamp)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    if year < 100:
        year += 1900 if year >= 90 else 2000
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=_JST).timestamp()
    except ValueError:  # boards make up dates on April Fools' Day
        return None


def _irregular_fields(fields: list[str]) -> list[str]:
    if len(fields) == 1:  # the oldest logs separate with commas, and write a comma as ＠｀
        fields = [field.replace("＠｀", ",") for field in fields[0].split(",")]
        return fields if len(fields) == 5 and (_STAMP.match(fields[2]) or fields[0] in _DELETION_WORDS) else []
    return fields[:5] if len(fields) > 5 and not "".join(fields[5:]).strip() else []
