"""The export format: one JSON object a post, which `import` restores and `train` and `score` can read as it is."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from moderator.post import Label, LabelSource, Post
from moderator.store import Store, StoredPost
from moderator.store.actions import Action, Cause, LoggedAction
from moderator.store.records import EarlierWording, LabelEntry
from moderator.verdicts import Verdict

FORMAT_KEY = "moderator_export"
FORMAT_VERSION = 1  # a new key that may be left out needs no new version
_POSITIONS_A_LINE = 20  # keeps lines short, even for threads with long positions

Queued = Literal["requested", "drawn"]
QUEUED: tuple[Queued | None, ...] = (None, "requested", "drawn")  # by StoredPost.queued

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _optional_moment(time: float | None) -> datetime | None:
    return None if time is None else moment(time)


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

    @classmethod
    def of(cls, entry: LabelEntry) -> "ExportedEntry":
        when = moment(entry.time), entry.batch, _optional_moment(entry.withdrawn)
        return cls(*entry[:3], *when, *entry[6:9], entry.categories or None, entry.allowed or None, entry.copied)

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

    @classmethod
    def of(
        cls, post: StoredPost, history: list[LabelEntry], actions: list[LoggedAction], earlier: list[EarlierWording]
    ) -> "ExportedPost":
        line = cls(
            site=post.site,
            id=post.id,
            text=post.text,
            title=post.title,
            name=post.name,
            author=post.author,
            board=post.board,
            label=None,
            link=post.link,
            time=_optional_moment(post.time),
            revised=_optional_moment(post.revised),
            deleted=post.deleted,
            policy=post.named_policy,
            queued=QUEUED[post.queued],
            flood=post.flood,
            history=list(map(ExportedEntry.of, history)) if history else [],
            actions=list(map(ExportedAction.of, actions)) if actions else [],
            earlier=list(map(ExportedWording.of, earlier)) if earlier else [],
            moderator_export=FORMAT_VERSION,
        )
        for entry, shown in zip(history, line.history, strict=True) if post.label and not post.edited else ():
            if entry.number == post.entry and not entry.copied:
                line.label, line.label_source, line.label_author = shown.label, shown.source, shown.author
                line.label_time, line.categories, line.allowed = shown.time, shown.categories, shown.allowed
        return line

    @property
    def post(self) -> Post:
        return Post(self.text, self.title, self.name, self.author, self.board, seconds(self.time), self.link)

    def label_was_changed(self) -> bool:
        """Whether someone has corrected the label in the file, so that the history does not account for it."""
        shown = self.label, self.categories or None, self.label_source, self.label_time
        return self.label is not None and all((e.label, e.categories, e.source, e.time) != shown for e in self.history)


def exported_pages(store: Store, site: str | None = None) -> Iterator[list[ExportedPost]]:
    """Every post, as the store was at one moment."""
    with store.db.snapshot():
        forgotten = store.posts.forgotten()
        positions: dict[str, Iterator[tuple[str, Any]]] = {}
        for page in store.posts.pages(site):
            numbers = [post.number for post in page]
            labels, actions = store.labels.history(numbers), store.actions.history(numbers)
            earlier = store.edits.earlier(post.number for post in page if post.revised)
            posts = [
                ExportedPost.of(post, labels.get(n, []), actions.get(n, []), earlier.get(n, []))
                for post, n in zip(page, numbers, strict=True)
            ]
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
