"""What a table's columns mean: those of WordPress, bbPress and phpBB, and of any other by their names and settings."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from crawler.markup import html_to_text, phpbb_to_text, read_references
from crawler.names import without_addresses
from moderator.errors import ModeratorError
from moderator.files.columns import ID, TEXT, Role
from moderator.files.fields import FIELD_NAMES, field_columns
from moderator.forums.table import Cells, ForumError, ForumTable
from moderator.forums.table_site import ANY_OTHER, Status, TableSite

# For each field of a post, its columns; and for each of those, a value for each row.
FieldValues = dict[str, list[list[str | None]]]

# WordPress's other types, such as a shop's order notes, are private.
PUBLIC_COMMENT_TYPES = ("", "comment", "pingback", "trackback", "review")
_THREAD_COLUMNS = ("thread_id", "topic_id")
_DEEPEST_FORUM = 32  # so that parents that form a loop cannot hang a run
_REPLY_PREFIX = re.compile(r"^(?:Re|RE|Reply To|返信先) ?[:：] ?")
_SHORTEST_CUT_TITLE = 50  # phpBB cuts a long title short to make room for that prefix, but never to less than this


def _repeats(title: str, thread_title: str) -> bool:
    """Whether a reply's title says no more than its thread's."""
    rest = _REPLY_PREFIX.sub("", title)
    return thread_title in (title, rest) or (len(rest) >= _SHORTEST_CUT_TITLE and thread_title.startswith(rest))


class Layout:
    """Any table. A subclass is a known forum's, and copes with a view that lacks some of its columns."""

    KEY: ClassVar[str] = ""
    TEXT: ClassVar[str] = ""
    FIELDS: ClassVar[Mapping[str, str]] = {}
    STATUS_COLUMNS: ClassVar[tuple[str, ...]] = ()  # all that decide the status; the first holds it
    STATUSES: ClassVar[Mapping[str, Status]] = {}
    GUEST: ClassVar[str] = "0"  # the author of everyone who is not logged in
    TIME_ZONE: ClassVar[str] = ""  # to add to its times
    MARKUP: ClassVar[Callable[[str], str] | None] = None

    def __init__(self, table: ForumTable, site: TableSite) -> None:
        self.table = table
        self.key = self.column(ID, site.id_column or table.primary_key or self.KEY or None)
        self.text = self.column(TEXT, site.text_column or self.TEXT or None)
        self.to_text = html_to_text if site.html else type(self).MARKUP if self.text == self.TEXT else None

        self.fields = {field: [name] for field, name in self.FIELDS.items() if name in table.columns}
        self.fields = self.fields or field_columns(table.columns, FIELD_NAMES, [self.key, self.text])
        for field in "title", "name", "author", "board", "time":
            if (chosen := getattr(site, f"{field}_column")) is not None:
                self.fields[field] = self._named(chosen, f"{field}_column")
        self._thread = [name for name in _THREAD_COLUMNS if name in table.columns and name != self.key][:1]
        if site.thread_column is not None:
            self._thread = self._named(site.thread_column, "thread_column")

        self._is_mapped = site.status_column is not None
        self._statuses = {str(value): status for status, values in site.statuses.items() for value in values}
        self._status_columns = self._named(site.status_column or "", "status_column")
        if not self._is_mapped and self.STATUS_COLUMNS and self.STATUS_COLUMNS[0] in table.columns:
            self._statuses = {ANY_OTHER: Status.PRIVATE, **self.STATUSES}
            self._status_columns = [name for name in self.STATUS_COLUMNS if name in table.columns]
        self._private_boards = sorted(map(str, site.private_boards))
        if self._private_boards and not self.fields.get("board"):
            raise ForumError(f"{table.name}: `private_boards` needs a `board_column`")

    def column(self, role: Role, chosen: str | None) -> str:
        try:
            found = role.find(self.table.columns, chosen, self.table.name)
        except ModeratorError as error:
            raise ForumError(str(error)) from None
        if found is None:
            raise ForumError(role.missing(self.table.columns, chosen, self.table.name))
        return found

    def _named(self, column: str, setting: str) -> list[str]:
        if column and column not in self.table.columns:
            raise ForumError(f"{self.table.name} has no column {column!r}, which `{setting}` names")
        return [column] if column else []

    @property
    def meaning(self) -> str:
        """All that decides which post, and which status, a row's cells give."""
        markup = getattr(self.to_text, "__name__", None)
        return repr((self.text, markup, self.fields, self._thread, self.status_columns, self._statuses))

    @property
    def wording_columns(self) -> list[str]:
        """Those of the title and the name."""
        return [*self.fields.get("title", ()), *self.fields.get("name", ())]

    @property
    def status_columns(self) -> list[str]:
        """Those that `statuses` needs."""
        return [*self._status_columns, *(self.fields["board"] if self._private_boards else ())]

    @property
    def columns(self) -> list[str]:
        """Those that `statuses` and `field_values` need."""
        return [*self.status_columns, *self._thread, *(name for names in self.fields.values() for name in names)]

    def warnings(self) -> list[str]:
        """What cannot be told from the tables that we may read."""
        return []

    def statuses(self, rows: Sequence[Cells]) -> list[Status | None]:
        """None for a value that the settings do not explain."""
        found: list[Status | None] = [Status.VISIBLE] * len(rows)
        if self._status_columns:
            column, other = self._status_columns[0], self._statuses.get(ANY_OTHER)
            found = [self._statuses.get(row[column], other) for row in rows]
            if not self._is_mapped:
                found = [
                    Status.PRIVATE if hidden else one for one, hidden in zip(found, self._private(rows), strict=True)
                ]
        for column in self.fields["board"] if self._private_boards else ():
            for position, row in enumerate(rows):
                if row[column] in self._private_boards:
                    found[position] = Status.PRIVATE
        return found

    def _private(self, rows: Sequence[Cells]) -> list[bool]:
        """Whether each row is private, whatever its own status says."""
        return [False] * len(rows)

    def field_values(self, keys: Sequence[str], rows: Sequence[Cells]) -> FieldValues:
        values: FieldValues = {
            field: [[self._value(field, row[name]) for row in rows] for name in names]
            for field, names in self.fields.items()
            if names
        }
        if self._thread and "title" in values:
            thread, columns = self._thread[0], self.fields["title"]
            firsts = self._first_posts(rows, columns)
            for column, titles in zip(columns, values["title"], strict=True):
                for position, (key, row) in enumerate(zip(keys, rows, strict=True)):
                    first = firsts.get(row[thread])
                    if first and first[self.key] != key and _repeats(row[column], first[column]):
                        titles[position] = None
        return values

    def _first_posts(self, rows: Sequence[Cells], columns: Sequence[str]) -> dict[str, Cells]:
        """By thread."""
        thread = self._thread[0]
        keys = self.table.lowest(self.key, thread, {row[thread] for row in rows} - {"", "0"})
        return {first[thread]: first for first in self.table.look_up([self.key, thread, *columns], self.key, keys)}

    def _value(self, field: str, cell: str) -> str | None:
        if field == "time":
            return cell + self.TIME_ZONE
        if field == "author" and cell == self.GUEST:
            return None
        shown = read_references(cell) if type(self).MARKUP and field in ("title", "name", "link") else cell
        return without_addresses(shown) if field in ("name", "author") else shown

    def _fill_names(self, values: FieldValues, ids: Sequence[str | None], names: Mapping[str, str]) -> None:
        """Give each row that has no name the one that `names` has for its id."""
        [known, *_] = values.setdefault("name", [[None] * len(ids)])
        known[:] = [name or self._value("name", names.get(id or "", "")) for name, id in zip(known, ids, strict=True)]


def _is_unpublished(post: Cells) -> bool:
    """For a row of wp_posts. An attachment inherits its status."""
    return post["post_status"] not in ("publish", "closed", "inherit") or bool(post.get("post_password"))


class WordPressComments(Layout):
    KEY, TEXT = "comment_ID", "comment_content"
    FIELDS: ClassVar = {
        "name": "comment_author",
        "author": "user_id",
        "board": "comment_post_ID",
        "time": "comment_date_gmt",
    }
    STATUS_COLUMNS = "comment_approved", "comment_type", "comment_post_ID"
    STATUSES: ClassVar = {"1": Status.VISIBLE, "0": Status.PENDING, "spam": Status.SPAM, "trash": Status.REMOVED}
    TIME_ZONE = "+00:00"
    MARKUP = html_to_text

    def _articles(self) -> ForumTable | None:
        return self.table.beside("comments", "posts", "ID", "post_status")

    def warnings(self) -> list[str]:
        return (
            [] if self._articles() else ["comments on private articles are read too: grant SELECT on its posts table"]
        )

    def _private(self, rows: Sequence[Cells]) -> list[bool]:
        ids, posts = {row.get("comment_post_ID", "") for row in rows}, self._articles()
        found = posts.look_up(["ID", "post_status", "post_password"], "ID", ids) if posts else []
        unpublished = {post["ID"] for post in found if _is_unpublished(post)}
        return [
            row.get("comment_type", "") not in PUBLIC_COMMENT_TYPES or row.get("comment_post_ID") in unpublished
            for row in rows
        ]


class BbPress(Layout):
    """Its forums, topics and replies are rows of WordPress's table of posts. A reply's parent is its topic."""

    KEY, TEXT = "ID", "post_content"
    FIELDS: ClassVar = {"title": "post_title", "author": "post_author", "time": "post_date_gmt", "link": "guid"}
    STATUS_COLUMNS = "post_status", "post_type", "post_parent", "post_password"
    STATUSES: ClassVar = {
        **dict.fromkeys(("publish", "closed"), Status.VISIBLE),
        **{"pending": Status.PENDING, "spam": Status.SPAM, "trash": Status.REMOVED},
    }
    TIME_ZONE = "+00:00"
    MARKUP = html_to_text

    def __init__(self, table: ForumTable, site: TableSite) -> None:
        super().__init__(table, site)
        self._types = ["topic", "reply"]
        if "post_type" in table.columns and not table.look_up(["post_type"], "post_type", ["forum", *self._types], 1):
            self._types = ["post", "page"]  # a blog with no forum

    def _ancestors(self, rows: Sequence[Cells]) -> list[list[Cells]]:
        """Each row's, the nearest first."""
        chains: list[list[Cells]] = [[] for _ in rows]
        parents = [row.get("post_parent", "") for row in rows]
        for _ in range(_DEEPEST_FORUM):
            posts = self.table.look_up([self.key, "post_title", *self.STATUS_COLUMNS], self.key, set(parents))
            if not (found := {post[self.key]: post for post in posts}):
                break
            for chain, parent in zip(chains, parents, strict=True):
                chain += [found[parent]] if parent in found else []
            parents = [found.get(parent, {}).get("post_parent", "") for parent in parents]
        return chains

    def _private(self, rows: Sequence[Cells]) -> list[bool]:
        return [
            row.get("post_type", self._types[0]) not in self._types
            or bool(row.get("post_password"))
            or any(map(_is_unpublished, ancestors))
            for row, ancestors in zip(rows, self._ancestors(rows), strict=True)
        ]

    def field_values(self, keys: Sequence[str], rows: Sequence[Cells]) -> FieldValues:
        values, chains = super().field_values(keys, rows), self._ancestors(rows)
        forums = [next((one[self.key] for one in chain if one.get("post_type") == "forum"), None) for chain in chains]
        values.setdefault("board", [forums])
        for titles in values.get("title", ()):
            for position, (row, chain) in enumerate(zip(rows, chains, strict=True)):
                topic = chain[0].get("post_title") if chain and row.get("post_type") == "reply" else None
                if topic and _repeats(row.get("post_title", ""), topic):
                    titles[position] = None
        if "author" in values and (users := self.table.beside("posts", "users", "ID", "display_name")):
            members = users.look_up(["ID", "display_name"], "ID", set(filter(None, values["author"][0])))
            self._fill_names(values, values["author"][0], {user["ID"]: user["display_name"] for user in members})
        if meta := self.table.beside("posts", "postmeta", "post_id", "meta_key", "meta_value"):
            guests = meta.look_up(["post_id", "meta_value"], "post_id", keys, only=("meta_key", "_bbp_anonymous_name"))
            self._fill_names(values, keys, {guest["post_id"]: guest["meta_value"] for guest in guests})
        return values


class PhpBB(Layout):
    KEY, TEXT = "post_id", "post_text"
    FIELDS: ClassVar = {
        **{"title": "post_subject", "name": "post_username", "author": "poster_id"},
        **{"board": "forum_id", "time": "post_time"},
    }
    STATUS_COLUMNS = "post_visibility", "post_id", "topic_id", "poster_id", "post_delete_user"
    STATUSES: ClassVar = {"0": Status.PENDING, "1": Status.VISIBLE, "2": Status.REMOVED, "3": Status.PENDING}
    GUEST = "1"
    MARKUP = phpbb_to_text

    def _private(self, rows: Sequence[Cells]) -> list[bool]:
        """Those that were deleted by their own writer, or along with their topic."""
        deleted = [row for row in rows if row["post_visibility"] == "2"]
        firsts = self._first_posts(deleted, ["post_visibility"]) if self._thread == ["topic_id"] else {}
        gone = {topic: first[self.key] for topic, first in firsts.items() if first["post_visibility"] == "2"}
        return [
            row["post_visibility"] == "2"
            and (
                row.get("post_delete_user", "") == row.get("poster_id")
                or gone.get(row.get("topic_id", ""), row["post_id"]) != row["post_id"]
            )
            for row in rows
        ]

    def field_values(self, keys: Sequence[str], rows: Sequence[Cells]) -> FieldValues:
        values = super().field_values(keys, rows)
        if "author" in values and (users := self.table.beside("posts", "users", "user_id", "username")):
            members = users.look_up(["user_id", "username"], "user_id", set(filter(None, values["author"][0])))
            self._fill_names(values, values["author"][0], {user["user_id"]: user["username"] for user in members})
        return values


def layout_of(table: ForumTable, site: TableSite) -> Layout:
    known = (kind for kind in (WordPressComments, BbPress, PhpBB) if {kind.KEY, kind.TEXT} <= table.columns.keys())
    return next(known, Layout)(table, site)
