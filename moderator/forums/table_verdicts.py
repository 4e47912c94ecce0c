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
from moderator.forums.table import ForumError, Key
from moderator.forums.table_rows import PAGE_ROWS, TableBlock, TableReader, TableSite, id_of, open_table
from moderator.forums.verdict_table import Head, Page, VerdictRow, VerdictTable
from moderator.moderation.batch import BlockScorer, Tally, score_blocks
from moderator.moderation.pipeline import Pipeline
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

    rows: list[Row]
    replaced: dict[int | str, bool]  # the ids of those that have one already, each with whether it was edited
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
    judge, pipeline, summary = scorer.judge, Pipeline(store), TableSummary(Tally())
    judge.policy(policy)  # a misspelt one must not start a new round
    with open_table(site) as reader:
        into = f"{site.name}_verdicts" if site.into is None else site.into
        verdicts = VerdictTable(store, into, reader.table.columns[reader.key].is_integer)
        waiting: deque[_Work] = deque()

        def blocks() -> Iterator[TableBlock]:
            for work in _changed_pages(reader, verdicts):
                waiting.append(work)
                yield reader.block(work.rows)

        with verdicts.locked():
            origin, made_by = f"{reader.key} of {reader.table.origin}", f"{judge.model_id} {judge.settings_id} {policy}"
            verdicts.start(Head(site.name, origin, reader.reading, made_by), named, everything)
            with closing(score_blocks(blocks(), scorer, jobs or usable_cores(), scheduler=scheduler)) as results:
                for (posts, scores), tally in results:
                    work = waiting.popleft()
                    with store.db.transaction():
                        verdicts.save(_verdict_rows(work.rows, scores), list(work.replaced), work.pages)
                        summary.queued += _record(pipeline, reader, work, posts, scores, policy)
                    summary.new += len(work.rows) - len(work.replaced)
                    summary.edited += sum(work.replaced.values())
                    summary.tally = summary.tally.plus(tally)
                    report(f"{site.name}: scored {summary.tally.posts:,} posts")
    return summary


def _posts_and_verdicts(rows: Rows, scores: Verdicts) -> tuple[list[Post], Verdicts]:
    return rows.posts, scores


def _changed_pages(reader: TableReader, verdicts: VerdictTable) -> Iterator[_Work]:
    follows_edits = reader.site.updated_column is not None
    after: Key | None = None
    page = verdicts.page(None) or Page(None)
    while True:
        end = page.end
        is_settled = page.digest and (not follows_edits or page.read_at - page.since >= SETTLING_SECONDS)
        if not (is_settled and _page_digest(reader.marks(after, end)) == page.digest):
            asked = time.time()
            rows, marks = reader.page(after, end)
            digest, rest = _page_digest(marks), {}
            if len(rows) == PAGE_ROWS and rows[-1][0] != end:  # it may hold more: those become the next page
                rest, end = {rows[-1][0]: Page.ending(end)}, rows[-1][0]
            read = Page.ending(end, digest, page.since if digest == page.digest else time.time(), asked)
            yield _due(rows, verdicts, follows_edits, {after: read, **rest})
            if rest:
                after, page = end, rest[end]
                continue
        if end is None:
            return
        after, page = end, verdicts.page(end) or Page(None)


def _due(rows: list[Row], verdicts: VerdictTable, follows_edits: bool, pages: dict[Key | None, Page]) -> _Work:
    held = verdicts.digests([_stored_id(row[0]) for row in rows])
    due, replaced = [], {}
    for row in rows:
        if found := held.get(id_of(row[0])):
            is_current, digest = found
            is_edited = digest != _text_digest(row[1])
            if is_current and not (follows_edits and is_edited):
                continue
            replaced[_stored_id(row[0])] = is_edited
        due.append(row)
    return _Work(due, replaced, pages)


def _stored_id(key: Key) -> int | str:
    if isinstance(key, int) and key >= 2**63:
        raise ForumError(f"the id {key} is too large for a table of verdicts")
    return key if isinstance(key, int) else id_of(key)


def _page_digest(marks: list[Row]) -> str:
    return xxh3_128_hexdigest(msgspec.msgpack.encode(marks))


def _text_digest(body: bytes | None) -> int:
    return -1 if body is None else xxh3_64_intdigest(body) >> 1


def _verdict_rows(rows: list[Row], scores: Verdicts) -> list[VerdictRow]:
    """The decision starts as the verdict; the pipeline then puts in those of people."""
    numbers = zip(scores.score.tolist(), scores.graham.tolist(), scores.robinson.tolist(), strict=True)
    made = []
    for position, (row, code, three) in enumerate(zip(rows, scores.verdict.tolist(), numbers, strict=True)):
        start = _stored_id(row[0]), scores.model_id, _text_digest(row[1]), scores.policies[position]
        if position in scores.errors:
            made.append(VerdictRow(*start, error=scores.errors[position]))
        else:
            named = ",".join(scores.categories.get(position, ()))
            made.append(VerdictRow(*start, VERDICTS[code], VERDICTS[code], *three, named))
    return made


def _record(
    pipeline: Pipeline, reader: TableReader, work: _Work, posts: list[Post], scores: Verdicts, policy: str | None
) -> int:
    """Returns the number of posts that the store gained."""
    by_id = {id_of(row[0]): post for row, post in zip(work.rows, posts, strict=True)}
    for row, post in zip(work.rows, posts, strict=True) if reader.site.link else ():
        post.link = reader.link(row)
    # A person can still judge a text that the model could not, but a row that could not be read has none.
    unread = [id_of(work.rows[position][0]) for position in scores.errors if not posts[position].text]
    seen = {str(id_): edited for id_, edited in work.replaced.items()}
    return pipeline.record(reader.site.name, by_id, scores, policy=policy, seen_before=seen, unread=unread).added
