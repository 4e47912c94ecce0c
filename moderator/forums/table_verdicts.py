"""Keeping verdicts for a forum's table, which feeds the review queue."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from moderator.config import current_model_path
from moderator.files.rows import Rows
from moderator.forums.renames import follow_renames
from moderator.forums.table import Key, id_of
from moderator.forums.table_rows import PAGE_ROWS, ForumBlock, TableReader, TableRow, open_table
from moderator.forums.table_site import Status, TableSite
from moderator.forums.table_statuses import RowChange, RowRecorder
from moderator.forums.verdict_table import Page, VerdictRow, VerdictTable, VerdictTableHead, stored_id
from moderator.moderation.batch import BlockScorer, Tally, score_blocks
from moderator.parallel.workers import usable_cores
from moderator.post import Post
from moderator.store import Store
from moderator.store.database import Row
from moderator.verdicts import VERDICTS, Verdicts

# A second edit within one tick of the updated column leaves it as it was. So a page's texts are read at every run,
# until they have been read this long after that column last changed.
SETTLING_SECONDS = 60


@dataclass
class TableSummary:
    tally: Tally
    new: int = 0  # rows scored for the first time
    edited: int = 0  # scored again because their text has changed
    queued: int = 0  # posts that the review queue gained


class _Work(NamedTuple):
    """The rows of one page that need a verdict, and the position to save with them."""

    rows: list[TableRow]
    changes: dict[str, RowChange]  # of each of those, by id
    replaced: list[Key]  # the rows whose verdicts are out of date, or that are now private
    private: list[str]  # ids
    pages: dict[Key | None, Page]


def score_table(
    store: Store,
    site: TableSite,
    named: bool = True,
    everything: bool = False,
    model: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: Callable[[str], None] = lambda _: None,
    policy: str | None = None,
) -> TableSummary:
    """Score the rows that are new or edited, or whose verdicts another model or other settings made; or `everything`.

    `named` says that the user chose the site's name.
    """
    path = (model or current_model_path()).absolute()
    scorer = BlockScorer(path, _posts_and_verdicts, policy=policy, site=site.name)
    judge, recorder, summary = scorer.judge, RowRecorder(store, site.name, policy), TableSummary(Tally())
    judge.policy(policy)  # a misspelt one must not start a new round
    with open_table(site) as reader:
        verdicts = VerdictTable(store, site.verdict_table, reader.table.columns[reader.key].is_integer)
        waiting: deque[_Work] = deque()

        def blocks() -> Iterator[ForumBlock]:
            for work in _changed_pages(reader, verdicts):
                waiting.append(work)
                yield reader.block(work.rows)

        with verdicts.locked():
            origin, made_by = f"{reader.key} of {reader.table.origin}", f"{judge.model_id} {judge.settings_id} {policy}"
            is_first_reading = not store.db.has_table(site.verdict_table)
            verdicts.start(VerdictTableHead(site.name, origin, reader.reading, made_by), named, everything)
            with closing(score_blocks(blocks(), scorer, jobs or usable_cores(), scheduler=scheduler)) as results:
                for (posts, scores), tally in results:
                    work = waiting.popleft()
                    by_id = dict(zip(work.changes, posts, strict=True))
                    # A person can still judge a text that the model could not, but an unreadable row has none.
                    unread = {id_of(work.rows[n].key) for n in scores.errors if not posts[n].text}
                    edits = {id: by_id[id] for id, change in work.changes.items() if change.is_edited}
                    follow_renames(store, site.name, edits, lambda: judge)
                    with store.db.transaction():
                        verdicts.save(_verdict_rows(work.rows, scores), work.replaced, work.pages)
                        store.posts.save(site.name, deleted=work.private)
                        summary.queued += recorder.record(by_id, scores, work.changes, unread, is_first_reading)
                    edited = [change.is_edited for change in work.changes.values()]
                    summary.new += edited.count(None)
                    summary.edited += edited.count(True)
                    summary.tally = summary.tally.plus(tally)
                    report(f"{site.name}: scored {summary.tally.posts:,} posts")
    return summary


def _posts_and_verdicts(rows: Rows, scores: Verdicts) -> tuple[list[Post], Verdicts]:
    return rows.posts, scores


def _changed_pages(reader: TableReader, verdicts: VerdictTable) -> Iterator[_Work]:
    follows_edits = reader.follows_edits
    after: Key | None = None
    page = verdicts.page(None) or Page(None)
    while True:
        end = page.end
        is_settled = page.digest and (not follows_edits or page.read_at - page.since >= SETTLING_SECONDS)
        if not (is_settled and _page_digest(reader.marks(after, end)) == page.digest):
            asked = time.time()
            rows, marks = reader.page(after, end)
            digest = _page_digest(marks)
            rest: dict[Key | None, Page] = {}
            if len(rows) == PAGE_ROWS and rows[-1].key != end:  # it may hold more: those become the next page
                rest, end = {rows[-1].key: Page.ending(end)}, rows[-1].key
            read = Page.ending(end, digest, page.since if digest == page.digest else time.time(), asked)
            yield _due(rows, verdicts, follows_edits, {after: read, **rest})
            if rest:
                after, page = end, rest[end]
                continue
        if end is None:
            return
        after, page = end, verdicts.page(end) or Page(None)


def _due(rows: list[TableRow], verdicts: VerdictTable, follows_edits: bool, pages: dict[Key | None, Page]) -> _Work:
    held, work = verdicts.last_scored([row.key for row in rows]), _Work([], {}, [], [], pages)
    for row in rows:
        id_, is_edited = id_of(row.key), None
        if last := held.get(id_):
            is_edited = last.text_digest != _text_digest(row.body)
            is_edited |= last.wording_digest not in (None, _wording_digest(row))
            if last.is_current and last.status == row.status and not (follows_edits and is_edited):
                continue
            work.replaced.append(row.key)
        if row.status == Status.PRIVATE:
            work.private.append(id_)
        else:
            work.rows.append(row)
            work.changes[id_] = RowChange(row.status, last.status if last else None, is_edited)
    return work


def _page_digest(marks: list[Row]) -> str:
    return xxh3_128_hexdigest(msgspec.msgpack.encode(marks))


def _text_digest(body: bytes | None) -> int:
    return -1 if body is None else xxh3_64_intdigest(body) >> 1


def _wording_digest(row: TableRow) -> int:
    return _text_digest(b"\0".join(row.wording)) if row.wording else 0


def _verdict_rows(rows: list[TableRow], scores: Verdicts) -> list[VerdictRow]:
    """The decision starts as the verdict; the pipeline then puts in those of people."""
    numbers = zip(scores.score.tolist(), scores.graham.tolist(), scores.robinson.tolist(), strict=True)
    made = []
    for position, (row, code, three) in enumerate(zip(rows, scores.verdict.tolist(), numbers, strict=True)):
        seen = _text_digest(row.body), _wording_digest(row), row.status and row.status.value
        start = stored_id(row.key), scores.model_id, *seen, scores.policies[position]
        if position in scores.errors:
            made.append(VerdictRow(*start, error=scores.errors[position]))
        else:
            named = ",".join(scores.categories.get(position, ()))
            made.append(VerdictRow(*start, VERDICTS[code], VERDICTS[code], *three, named))
    return made
