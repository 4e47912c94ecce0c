"""Collecting new, edited and deleted posts from forums into the store."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

from crawler import records
from crawler.client import ROBOT_NAME
from crawler.records import Event, Problem, board_of
from crawler.run import DEFAULT_DELAY, Target, crawl
from crawler.web import Limits
from moderator.forums.renames import follow_renames
from moderator.forums.sites import BoardLabels, Site, WebSite
from moderator.forums.table import ForumError
from moderator.forums.table_site import TableSite
from moderator.post import Label, LabelSource, Post
from moderator.store import Batch, BusyError, Store
from moderator.store.database import chunks

if TYPE_CHECKING:
    from moderator.judge import Judge

T = TypeVar("T")

_BOARDS = "boards"
_DELETIONS = "deletions"
_RELABELLING = "relabelling"
# A run that finds more than both of these deleted has more likely met a broken server than a clean-up. Guesses.
_MOST_DELETED = 20
_MOST_DELETED_SHARE = 0.2
_RELABELLED_PER_TRANSACTION = 10_000  # so that other writers wait well under a second
_PATIENCE_SECONDS = 600  # how long a command waits for the server's poll; only a first reading takes longer
_SECONDS_BETWEEN_TRIES = 0.5  # the server pauses for a second between polls


@dataclass
class SiteSummary:
    site: str
    new: int = 0
    edited: int = 0
    deleted: int = 0
    relabelled: int = 0  # held posts whose board's label has changed
    archived: int = 0  # threads that have ended
    problems: list[Problem] = field(default_factory=list)
    reached: bool = False  # something there was read, new or not

    @property
    def failures(self) -> int:
        return sum(problem.failed for problem in self.problems)

    def messages(self) -> Iterator[str]:
        """What failed or was left out, and why: one line for each reason."""
        addresses: dict[tuple[str, bool], list[str]] = {}
        for address, reason, failed in self.problems:
            addresses.setdefault((reason, failed), []).append(address)
        for (reason, failed), same in addresses.items():
            places = ", ".join(same[:3]) + (f" and {len(same) - 3} more" if len(same) > 3 else "")
            yield f"{self.site}: {'failed' if failed else 'note'}: {places}: {reason}"


def collect(
    store: Store,
    sites: Sequence[Site],
    *,
    reread: bool = False,
    confirm_deletions: bool = False,
    polling: bool = False,
    report: Callable[[str], None] = lambda _: None,
) -> list[SiteSummary]:
    """Crawl the web sites and score the tables.

    A forum's failure goes in its summary; the store's is raised, as is BusyError if a crawl is on.
    A command waits for the server, which is `polling`; the server waits for nobody, as it will soon come round again.
    """
    web_sites = [site for site in sites if isinstance(site, WebSite)]
    with ExitStack() as locks:  # each table has a lock of its own
        if web_sites and not polling:
            locks.enter_context(store.db.lock("crawl", wait=False))  # turns a second command away
        if web_sites:
            _when_free(lambda: locks.enter_context(store.db.lock("poll", wait=False)), polling, report)
        writers = {site.name: _SiteWriter(store, site.name, site.labels, report) for site in web_sites}
        targets = [crawl_target(site, writers[site.name].position, writers[site.name].save) for site in web_sites]
        for writer in writers.values():
            writer.follow_config()
        crawl(targets, Limits(), reread)
        for writer in writers.values():
            writer.delete_posts(confirm_deletions)
        tables = [_collect_table(store, site, reread, polling, report) for site in sites if isinstance(site, TableSite)]
    return [*(writer.summary for writer in writers.values()), *tables]


def _when_free(job: Callable[[], T], polling: bool, report: Callable[[str], None]) -> T:
    """Run a job that raises BusyError while another process has its lock."""
    deadline = time.monotonic() + (0 if polling else _PATIENCE_SECONDS)
    while time.monotonic() < deadline:
        with suppress(BusyError):
            return job()
        report("Waiting for another reading of the sites to end")
        time.sleep(_SECONDS_BETWEEN_TRIES)
    return job()


def _collect_table(
    store: Store, site: TableSite, reread: bool, polling: bool, report: Callable[[str], None]
) -> SiteSummary:
    from moderator.forums.table_verdicts import score_table  # loads MeCab, which crawling can do without

    try:
        scored = _when_free(
            lambda: score_table(store, site, everything=reread, jobs=1 if polling else None, report=report),
            polling,
            report,
        )
    except (ForumError, BusyError) as error:
        # Where another run has the table in hand, nothing is lost.
        return SiteSummary(site.name, problems=[Problem(site.table, str(error), isinstance(error, ForumError))])
    summary = SiteSummary(site.name, new=scored.new, edited=scored.edited, reached=True)
    if failed := scored.tally.failed:
        reason = f"{failed:,} rows could not be scored; the first: {scored.tally.first_error}"
        summary.problems.append(Problem(site.table, reason))
    return summary


def crawl_target(site: WebSite, position: Callable[[str], Any], save: Callable[[Event], None]) -> Target:
    # The first word is the convention among 2ch clients; some boards refuse those without it.
    about = "; ".join(filter(None, [f"{ROBOT_NAME}/{version('moderator')}", site.contact]))
    return Target(
        url=site.address,
        user_agent=f"Monazilla/1.00 ({about})",
        saved_position=position,
        save=save,
        kind=site.kind,
        hosts=site.hosts,
        delay=DEFAULT_DELAY if site.delay is None else site.delay,
        token=site.token,
        archived_on_403=site.archived_on_403,
    )


def _load_judge() -> "Judge":
    from moderator.api import Moderator  # loads MeCab, which most crawls can do without

    return Moderator.load().judge


class _SiteWriter:
    """Saves what is found on one site, and keeps its board labels as the config has them."""

    def __init__(self, store: Store, site: str, labels: BoardLabels, report: Callable[[str], None]) -> None:
        self.summary = SiteSummary(site)
        self._store, self._site, self._labels, self._report = store, site, labels, report
        self._batch, self._judge = Batch.start(LabelSource.BOARD, site), cache(_load_judge)
        # For each board: whether it is 18+, and the label that its posts have been given.
        self._boards: dict[str, tuple[bool, str | None]] = self.position(_BOARDS) or {}
        # Deletions wait for the end of a run, when their number is known.
        self._deleted: set[str] = set(self.position(_DELETIONS) or ())

    def position(self, key: str) -> Any:
        return self._store.positions.get(self._site, key)

    def follow_config(self) -> None:
        for board, (adult, _) in list(self._boards.items()):
            self._label(board, adult)

    def save(self, event: Event) -> None:
        if isinstance(event, Problem):
            self.summary.problems.append(event)
        else:
            self._save_batch(event)

    def _save_batch(self, found: records.Changes) -> None:
        summary = self.summary
        label = None if found.board is None else self._label(found.board, found.adult)
        posts = {
            p.id: Post(p.text, p.title, p.name, p.author, p.board or found.board, p.time, p.link) for p in found.posts
        }
        positions: dict[str, Any] = {found.key: found.position}
        if found.deleted or not self._deleted.isdisjoint(posts):
            self._deleted = self._deleted.union(self._store.posts.texts(self._site, found.deleted)) - posts.keys()
            positions[_DELETIONS] = sorted(self._deleted) or None
        follow_renames(self._store, self._site, posts, self._judge)
        saved = self._store.posts.save(
            self._site,
            posts,
            labels=dict.fromkeys(posts, label),
            batch=self._batch,
            positions=positions,
        )
        if saved.edited:
            self._store.positions.note_crawled_edit()
        summary.new += saved.added
        summary.edited += saved.edited
        summary.archived += found.archived
        summary.reached |= found.board is not None
        summary.problems += [Problem(f"post {post_id}", fault) for post_id, fault in saved.refused.items()]
        self._report(f"{self._site}/{found.board or ''}: {summary.new:,} new posts")

    def delete_posts(self, confirmed: bool) -> None:
        if not self._deleted:
            return
        held = self._store.posts.count(self._site)
        numbers = [
            post.number for post in self._store.posts.by_id(self._site, self._deleted).values() if not post.deleted
        ]
        # What we hid looks deleted too, and is kept in any case.
        count = len(numbers) - sum(action.live for action in self._store.actions.latest(numbers).values())
        if confirmed or count <= max(_MOST_DELETED, _MOST_DELETED_SHARE * held):
            saved = self._store.posts.save(self._site, deleted=self._deleted, positions={_DELETIONS: None})
            self.summary.deleted = saved.deleted
        else:
            reason = (
                f"stopped, as {count:,} of the {held:,} stored posts seem to have been deleted, and all are kept. "
                "If they have been, run `moderator crawl` with --confirm-deletions; if not, with --reread"
            )
            self.summary.problems.append(Problem("deleting", reason))

    def _label(self, board: str, adult: bool) -> Label | None:
        label = self._labels.of(board, adult)
        if board in self._boards and self._boards[board][1] != label:
            self._note(board, adult, _RELABELLING)  # so that a run after a kill starts it again
            self._relabel(board, label)
        self._note(board, adult, label)
        return label

    def _relabel(self, board: str, label: Label | None) -> None:
        """Put `label` in place of the board labels that the board's posts have."""
        labels, stored = self._store.labels, self._store.posts.numbers_with_prefix(self._site, board and f"{board}/")
        posts = [number for post_id, number in stored.items() if board_of(post_id) == board]
        for some in chunks(posts, _RELABELLED_PER_TRANSACTION):
            with self._store.db.transaction():
                labels.withdraw(labels.standing(source=LabelSource.BOARD, posts=some))
                labels.give(self._batch, dict.fromkeys(some if label else (), label))
        self.summary.relabelled += len(posts)

    def _note(self, board: str, adult: bool, label: str | None) -> None:
        if tuple(self._boards.get(board, ())) != (adult, label):
            self._boards[board] = adult, label
            self._store.positions.save(self._site, {_BOARDS: self._boards})
