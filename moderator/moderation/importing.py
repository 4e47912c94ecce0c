"""Importing files into the store.

Everything is read and checked first, so that a refused import changes nothing. It is then saved in short
transactions, so that labelling goes on meanwhile; after a kill, importing again finishes the job.
"""

import json
import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from moderator.errors import ModeratorError
from moderator.files import ReadOptions, Rows, read_rows
from moderator.files.columns import parse_label
from moderator.files.rows import Record
from moderator.moderation.pipeline import Pipeline
from moderator.post import Label, LabelSource, Post
from moderator.store import Annotation, Batch, Store
from moderator.store.exporting import FORMAT_KEY, FORMAT_VERSION, ExportedPost, merge_exported
from moderator.store.records import encode, encode_categories, encode_name, storage_fault

_SECONDS_PER_TRANSACTION = 0.5  # the longest that a moderator's label should have to wait


class _Chunk(msgspec.Struct):
    """Some posts of one file and site. The dictionaries are by id."""

    site: str
    file: str
    posts: dict[str, Post] = {}
    labels: dict[str, Annotation] = {}
    # Only an export has these.
    lines: dict[str, ExportedPost] = {}
    forgotten: list[str] = []
    positions: dict[str, Any] = {}


class _EarlierRow(msgspec.Struct, gc=False):
    digest: int  # of the text
    label: Label | None


@dataclass
class Imported:
    added: int = 0
    edited: int = 0
    relabelled: int = 0
    unchanged: int = 0
    forgotten: int = 0
    failed: int = 0
    batches: list[str] = field(default_factory=list)  # those that labelled something


def import_files(
    store: Store,
    paths: Iterable[str | Path],
    options: ReadOptions,
    *,
    site: str | None = None,
    label: Label | None = None,
    labeller: str | None = None,
    allow_edits: bool = False,
    random_sample: bool = False,
    on_failure: Callable[[str], None] = lambda _: None,
    report: Callable[[str], None] = lambda _: None,
) -> Imported:
    """`site` and `labeller` default to each file's name. Rows that cannot be imported go to `on_failure`."""
    pipeline = Pipeline(store)
    reader, imported, read = _Reader(store, pipeline, site, label), Imported(), 0
    sizes: deque[int] = deque()
    with tempfile.TemporaryFile() as spool:
        for rows in read_rows(paths, options):
            for chunk in reader.chunks(rows):
                sizes.append(spool.write(msgspec.msgpack.encode(chunk)))
            for position in sorted(rows.errors):
                on_failure(rows.errors[position])
            imported.failed += len(rows.errors)
            read += len(rows)
            report(f"Read {read:,} posts")
        reader.refuse_reused_ids(allow_edits)
        del reader
        if read == imported.failed:
            raise ModeratorError("there is no post to import")
        spool.seek(0)
        batches: dict[str, Batch] = {}
        while sizes:
            report(f"Saved {imported.added + imported.unchanged:,} of {read:,} posts")
            with store.db.transaction():
                deadline = time.monotonic() + _SECONDS_PER_TRANSACTION
                while sizes and time.monotonic() < deadline:
                    chunk = msgspec.msgpack.decode(spool.read(sizes.popleft()), type=_Chunk)
                    if chunk.file not in batches:
                        batches[chunk.file] = Batch.start(
                            LabelSource.IMPORT, labeller or _short_name(chunk.file), random_sample
                        )
                    _save(store, pipeline, chunk, batches[chunk.file], imported)
    return imported


def _short_name(source: str) -> str:
    # A name of 255 bytes in CP932 is longer in UTF-8.
    return Path(source).name.removesuffix(".gz").encode()[-255:].decode(errors="ignore")


def _save(store: Store, pipeline: Pipeline, chunk: _Chunk, batch: Batch, imported: Imported) -> None:
    store.posts.add_forgotten(chunk.forgotten)
    held = store.posts.texts(chunk.site, chunk.lines)
    known = store.positions.all(chunk.site) if chunk.positions else {}  # a crawl here may have gone further
    positions = {name: value for name, value in chunk.positions.items() if name not in known}
    saved = store.posts.save(
        chunk.site, chunk.posts, labels=chunk.labels, batch=batch, positions=positions, partial=True
    )
    numbers = saved.numbers
    merged = merge_exported(store, chunk.site, {numbers[id]: line for id, line in chunk.lines.items() if id in numbers})
    relabelled = {numbers[id] for id in held} & merged
    pipeline.follow_labels(saved.changed | relabelled)
    imported.added += saved.added
    imported.edited += saved.edited
    imported.relabelled += saved.relabelled + len(relabelled)
    imported.unchanged += saved.unchanged - len(relabelled - saved.changed)
    imported.forgotten += saved.forgotten
    if saved.labelled and batch.name not in imported.batches:
        imported.batches.append(batch.name)


def _annotation(pipeline: Pipeline, label: Label, named: tuple[str, ...], site: str, board: str | None) -> Annotation:
    # In scored results that someone has marked, a harmless row still has the model's categories.
    return Annotation(label, () if label == Label.HARMLESS else named, pipeline.allowed(site, board))


class _Reader:
    """Turns rows into posts, and watches for ids that do not mean what the store takes them to mean."""

    def __init__(self, store: Store, pipeline: Pipeline, site: str | None, label: Label | None) -> None:
        self._store, self._site, self._label = store, site, label
        self._annotation = cache(partial(_annotation, pipeline))
        self._seen: dict[str, dict[str, _EarlierRow]] = defaultdict(dict)  # by site and id
        self._is_held: dict[str, bool] = {}
        self._file = ""
        self._copies: Counter[str] = Counter()  # of each text in a file without ids
        # By file and site: ids met before, and those among them with another text.
        self._known: Counter[tuple[str, str]] = Counter()
        self._edited: Counter[tuple[str, str]] = Counter()
        self._clashing: Counter[tuple[str, str]] = Counter()  # with another row of this import

    def chunks(self, rows: Rows) -> Iterator[_Chunk]:
        if rows.source != self._file:
            self._file, self._copies = rows.source, Counter()
        records = rows.records()
        chunks: dict[str, _Chunk] = {}
        if any(FORMAT_KEY in record for record in records):
            self._read_export(rows, records, chunks)
        else:
            self._read_plain(rows, records, self._chunk(chunks, _short_name(rows.source)))
        for chunk in chunks.values():
            self._compare_with_store(chunk)
            yield chunk

    def _chunk(self, chunks: dict[str, _Chunk], usual_site: str) -> _Chunk:
        site = self._site or usual_site
        if site not in chunks:
            encode_name(site, "a site")
            chunks[site] = _Chunk(site, self._file)
        return chunks[site]

    def _read_plain(self, rows: Rows, records: list[Record], chunk: _Chunk) -> None:
        labels = [self._label] * len(rows) if self._label else rows.labels(records)
        named = rows.categories(records)
        for position, (id, post, label) in enumerate(zip(rows.ids, rows.posts, labels, strict=True)):
            if position not in rows.errors:
                name = str(id) if rows.own_ids and id is not None and id != "" else self._id_from_text(post.text)
                self._accept(name, post, label, named[position], chunk, rows, position)

    def _id_from_text(self, text: str) -> str:
        """Unlike a line number, this is the same wherever the post stands, and differs between files' posts."""
        digest = xxh3_64_hexdigest(encode(text))
        self._copies[digest] += 1
        return digest if self._copies[digest] == 1 else f"{digest}-{self._copies[digest]}"

    def _read_export(self, rows: Rows, records: list[Record], chunks: dict[str, _Chunk]) -> None:
        if self._label:
            raise ModeratorError(f"{rows.source} is an export, which has its own labels: leave out --label")
        for position, record in enumerate(records):
            if position in rows.errors:
                continue
            if isinstance(version := record.get(FORMAT_KEY), int) and version > FORMAT_VERSION:
                raise ModeratorError(f"{rows.source} was exported by a newer release: upgrade moderator")
            try:
                row = msgspec.convert(record | {"label": parse_label(record.get("label"))}, ExportedPost)
                for entry in row.history:
                    encode_name(entry.author, "an author")
                    encode_name(entry.batch, "a batch")
                    encode_categories([*(entry.categories or ()), *(entry.allowed or ())])
                for action in row.actions:
                    encode_name(action.moderator or "-", "a moderator")
                    encode_categories(action.categories)
                encode_categories(row.categories or ())
            except (ValueError, ModeratorError) as error:
                rows.fail(position, str(error))
                continue
            chunk = self._chunk(chunks, row.site)
            chunk.forgotten += row.forgotten
            # The reader gives fractions as Decimal, which would be saved as strings.
            chunk.positions |= json.loads(json.dumps(row.positions, default=float))
            label = row.label if row.label_was_changed() else None
            if self._accept(row.id, row.post, label, row.categories or (), chunk, rows, position):
                chunk.lines[row.id] = row

    def _accept(
        self, id: str, post: Post, label: Label | None, named: tuple[str, ...], chunk: _Chunk, rows: Rows, position: int
    ) -> bool:
        fault, own = storage_fault(id, post), _EarlierRow(hash(post.text), label)
        if not fault and (earlier := self._seen[chunk.site].setdefault(id, own)) is not own:
            if earlier.digest != own.digest:
                self._clashing[chunk.file, chunk.site] += 1
                fault = f"the id {id[:80]!r} came earlier with another text"
            elif earlier.label and label and earlier.label != label:
                fault = f"the id {id[:80]!r} came earlier as {earlier.label}"
            else:
                earlier.label = earlier.label or label
        if fault:
            rows.fail(position, fault)
            return False
        chunk.posts[id] = post
        if label:
            chunk.labels[id] = self._annotation(label, named, chunk.site, post.board)
        return True

    def _compare_with_store(self, chunk: _Chunk) -> None:
        if chunk.site not in self._is_held:
            self._is_held[chunk.site] = self._store.posts.has_site(chunk.site)
        if self._is_held[chunk.site]:
            held = self._store.posts.texts(chunk.site, chunk.posts)
            self._known[chunk.file, chunk.site] += len(held)
            self._edited[chunk.file, chunk.site] += sum(text != chunk.posts[id].text for id, text in held.items())

    def refuse_reused_ids(self, allow_edits: bool) -> None:
        for (file, site), clashing in self._clashing.items():
            if _are_many(clashing, len(self._seen[site])):
                raise ModeratorError(
                    f"{file}: {clashing:,} ids repeat earlier ones with other text, so nothing was imported. Import"
                    " each file with its own --site NAME, or name a column that is unique with --id-column"
                )
        for (file, site), edited in self._edited.items():
            if not allow_edits and _are_many(edited, self._known[file, site]):
                raise ModeratorError(
                    f"{file}: {edited:,} of the {self._known[file, site]:,} ids that site {site!r} already has come"
                    " with other text, so nothing was imported. If these are other posts, give them a site of their"
                    " own with --site NAME; if they are edits, add --allow-edits"
                )


def _are_many(differing: int, total: int) -> bool:
    """Whether so many ids come with other text that they are more likely other posts than edits. A guess."""
    return (differing >= 2 and differing > total / 2) or (differing >= 20 and differing > total / 5)
