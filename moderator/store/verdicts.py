"""The verdicts of stored posts, and how many posts of all got each verdict."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from moderator.categories import CATEGORIES, URGENT
from moderator.post import Label
from moderator.store.database import Database
from moderator.store.records import DRAWN, StoredPost, encode, encode_categories, encode_optional, now
from moderator.verdicts import HARMFUL, OK, REVIEW, Verdicts

# A post's priority in the review queue (the column `usefulness`) is its tier, plus up to 0.5 for its place within it.
OK_TIER, HARMFUL_TIER, REVIEW_TIER, NEW_TERM_TIER, URGENT_TIER = range(5)
_TIERS = {OK: OK_TIER, HARMFUL: HARMFUL_TIER, REVIEW: REVIEW_TIER}
# Each urgent category has a tier of its own, from URGENT_TIER up.
_URGENT_TIERS = {name: URGENT_TIER + n for n, name in enumerate(sorted(URGENT, key=CATEGORIES.index, reverse=True))}
ABOVE_ALL_TIERS = URGENT_TIER + len(URGENT)

TRAFFIC_PERIOD_SECONDS = 600  # short enough for "the last hour" to be nearly exact


class PostVerdict(NamedTuple):
    """One post's row of `Verdicts`."""

    verdict: int  # a position in VERDICTS
    score: float
    categories: dict[str, float]
    policy: str
    holds_new_term: bool = False  # one that the operator has just added

    @property
    def encoded_categories(self) -> bytes | None:
        return msgspec.json.encode(self.categories) if self.categories else None


def post_verdicts(verdicts: Verdicts) -> list[PostVerdict]:
    """A post that could not be scored is as uncertain as can be."""
    scores = verdicts.score.tolist()
    for position in verdicts.errors:
        scores[position] = 0.5
    return list(map(PostVerdict, verdicts.verdict.tolist(), scores, verdicts.categories_by_post(), verdicts.policies))


def _priority(post: StoredPost, given: PostVerdict, was_flagged: bool) -> float:
    for name, score in given.categories.items():
        if name in URGENT:
            return _URGENT_TIERS[name] + score / 2
    was_flagged |= post.edited and post.label == Label.HARMFUL
    tier = _TIERS[REVIEW if was_flagged and given.verdict == OK else given.verdict]
    if tier == OK_TIER and post.queued == DRAWN:
        return 0.0  # to stay random, the sample must not be offered in order of score
    place = 0.5 - abs(given.score - 0.5)
    if tier == OK_TIER and not post.queued:
        return float(f"{place:.1g}")  # most posts are such, and with few values they go into few pages of the indexes
    return (NEW_TERM_TIER if tier and given.holds_new_term else tier) + place


class StoredVerdicts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, model_id: str, settings_id: str, scored: Sequence[tuple[StoredPost, PostVerdict]]) -> None:
        """Call inside the transaction that read the posts."""
        db, made_by = self._db, (encode(model_id), encode(settings_id))
        revised = [post.number for post, _ in scored if post.revised]
        sql = "SELECT post FROM moderator_earlier WHERE verdict IS NOT NULL AND post IN (...)"
        were_flagged = {post for (post,) in db.among(sql, revised)}
        rows = []
        for post, given in scored:
            priority = _priority(post, given, post.number in were_flagged)
            place = priority, int(bool(post.queued) and priority < HARMFUL_TIER), int(post.needs_no_review)
            result = given.score, given.verdict, given.encoded_categories, encode(given.policy)
            copied = encode(post.site), encode_optional(post.board), post.revised or post.arrived
            rows.append((post.number, *made_by, *result, *place, *copied))
        db.among(
            "DELETE FROM moderator_scores WHERE post IN (...)", [post.number for post, _ in scored if post.verdict]
        )
        columns = "post, model, settings, score, verdict, categories, policy, usefulness, sampled, judged"
        db.insert("moderator_scores", f"{columns}, site, board, arrived", rows)

    def raise_to_review(self, numbers: Collection[int]) -> None:
        """Those of the posts that are `ok`, inside a transaction."""
        self._db.among(
            f"UPDATE moderator_scores SET verdict = {REVIEW}, sampled = 0,"
            f" usefulness = {REVIEW_TIER} + 0.5 - ABS(score - 0.5) WHERE verdict = {OK} AND post IN (...)",
            numbers,
        )

    def mark_drawn(self, verdicts: Mapping[int, int]) -> None:
        """Put posts, each with its verdict, in the random sample."""
        sql = f"UPDATE moderator_posts SET queued = {DRAWN}, drawn_verdict = ? WHERE number = ?"
        self._db.run_many(sql, [(verdict, post) for post, verdict in verdicts.items()])

    def mark_queued(self, numbers: Collection[int], why: int) -> None:
        """`why` is REQUESTED or DRAWN."""
        self._db.among("UPDATE moderator_posts SET queued = ? WHERE number IN (...)", numbers, [why])

    def defer(self, numbers: Collection[int]) -> None:
        """Note that these posts' verdicts would have been acted on, but for a person's label."""
        self._db.among("UPDATE moderator_posts SET deferred = 1 WHERE number IN (...)", numbers)

    def take_deferred(self, numbers: Collection[int]) -> set[int]:
        """Those of the posts that have such a note, which is removed."""
        rows = self._db.among("SELECT number FROM moderator_posts WHERE deferred = 1 AND number IN (...)", numbers)
        deferred = {number for (number,) in rows}
        self._db.among("UPDATE moderator_posts SET deferred = NULL WHERE number IN (...)", deferred)
        return deferred

    def name_policy(self, numbers: Collection[int], policy: str | None) -> None:
        """The policy that these posts are to be scored by from now on; None leaves it to the policy rules."""
        values = [None if policy is None else encode(policy)]
        self._db.among("UPDATE moderator_posts SET policy = ? WHERE number IN (...)", numbers, values)

    def any_unscored(self, after: int) -> bool:
        """Whether a post with a number above `after` has no verdict."""
        sql = "SELECT 1 FROM moderator_posts p LEFT JOIN moderator_scores s ON s.post = p.number"
        return bool(self._db.query(f"{sql} WHERE p.number > ? AND s.post IS NULL LIMIT 1", [after]))

    def count_traffic(self, posts: Iterable[tuple[str, str | None, PostVerdict]]) -> None:
        """Count new posts, each as (site, board, verdict), inside a transaction."""
        counts = Counter((site, board or "", given.verdict, tuple(given.categories)) for site, board, given in posts)
        period = int(now() // TRAFFIC_PERIOD_SECONDS) * TRAFFIC_PERIOD_SECONDS
        adding = self._db.adding_on_conflict("site, period, board, verdict, categories", ["posts"])
        rows = [
            (encode(site), period, encode(board), verdict, encode_categories(categories), count)
            for (site, board, verdict, categories), count in counts.items()
        ]
        self._db.run_many(f"INSERT INTO moderator_traffic VALUES (?, ?, ?, ?, ?, ?) {adding}", rows)

    def traffic_since(self, site: str, time: float) -> int:
        """The number of new posts scored since the start of the period that holds `time`."""
        sql = "SELECT SUM(posts) FROM moderator_traffic WHERE site = ? AND period > ?"
        return int(self._db.query(sql, [encode(site), int(time) - TRAFFIC_PERIOD_SECONDS])[0][0] or 0)
