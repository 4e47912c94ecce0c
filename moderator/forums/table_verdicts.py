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
from moderator.forums.table_rows import PAGE_ROWS, TableBlock, TableReader, TableSite, id_of, open_table
from moderator.moderation.batch import BlockScorer, Tally, score_blocks
from moderator.moderation.stored import is_sampled
from moderator.parallel.workers import usable_cores
from moderator.store import Post, Store
from moderator.store.database import Row
from moderator.store.forum_table import ForumError, Key
from moderator.store.queue import outcomes
from moderator.store.verdict_table import Head, Page, VerdictTable
from moderator.verdicts import OK, VERDICTS, Verdicts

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
    replaced: list[int | str]  # the ids of those that have one already
    edited: int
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
) -> TableSummary:
    """Score the new and edited rows, or `everything`. `named` says that the user chose the site's name."""
    scorer = BlockScorer((model or current_model_path()).absolute(), _texts_and_scores)
    model_id, summary = scorer.moderator.model_id, TableSummary(Tally())
    with open_table(site) as reader:
        into = f"{site.name}_verdicts" if site.into is None else site.into
        verdicts = VerdictTable(store, into, reader.table.columns[reader.key].is_integer)
        waiting: deque[_Work] = deque()

        def blocks() -> Iterator[TableBlock]:
            for work in _changed_pages(reader, verdicts):
                waiting.append(work)
                yield reader.block(work.rows)

        with verdicts.locked():
            verdicts.start(Head(site.name, f"{reader.key} of {reader.table.origin}", reader.reading), named, everything)
            with closing(score_blocks(blocks(), scorer, jobs or usable_cores(), scheduler=scheduler)) as results:
                for (texts, scores), tally in results:
                    work = waiting.popleft()
                    with store.db.transaction():
                        summary.queued += _queue(store, reader, work.rows, texts, scores, model_id)
                        _save(verdicts, work, scores, model_id)
                    summary.new += len(work.rows) - len(work.replaced)
                    summary.edited += work.edited
                    summary.tally = summary.tally.plus(tally)
                    report(f"{site.name}: scored {summary.tally.posts:,} posts")
    return summary


def _texts_and_scores(rows: Rows, scores: Verdicts) -> tuple[list[str], Verdicts]:
    return rows.texts, scores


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
    due, replaced, edited = [], [], 0
    for row in rows:
        if found := held.get(id_of(row[0])):
            is_current, digest = found
            is_edited = digest != _text_digest(row[1])
            if is_current and not (follows_edits and is_edited):
                continue
            replaced.append(_stored_id(row[0]))
            edited += is_edited
        due.append(row)
    return _Work(due, replaced, edited, pages)


def _stored_id(key: Key) -> int | str:
    if isinstance(key, int) and key >= 2**63:
        raise ForumError(f"the id {key} is too large for a table of verdicts")
    return key if isinstance(key, int) else id_of(key)


def _page_digest(marks: list[Row]) -> str:
    return xxh3_128_hexdigest(msgspec.msgpack.encode(marks))


def _text_digest(body: bytes | None) -> int:
    return -1 if body is None else xxh3_64_intdigest(body) >> 1


def _save(verdicts: VerdictTable, work: _Work, scores: Verdicts, model_id: str) -> None:
    names = [VERDICTS[verdict] for verdict in scores.verdict.tolist()]
    numbers = zip(names, scores.score.tolist(), scores.graham.tolist(), scores.robinson.tolist(), strict=True)
    results: list[Row] = [(*result, None) for result in numbers]
    for position, message in scores.errors.items():
        results[position] = None, None, None, None, message
    rows = [
        (_stored_id(row[0]), *result, model_id, _text_digest(row[1]))
        for row, result in zip(work.rows, results, strict=True)
    ]
    verdicts.save(rows, work.replaced, work.pages)


def _queue(
    store: Store, reader: TableReader, rows: list[Row], texts: list[str], scores: Verdicts, model_id: str
) -> int:
    """Store the flagged and the sampled posts, and update those stored before. Returns the number added."""
    site, ids = reader.site.name, [id_of(row[0]) for row in rows]
    held, sampled = store.posts.texts(site, ids), {id_ for id_ in ids if is_sampled(site, id_)}
    flagged = (scores.verdict != OK).tolist()
    chosen = [
        n
        for n, id_ in enumerate(ids)
        # A person can still judge a text that the model could not; a row that could not be read has none.
        if (bool(texts[n]) if n in scores.errors else flagged[n] or id_ in held or id_ in sampled)
    ]
    saved = store.posts.save(site, [Post(ids[n], texts[n], reader.link(rows[n])) for n in chosen])
    chosen = [n for n in chosen if ids[n] in saved.numbers]
    results = outcomes(scores)
    store.queue.save_scores(
        model_id,
        [(saved.numbers[ids[n]], texts[n]) for n in chosen],
        [results[n] for n in chosen],
        [saved.numbers[id_] for id_ in sampled & saved.numbers.keys()],
    )
    return saved.added
