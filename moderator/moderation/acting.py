"""The rules for what is to be done on a forum. They only decide and log; forums/outbox.py sends."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from moderator.moderation.settings import ActionSettings, ModerationSettings
from moderator.post import Label, LabelSource
from moderator.store import Store, StoredPost
from moderator.store.actions import Action, Cause, LoggedAction, new_event_id
from moderator.store.records import now
from moderator.verdicts import Verdict

_BREAKER_SECONDS = 3600


class Step(NamedTuple):
    """Where a post should stand, and why. Action.RESTORE stands for "visible"."""

    action: Action
    cause: Cause
    reason: str
    categories: tuple[str, ...] = ()
    moderator: str | None = None


def _is_self_harm_alone(categories: Sequence[str]) -> bool:
    return list(categories) == ["self_harm"]


def _labelled_categories(post: StoredPost) -> tuple[str, ...]:
    return post.label_categories or tuple(post.categories)


def has_ruling(post: StoredPost) -> bool:
    """Whether a person has said that the present wording is harmful, or that it is not."""
    return post.judged and post.label != Label.UNSURE


def still_holds(last: LoggedAction | None, cause: Cause, post: StoredPost) -> bool:
    """Whether the last action had this cause, and neither an edit nor a person's ruling has come since."""
    if last is None or last.cause != cause or last.time < (post.revised or 0):
        return False
    return not (has_ruling(post) and (post.labelled_at or 0) > last.time)


def overruling(post: StoredPost, last: LoggedAction | None) -> Verdict | None:
    """What takes the place of the post's verdict, if anything does."""
    if still_holds(last, Cause.UNDO, post):
        return "ok"
    if has_ruling(post):
        is_harmful = post.label == Label.HARMFUL
        return "ok" if not is_harmful else "review" if _is_self_harm_alone(_labelled_categories(post)) else "harmful"
    is_stopped = last is not None and last.live and still_holds(last, Cause.BREAKER, post)
    return "review" if is_stopped and post.verdict == "harmful" else None


def decision(post: StoredPost, last: LoggedAction | None) -> Verdict | None:
    """For a table of verdicts, whose own column `verdict` knows nothing of floods."""
    return overruling(post, last) or ("review" if post.flood and post.verdict == "review" else None)


def by_ruling(post: StoredPost) -> Step | None:
    """None for an imported `harmful`: that tells of what the forum has dealt with already."""
    is_harmful = post.label == Label.HARMFUL
    categories = _labelled_categories(post) if is_harmful else ()
    hides = is_harmful and not _is_self_harm_alone(categories)
    if hides and post.source != LabelSource.MODERATOR:
        return None
    return Step(
        Action.HIDE if hides else Action.RESTORE, Cause.LABEL, f"labelled {post.label}", categories, post.labeller
    )


def action_for(verdict: Verdict | None, categories: Iterable[str], settings: ActionSettings) -> Action:
    if _is_self_harm_alone(tuple(categories)):
        return Action.RESTORE  # the writer needs help, not removal
    if verdict == "harmful":
        return Action.HIDE
    return Action.HOLD if verdict == "review" and settings.hold_review else Action.RESTORE


def by_verdict(post: StoredPost, verdict: Verdict | None, settings: ActionSettings) -> Step:
    action = action_for(verdict, post.categories, settings)
    scores = [f"score {post.score or 0:.2f}", *(f"{name} {score:.2f}" for name, score in post.categories.items())]
    scores += ["part of a flood"] if post.flood else []
    reason = f"{post.verdict}: {', '.join(scores)}" if post.verdict else "not scored yet"
    return Step(action, Cause.MODEL, reason, tuple(post.categories))


def _offender(number: int, flood: int | None, author: str | None) -> Hashable:
    return ("flood", flood) if flood else ("author", author) if author else number


class Breaker:
    """Stops automatic hiding on a site while too great a share of the last hour's posts is `harmful`.

    A flood counts once, and so does an author, so that a troll cannot switch hiding off.
    """

    def __init__(self, store: Store, site: str, settings: ActionSettings) -> None:
        self._actions, self._site, self._since = store.actions, site, now() - _BREAKER_SECONDS
        traffic = store.verdicts.traffic_since(site, self._since)
        self._limit = max(settings.min_hidden, settings.max_hidden_share * traffic)
        self._logged = store.actions.count(site, self._since)  # there are no more earlier offenders than this
        self._new: set[Hashable] = set()
        self.tripped = False

    @cached_property
    def _earlier(self) -> set[Hashable]:
        return {_offender(*post) for post in self._actions.automatically_hidden(self._site, self._since)}

    def allows(self, post: StoredPost) -> bool:
        self._new.add(_offender(post.number, post.flood, post.author))
        self.tripped = self._logged + len(self._new) > self._limit and len(self._earlier | self._new) > self._limit
        return not self.tripped


class Actor:
    """Turns steps into logged actions, for the length of one transaction."""

    def __init__(self, store: Store, settings: ModerationSettings, already_done: bool = False) -> None:
        """`already_done` says that the forum has these actions by another way, so they need not be sent."""
        self._store, self._settings, self._already_done = store, settings, already_done
        self.breakers: dict[str, Breaker] = {}
        self.actions: list[LoggedAction] = []

    def follow_verdict(self, post: StoredPost, last: LoggedAction | None) -> LoggedAction | None:
        """Returns the post's last action, as does `take`."""
        settings = self._settings.actions_of(post.site)
        step = by_verdict(post, post.verdict, settings)
        if step.action == Action.HIDE and not (last and last.action == Action.HIDE and last.live >= settings.enabled):
            if post.site not in self.breakers:
                self.breakers[post.site] = Breaker(self._store, post.site, settings)
            if still_holds(last, Cause.BREAKER, post):
                return last
            if not self.breakers[post.site].allows(post):
                reason = f"{step.reason}; not hidden, as too many of the last hour's posts were"
                # What is out of sight already stays so.
                holds = settings.hold_review or bool(last and last.live and last.action.conceals)
                step = Step(Action.HOLD if holds else Action.LEAVE, Cause.BREAKER, reason, step.categories)
        return self.take(post, last, step)

    def take(self, post: StoredPost, last: LoggedAction | None, step: Step) -> LoggedAction | None:
        settings = self._settings.actions_of(post.site)
        is_concealed = last is not None and last.live and last.action.conceals
        # Once actions are on, what we only would have done no longer counts.
        counts = last is not None and last.action.conceals and (last.live or not settings.enabled)
        if step.action == (last.action if last and counts else Action.RESTORE) and step.cause != Cause.BREAKER:
            if last and is_concealed and step.cause == Cause.LABEL:
                self._confirm(post, last, settings)
            return last
        if step.action != Action.RESTORE and (is_concealed > settings.enabled or post.deleted > is_concealed):
            return last  # with actions off we only restore; and what the forum has deleted needs no hiding
        live = settings.enabled or is_concealed
        # An earlier action that is still on its way would undo what the forum has done already.
        needs_sending = not self._already_done or (last is not None and last.pending)
        pending = live and settings.has_connector and step.action != Action.LEAVE and needs_sending
        self.actions.append(LoggedAction(post.number, post.site, post.id, *step, live, pending, now(), new_event_id()))
        return self.actions[-1]

    def _confirm(self, post: StoredPost, last: LoggedAction, settings: ActionSettings) -> None:
        """A moderator hides a post that the log says is hidden. The forum may have brought it back without a word."""
        is_new = not last.pending and (post.labelled_at or 0) > (last.attempted or last.time)
        if is_new and settings.enabled and settings.has_connector and not self._already_done:
            self._store.actions.send_again(last.number)
