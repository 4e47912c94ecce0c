"""Stored scores, and the lists that moderators work from."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from moderator.post import LabelSource
from moderator.store.database import Database
from moderator.store.labels import MARK_JUDGED
from moderator.store.posts import POST_COLUMNS, Posts, stored_post
from moderator.store.records import SOURCES, StoredPost, encode
from moderator.verdicts import HARMFUL, OK, REVIEW, Verdicts

_SCORED = f"""SELECT s.usefulness, {POST_COLUMNS} FROM moderator_scores s
    JOIN moderator_posts p ON p.number = s.post LEFT JOIN moderator_labels l ON l.number = p.entry"""
# Usefulness is a tier, plus up to a half for a score near 0.5.
_TIER = {OK: 0, HARMFUL: 1, REVIEW: 2}
_ABOVE_ALL = 3.0
_LAST_NUMBER = 2**63 - 1
_PAGE = 40
_SAMPLE_EVERY = 5
_REMEMBERED = 100  # recent labels whose near-copies wait
_FIRST_LEAP = 1e-4


def _outline(text: str) -> frozenset[str]:
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text[:300]).casefold()))
    return frozenset([letters[n : n + 2] for n in range(len(letters) - 1)] or [letters or text])


def _alike(one: frozenset[str], other: frozenset[str]) -> bool:
    shared = len(one & other)
    return shared >= 0.6 * (len(one) + len(other) - shared)


def outcomes(verdicts: Verdicts) -> list[tuple[float, int]]:
    """Each post's score and verdict. One that could not be scored goes to review."""
    results = list(zip(verdicts.score.tolist(), verdicts.verdict.tolist(), strict=True))
    for position in verdicts.errors:
        results[position] = 0.5, REVIEW
    return results


class Queue:
    def __init__(self, db: Database, posts: Posts) -> None:
        self._db = db
        self._posts = posts

    def save_scores(
        self,
        model_id: str,
        posts: Sequence[tuple[int, str]],
        results: Sequence[tuple[float, int]],
        sampled: Collection[int] = (),
    ) -> None:
        """Keep the scores of (number, text) pairs. The numbers in `sampled` are queued whatever their verdict.

        A post that was edited or removed meanwhile is passed over.
        """
        db, model, numbers = self._db, encode(model_id), [number for number, _ in posts]
        with db.transaction():
            texts: dict[int, bytes] = dict(
                db.among("SELECT number, text FROM moderator_posts WHERE number IN (...)", numbers)
            )
            drawn = db.among("SELECT post FROM moderator_scores WHERE sampled = 1 AND post IN (...)", numbers)
            sampled = {*sampled, *(post for (post,) in drawn)}
            rows = [
                (number, model, score, verdict, _TIER[verdict] + 0.5 - abs(score - 0.5), int(number in sampled), 0)
                for (number, text), (score, verdict) in zip(posts, results, strict=True)
                if texts.get(number) == encode(text)
            ]
            saved = [row[0] for row in rows]
            db.among("DELETE FROM moderator_scores WHERE post IN (...)", saved)
            db.insert("moderator_scores", "post, model, score, verdict, usefulness, sampled, judged", rows)
            db.among(MARK_JUDGED, saved)

    def next(self, limit: int, skip: Collection[int] = (), *, flagged_only: bool = False) -> list[StoredPost]:
        """The most useful posts that nobody has judged, less the numbers in `skip`.

        Uncertain posts come first, then harmful ones, then (unless `flagged_only`) the rest; every fifth is a random
        sample. Near-copies of each other, or of a post just labelled, come last.
        """
        with self._db.snapshot():
            recent = [post for post in self.labelled(_REMEMBERED) if post.source == LabelSource.MODERATOR]
            seen = [_outline(post.text) for post in recent if not post.edited]
            copies: list[StoredPost] = []
            floor = _TIER[HARMFUL if flagged_only else OK]
            chosen = list(islice(self._distinct(False, floor, skip, seen, copies), limit))
            samples = list(islice(self._distinct(True, _TIER[OK], skip, seen, copies), limit))
        turn = self._turn(recent)
        for position, post in enumerate(samples):
            # A flagged post is as urgent as any other, whether or not it was also drawn.
            chosen.insert(turn + position * _SAMPLE_EVERY if post.verdict == "ok" else 0, post)
        return (chosen + copies)[:limit]

    def _turn(self, recent: Sequence[StoredPost]) -> int:
        """How many posts come before the next sample, so that asking for one post at a time also mixes them in."""
        numbers = [post.number for post in recent[: _SAMPLE_EVERY - 1]]
        drawn = self._db.among("SELECT post FROM moderator_scores WHERE sampled = 1 AND post IN (...)", numbers)
        since = min((numbers.index(post) for (post,) in drawn), default=len(numbers))
        return _SAMPLE_EVERY - 1 - since

    def _distinct(
        self, sampled: bool, floor: float, skip: Collection[int], seen: list[frozenset[str]], copies: list[StoredPost]
    ) -> Iterator[StoredPost]:
        ceiling, last, leap = _ABOVE_ALL, _LAST_NUMBER, _FIRST_LEAP
        while rows := self._db.query(
            f"{_SCORED} WHERE s.judged = 0 AND s.sampled = ? AND s.usefulness BETWEEN ? AND ?"
            " AND (s.usefulness < ? OR s.post < ?) AND (l.source IS NULL OR l.source <> ? OR l.text IS NOT NULL)"
            f" ORDER BY s.usefulness DESC, s.post DESC LIMIT {_PAGE}",
            [int(sampled), floor, ceiling, ceiling, last, SOURCES.index(LabelSource.STOP_WORD)],
        ):
            ceiling, last = rows[-1][:2]
            known, passed_over = len(seen), len(copies)
            for post in (stored_post(row[1:]) for row in rows if row[1] not in skip):
                outline = _outline(post.text)
                if any(_alike(outline, other) for other in seen):
                    copies.append(post)
                else:
                    seen.append(outline)
                    yield post
            if len(seen) > known:
                leap = _FIRST_LEAP
            elif len(copies) > passed_over:  # a flood, whose scores lie close together: leap over it
                ceiling, leap = ceiling - leap, leap * 2

    def waiting(self) -> dict[str, int]:
        """How many flagged posts no person has judged, by verdict."""
        sql = "SELECT COUNT(*) FROM moderator_scores WHERE judged = 0 AND verdict = ?"
        return {name: self._db.query(sql, [code])[0][0] for name, code in (("review", REVIEW), ("harmful", HARMFUL))}

    def flagged(self, limit: int, offset: int = 0) -> list[StoredPost]:
        """Posts with the verdict `harmful` that no person has judged, newest first."""
        sql = f"{_SCORED} WHERE s.judged = 0 AND s.verdict = ? ORDER BY s.post DESC LIMIT ? OFFSET ?"
        return [stored_post(row[1:]) for row in self._db.query(sql, [HARMFUL, limit, offset])]

    def labelled(self, limit: int, offset: int = 0) -> list[StoredPost]:
        """Labelled posts, the latest label first."""
        rows = self._db.query(
            "SELECT l.post FROM moderator_labels l"
            " WHERE l.number = (SELECT p.entry FROM moderator_posts p WHERE p.number = l.post)"
            " ORDER BY l.number DESC LIMIT ? OFFSET ?",
            [limit, offset],
        )
        numbers = [post for (post,) in rows] or [0]
        return self._posts.where(f"p.number IN ({','.join('?' * len(numbers))}) ORDER BY p.entry DESC", numbers)

    def search(self, text: str, limit: int, offset: int = 0) -> list[StoredPost]:
        """Posts that hold exactly `text`, or have it as their id; newest first."""
        condition = "(INSTR(p.text, ?) > 0 OR p.id = ?) ORDER BY p.number DESC LIMIT ? OFFSET ?"
        return self._posts.where(condition, [encode(text), encode(text), limit, offset])
