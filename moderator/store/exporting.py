"""The export format: one JSON object a post, which `import` restores and `train` and `score` can read as it is."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from moderator.post import Label, LabelSource, Post
from moderator.store import Store
from moderator.store.actions import Action, Cause, LoggedAction
from moderator.store.database import Row
from moderator.store.labels import HISTORY
from moderator.store.records import LABELS, SOURCES, EarlierWording, LabelEntry, decode_categories, encode
from moderator.verdicts import Verdict

FORMAT_KEY = "moderator_export"
FORMAT_VERSION = 1  # a new key that may be left out needs no new version
_POSITIONS_A_LINE = 20  # keeps lines short, even for threads with long positions
_POSTS_PER_PAGE = 2000  # bounds the memory
_POST_COLUMNS = """number, entry, action, site, id, text, title, name, author, board, link, time, revised, deleted,
    policy, queued, flood"""

Queued = Literal["requested", "drawn"]
QUEUED: tuple[Queued | None, ...] = (None, "requested", "drawn")  # by StoredPost.queued

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def seconds(time: datetime | None) -> float | None:
    return None if time is None else time.timestamp()


class ExportedEntry(msgspec.Struct, omit_defaults=True, gc=False):
    """The fields of LabelEntry, in its order."""

    label: Label | None
    source: LabelSource
    author: _Name  # the labeller
    time: _Moment
    batch: _Name
    withdrawn: _Moment | None = None
    text: str | None = None
    title: str | None = None
    name: str | None = None
    categories: tuple[str, ...] | None = None
    allowed: tuple[str, ...] | None = None
    copied: bool = False

    def entry(self) -> LabelEntry:
        given = self.label, self.source, self.author, self.time.timestamp(), self.batch, seconds(self.withdrawn)
        wording = self.text, self.title, self.name
        return LabelEntry(*given, *wording, self.categories or (), self.allowed or (), self.copied)


class ExportedAction(msgspec.Struct, gc=False):
    action: Action
    cause: Cause
    reason: str
    categories: tuple[str, ...]
    moderator: _Name | None
    live: bool
    pending: bool
    time: _Moment
    event: Annotated[str, msgspec.Meta(pattern="^[0-9A-Za-z_]{1,64}$")]
    error: str | None = None

    @classmethod
    def of(cls, logged: LoggedAction) -> "ExportedAction":
        return cls(*logged[3:10], moment(logged.time), logged.event, logged.error)

    def logged(self, post: int, site: str, id: str) -> LoggedAction:
        what = self.action, self.cause, self.reason, self.categories, self.moderator, self.live, self.pending
        return LoggedAction(post, site, id, *what, self.time.timestamp(), self.event, error=self.error)


class ExportedWording(msgspec.Struct, gc=False):
    text: str
    title: str | None
    name: str | None
    replaced: _Moment
    verdict: Verdict | None
    categories: dict[str, float]

    @classmethod
    def of(cls, earlier: EarlierWording) -> "ExportedWording":
        return cls(*earlier[:3], moment(earlier.replaced), *earlier[4:])

    def wording(self) -> EarlierWording:
        return EarlierWording(
            self.text, self.title, self.name, self.replaced.timestamp(), self.verdict, self.categories
        )


class ExportedPost(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    site: _Name
    id: str
    text: str
    title: str | None = None
    name: str | None = None
    author: str | None = None
    board: str | None = None
    # These six repeat the entry of `history` that is in force, unless that was given for an earlier wording,
    # or was copied from another post of a flood.
    label: Label | None
    label_source: LabelSource | None = None
    label_author: str | None = None
    label_time: _Moment | None = None
    categories: tuple[str, ...] | None = None
    allowed: tuple[str, ...] | None = None
    link: str | None = None
    time: _Moment | None = None
    revised: _Moment | None = None
    deleted: bool = False
    policy: str | None = None
    queued: Queued | None = None
    flood: Annotated[int, msgspec.Meta(gt=0, le=2**53)] | None = None
    history: list[ExportedEntry] = []
    actions: list[ExportedAction] = []
    earlier: list[ExportedWording] = []
    # The store's forgotten posts ride on the first line, so that every line is a post.
    forgotten: list[Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]] = []
    # So do the crawler's positions, a few to a line. They hold which post is which in a renumbered thread.
    positions: dict[str, Any] = {}
    moderator_export: int

    @property
    def post(self) -> Post:
        return Post(self.text, self.title, self.name, self.author, self.board, seconds(self.time), self.link)

    def label_was_changed(self) -> bool:
        """Whether someone has corrected the label in the file, so that the history does not account for it."""
        shown = self.label, self.categories or None, self.label_source, self.label_time
        return self.label is not None and all((e.label, e.categories, e.source, e.time) != shown for e in self.history)


def _pages(store: Store, site: str | None) -> Iterator[list[ExportedPost]]:
    """Lines are made straight from rows, as going through StoredPost and LabelEntry would double the time."""
    of_site, values = ("", []) if site is None else ("site = ? AND ", [encode(site)])
    sql = (
        f"SELECT {_POST_COLUMNS} FROM moderator_posts WHERE {of_site}number > ? ORDER BY number LIMIT {_POSTS_PER_PAGE}"
    )
    last = 0
    while rows := store.db.query(sql, [*values, last]):
        lines = {row[0]: _line(row) for row in rows}
        _add_labels(store, lines, in_force={row[1] for row in rows})
        for post, actions in store.actions.history(row[0] for row in rows if row[2]).items():
            lines[post].actions = list(map(ExportedAction.of, actions))
        for post, earlier in store.edits.earlier(post for post, line in lines.items() if line.revised).items():
            lines[post].earlier = list(map(ExportedWording.of, earlier))
        yield list(lines.values())
        last = rows[-1][0]


def _line(row: Row) -> ExportedPost:
    """From a row of _POST_COLUMNS."""
    _, _, _, site, id, text, title, name, author, board, link, time, revised, deleted, policy, queued, flood = row
    return ExportedPost(
        site=site.decode(),
        id=id.decode(),
        text=text.decode(),
        title=title.decode() if title else None,
        name=name.decode() if name else None,
        author=author.decode() if author else None,
        board=board.decode() if board else None,
        label=None,
        link=link.decode() if link else None,
        time=None if time is None else moment(time),
        revised=None if revised is None else moment(revised),
        deleted=deleted == 1,
        policy=policy.decode() if policy else None,
        queued=QUEUED[queued],
        flood=flood,
        moderator_export=FORMAT_VERSION,
    )


def _add_labels(store: Store, lines: Mapping[int, ExportedPost], in_force: Collection[int]) -> None:
    for row in store.db.among(HISTORY, lines):
        post, number, code, source, by, time, batch, withdrawn, text, title, name, named, allowed, follows = row
        entry = ExportedEntry(
            None if code is None else LABELS[code],
            SOURCES[source],
            by.decode(),
            moment(time),
            batch.decode(),
            None if withdrawn is None else moment(withdrawn),
            None if text is None else text.decode(),
            title.decode() if title else None,
            name.decode() if name else None,
            decode_categories(named) if named else None,
            decode_categories(allowed) if allowed else None,
            follows is not None,
        )
        line = lines[post]
        line.history.append(entry)
        if number in in_force and text is None and follows is None:
            line.label, line.label_source, line.label_author = entry.label, entry.source, entry.author
            line.label_time, line.categories, line.allowed = entry.time, entry.categories, entry.allowed


def exported_pages(store: Store, site: str | None = None) -> Iterator[list[ExportedPost]]:
    """Every post, as the store was at one moment."""
    with store.db.snapshot():
        forgotten = store.posts.forgotten()
        positions: dict[str, Iterator[tuple[str, Any]]] = {}
        for posts in _pages(store, site):
            posts[0].forgotten, forgotten = forgotten, []
            for post in posts:
                if post.site not in positions:
                    positions[post.site] = iter(sorted(store.positions.all(post.site).items()))
                post.positions = dict(islice(positions[post.site], _POSITIONS_A_LINE))
            yield posts


def merge_exported(store: Store, site: str, lines: Mapping[int, ExportedPost]) -> set[int]:
    """Give saved posts, by number, the rest of their lines, inside a transaction. Returns those that gained labels."""
    relabelled = store.labels.merge({post: [entry.entry() for entry in line.history] for post, line in lines.items()})
    known = {action.event for history in store.actions.history(lines).values() for action in history}
    actions = [action.logged(post, site, line.id) for post, line in lines.items() for action in line.actions]
    store.actions.add(sorted((action for action in actions if action.event not in known), key=lambda a: a.time))
    store.edits.merge(
        {
            post: (line.revised.timestamp(), [e.wording() for e in line.earlier])
            for post, line in lines.items()
            if line.revised
        }
    )
    for code, why in list(enumerate(QUEUED))[1:]:
        store.verdicts.mark_queued([post for post, line in lines.items() if line.queued == why], code)
    for policy in {line.policy for line in lines.values()} - {None}:
        store.verdicts.name_policy([post for post, line in lines.items() if line.policy == policy], policy)
    store.floods.add(site, {line.id: line.flood for line in lines.values() if line.flood})
    store.posts.mark_deleted([post for post, line in lines.items() if line.deleted])
    return relabelled
