"""The review queue, and the other lists that moderators work from."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from moderator.categories import URGENT, checked_category
from moderator.post import LabelSource
from moderator.store.database import Database
from moderator.store.posts import Posts
from moderator.store.records import DRAWN, HUMAN_SOURCES, SAMPLE_PREFIX, StoredPost, encode
from moderator.store.verdicts import ABOVE_ALL_TIERS, HARMFUL_TIER, OK_TIER, URGENT_TIER
from moderator.verdicts import HARMFUL, OK

_WAITING = f"s.judged = 0 AND s.sampled = 0 AND s.usefulness >= {HARMFUL_TIER}"
_LATEST_LABELS = 2000  # that a filter is tried on, one by one, before all the posts are read in order
_POSTS_PER_QUERY = 40  # a few times what a page asks for, as near-copies are passed over
_SAMPLE_EVERY = 5  # a fifth of the work goes on finding what the model misses. A guess
_RECENT_LABELS = 100  # near-copies of this many of the latest labelled posts come last. A guess
_COMPARED_CHARACTERS = 300  # of each post: enough to tell copies, and it bounds the work
_NEAR_COPY_SIMILARITY = 0.6  # Jaccard similarity of two posts' letter pairs. A guess
_FIRST_SKIP = 1e-4  # in priority: about how far apart the scores of near-copies lie


class QueueFilter(NamedTuple):
    """Which posts a moderator wants to see. None stands for any."""

    site: str | None = None
    board: str | None = None
    category: str | None = None

    def sql(self, table: str) -> tuple[str, list[object]]:
        """Conditions to append to a WHERE, and their values. `table`, `p` or `s`, is asked for the site and board."""
        category = None if self.category is None else f'"{checked_category(self.category)}"'
        conditions = {
            f"{table}.site = ?": self.site,
            f"{table}.board = ?": self.board,
            "INSTR(s.categories, ?) > 0": category,
        }
        given = {f" AND {condition}": value for condition, value in conditions.items() if value is not None}
        return "".join(given), list(map(encode, given.values()))


_ANY = QueueFilter()


def _letter_pairs(text: str) -> frozenset[str]:
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", text[:_COMPARED_CHARACTERS]).casefold()))
    return frozenset([letters[n : n + 2] for n in range(len(letters) - 1)] or [letters or text])


def _outside(floods: Collection[int]) -> str:
    """A condition to append to a WHERE."""
    flood = "COALESCE((SELECT p.flood FROM moderator_posts p WHERE p.number = s.post), 0)"
    return f" AND {flood} NOT IN ({', '.join(map(str, floods))})" if floods else ""


class _NearCopies:
    """Sets aside the posts that are much like one met before, and drops all but the first of each flood."""

    def __init__(self, met: Sequence[StoredPost], floods: Collection[int]) -> None:
        self._met = [_letter_pairs(f"{post.title or ''}{post.text}") for post in met]
        self.floods = set(floods)
        self.set_aside: list[StoredPost] = []

    def admit(self, post: StoredPost) -> bool:
        if post.flood is not None:
            is_first = post.flood not in self.floods
            self.floods.add(post.flood)
            return is_first
        pairs = _letter_pairs(f"{post.title or ''}{post.text}")
        for position, other in enumerate(self._met):
            shared = len(pairs & other)
            if shared >= _NEAR_COPY_SIMILARITY * (len(pairs) + len(other) - shared):
                self.set_aside.append(post)
                self._met.insert(0, self._met.pop(position))  # copies come together, so try this one first next time
                return False
        self._met.append(pairs)
        return True


class Queue:
    def __init__(self, db: Database, posts: Posts) -> None:
        self._db = db
        self._posts = posts
        # This index holds all that a filter asks about, so a post is read only once it is known to fit.
        self._scores = f"moderator_scores s {db.using_index('moderator_scores_filtered')}"

    def next(
        self, limit: int, skip: Collection[int] = (), *, skip_floods: Collection[int] = (), only: QueueFilter = _ANY
    ) -> list[StoredPost]:
        """The posts that most need a person and that nobody has judged, less the numbers in `skip`.

        The order is: urgent categories, terms just added, `review`, `harmful`, the rest. After the urgent ones, every
        fifth post is an `ok` one that was drawn at random or queued by the forum. Near-copies of each other, or of a
        post just labelled, come after the other flagged posts. One post stands for each flood.
        """
        with self._db.snapshot():
            recent = [post for post in self.labelled(_RECENT_LABELS) if post.source == LabelSource.MODERATOR]
            copies = _NearCopies([post for post in recent if not post.edited], skip_floods)

            def take(sampled: bool, floor: float, ceiling: float, most: int) -> list[StoredPost]:
                return list(islice(self._distinct(sampled, floor, ceiling, only, skip, copies), max(most, 0)))

            chosen = take(False, HARMFUL_TIER, ABOVE_ALL_TIERS, limit)
            chosen, copies.set_aside = chosen + copies.set_aside, []
            # Only a flagged post has a category.
            samples = [] if only.category else take(True, OK_TIER, HARMFUL_TIER, limit)
            chosen += [] if only.category else take(False, OK_TIER, HARMFUL_TIER, limit - len(chosen))
        urgent = next((n for n, post in enumerate(chosen) if not URGENT & post.categories.keys()), len(chosen))
        # Counting from the last sample that was labelled mixes them in even if posts are asked for one at a time.
        since = next((n for n, post in enumerate(recent) if post.queued and post.verdict == "ok"), len(recent))
        first = max(urgent, _SAMPLE_EVERY - 1 - since)
        for position, post in enumerate(samples):
            chosen.insert(first + position * _SAMPLE_EVERY, post)
        return (chosen + copies.set_aside)[:limit]

    def _distinct(
        self, sampled: bool, floor: float, ceiling: float, only: QueueFilter, skip: Collection[int], copies: _NearCopies
    ) -> Iterator[StoredPost]:
        """Unjudged posts with a priority from `floor` up to but not including `ceiling`, highest first."""
        (conditions, values), last, jump = only.sql("s"), 0, _FIRST_SKIP
        while rows := self._db.query(
            f"SELECT s.usefulness, s.post FROM {self._scores}"
            " WHERE s.judged = 0 AND s.sampled = ? AND s.usefulness BETWEEN ? AND ?"
            f" AND (s.usefulness < ? OR s.post < ?){conditions}{_outside(copies.floods)}"
            f" ORDER BY s.usefulness DESC, s.post DESC LIMIT {_POSTS_PER_QUERY}",
            [int(sampled), floor, ceiling, ceiling, last, *values],
        ):
            ceiling, last = rows[-1]
            posts, admitted = self._in_order([post for _, post in rows if post not in skip]), False
            for post in filter(copies.admit, posts):
                admitted = True
                yield post
            if admitted:
                jump = _FIRST_SKIP
            elif posts:  # all were copies: jump ever further past the flood's scores, but never past the next tier
                ceiling, last, jump = max(ceiling - jump, int(ceiling)), 0, jump * 2

    def _in_order(self, numbers: Sequence[int]) -> list[StoredPost]:
        posts = self._posts.get_many(numbers)
        return [posts[number] for number in numbers if number in posts]

    def waiting(self, only: QueueFilter = _ANY) -> dict[str, int]:
        """How many flagged posts the queue has to offer, by verdict. One that an edit made `ok` counts as `review`."""
        flagged, harmful = self._count(_WAITING, only)
        return {"review": flagged - harmful, "harmful": harmful}

    def urgent(self, only: QueueFilter = _ANY) -> int:
        """How many of the waiting posts have an urgent category."""
        return self._count(f"s.judged = 0 AND s.sampled = 0 AND s.usefulness >= {URGENT_TIER}", only)[0]

    def _count(self, condition: str, only: QueueFilter) -> tuple[int, int]:
        """The posts, and the `harmful` ones among them."""
        conditions, values = only.sql("s")
        sql = f"SELECT COUNT(*), SUM(s.verdict = {HARMFUL}) FROM {self._scores} WHERE {condition}{conditions}"
        [(posts, harmful)] = self._db.query(sql, values)
        return posts, int(harmful or 0)

    def waiting_between(self, since: float, until: float) -> dict[str, int]:
        """By site, how many flagged posts wait whose wording arrived in that span."""
        rows = self._db.query(
            f"SELECT s.site, COUNT(*) FROM {self._scores} WHERE {_WAITING} AND s.arrived >= ? AND s.arrived < ?"
            " GROUP BY s.site",
            [since, until],
        )
        return {site.decode(): count for site, count in rows}

    def flagged(self, limit: int, *, only: QueueFilter = _ANY) -> list[StoredPost]:
        """Posts with the verdict `harmful` that no person has judged, newest first. One stands for each flood."""
        (conditions, values), before = only.sql("s"), 2**62
        posts: list[StoredPost] = []
        floods: set[int] = set()
        while len(posts) < limit and (
            rows := self._db.query(
                "SELECT s.post FROM moderator_scores s WHERE s.judged = 0 AND s.verdict = ?"
                f" AND s.post < ?{conditions}{_outside(floods)} ORDER BY s.post DESC LIMIT ?",
                [HARMFUL, before, *values, limit - len(posts)],
            )
        ):
            [before] = rows[-1]
            for post in self._in_order([number for (number,) in rows]):
                if post.flood not in floods:
                    posts.append(post)
                    floods.update([post.flood] if post.flood else [])
        return posts

    def labelled(self, limit: int, *, only: QueueFilter = _ANY) -> list[StoredPost]:
        """Labelled posts, the latest label first, less a flood's copies.

        A filter's category is sought in the label, or in the verdict if the label names none.
        """
        conditions, values = only._replace(category=None).sql("p")
        if only.category:
            scored = "SELECT s.categories FROM moderator_scores s WHERE s.post = p.number"
            conditions += f" AND INSTR(COALESCE(NULLIF(l.categories, X''), ({scored})), ?) > 0"
            values.append(encode(checked_category(only.category)))
        # `follows IS NULL` would be read from its index, and every label would then have to be sorted.
        fits = f"l.number = p.entry AND COALESCE(l.follows, -1) < 0{conditions}"
        rows = self._db.query(
            f"SELECT l.post FROM moderator_labels l WHERE l.number >= ? AND l.withdrawn IS NULL AND"
            f" 1 = (SELECT 1 FROM moderator_posts p WHERE p.number = l.post AND {fits}) ORDER BY l.number DESC LIMIT ?",
            [oldest := self._start_of_latest_labels() if conditions else 0, *values, limit],
        )
        if oldest and len(rows) < limit:
            rows = self._db.query(
                "SELECT /*! STRAIGHT_JOIN */ p.number FROM moderator_posts p CROSS JOIN moderator_labels l"
                f" WHERE p.entry > 0 AND {fits} ORDER BY p.entry DESC LIMIT ?",
                [*values, limit],
            )
        return self._in_order([post for (post,) in rows])

    def _start_of_latest_labels(self) -> int:
        """An entry's number, or 0 if there are few."""
        sql = f"SELECT number FROM moderator_labels ORDER BY number DESC LIMIT 1 OFFSET {_LATEST_LABELS}"
        return next((number for (number,) in self._db.query(sql)), 0)

    def random_sample(self) -> set[int]:
        """The numbers of judged posts that together are a true random sample of the forum's posts.

        Of the posts that were drawn, the flagged ones are judged sooner, which would overstate the rate of harm. So
        each verdict gives no greater share of its drawn posts than people have judged of the `ok` ones. Files that
        were imported as a random sample count whole.
        """
        drawn, judged = defaultdict[int, int](int), defaultdict[int, list[int]](list)
        for post, verdict, is_judged in self._db.query(
            f"SELECT s.post, s.verdict, s.judged = 1 AND l.source IN {HUMAN_SOURCES} FROM moderator_posts p"
            " JOIN moderator_scores s ON s.post = p.number LEFT JOIN moderator_labels l ON l.number = p.entry"
            f" WHERE p.queued = {DRAWN} ORDER BY s.post DESC"
        ):
            drawn[verdict] += 1
            judged[verdict] += [post] * is_judged
        share = len(judged[OK]) / max(drawn[OK], 1)
        imported = self._db.query(
            "SELECT post FROM moderator_labels WHERE withdrawn IS NULL AND SUBSTR(batch, 1, ?) = ?",
            [len(SAMPLE_PREFIX), encode(SAMPLE_PREFIX)],
        )
        sample = {post for verdict, posts in judged.items() for post in posts[: round(share * drawn[verdict])]}
        return sample | {post for (post,) in imported}
