"""Taking a table's scored rows into the store, by what its status column says and how that has changed."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from moderator.forums.table_site import Status
from moderator.moderation.pipeline import Pipeline
from moderator.post import Label, LabelSource, Post
from moderator.store import Annotation, Batch, Store
from moderator.store.actions import Action, LoggedAction
from moderator.store.verdicts import post_verdicts
from moderator.verdicts import Verdicts

_LABELS = {
    Status.VISIBLE: Annotation(Label.HARMLESS),
    Status.SPAM: Annotation(Label.HARMFUL, ("spam",)),
    Status.REMOVED: Annotation(Label.HARMFUL),
}


class RowChange(NamedTuple):
    """A row now, against when it was last scored."""

    status: Status | None
    earlier: Status | None  # None if it was never seen with one
    is_edited: bool | None  # None if it is new

    @property
    def is_removed(self) -> bool:
        return self.status is not None and self.status.is_removed

    @property
    def may_have_moved(self) -> bool:
        """Its earlier status is forgotten when the site's settings change."""
        return self.is_edited is not None and self.earlier != self.status

    @property
    def has_moved(self) -> bool:
        """Between the trash and the spam folder does not count."""
        if self.status is None or self.earlier in (None, self.status):
            return False
        return not (self.is_removed and self.earlier in (Status.SPAM, Status.REMOVED))


def _is_ours(change: RowChange, history: list[LoggedAction]) -> bool:
    """A row is read some time after it changed, so any action of ours may have been the cause, not only the last."""
    done = [logged.action for logged in history if logged.live]
    return Action.RESTORE in done if change.status == Status.VISIBLE else any(action.conceals for action in done)


class RowRecorder:
    """For one run over one site's table."""

    def __init__(self, store: Store, site: str, policy: str | None) -> None:
        self._store, self._site, self._policy = store, site, policy
        self._pipeline, self._batch = Pipeline(store), Batch.start(LabelSource.STATUS, site)

    def record(
        self,
        posts: Mapping[str, Post],
        verdicts: Verdicts,
        changes: Mapping[str, RowChange],
        unread: Collection[str],
        archive: bool,
    ) -> int:
        """Call inside a transaction. `verdicts` are in the order of `posts`. Returns how many the queue gained."""
        store, site, pipeline = self._store, self._site, self._pipeline
        special = {id: c for id, c in changes.items() if (c.is_removed or c.may_have_moved) and id not in unread}
        stored = store.posts.by_id(site, special)
        histories = store.actions.history(post.number for post in stored.values())
        labels, settled, gone, brought_back, outdated = {}, set(), [], [], []
        for id, change in special.items():
            post = stored.get(id)
            history = histories.get(post.number, []) if post else []
            we_hid_it = bool(history) and history[-1].live and history[-1].action.conceals
            # If it was edited too, we cannot tell which wording was approved.
            is_judged = change.has_moved and (change.is_removed or not change.is_edited)
            if is_judged and change.status in _LABELS and not _is_ours(change, history):
                labels[id] = _LABELS[change.status]
                settled.add(id)
                brought_back += [post.number] if post and we_hid_it and not change.is_removed else []
            elif change.is_removed and not we_hid_it:
                settled.add(id)
                gone += [id] if post and post.source != LabelSource.STATUS else []
            if post and (change.has_moved or (post.label == Label.HARMFUL and not change.is_removed)):
                outdated.append(post.number)

        seen = {id: change.is_edited for id, change in changes.items() if change.is_edited is not None}
        left_out = {*unread, *settled}
        added = pipeline.record(
            site, posts, verdicts, policy=self._policy, seen_before=seen, unread=left_out, archive=archive
        ).added
        if special:
            given = dict(zip(posts, post_verdicts(verdicts), strict=True))
            kept = {id: (posts[id], given[id]) for id in settled if id in labels or id in stored}
            numbers = pipeline.keep(site, kept, verdicts.model_id, verdicts.settings_id)
            store.labels.withdraw(store.labels.standing(source=LabelSource.STATUS, posts=outdated))
            allowed = {id: pipeline.allowed(site, posts[id].board, self._policy) for id in labels if id in numbers}
            store.labels.give(self._batch, {numbers[id]: replace(labels[id], allowed=allowed[id]) for id in allowed})
            store.posts.save(site, deleted=gone)
            pipeline.restore(brought_back, site)  # so that the log and the decision agree with the forum
        return added
