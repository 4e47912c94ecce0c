"""What becomes of a post's labels, verdict and old wording when it is edited."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import msgspec

from moderator.post import LabelSource, Post
from moderator.store.database import Database, Row
from moderator.store.records import (
    HUMAN_SOURCES,
    SOURCES,
    EarlierWording,
    decode_optional,
    decode_scores,
    encode,
    encode_optional,
    now,
)
from moderator.store.schema import take_numbers
from moderator.store.verdicts import PostVerdict
from moderator.verdicts import OK, VERDICTS

Wording = tuple[bytes, bytes, bytes]  # text, title and name

_MOST_KEPT = 20  # earlier wordings of one post, so that endless edits cannot fill the store

_KEEP_JUDGED_WORDING = f"""UPDATE moderator_labels SET
    title = (SELECT p.title FROM moderator_posts p WHERE p.number = post),
    name = (SELECT p.name FROM moderator_posts p WHERE p.number = post),
    text = (SELECT p.text FROM moderator_posts p WHERE p.number = post)
    WHERE source <> {SOURCES.index(LabelSource.BOARD)} AND text IS NULL AND post IN (...)"""
_BACK_TO_JUDGED_WORDING = """UPDATE moderator_labels SET text = NULL, title = NULL, name = NULL
    WHERE text = ? AND COALESCE(title, X'') = ? AND COALESCE(name, X'') = ? AND post = ?"""
_UNSEEN = f"""SELECT p.number, p.text, p.title, p.name, s.verdict, s.categories FROM moderator_posts p
    LEFT JOIN moderator_scores s ON s.post = p.number LEFT JOIN moderator_labels l ON l.number = p.entry
    WHERE (s.verdict IS NULL OR s.verdict <> {OK})
    AND (l.number IS NULL OR l.source NOT IN {HUMAN_SOURCES} OR l.text IS NOT NULL)
    AND (SELECT COUNT(*) FROM moderator_earlier e WHERE e.post = p.number) < {_MOST_KEPT} AND p.number IN (...)"""


class Edits:
    def __init__(self, db: Database) -> None:
        self._db = db

    def prepare(self, edited: Mapping[int, Wording]) -> None:
        """Call inside the transaction, before the posts take these new wordings.

        A label stays with the wording that was judged, unless it is a board's. A wording that nobody has judged is kept
        if it was flagged, or might have been. An edited post leaves its flood.
        """
        db, time = self._db, now()
        self._insert([(time, *row) for row in db.among(_UNSEEN, edited)])
        db.among(_KEEP_JUDGED_WORDING, edited)
        db.run_many(_BACK_TO_JUDGED_WORDING, [(*wording, post) for post, wording in edited.items()])
        db.among("DELETE FROM moderator_scores WHERE post IN (...)", edited)
        sql = "UPDATE moderator_posts SET revised = ?, flood = NULL, deferred = NULL WHERE number IN (...)"
        db.among(sql, edited, [time])

    def earlier(self, posts: Iterable[int]) -> dict[int, list[EarlierWording]]:
        """The flagged wordings that edits replaced before anyone had judged them, oldest first."""
        found = defaultdict(list)
        for post, text, title, name, replaced, verdict, categories in self._db.among(
            "SELECT post, text, title, name, replaced, verdict, categories FROM moderator_earlier"
            " WHERE post IN (...) ORDER BY post, number",
            posts,
        ):
            wording = text.decode(), decode_optional(title), decode_optional(name)
            scored = None if verdict is None else VERDICTS[verdict], decode_scores(categories)
            found[post].append(EarlierWording(*wording, replaced, *scored))
        return dict(found)

    def merge(self, edits: Mapping[int, tuple[float, Sequence[EarlierWording]]]) -> None:
        """Take in, from another store, when posts were last edited and their earlier wordings."""
        db, known = self._db, self.earlier(edits)
        sql = "UPDATE moderator_posts SET revised = ? WHERE number = ? AND revised IS NULL"
        db.run_many(sql, [(revised, post) for post, (revised, _) in edits.items()])
        new = [
            (
                *(e.replaced, post, encode(e.text), encode_optional(e.title), encode_optional(e.name)),
                *(e.verdict and VERDICTS.index(e.verdict), msgspec.json.encode(e.categories)),
            )
            for post, (_, wordings) in edits.items()
            for e in wordings
            if all(e[:3] != other[:3] for other in known.get(post, ()))
        ]
        self._insert(new)

    def _insert(self, rows: Sequence[Row]) -> None:
        numbered = [(number, *row) for number, row in zip(take_numbers(self._db, len(rows)), rows, strict=True)]
        self._db.insert("moderator_earlier", "number, replaced, post, text, title, name, verdict, categories", numbered)

    def unscored(self, posts: Collection[int]) -> list[tuple[int, int, Post]]:
        """The earlier wordings that have no verdict: each one's own number, its post's, and itself."""
        sql = "SELECT number, post, text, title, name FROM moderator_earlier WHERE verdict IS NULL AND post IN (...)"
        return [
            (number, post, Post(text.decode(), decode_optional(title), decode_optional(name)))
            for number, post, text, title, name in self._db.among(sql, posts)
        ]

    def save_verdicts(self, verdicts: Mapping[int, PostVerdict]) -> None:
        """Give earlier wordings, by their own number, a verdict and categories. Those that are `ok` are dropped."""
        flagged = [(v.verdict, v.encoded_categories, number) for number, v in verdicts.items() if v.verdict != OK]
        self._db.run_many("UPDATE moderator_earlier SET verdict = ?, categories = ? WHERE number = ?", flagged)
        self._db.among(
            "DELETE FROM moderator_earlier WHERE number IN (...)", verdicts.keys() - {row[-1] for row in flagged}
        )
