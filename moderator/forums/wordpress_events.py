"""What the WordPress plugin tells us about a comment, and what it is to do about it."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import msgspec

from crawler.markup import html_to_text, read_references
from crawler.names import without_addresses
from moderator.moderation.acting import by_verdict, has_ruling
from moderator.moderation.pipeline import Pipeline
from moderator.moderation.settings import ActionSettings
from moderator.post import Label, Post
from moderator.store import Annotation, Batch, Store, StoredPost
from moderator.store.actions import LoggedAction
from moderator.store.verdicts import post_verdicts
from moderator.verdicts import OK, Verdicts

_TAKEN = "wordpress:"  # in place of a site, among the positions: the ids of each site's latest events
_REMEMBERED_EVENTS = 1000  # a retry comes within minutes, and few blogs have this many comments in an hour
_LABELS = {
    "approved": Annotation(Label.HARMLESS),
    "spam": Annotation(Label.HARMFUL, ("spam",)),
    "trash": Annotation(Label.HARMFUL),
    "unapproved": Annotation(None),  # it is back among those that wait for a decision
}


class Comment(msgspec.Struct):
    content: str  # HTML
    name: str = ""
    user: int = 0  # 0 is a guest
    article: int = 0
    time: float | None = None
    link: str | None = None

    @property
    def post(self) -> Post:
        """The same as its row of wp_comments gives, so that a site may be read both ways."""
        name, author = without_addresses(read_references(self.name)), str(self.user) if self.user else None
        return Post(html_to_text(self.content), None, name, author, str(self.article), self.time, self.link)


class CommentEvent(msgspec.Struct):
    """With no admin logged in, a comment is `released` from our own hold, or `published` from anyone else's."""

    id: Annotated[str, msgspec.Meta(max_length=36)]  # the same in a retry
    kind: Literal["written", "edited", "approved", "unapproved", "spam", "trash", "released", "published"]
    comment: Comment  # as it was then
    by: Annotated[str, msgspec.Meta(max_length=60)] | None = None  # the login of whoever gave it that status


class Instruction(msgspec.Struct):
    """To `release` a comment is to undo our own `hold`. The reason is shown in the admin's list."""

    change: Literal["hold", "release", "approve", "none"]
    reason: str = ""


def take_events(
    store: Store,
    pipeline: Pipeline,
    site: str,
    id: str,
    events: Sequence[tuple[CommentEvent, Post, Verdicts]],
    batch_of: Callable[[str | None], Batch],
) -> Instruction:
    """Take in one comment's events, oldest first, inside a transaction. There are several after an outage."""
    taken: list[str] = store.positions.get(_TAKEN, site) or []
    for event, post, verdicts in events:
        if event.id in taken:  # our answer was lost
            continue
        known = store.posts.by_id(site, [id]).get(id)
        if label := _LABELS.get(event.kind):
            if label.label or (known and known.label):
                scored = {id: (post, post_verdicts(verdicts)[0])}
                numbers = pipeline.keep(site, scored, verdicts.model_id, verdicts.settings_id)
                pipeline.label(batch_of(event.by), dict.fromkeys(numbers.values(), label), already_done=True)
        else:
            seen = {} if event.kind == "written" else {id: True}
            pipeline.record(site, {id: post}, verdicts, seen_before=seen, already_done=True)
            if event.kind == "released" and known and not has_ruling(known):
                pipeline.restore([known.number], site)
    taken += [event.id for event, _, _ in events if event.id not in taken]
    store.positions.save(_TAKEN, {site: taken[-_REMEMBERED_EVENTS:]})

    latest, _, verdicts = events[-1]
    if (stored := store.posts.by_id(site, [id]).get(id)) is None:
        # If it is flagged, then it was erased with `moderator forget`, which is no reason to publish it.
        return Instruction("release" if post_verdicts(verdicts)[0].verdict == OK else "none")
    last = store.actions.latest([stored.number]).get(stored.number)
    reason = _reason(stored, last, pipeline.settings.actions_of(site))
    if latest.kind in ("unapproved", "spam", "trash"):
        return Instruction("none", reason)
    return Instruction("hold" if last and last.live and last.action.conceals else "release", reason)


def _reason(post: StoredPost, last: LoggedAction | None, settings: ActionSettings) -> str:
    if post.judged:
        return ""
    if last and last.action.conceals:
        return last.reason if last.live else f"only watching; {last.reason}"
    return "" if post.verdict == "ok" else by_verdict(post, post.verdict, settings).reason
