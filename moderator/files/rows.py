"""What reading takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from moderator.errors import ModeratorError
from moderator.files.columns import LABEL, fold, parse_categories, parse_label
from moderator.files.fields import FIELD_NAMES
from moderator.post import Label, Post

Id = str | int | Decimal
Record = dict[str, Any]


@dataclass(frozen=True)
class ReadOptions:
    """Each setting overrules what would otherwise be found from the file."""

    text_column: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    html: bool = False
    format: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    sheet: str | None = None
    fields: tuple[str, ...] = tuple(FIELD_NAMES)  # the optional fields of a post that are worth reading


@dataclass
class Rows:
    """Consecutive posts of one source. A row in `errors` has an empty post in place of its own."""

    source: str  # the path as given, or "standard input"
    ids: Sequence[Id | None]  # None where the file has ids and this row's is missing or unreadable
    posts: list[Post]
    errors: dict[int, str]  # by position in this batch; each message names the file and the line
    own_ids: bool  # False if the ids only number the posts
    lines: Sequence[int]
    records: Callable[[], list[Record]]  # every column of each row, decoded when asked for
    unit: str = "line"  # what `lines` counts
    label_column: str | None = None

    @classmethod
    def failure(cls, source: str, message: str, line: int = 0) -> "Rows":
        """One row that stands for what could not be read."""
        return cls(source, [None], [Post("")], {0: message}, False, [line], _one_empty_record)

    def __len__(self) -> int:
        return len(self.posts)

    @property
    def texts(self) -> list[str]:
        return [post.text for post in self.posts]

    def parse(self) -> "Rows":
        return self

    def place(self, position: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[position]}"

    def fail(self, position: int, reason: str) -> None:
        self.errors.setdefault(position, f"{self.place(position)}: {reason}")
        self.posts[position] = Post("")

    def labels(self, records: Sequence[Record] | None = None) -> list[Label | None]:
        """Each row's label. An unknown one joins `errors`. Pass `records()` if it is at hand, to decode only once."""
        records = self.records() if records is None else records
        labels: list[Label | None] = [None] * len(self)
        columns: dict[tuple[str, ...], str | None] = {}
        for position, record in enumerate(records):
            if position in self.errors:
                continue
            if (names := tuple(record)) not in columns:
                columns[names] = LABEL.find(names, self.label_column, self.source)
            if (column := columns[names]) is not None:
                try:
                    labels[position] = parse_label(record[column])
                except ValueError as error:
                    self.fail(position, str(error))
        return labels

    def categories(self, records: Sequence[Record], column: str = "categories") -> list[tuple[str, ...]]:
        """The categories that each row names in `column`. A row with an unknown one joins `errors`."""
        found: list[tuple[str, ...]] = [()] * len(self)
        keys = [key for key in {key for record in records for key in record} if fold(key) == column]
        for position, record in enumerate(records if keys else ()):
            try:
                found[position] = parse_categories(next((record[key] for key in keys if key in record), None))
            except ValueError as error:
                self.fail(position, str(error))
        return found


class Block(Protocol):
    """A piece of input that is cheap to send to another process, and is parsed there."""

    def parse(self) -> Rows: ...


class Note(str):
    """Tells the user of rows that were left out because they are no posts."""


class Unreadable(ModeratorError):
    """The rest of a file cannot be read, though what came before it stands."""


def _one_empty_record() -> list[Record]:
    return [{}]
