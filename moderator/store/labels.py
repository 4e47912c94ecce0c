"""Giving and withdrawing labels. Every one is kept; the strongest source's latest is in force."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from moderator.post import Label, LabelSource, taught_text
from moderator.store.database import Database, Row, chunks
from moderator.store.records import (
    HUMAN_SOURCES,
    LABEL_CODES,
    LABELS,
    SAMPLE_PREFIX,
    SOURCES,
    Annotation,
    Batch,
    LabelEntry,
    StandingLabel,
    StoredPost,
    decode_categories,
    decode_optional,
    encode,
    encode_categories,
    encode_name,
    now,
)
from moderator.store.schema import take_numbers

# In SQL, for a label `l` of a post `p`: the wording that it was given for.
JUDGED_TEXT = "COALESCE(l.text, p.text)"
JUDGED_TITLE = "COALESCE(CASE WHEN l.text IS NULL THEN p.title ELSE l.title END, X'')"
# Whether it teaches. A flood teaches once, even if its posts were labelled one by one, or in bulk on the forum.
TEACHES = """l.follows IS NULL AND (p.flood IS NULL OR NOT EXISTS (
    SELECT 1 FROM moderator_posts q JOIN moderator_labels m ON m.number = q.entry
    WHERE q.flood = p.flood AND q.number < p.number AND m.follows IS NULL AND m.label = l.label AND m.source = l.source
))"""

_COLUMNS = "label, source, author, time, batch, withdrawn, text, title, name, categories, allowed, follows"
HISTORY = f"SELECT post, number, {_COLUMNS} FROM moderator_labels WHERE post IN (...) ORDER BY post, number"
_TICK_SECONDS = 1e-5  # long enough to survive an export, which keeps microseconds
_WITHDRAWN_PER_TRANSACTION = 10_000  # so that other writers wait well under a second

_STRENGTHS = " ".join(f"WHEN {SOURCES.index(source)} THEN {strength}" for strength, source in enumerate(LabelSource))
_PUT_IN_FORCE = f"""UPDATE moderator_posts SET entry = (
    SELECT CASE WHEN l.label IS NOT NULL THEN l.number END FROM moderator_labels l
    WHERE l.post = moderator_posts.number AND l.withdrawn IS NULL
    ORDER BY CASE l.source {_STRENGTHS} END DESC, l.time DESC, l.number DESC LIMIT 1
) WHERE number IN (...)"""
# StoredPost.needs_no_review, in SQL.
_MARK_JUDGED = f"""UPDATE moderator_scores SET judged = EXISTS (
    SELECT 1 FROM moderator_posts p JOIN moderator_labels l ON l.number = p.entry
    WHERE p.number = moderator_scores.post AND ((l.source IN {HUMAN_SOURCES} AND l.text IS NULL)
        OR (l.source = {SOURCES.index(LabelSource.STATUS)} AND l.label = {LABEL_CODES[Label.HARMFUL]}))
) WHERE post IN (...)"""


class Labels:
    """Posts are named by their number; see `Posts.find`.

    People's labels come through `Pipeline.label` and `Pipeline.withdraw`, which act on the forum too.
    """

    def __init__(self, db: Database) -> None:
        self._db = db

    def give(
        self, batch: Batch, labels: Mapping[int, Label | Annotation | None], even_if_same: Collection[int] = ()
    ) -> dict[int, int]:
        """Label posts, and return the number of each new entry by post.

        A post that is gone gets none; nor does one that has that label from that source (or moderator) already,
        unless it is in `even_if_same`. None is a label too: it hides those of weaker sources.
        """
        db, labeller, time = self._db, encode(batch.labeller), now()
        with db.transaction():
            present = {post for (post,) in db.among("SELECT number FROM moderator_posts WHERE number IN (...)", labels)}
            rows = db.among(
                "SELECT post, time, label, categories, author, text IS NULL AND follows IS NULL, batch"
                " FROM moderator_labels"
                " WHERE source = ? AND withdrawn IS NULL AND post IN (...) ORDER BY time, number",
                labels,
                [SOURCES.index(batch.source)],
            )
            latest = {row[0]: row[1:] for row in rows}
            new = []
            for post, given in labels.items():
                annotation = Annotation.of(given)
                if post in latest:
                    then, code, categories, by, is_own, name = latest[post]
                    is_same = (code, categories) == (
                        LABEL_CODES[annotation.label],
                        encode_categories(annotation.categories),
                    )
                    is_same &= bool(is_own) and (by == labeller or batch.source != LabelSource.MODERATOR)
                    # Importing a file again, to say that it is a random sample, must be recorded.
                    is_same &= name.decode().startswith(SAMPLE_PREFIX) or not batch.name.startswith(SAMPLE_PREFIX)
                    if not is_same or post in even_if_same:
                        # The new label must be the later one, even if another machine's clock is ahead of ours.
                        new.append((post, annotation, max(time, round(then + _TICK_SECONDS, 6))))
                elif post in present:
                    new.append((post, annotation, time))
            entries = dict(zip([post for post, _, _ in new], self.record(batch, new), strict=True))
            self.put_in_force(entries)
        return entries

    def record(self, batch: Batch, labels: Sequence[tuple[int, Annotation, float]]) -> range:
        """Add (post, label, time) to the history, inside a transaction, without putting anything in force."""
        numbers = take_numbers(self._db, len(labels))
        origin = SOURCES.index(batch.source), encode(batch.labeller), encode(batch.name)
        encoded = {
            given: (LABEL_CODES[given.label], encode_categories(given.categories), encode_categories(given.allowed))
            for given in {given for _, given, _ in labels}
        }
        rows = [
            (number, post, time, *encoded[given], *origin)
            for number, (post, given, time) in zip(numbers, labels, strict=True)
        ]
        self._db.insert(
            "moderator_labels", "number, post, time, label, categories, allowed, source, author, batch", rows
        )
        return numbers

    def copy(self, judged: StoredPost, posts: Collection[int]) -> dict[int, int]:
        """Give posts the label that is in force on another post of their flood. The copies teach nothing."""
        given = next(entry for entry in self.history([judged.number])[judged.number] if entry.number == judged.entry)
        labels = dict.fromkeys(posts, Annotation(given.label, given.categories, given.allowed))
        with self._db.transaction():
            entries = self.give(Batch(given.source, given.labeller, given.batch), labels, even_if_same=labels)
            sql = "UPDATE moderator_labels SET follows = ? WHERE number IN (...)"
            self._db.among(sql, entries.values(), [judged.entry])
        return entries

    def copies(self, entries: Iterable[int]) -> list[int]:
        """The entries that `copy` made from these."""
        return [n for (n,) in self._db.among("SELECT number FROM moderator_labels WHERE follows IN (...)", entries)]

    def note_verdicts(self, entries: Iterable[int]) -> None:
        """Keep with new entries the verdict that their post has now, as a later model will have learnt from them."""
        verdict = "SELECT s.verdict FROM moderator_scores s WHERE s.post = moderator_labels.post"
        self._db.among(f"UPDATE moderator_labels SET verdict = ({verdict}) WHERE number IN (...)", entries)

    def put_in_force(self, posts: Collection[int]) -> None:
        """Work out from each post's history which label counts, inside a transaction."""
        self._db.among(_PUT_IN_FORCE, posts)
        self._db.among(_MARK_JUDGED, posts)

    def cleared(self, unlabelled: Iterable[int]) -> set[int]:
        """Those of the unlabelled posts from which a moderator took the label away."""
        sql = "SELECT post FROM moderator_labels WHERE label IS NULL AND withdrawn IS NULL AND post IN (...)"
        return {post for (post,) in self._db.among(sql, unlabelled)}

    def history(self, posts: Iterable[int]) -> dict[int, list[LabelEntry]]:
        """Each post's entries, oldest first, withdrawn ones included."""
        history = defaultdict(list)
        for row in self._db.among(HISTORY, posts):
            post, number, code, source, by, time, batch, withdrawn, text, title, name, named, allowed, follows = row
            given = None if code is None else LABELS[code], SOURCES[source], by.decode(), time, batch.decode()
            wording = None if text is None else text.decode(), decode_optional(title), decode_optional(name)
            categories = decode_categories(named), decode_categories(allowed)
            history[post].append(LabelEntry(*given, withdrawn, *wording, *categories, follows is not None, number))
        return dict(history)

    def merge(self, histories: Mapping[int, Sequence[LabelEntry]]) -> set[int]:
        """Take in histories from another store, and return the posts that gained something."""
        with self._db.transaction():
            held = self.history(histories)
            rows: list[Row] = []
            withdrawals: list[Row] = []
            for post, entries in histories.items():
                known = {entry[:5]: entry for entry in held.get(post, ())}  # the first five fields identify an entry
                for entry in entries:
                    labeller = encode_name(entry.labeller, "an author")
                    origin = SOURCES.index(entry.source), labeller, entry.time, encode(entry.batch)
                    if entry[:5] not in known:
                        parts = entry.text, entry.title, entry.name
                        wording = [None if entry.text is None else encode(part or "") for part in parts]
                        categories = map(encode_categories, (entry.categories, entry.allowed))
                        rest = *wording, *categories, 0 if entry.copied else None
                        rows.append((post, LABEL_CODES[entry.label], *origin, entry.withdrawn, *rest))
                    elif entry.withdrawn is not None and known[entry[:5]].withdrawn is None:
                        withdrawals.append((entry.withdrawn, post, *origin))
            numbered = [(number, *row) for number, row in zip(take_numbers(self._db, len(rows)), rows, strict=True)]
            self._db.insert("moderator_labels", f"number, post, {_COLUMNS}", numbered)
            self._db.run_many(
                "UPDATE moderator_labels SET withdrawn = ?"
                " WHERE post = ? AND source = ? AND author = ? AND time = ? AND batch = ?",
                withdrawals,
            )
            changed = {row[0] for row in rows} | {row[1] for row in withdrawals}
            self.put_in_force(changed)
        return changed

    def standing(
        self,
        *,
        labeller: str | None = None,
        site: str | None = None,
        since: float | None = None,
        batch: str | None = None,
        source: LabelSource | None = None,
        posts: Iterable[int] | None = None,
    ) -> dict[int, int]:
        """The entries that meet every condition given and are not withdrawn, each with its post."""
        conditions = {
            "l.author = ?": None if labeller is None else encode(labeller),
            "p.site = ?": None if site is None else encode(site),
            "l.time >= ?": since,
            "l.batch = ?": None if batch is None else encode(batch),
            "l.source = ?": None if source is None else SOURCES.index(source),
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        sql = "SELECT l.number, l.post FROM moderator_labels l JOIN moderator_posts p ON p.number = l.post WHERE "
        sql += " AND ".join(["l.withdrawn IS NULL", *given])
        if posts is None:
            return dict(self._db.query(sql, list(given.values())))
        return dict(self._db.among(f"{sql} AND l.post IN (...)", posts, list(given.values())))

    def judged_names(self) -> dict[int, str]:
        """By entry, the writer's name as it was judged, for each label in force that is not `harmless`."""
        rows = self._db.query(
            "SELECT l.number, CASE WHEN l.text IS NULL THEN p.name ELSE l.name END"
            " FROM moderator_posts p JOIN moderator_labels l ON l.number = p.entry WHERE l.label <> ?",
            [LABEL_CODES[Label.HARMLESS]],
        )
        return {entry: name.decode() for entry, name in rows if name}

    def standing_labels(self) -> list[StandingLabel]:
        """Every `harmful` and `harmless` that teaches and is not withdrawn, even if another label now hides it."""
        rows = self._db.query(
            f"SELECT {JUDGED_TEXT}, {JUDGED_TITLE}, l.label, l.source, l.author, l.batch, l.time, l.number, l.post,"
            " p.entry, l.categories, l.allowed FROM moderator_labels l JOIN moderator_posts p ON p.number = l.post"
            f" WHERE l.withdrawn IS NULL AND l.label IN (?, ?) AND {TEACHES}",
            [LABEL_CODES[Label.HARMFUL], LABEL_CODES[Label.HARMLESS]],
        )
        return [
            StandingLabel(
                taught_text(text.decode(), title.decode()),
                LABELS[label] == Label.HARMFUL,
                Batch(SOURCES[source], by.decode(), batch.decode()),
                time,
                entry,
                post,
                entry == in_force,
                decode_categories(categories),
                decode_categories(allowed),
            )
            for text, title, label, source, by, batch, time, entry, post, in_force, categories, allowed in rows
        ]

    def withdraw(self, entries: Iterable[int]) -> set[int]:
        """Withdraw entries, so that earlier or weaker labels apply again. Returns their posts."""
        db, touched = self._db, set()
        for chunk in chunks(list(entries), _WITHDRAWN_PER_TRANSACTION):
            with db.transaction():
                standing = "withdrawn IS NULL AND number IN (...)"
                posts = {post for (post,) in db.among(f"SELECT post FROM moderator_labels WHERE {standing}", chunk)}
                db.among(f"UPDATE moderator_labels SET withdrawn = ? WHERE {standing}", chunk, [now()])
                self.put_in_force(posts)
            touched |= posts
        return touched

    def batches(self) -> list[tuple[Batch, float, int]]:
        """Each batch that has labels standing, with its time and their number; latest first."""
        rows = self._db.query(
            "SELECT source, author, batch, MIN(time), COUNT(*) FROM moderator_labels WHERE withdrawn IS NULL"
            " GROUP BY source, author, batch ORDER BY MIN(time) DESC"
        )
        return [(Batch(SOURCES[source], by.decode(), name.decode()), time, n) for source, by, name, time, n in rows]
