"""The settings of a forum that is read from its database."""

from enum import StrEnum
from typing import Annotated

import msgspec

from moderator.config import Section
from moderator.forums.table import ForumError

# How long `moderator serve` waits between readings of a site; 0 for never.
PollSeconds = Annotated[float, msgspec.Meta(ge=0)]
DEFAULT_POLL_SECONDS = 60
ANY_OTHER = "*"  # among a status column's values


class Status(StrEnum):
    """Where a row stands on its forum."""

    VISIBLE = "visible"
    PENDING = "pending"  # waiting for approval
    SPAM = "spam"
    REMOVED = "removed"
    # Never public, like a draft; or gone though no moderator judged it, like a reply in a deleted thread.
    PRIVATE = "private"

    @property
    def is_removed(self) -> bool:
        return self in (Status.SPAM, Status.REMOVED)


class TableSite(Section, frozen=True, kw_only=True):
    """An entry of `[[sites]]` in config.toml, or the same from the options of `score`."""

    name: Annotated[str, msgspec.Meta(min_length=1)]
    source: str
    table: str
    id_column: str | None = None
    text_column: str | None = None
    updated_column: str | None = None  # None follows edits by a checksum; "" does not, except in a known forum
    # For each of these, "" means that the table has none, whatever its columns are called.
    title_column: str | None = None
    name_column: str | None = None
    author_column: str | None = None
    board_column: str | None = None
    time_column: str | None = None
    thread_column: str | None = None
    status_column: str | None = None
    statuses: dict[Status, list[int | str]] = msgspec.field(default_factory=dict)
    private_boards: tuple[int | str, ...] = ()
    into: str | None = None
    link: str | None = None
    html: bool = False
    encoding: str | None = None
    poll_seconds: PollSeconds = DEFAULT_POLL_SECONDS

    def __repr__(self) -> str:
        return f"TableSite({self.name!r})"  # the source may hold a password

    @property
    def verdict_table(self) -> str:
        return f"{self.name}_verdicts" if self.into is None else self.into

    def check(self) -> None:
        if self.link is not None and not self.link.startswith(("http://", "https://")):
            raise ForumError(f"site {self.name!r}: the link must be like https://forum.example/posts/{{id}}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ForumError(f"unknown encoding {self.encoding!r}; try utf-8, cp932 or euc-jp") from None
        if bool(self.status_column) != bool(self.statuses):
            raise ForumError(f"site {self.name!r}: give both `status_column` and `statuses`, or neither")
        values = [value for listed in self.statuses.values() for value in set(map(str, listed))]
        if repeated := [value for value in values if values.count(value) > 1]:
            raise ForumError(f"site {self.name!r}: `statuses` gives {repeated[0]!r} two meanings")
