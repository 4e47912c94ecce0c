"""The export format: one JSON object a post, which `import` restores and `train` and `score` can read as it is."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import msgspec

from moderator.post import Label, LabelSource
from moderator.store import Entry, Store, StoredPost

FORMAT_KEY, FORMAT_VERSION = "moderator_export", 1
_POSITIONS_A_LINE = 20

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _optional_moment(time: float | None) -> datetime | None:
    return None if time is None else moment(time)


class ExportedEntry(msgspec.Struct, omit_defaults=True, gc=False):
    label: Label | None
    source: LabelSource
    author: _Name
    time: _Moment
    batch: _Name
    withdrawn: _Moment | None = None
    text: str | None = None

    @classmethod
    def of(cls, entry: Entry) -> "ExportedEntry":
        label, source, author, time, batch, withdrawn, text = entry
        return cls(label, source, author, moment(time), batch, _optional_moment(withdrawn), text)

    def entry(self) -> Entry:
        withdrawn = self.withdrawn.timestamp() if self.withdrawn else None
        return Entry(self.label, self.source, self.author, self.time.timestamp(), self.batch, withdrawn, self.text)


class ExportedPost(msgspec.Struct, omit_defaults=True, kw_only=True, gc=False):
    site: _Name
    id: str
    text: str
    # These four repeat the entry of `history` that is in force.
    label: Label | None
    label_source: LabelSource | None = None
    label_author: str | None = None
    label_time: _Moment | None = None
    link: str | None = None
    time: _Moment | None = None
    deleted: bool = False
    history: list[ExportedEntry] = []
    # The store's forgotten posts ride on the first line, so that every line is a post.
    forgotten: list[Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]] = []
    # So do the crawler's positions, a few to a line. They hold which post is which in a renumbered thread.
    positions: dict[str, Any] = {}
    moderator_export: int

    @classmethod
    def of(cls, post: StoredPost, history: list[Entry]) -> "ExportedPost":
        return cls(
            site=post.site,
            id=post.id,
            text=post.text,
            label=post.label,
            label_source=post.source,
            label_author=post.author,
            label_time=_optional_moment(post.labelled_at),
            link=post.link,
            time=_optional_moment(post.time),
            deleted=post.deleted,
            history=[ExportedEntry.of(entry) for entry in history],
            moderator_export=FORMAT_VERSION,
        )

    def label_was_changed(self) -> bool:
        """Whether someone has corrected `label` in the file, so that the history does not account for it."""
        shown = self.label, self.label_source, self.label_time
        return self.label is not None and all((e.label, e.source, e.time) != shown for e in self.history)


def exported_pages(store: Store, site: str | None = None) -> Iterator[list[ExportedPost]]:
    """Every post, as the store was at one moment."""
    with store.db.snapshot():
        forgotten = store.posts.forgotten()
        positions: dict[str, Iterator[tuple[str, Any]]] = {}
        for page in store.posts.pages(site):
            histories = store.labels.history(post.number for post in page)
            posts = [ExportedPost.of(post, histories.get(post.number, [])) for post in page]
            posts[0].forgotten, forgotten = forgotten, []
            for post in posts:
                if post.site not in positions:
                    positions[post.site] = iter(sorted(store.posts.positions(post.site).items()))
                post.positions = dict(islice(positions[post.site], _POSITIONS_A_LINE))
            yield posts
