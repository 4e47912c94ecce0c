"""The one way by which verdicts and people's decisions reach the store.

Each call is one transaction, which also saves what follows from it: the action on the forum, the alerts, and the
`decision` in tables of verdicts. Nothing is sent from here, so a kill at any moment loses nothing.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from moderator.categories import URGENT
from moderator.config import Config
from moderator.moderation.acting import (
    Actor,
    Step,
    by_ruling,
    decision,
    has_ruling,
    overruling,
    still_holds,
)
from moderator.moderation.flood_decisions import apply_floods, spread_label
from moderator.moderation.floods import FLOOD_POSTS, Arrival, Found, find_floods, is_recent
from moderator.moderation.new_terms import holding_new_terms
from moderator.moderation.settings import ModerationSettings
from moderator.policy import allowed_categories
from moderator.post import Label, Post
from moderator.store import Annotation, Batch, Store, StoredPost
from moderator.store.actions import Action, Cause, LoggedAction
from moderator.store.alerts import Alert, AlertKind
from moderator.store.database import chunks
from moderator.store.records import DRAWN, NOT_QUEUED, REQUESTED, now, storage_fault
from moderator.store.verdicts import PostVerdict, post_verdicts
from moderator.verdicts import OK, VERDICTS, Verdicts

if TYPE_CHECKING:
    from moderator.judge import Judge

SAMPLED_SHARE = 0.01  # 200 posts a day to look at, on a forum of 20,000
# A new model or new settings act only on posts as recent as this, so that they never sweep through an archive.
_RECENT_SECONDS = 86400
_POSTS_PER_TRANSACTION = 2000  # so that other writers wait well under a second
_FLOOD_QUIET_SECONDS = 3600  # between alerts about one urgent category in one flood


def is_sampled(site: str, id: str) -> bool:
    """Whether a post is drawn for the random sample. The answer is the same in every run."""
    return zlib.crc32(f"{id}\0{site}".encode(errors="replace")) < SAMPLED_SHARE * 2**32


class Recorded(NamedTuple):
    numbers: dict[str, int]  # by id, of the posts that the store now holds
    added: int  # how many of them are new to it
    concealed: dict[str, Action]  # by id: HIDE or HOLD, for the posts that are to be out of sight on the forum
    refused: dict[str, str]  # by id, why the store cannot hold a post
    floods: dict[str, int]  # by id, the flood of each post that is in one
    raised: set[str]  # the ids of those among them that are `review` for that reason alone


class Pipeline:
    def __init__(self, store: Store, settings: ModerationSettings | None = None) -> None:
        """The settings are by default those now in config.toml."""
        self._store = store
        self.settings = settings or ModerationSettings.of(Config.load())

    def record(
        self,
        site: str,
        posts: Mapping[str, Post],
        verdicts: Verdicts,
        *,
        queue: bool = False,
        policy: str | Sequence[str | None] | None = None,
        seen_before: Mapping[str, bool] | None = None,
        unread: Collection[str] = (),
        already_done: bool = False,
        archive: bool = False,
    ) -> Recorded:
        """Take in a forum's posts, by id, with their verdicts in the same order.

        All are counted; kept are the flagged ones, the random sample, near-copies of recent posts, and those stored
        before. With `queue`, all are kept and offered for review.
        `policy` is the one that was named for all the posts, or for each, if any was.
        `seen_before` has the ids that were scored earlier, kept or not, each with whether it has been edited since.
        The ids in `unread` are left out: they have no text, or the forum has dealt with them.
        `already_done` says that the caller itself passes `concealed` on to the forum, so nothing is to be sent.
        `archive` says that the posts may have been written at any time, as at the first reading of a table.
        """
        store, seen_before = self._store, seen_before or {}
        given = dict(zip(posts, self._post_verdicts(list(posts.values()), verdicts), strict=True))
        named = dict(
            zip(posts, [policy] * len(posts) if policy is None or isinstance(policy, str) else policy, strict=True)
        )
        refused = {id: fault for id, post in posts.items() if (fault := storage_fault(id, post))}
        refused |= dict.fromkeys(unread, "it could not be read")
        with store.db.transaction():
            stored = store.posts.texts(site, posts)
            time = now()
            arrivals = [
                Arrival(id, post, post.time or time, given[id].verdict != OK)
                for id, post in posts.items()
                if (not archive or is_recent(post.time, time))
                and id not in refused
                and stored.get(id) != post.text
                and seen_before.get(id, True)
            ]
            found = self._find_floods(site, arrivals)
            wanted = stored.keys() | found.copies.keys() | found.members.keys()
            kept = {
                id: post
                for id, post in posts.items()
                if id not in refused and (queue or given[id].verdict != OK or id in wanted or is_sampled(site, id))
            }
            saved = store.posts.save(site, kept)
            numbers = saved.numbers
            store.verdicts.count_traffic(
                (site, post.board, given[id])
                for id, post in posts.items()
                if id not in kept and id not in seen_before and id not in refused
            )
            if queue:
                store.verdicts.mark_queued(numbers.values(), REQUESTED)
            joined = store.floods.add(site, found.members)
            before = store.posts.get_many(numbers.values())
            self._name_policies({post: named[id] for id, post in numbers.items()}, before)
            last = self._save(
                verdicts,
                [(before[number], given[id]) for id, number in numbers.items()],
                {numbers[id]: edited for id, edited in seen_before.items() if id in numbers},
                already_done,
                {numbers[id]: flood for id, flood in found.copies.items() if id in numbers},
            )
            self._follow_floods(site, found, [number for number in joined if number not in before])
            floods = {id: flood for id, number in numbers.items() if (flood := before[number].flood)}
            members = store.posts.get_many(numbers[id] for id in floods if given[id].verdict == OK)
        raised = {post.id for post in members.values() if post.verdict == "review"}
        concealed = {action.id: action.action for action in last.values() if action.live and action.action.conceals}
        return Recorded(numbers, saved.added, concealed, refused, floods, raised)

    def keep(
        self, site: str, posts: Mapping[str, tuple[Post, PostVerdict]], model_id: str, settings_id: str
    ) -> dict[str, int]:
        """Store posts with their verdicts so that they can be labelled, without counting or acting on them.

        Returns the numbers of those that the store now holds, by id.
        """
        store = self._store
        with store.db.transaction():
            numbers = store.posts.save(site, {id: post for id, (post, _) in posts.items()}).numbers
            stored = store.posts.get_many(numbers.values())
            store.verdicts.save(model_id, settings_id, [(stored[n], posts[id][1]) for id, n in numbers.items()])
            self._finish(
                Actor(store, self.settings), store.posts.get_many(stored).values(), store.actions.latest(stored)
            )
        return numbers

    def score_stored(
        self,
        judge: "Judge",
        *,
        site: str | None = None,
        everything: bool = False,
        policy: str | None = None,
        report: Callable[[str], None] = lambda _: None,
    ) -> Counter[str]:
        """Score the posts that have no verdict from this model and these settings, or `everything`.

        A `policy` is applied to them all, and stays theirs. Returns the number by verdict, or `error`.
        """
        store, totals = self._store, Counter[str]()
        stale_for = None if everything or policy is not None else (judge.model_id, judge.settings_id)
        for page in store.posts.pages(site, stale_for):
            names = {p.number: policy or judge.settings.policy_name(p.site, p.board, p.named_policy) for p in page}
            posts = [post.post for post in page]
            verdicts = judge.decide(posts, policy=list(names.values()))
            self._score_earlier_wordings(judge, {post.number: names[post.number] for post in page if post.revised})
            given = self._post_verdicts(posts, verdicts)
            with store.db.transaction():
                present = store.posts.refreshed(page)
                if policy is not None:
                    self._name_policies(dict.fromkeys(present, policy), present)
                # A post that was edited or removed meanwhile is passed over.
                unchanged = [
                    (present[post.number], verdict)
                    for post, verdict in zip(page, given, strict=True)
                    if post.number in present
                    and (present[post.number] is post or present[post.number].post == post.post)
                ]
                self._save_stored(verdicts, unchanged)
            totals.update("error" if n in verdicts.errors else VERDICTS[v.verdict] for n, v in enumerate(given))
            report(f"Scored {totals.total():,} stored posts")
        return totals

    def _save_stored(self, verdicts: Verdicts, scored: list[tuple[StoredPost, PostVerdict]]) -> None:
        """As `_save`, for posts that a crawl or an import has stored."""
        arrivals, time = defaultdict(list), now()
        for post, given in scored:
            if post.verdict is None and post.time and is_recent(post.time, time) and not (post.flood or post.judged):
                arrivals[post.site].append(Arrival(post.id, post.post, post.time, given.verdict != OK))
        found = {site: self._find_floods(site, some) for site, some in arrivals.items()}
        joined = {site: self._store.floods.add(site, found[site].members) for site in found}
        members = self._store.posts.get_many(number for numbers in joined.values() for number in numbers)
        copies = {
            p.number: found[p.site].copies[p.id] for p, _ in scored if p.site in found and p.id in found[p.site].copies
        }
        self._save(verdicts, [(members.pop(p.number, p), given) for p, given in scored], {}, copies=copies)
        for site, numbers in joined.items():
            self._follow_floods(site, found[site], [number for number in numbers if number in members])

    def _find_floods(self, site: str, arrivals: Sequence[Arrival]) -> Found:
        return find_floods(self._store, site, arrivals) if self.settings.floods.enabled else Found()

    def _follow_floods(self, site: str, found: Found, earlier: Collection[int]) -> None:
        """Alert about new floods, and send to review the posts of `earlier` batches that have just joined one."""
        store = self._store
        if earlier:
            were_ok = [number for number, post in store.posts.get_many(earlier).items() if post.verdict == "ok"]
            store.verdicts.raise_to_review(were_ok)
            actor, last = Actor(store, self.settings), store.actions.latest(were_ok)
            posts = store.posts.get_many(were_ok).values()
            for post in posts:
                if not overruling(post, last.get(post.number)):
                    actor.follow_verdict(post, last.get(post.number))
            store.verdicts.defer([post.number for post in posts if has_ruling(post)])
            self._finish(actor, posts, last)
        for member, original in found.started:
            message = f"{FLOOD_POSTS} or more near-copies wait for review, and can be judged at once. "
            if original not in found.members:
                message += f"The earliest, post {original[:80]}, is left out, as the others may be copying it. "
            number = store.posts.numbers(site, [member]).get(member)
            self.alert([Alert(AlertKind.FLOOD, f"{message}One of them", site, post=number)])

    def _score_earlier_wordings(self, judge: "Judge", policies: Mapping[int, str]) -> None:
        """Those that an edit replaced before they were scored. `policies` gives each edited post's."""
        if earlier := self._store.edits.unscored(policies):
            numbers, posts, wordings = zip(*earlier, strict=True)
            verdicts = post_verdicts(judge.decide(wordings, policy=[policies[post] for post in posts]))
            with self._store.db.transaction():
                self._store.edits.save_verdicts(dict(zip(numbers, verdicts, strict=True)))

    def label(
        self,
        batch: Batch,
        labels: Mapping[int, Label | Annotation | None],
        *,
        policy: str | None = None,
        already_done: bool = False,
    ) -> dict[int, int]:
        """Give a person's labels, by post number, and hide or restore the posts. Returns each new entry by post.

        `policy` is the one that they were judged under, if not each post's own.
        `already_done` says that the labels tell of what was done on the forum itself, so nothing is to be sent.
        """
        store = self._store
        with store.db.transaction():
            posts, last = store.posts.get_many(labels), store.actions.latest(labels)
            given = {
                number: replace(
                    Annotation.of(labels[number]), allowed=self.allowed(p.site, p.board, policy or p.named_policy)
                )
                for number, p in posts.items()
            }
            # After a restore, the same label as before is a new decision.
            undone = {number for number, post in posts.items() if still_holds(last.get(number), Cause.UNDO, post)}
            entries = store.labels.give(batch, given, even_if_same=undone)
            store.labels.note_verdicts(entries.values())
            self.follow_labels(posts, already_done)
        return entries

    def label_flood(
        self, batch: Batch, number: int, label: Label | Annotation, *, policy: str | None = None
    ) -> dict[int, int]:
        """Label a post and the rest of its flood, less the posts that were judged one by one. Returns entries by post.

        Only this post's label teaches. If it is `harmful`, later copies get it too. Withdrawing it undoes them all.
        """
        store = self._store
        with store.db.transaction():
            self.label(batch, {number: label}, policy=policy)
            judged = store.posts.get(number)
            if judged is None or judged.entry is None:
                return {}
            others = spread_label(store, judged)
            self.follow_labels(others)
        return {number: judged.entry} | others

    def withdraw(self, entries: Iterable[int]) -> set[int]:
        """Withdraw labels, and what they did on the forum. Returns their posts."""
        touched: set[int] = set()
        for some in chunks(list(entries), _POSTS_PER_TRANSACTION):
            with self._store.db.transaction():
                posts = self._store.labels.withdraw([*some, *self._store.labels.copies(some)])
                self.follow_labels(posts)
            touched |= posts
        return touched

    def restore(self, numbers: Iterable[int], moderator: str) -> list[LoggedAction]:
        """Bring back those of the posts that are hidden or held. The model leaves them alone until they are edited."""
        store, restored = self._store, []
        for some in chunks(list(numbers), _POSTS_PER_TRANSACTION):
            with store.db.transaction():
                actor, last = Actor(store, self.settings), store.actions.latest(some)
                posts = store.posts.get_many(last)
                for post in posts.values():
                    actor.take(post, last[post.number], Step(Action.RESTORE, Cause.UNDO, "restored", (), moderator))
                self._finish(actor, posts.values(), last)
            restored += actor.actions
        return restored

    def hidden_between(self, since: float | None, until: float | None, site: str | None = None) -> list[int]:
        """The posts that were hidden or held automatically in that span and still are, less any confirmed harmful."""
        logged = self._store.actions.log(site=site, since=since, until=until)
        automatic = {a.number: a.post for a in logged if a.action.conceals and a.cause in (Cause.MODEL, Cause.BREAKER)}
        standing = [
            a.post for a in self._store.actions.latest(set(automatic.values())).values() if a.number in automatic
        ]
        return sorted(number for number, post in self._store.posts.get_many(standing).items() if not has_ruling(post))

    def allowed(self, site: str, board: str | None, named_policy: str | None = None) -> tuple[str, ...]:
        """The categories that a post's policy allows, of which its label says nothing."""
        scoring = self.settings.scoring
        return allowed_categories(scoring, scoring.policy_name(site, board, named_policy))

    def follow_labels(self, numbers: Collection[int], already_done: bool = False) -> None:
        """Act on posts whose labels have just changed, inside that transaction."""
        actor, last = Actor(self._store, self.settings, already_done), self._store.actions.latest(numbers)
        posts = self._store.posts.get_many(numbers).values()
        deferred = self._store.verdicts.take_deferred([post.number for post in posts if not has_ruling(post)])
        for post in posts:
            action = last.get(post.number)
            if still_holds(action, Cause.UNDO, post):
                continue
            if has_ruling(post):
                if step := by_ruling(post):
                    actor.take(post, action, step)
            elif post.number in deferred or (action and action.cause == Cause.LABEL):  # a label no longer counts
                actor.follow_verdict(post, action)
        self._finish(actor, posts, last)

    def _save(
        self,
        verdicts: Verdicts,
        scored: list[tuple[StoredPost, PostVerdict]],
        seen_before: Mapping[int, bool],
        already_done: bool = False,
        copies: Mapping[int, int] | None = None,
    ) -> dict[int, LoggedAction]:
        """Give stored posts their verdicts, inside the transaction that read them. Returns their last actions.

        `copies` has, for the posts that repeat a recent one, the flood that they would be part of.
        """
        store, copies = self._store, copies or {}
        first = {p.number for p, _ in scored if p.verdict is None and not p.revised and p.number not in seen_before}
        scored = apply_floods(store, scored)
        store.verdicts.count_traffic((post.site, post.board, given) for post, given in scored if post.number in first)
        # What a person labelled or the forum queued was chosen, not met by chance.
        drawn = {
            post.number: given.verdict
            for post, given in scored
            if post.number in first
            and post.queued == NOT_QUEUED
            and is_sampled(post.site, post.id)
            and (post.copied or not post.judged)
        }
        store.verdicts.mark_drawn(drawn)
        scored = [(post._replace(queued=DRAWN) if post.number in drawn else post, given) for post, given in scored]
        store.verdicts.save(verdicts.model_id, verdicts.settings_id, scored)
        # An edit back to a wording that a person judged brings their decision back with it.
        decided = [p.number for p, _ in scored if p.verdict is None and (p.copied or (p.revised and p.judged))]
        self.follow_labels(decided, already_done)

        actor, last = Actor(store, self.settings, already_done), store.actions.latest(p.number for p, _ in scored)
        alerts, flood_alerts, followed, deferred = [], {}, [], []
        for before, given in scored:
            action = last.get(before.number)
            if given.verdict == OK and action is None and before.label != Label.HARMFUL:
                continue
            post = before._replace(verdict=VERDICTS[given.verdict], score=given.score, categories=given.categories)
            followed.append(post)
            # A post from an export has no verdict, but may have been acted on already.
            is_acted_on = action is not None and action.time >= (post.revised or 0)
            is_new_wording = before.verdict is None and not is_acted_on and seen_before.get(post.number, True)
            # A post that is only now flagged, and so stored, has to show its age by its own time.
            written = post.revised or post.time or (None if before.verdict is None else post.arrived) or 0
            if not is_new_wording and (post.verdict == before.verdict or now() - written >= _RECENT_SECONDS):
                continue
            if has_ruling(post):
                deferred.append(post.number)
            elif not still_holds(action, Cause.UNDO, post):
                actor.follow_verdict(post, action)
                if urgent := [name for name in post.categories if name in URGENT and name not in before.categories]:
                    # Copies have a group of their own, so that a raid delays no other alert.
                    flood = post.flood or copies.get(post.number)
                    subject = urgent[0] if flood is None else f"{urgent[0]} {flood}"
                    alert = Alert(AlertKind.URGENT, ", ".join(urgent), post.site, subject, post.number)
                    if post.flood:
                        flood_alerts[alert.group] = alert
                    else:
                        alerts.append(alert)
        store.verdicts.defer(deferred)
        self._finish(actor, followed, last)
        self.alert(alerts)
        self.alert(list(flood_alerts.values()), _FLOOD_QUIET_SECONDS)
        return last

    def _finish(self, actor: Actor, posts: Iterable[StoredPost], last: dict[int, LoggedAction]) -> None:
        """Save what `actor` has decided, and bring `last` up to date."""
        self._store.actions.add(actor.actions)
        last |= {action.post: action for action in actor.actions}
        self._store.decisions.save({(post.site, post.id): decision(post, last.get(post.number)) for post in posts})
        for site, breaker in actor.breakers.items():
            if breaker.tripped and self.settings.actions_of(site).enabled:
                message = "Too many of the last hour's posts are harmful, so they go to review instead of being hidden."
                self.alert([Alert(AlertKind.BREAKER, message, site)], quiet_seconds=3600)

    def alert(self, alerts: Sequence[Alert], quiet_seconds: float = 0) -> None:
        """Save alerts to be sent, if there is anywhere to send them.

        For a state that lasts: leave out an alert if its group has had one in the last `quiet_seconds`.
        """
        if self.settings.alerts.urls:
            since = now() - quiet_seconds
            self._store.alerts.add(
                [a for a in alerts if not (quiet_seconds and self._store.alerts.recent(a, since)[0])]
            )

    def _name_policies(self, names: Mapping[int, str | None], posts: Mapping[int, StoredPost]) -> None:
        changed = {number: name for number, name in names.items() if name != posts[number].named_policy}
        for name in set(changed.values()):
            self._store.verdicts.name_policy([number for number in changed if changed[number] == name], name)

    def _post_verdicts(self, posts: Sequence[Post], verdicts: Verdicts) -> list[PostVerdict]:
        given = post_verdicts(verdicts)
        if with_terms := {position: posts[position] for position in verdicts.added_terms}:
            for position in holding_new_terms(self._store, self.settings.scoring.stop_words, with_terms):
                given[position] = given[position]._replace(holds_new_term=True)
        return given
