"""Importing files into the store.

Everything is read and checked first, so that a refused import changes nothing. It is then saved in short
transactions, so that labelling goes on meanwhile; after a kill, importing again finishes the job.
"""

import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from moderator.errors import ModeratorError
from moderator.files import ReadOptions, Rows, read_rows
from moderator.files.columns import parse_label
from moderator.files.rows import Record
from moderator.post import Label, LabelSource
from moderator.store import Batch, Post, Store
from moderator.store.exporting import FORMAT_KEY, FORMAT_VERSION, ExportedEntry, ExportedPost
from moderator.store.records import encode, encode_name

_SECONDS_PER_TRANSACTION = 0.5


class _Parcel(msgspec.Struct):
    """Some posts of one file and site."""

    site: str
    file: str
    posts: list[Post] = []
    # Only an export has these.
    histories: dict[str, list[ExportedEntry]] = {}
    deleted: list[str] = []
    forgotten: list[str] = []
    positions: dict[str, Any] = {}


class _Seen(msgspec.Struct, gc=False):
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
    author: str | None = None,
    allow_edits: bool = False,
    on_failure: Callable[[str], None] = lambda _: None,
    report: Callable[[str], None] = lambda _: None,
) -> Imported:
    """`site` and `author` default to each file's name. Rows that cannot be imported go to `on_failure`."""
    reader, imported, read = _Reader(store, site, label), Imported(), 0
    sizes: deque[int] = deque()
    with tempfile.TemporaryFile() as spool:
        for rows in read_rows(paths, options):
            for parcel in reader.parcels(rows):
                sizes.append(spool.write(msgspec.msgpack.encode(parcel)))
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
                    parcel = msgspec.msgpack.decode(spool.read(sizes.popleft()), type=_Parcel)
                    if parcel.file not in batches:
                        batches[parcel.file] = Batch.start(LabelSource.IMPORT, author or _short_name(parcel.file))
                    _save(store, parcel, batches[parcel.file], imported)
    return imported


def _short_name(source: str) -> str:
    # A name of 255 bytes in CP932 is longer in UTF-8.
    return Path(source).name.removesuffix(".gz").encode()[-255:].decode(errors="ignore")


def _save(store: Store, parcel: _Parcel, batch: Batch, imported: Imported) -> None:
    store.posts.add_forgotten(parcel.forgotten)
    held = store.posts.texts(parcel.site, parcel.histories)
    known = store.posts.positions(parcel.site) if parcel.positions else {}  # a crawl here may have gone further
    positions = {name: value for name, value in parcel.positions.items() if name not in known}
    saved = store.posts.save(parcel.site, parcel.posts, positions=positions, batch=batch, corrections=True)
    numbers = saved.numbers
    histories = {numbers[id]: [e.entry() for e in old] for id, old in parcel.histories.items() if id in numbers}
    restored = store.labels.restore(histories)
    store.posts.mark_deleted([numbers[id] for id in parcel.deleted if id in numbers])
    relabelled = [post for post in parcel.posts if post.id in held and numbers[post.id] in restored]
    imported.added += saved.added
    imported.edited += saved.edited
    imported.relabelled += saved.relabelled + len(relabelled)
    imported.unchanged += saved.unchanged - sum(held[post.id] == post.text for post in relabelled)
    imported.forgotten += saved.forgotten
    if saved.labelled and batch.name not in imported.batches:
        imported.batches.append(batch.name)


class _Reader:
    """Turns rows into posts, and watches for ids that do not mean what the store takes them to mean."""

    def __init__(self, store: Store, site: str | None, label: Label | None) -> None:
        self._store, self._site, self._label = store, site, label
        self._seen: dict[str, dict[str, _Seen]] = defaultdict(dict)  # by site and id
        self._is_held: dict[str, bool] = {}
        self._file = ""
        self._copies: Counter[str] = Counter()  # of each text in a file without ids
        # By file and site: ids met before, and those among them with another text.
        self._known: Counter[tuple[str, str]] = Counter()
        self._edited: Counter[tuple[str, str]] = Counter()
        self._clashing: Counter[tuple[str, str]] = Counter()  # with another row of this import

    def parcels(self, rows: Rows) -> Iterator[_Parcel]:
        if rows.source != self._file:
            self._file, self._copies = rows.source, Counter()
        records = rows.records()
        parcels: dict[str, _Parcel] = {}
        if any(FORMAT_KEY in record for record in records):
            self._read_export(rows, records, parcels)
        else:
            self._read_plain(rows, records, self._parcel(parcels, _short_name(rows.source)))
        for parcel in parcels.values():
            self._compare_with_store(parcel)
            yield parcel

    def _parcel(self, parcels: dict[str, _Parcel], usual_site: str) -> _Parcel:
        site = self._site or usual_site
        if site not in parcels:
            encode_name(site, "a site")
            parcels[site] = _Parcel(site, self._file)
        return parcels[site]

    def _read_plain(self, rows: Rows, records: list[Record], parcel: _Parcel) -> None:
        labels = [self._label] * len(rows) if self._label else rows.labels(records)
        for position, (id, text, label) in enumerate(zip(rows.ids, rows.texts, labels, strict=True)):
            if position not in rows.errors:
                name = str(id) if rows.own_ids and id is not None and id != "" else self._id_from_text(text)
                self._accept(Post(name, text, None, None, label), parcel, rows, position)

    def _id_from_text(self, text: str) -> str:
        """Unlike a line number, this is the same wherever the post stands, and differs between files' posts."""
        digest = xxh3_64_hexdigest(encode(text))
        self._copies[digest] += 1
        return digest if self._copies[digest] == 1 else f"{digest}-{self._copies[digest]}"

    def _read_export(self, rows: Rows, records: list[Record], parcels: dict[str, _Parcel]) -> None:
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
            except (ValueError, ModeratorError) as error:
                rows.fail(position, str(error))
                continue
            parcel = self._parcel(parcels, row.site)
            parcel.forgotten += row.forgotten
            parcel.positions |= row.positions
            post = Post(row.id, row.text, row.link, row.time.timestamp() if row.time else None)
            if row.label_was_changed():
                post.label = row.label
            if self._accept(post, parcel, rows, position):
                parcel.histories[row.id] = row.history
                if row.deleted:
                    parcel.deleted.append(row.id)

    def _accept(self, post: Post, parcel: _Parcel, rows: Rows, position: int) -> bool:
        fault, own = post.fault(), _Seen(hash(post.text), post.label)
        if not fault and (earlier := self._seen[parcel.site].setdefault(post.id, own)) is not own:
            if earlier.digest != own.digest:
                self._clashing[parcel.file, parcel.site] += 1
                fault = f"the id {post.id[:80]!r} came earlier with another text"
            elif earlier.label and post.label and earlier.label != post.label:
                fault = f"the id {post.id[:80]!r} came earlier as {earlier.label}"
            else:
                earlier.label = post.label = earlier.label or post.label
        if fault:
            rows.fail(position, fault)
            return False
        parcel.posts.append(post)
        return True

    def _compare_with_store(self, parcel: _Parcel) -> None:
        if parcel.site not in self._is_held:
            self._is_held[parcel.site] = self._store.posts.has_site(parcel.site)
        if self._is_held[parcel.site]:
            held = self._store.posts.texts(parcel.site, (post.id for post in parcel.posts))
            self._known[parcel.file, parcel.site] += len(held)
            self._edited[parcel.file, parcel.site] += sum(held.get(p.id, p.text) != p.text for p in parcel.posts)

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
    return (differing >= 2 and differing > total / 2) or (differing >= 20 and differing > total / 5)
