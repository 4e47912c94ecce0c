"""What the WordPress plugin tells us about a comment, and what it is to do about it."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import msgspec

from crawler.markup import html_to_text, read_references
from crawler.names import without_addresses
from moderator.moderation.acting import by_verdict
from moderator.moderation.pipeline import Pipeline
from moderator.post import Label, Post
from moderator.store import Annotation, Batch, Store
from moderator.store.verdicts import post_verdicts
from moderator.verdicts import Verdicts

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
    kind: Literal["written", "edited", "approved", "unapproved", "spam", "trash"]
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
    change: Literal["hold", "release", "none"] = "none"
    for event, post, verdicts in events:
        if event.kind in _LABELS:
            # A `hold` of ours may have arrived while this approval was waiting to be sent.
            change, label = "release" if event.kind == "approved" else "none", _LABELS[event.kind]
            if label.label or any(known.label for known in store.posts.by_id(site, [id]).values()):
                scored = {id: (post, post_verdicts(verdicts)[0])}
                numbers = pipeline.keep(site, scored, verdicts.model_id, verdicts.settings_id)
                pipeline.label(batch_of(event.by), dict.fromkeys(numbers.values(), label), already_done=True)
        else:
            seen = {id: True} if event.kind == "edited" else {}
            recorded = pipeline.record(site, {id: post}, verdicts, seen_before=seen, already_done=True)
            change = "hold" if id in recorded.concealed else "release"
    return Instruction(change, _reason(store, pipeline, site, id))


def _reason(store: Store, pipeline: Pipeline, site: str, id: str) -> str:
    if (post := store.posts.by_id(site, [id]).get(id)) is None or post.judged:
        return ""
    last = store.actions.latest([post.number]).get(post.number)
    if last and last.action.conceals:
        return last.reason if last.live else f"only watching; {last.reason}"
    return "" if post.verdict == "ok" else by_verdict(post, post.verdict, pipeline.settings.actions_of(site)).reason
