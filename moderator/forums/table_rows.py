"""A forum's table as blocks of posts."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

import msgspec

from crawler.markup import html_to_text, phpbb_to_text
from moderator.config import Section
from moderator.errors import ModeratorError
from moderator.files.columns import ID, TEXT, Role
from moderator.files.rows import Rows
from moderator.forums.table import ForumError, ForumTable, Key
from moderator.post import Post
from moderator.store.database import Row

PAGE_ROWS = 2000
# By a forum's id and text columns: how its posts are written.
_KNOWN_FORUMS = {("comment_ID", "comment_content"): html_to_text, ("post_id", "post_text"): phpbb_to_text}
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

# How long `moderator serve` waits between readings of a site; 0 for never.
PollSeconds = Annotated[float, msgspec.Meta(ge=0)]
DEFAULT_POLL_SECONDS = 60


class TableSite(Section, frozen=True, kw_only=True):
    """An entry of `[[sites]]` in config.toml, or the same from the options of `score`."""

    name: Annotated[str, msgspec.Meta(min_length=1)]
    source: str
    table: str
    id_column: str | None = None
    text_column: str | None = None
    updated_column: str | None = None
    into: str | None = None
    link: str | None = None
    html: bool = False
    encoding: str | None = None
    poll_seconds: PollSeconds = DEFAULT_POLL_SECONDS

    def __repr__(self) -> str:
        return f"TableSite({self.name!r})"  # the source may hold a password

    def check(self) -> None:
        if self.link is not None and not self.link.startswith(("http://", "https://")):
            raise ForumError(f"site {self.name!r}: the link must be like https://forum.example/posts/{{id}}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ForumError(f"unknown encoding {self.encoding!r}; try utf-8, cp932 or euc-jp") from None


@dataclass(frozen=True)
class TableBlock:
    source: str
    ids: list[int | str]
    bodies: list[bytes | None]
    encoding: str
    to_text: Callable[[str], str] | None

    def parse(self) -> Rows:
        texts, errors = [], {}
        for position, body in enumerate(self.bodies):
            try:
                texts.append("" if body is None else body.decode(self.encoding))
                if body is None:
                    errors[position] = "its text is NULL"
            except UnicodeError:
                texts.append("")
                errors[position] = f"its text is not {self.encoding}; name the right encoding with --encoding"
        texts = list(map(self.to_text, texts)) if self.to_text else texts
        places: Any = self.ids

        def records() -> list[dict[str, Any]]:
            return [{"id": id_, "text": text} for id_, text in zip(self.ids, texts, strict=True)]

        rows = Rows(self.source, self.ids, list(map(Post, texts)), {}, True, places, records, unit="id")
        for position, reason in errors.items():
            rows.fail(position, reason)
        return rows


class TableReader:
    """A row is its key and its body; in a `page`, the columns of the link and the updated column follow."""

    def __init__(self, table: ForumTable, site: TableSite) -> None:
        self.table, self.site = table, site
        known_text = next((text for key, text in _KNOWN_FORUMS if {key, text} <= table.columns.keys()), None)
        self.key = self._column(ID, site.id_column or table.primary_key)
        self.text = self._column(TEXT, site.text_column or known_text)
        table.check_key(self.key)
        self._to_text = html_to_text if site.html else _KNOWN_FORUMS.get((self.key, self.text))
        encoding = codecs.lookup(site.encoding or table.encoding()).name
        self._encoding = "cp932" if encoding == "shift_jis" else encoding
        self._body = table.as_bytes(self.text, as_stored=site.encoding is not None)
        self._stamp = [
            table.as_bytes(self._column(Role("updated", ()), name)) for name in [site.updated_column] if name
        ]
        linked = [name for name in _PLACEHOLDER.findall(site.link or "") if name != "id"]
        if unknown := [name for name in linked if name not in table.columns]:
            raise ForumError(f"{table.name} has no column {unknown[0]!r}, which the link names")
        self._linked = {name: table.as_bytes(name) for name in linked}
        self._link_encoding = table.encoding()

    def _column(self, role: Role, chosen: str | None) -> str:
        try:
            found = role.find(self.table.columns, chosen, self.table.name)
        except ModeratorError as error:
            raise ForumError(str(error)) from None
        if found is None:
            raise ForumError(role.missing(self.table.columns, chosen, self.table.name))
        return found

    @property
    def reading(self) -> str:
        """All that decides which text a row gives."""
        return repr((self.table.origin, self.text, self._encoding, getattr(self._to_text, "__name__", None)))

    def blocks(self) -> Iterator[TableBlock]:
        """The whole table."""
        after = None
        while rows := self.table.rows(self.key, [self._body], after, None, PAGE_ROWS):
            yield self.block(rows)
            after = rows[-1][0]

    def marks(self, after: Key | None, through: Key | None) -> list[Row]:
        """A page without its texts: each row's key, and its updated column if there is one."""
        return self.table.rows(self.key, self._stamp, after, through, PAGE_ROWS + 1)

    def page(self, after: Key | None, through: Key | None) -> tuple[list[Row], list[Row]]:
        """A page's rows, and their marks."""
        rows = self.table.rows(self.key, [self._body, *self._linked.values(), *self._stamp], after, through, PAGE_ROWS)
        return rows, [(row[0], row[-1]) if self._stamp else row[:1] for row in rows]

    def block(self, rows: Sequence[Row]) -> TableBlock:
        ids = [row[0] if isinstance(row[0], int) else id_of(row[0]) for row in rows]
        return TableBlock(self.table.name, ids, [row[1] for row in rows], self._encoding, self._to_text)

    def link(self, row: Row) -> str | None:
        if self.site.link is None:
            return None
        values = {
            name: (value or b"").decode(self._link_encoding, "replace")
            for name, value in zip(self._linked, row[2:], strict=False)
        }
        values["id"] = id_of(row[0])
        return _PLACEHOLDER.sub(lambda match: quote(values[match[1]], safe=""), self.site.link)


def id_of(key: Key) -> str:
    """A binary key is written in hexadecimal, unless it is text."""
    if not isinstance(key, bytes):
        return str(key)
    text = key.decode(errors="surrogateescape")
    return text if text.isprintable() else key.hex()


@contextmanager
def open_table(site: TableSite) -> Iterator[TableReader]:
    site.check()
    with closing(ForumTable(site.source, site.table)) as table:
        yield TableReader(table, site)
