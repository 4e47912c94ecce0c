"""Giving and withdrawing labels. Every one is kept; the strongest source's latest is in force."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from moderator.post import Label, LabelSource
from moderator.store.database import Database, Row, chunks
from moderator.store.records import (
    FIRST_HUMAN_SOURCE,
    LABEL_CODES,
    LABELS,
    SOURCES,
    Batch,
    Entry,
    encode,
    encode_name,
    now,
)
from moderator.store.schema import take_numbers

_COLUMNS = "label, source, author, time, batch, withdrawn, text"
_TICK = 1e-5
_WITHDRAWN_AT_ONCE = 10_000

_SETTLE = """UPDATE moderator_posts SET entry = (
    SELECT CASE WHEN l.label IS NOT NULL THEN l.number END FROM moderator_labels l
    WHERE l.post = moderator_posts.number AND l.withdrawn IS NULL
    ORDER BY l.source DESC, l.time DESC, l.number DESC LIMIT 1
) WHERE number IN (...)"""
MARK_JUDGED = f"""UPDATE moderator_scores SET judged = EXISTS (
    SELECT 1 FROM moderator_posts p JOIN moderator_labels l ON l.number = p.entry
    WHERE p.number = moderator_scores.post AND l.source >= {FIRST_HUMAN_SOURCE} AND l.text IS NULL
) WHERE post IN (...)"""
_ABANDONED = f"""SELECT number FROM moderator_posts p WHERE deleted = 1 AND NOT EXISTS (
    SELECT 1 FROM moderator_labels l
    WHERE l.number = p.entry AND l.source >= {FIRST_HUMAN_SOURCE}
) AND number IN (...)"""


def erase_posts(db: Database, posts: Collection[int]) -> None:
    for table, key in ("posts", "number"), ("labels", "post"), ("scores", "post"):
        db.among(f"DELETE FROM moderator_{table} WHERE {key} IN (...)", posts)


class Labels:
    """Posts are named by their number; see `Posts.find`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def give(self, batch: Batch, labels: Mapping[int, Label | None]) -> dict[int, int]:
        """Label posts, and return the number of each new entry by post.

        A post that is gone gets none; nor does one that has that label from that source (or moderator) already.
        None is a label too: it hides those of weaker sources.
        """
        db, source, author = self._db, SOURCES.index(batch.source), encode(batch.author)
        with db.transaction():
            present = {post for (post,) in db.among("SELECT number FROM moderator_posts WHERE number IN (...)", labels)}
            rows = db.among(
                "SELECT post, time, label, author, text IS NULL FROM moderator_labels"
                " WHERE source = ? AND withdrawn IS NULL AND post IN (...) ORDER BY time, number",
                labels,
                [source],
            )
            time = now()
            latest = {row[0]: row[1:] for row in rows}
            times = {}
            for post, label in labels.items():
                if post in latest:
                    then, code, by, unedited = latest[post]
                    if (
                        code == LABEL_CODES[label]
                        and unedited
                        and (by == author or batch.source != LabelSource.MODERATOR)
                    ):
                        continue
                    times[post] = max(time, round(then + _TICK, 6))  # another machine's clock may be ahead of ours
                elif post in present:
                    times[post] = time
            entries = self.record(batch, [(post, labels[post], time) for post, time in times.items()])
            self.settle(times)
        return dict(zip(times, entries, strict=True))

    def record(self, batch: Batch, labels: Sequence[tuple[int, Label | None, float]]) -> range:
        """Add (post, label, time) to the history, inside a transaction, without putting anything in force."""
        numbers = take_numbers(self._db, len(labels))
        origin = SOURCES.index(batch.source), encode(batch.author), encode(batch.name)
        rows = [
            (number, post, LABEL_CODES[label], time, *origin)
            for number, (post, label, time) in zip(numbers, labels, strict=True)
        ]
        self._db.insert("moderator_labels", "number, post, label, time, source, author, batch", rows)
        return numbers

    def settle(self, posts: Collection[int]) -> None:
        """Put in force the label that each post's history calls for, inside a transaction."""
        self._db.among(_SETTLE, posts)
        self._db.among(MARK_JUDGED, posts)

    def drop_abandoned(self, posts: Collection[int]) -> int:
        """Erase those of `posts` that their forum has deleted, unless a person's label keeps them."""
        abandoned = [post for (post,) in self._db.among(_ABANDONED, posts)]
        erase_posts(self._db, abandoned)
        return len(abandoned)

    def cleared(self, unlabelled: Iterable[int]) -> set[int]:
        """Those of the unlabelled posts from which a moderator took the label away."""
        sql = "SELECT post FROM moderator_labels WHERE label IS NULL AND withdrawn IS NULL AND post IN (...)"
        return {post for (post,) in self._db.among(sql, unlabelled)}

    def history(self, posts: Iterable[int]) -> dict[int, list[Entry]]:
        """Each post's entries, oldest first, withdrawn ones included."""
        history = defaultdict(list)
        sql = f"SELECT post, {_COLUMNS} FROM moderator_labels WHERE post IN (...) ORDER BY post, number"
        for post, code, source, author, time, batch, withdrawn, text in self._db.among(sql, posts):
            label, judged = None if code is None else LABELS[code], None if text is None else text.decode()
            history[post].append(
                Entry(label, SOURCES[source], author.decode(), time, batch.decode(), withdrawn, judged)
            )
        return dict(history)

    def restore(self, histories: Mapping[int, Sequence[Entry]]) -> set[int]:
        """Merge in histories from another store, and return the posts that gained something."""
        with self._db.transaction():
            held = self.history(histories)
            rows: list[Row] = []
            withdrawals: list[Row] = []
            for post, entries in histories.items():
                known = {entry[:5]: entry for entry in held.get(post, ())}
                for entry in entries:
                    label, source, author, time, batch, withdrawn, text = entry
                    origin = SOURCES.index(source), encode_name(author, "an author"), time, encode(batch)
                    if entry[:5] not in known:
                        rows.append(
                            (post, LABEL_CODES[label], *origin, withdrawn, None if text is None else encode(text))
                        )
                    elif withdrawn is not None and known[entry[:5]].withdrawn is None:
                        withdrawals.append((withdrawn, post, *origin))
            numbered = [(number, *row) for number, row in zip(take_numbers(self._db, len(rows)), rows, strict=True)]
            self._db.insert("moderator_labels", f"number, post, {_COLUMNS}", numbered)
            self._db.run_many(
                "UPDATE moderator_labels SET withdrawn = ?"
                " WHERE post = ? AND source = ? AND author = ? AND time = ? AND batch = ?",
                withdrawals,
            )
            changed = {row[0] for row in rows} | {row[1] for row in withdrawals}
            self.settle(changed)
        return changed

    def standing(
        self,
        *,
        author: str | None = None,
        site: str | None = None,
        since: float | None = None,
        batch: str | None = None,
        source: LabelSource | None = None,
    ) -> dict[int, int]:
        """The entries that meet every condition given and are not withdrawn, each with its post."""
        conditions = {
            "l.author = ?": None if author is None else encode(author),
            "p.site = ?": None if site is None else encode(site),
            "l.time >= ?": since,
            "l.batch = ?": None if batch is None else encode(batch),
            "l.source = ?": None if source is None else SOURCES.index(source),
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        sql = "SELECT l.number, l.post FROM moderator_labels l JOIN moderator_posts p ON p.number = l.post WHERE "
        return dict(self._db.query(sql + " AND ".join(["l.withdrawn IS NULL", *given]), list(given.values())))

    def withdraw(self, entries: Iterable[int]) -> set[int]:
        """Withdraw entries, so that earlier or weaker labels apply again. Returns their posts."""
        db, touched = self._db, set()
        for chunk in chunks(list(entries), _WITHDRAWN_AT_ONCE):
            with db.transaction():
                standing = "withdrawn IS NULL AND number IN (...)"
                posts = {post for (post,) in db.among(f"SELECT post FROM moderator_labels WHERE {standing}", chunk)}
                db.among(f"UPDATE moderator_labels SET withdrawn = ? WHERE {standing}", chunk, [now()])
                self.settle(posts)
            touched |= posts
        return touched

    def batches(self) -> list[tuple[Batch, float, int]]:
        """Each batch that has labels standing, with its time and their number; latest first."""
        rows = self._db.query(
            "SELECT source, author, batch, MIN(time), COUNT(*) FROM moderator_labels WHERE withdrawn IS NULL"
            " GROUP BY source, author, batch ORDER BY MIN(time) DESC"
        )
        return [(Batch(SOURCES[source], by.decode(), name.decode()), time, n) for source, by, name, time, n in rows]
