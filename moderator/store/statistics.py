"""What happened in a span of time, for the report."""

import math
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from moderator.post import Label
from moderator.store.actions import Action, Cause
from moderator.store.database import Database, Row
from moderator.store.records import HUMAN_SOURCES, LABELS, decode_categories, decode_scores, encode
from moderator.verdicts import VERDICTS, Verdict


class Traffic(NamedTuple):
    site: str
    board: str
    time: float
    verdict: Verdict
    categories: tuple[str, ...]
    posts: int


class Taken(NamedTuple):
    """An action that the forum did not refuse."""

    site: str
    board: str
    time: float
    post: int
    action: Action
    cause: Cause
    live: bool
    categories: tuple[str, ...]  # for a restore, those for which the post had been hidden


class Ruling(NamedTuple):
    """A person's label on a post that had a verdict."""

    post: int
    label: Label
    verdict: Verdict  # at that moment
    categories: tuple[str, ...]  # of the present verdict
    waited: float | None  # seconds since the wording arrived; None unless this is its first label


class Statistics:
    def __init__(self, db: Database, since: float, until: float, site: str | None = None) -> None:
        self._db, self._span, self._site = db, [since, until], site

    def _query(self, sql: str, time: str, ending: str = "") -> list[Row]:
        """`sql` has a WHERE, and names the table that holds the site `p`."""
        of_site, site = ("", []) if self._site is None else (" AND p.site = ?", [encode(self._site)])
        return self._db.query(f"{sql} AND {time} >= ? AND {time} < ?{of_site} {ending}", [*self._span, *site])

    def sites(self) -> set[str]:
        """Every site that has had a post, at any time."""
        sites, last = {site for (site,) in self._db.query("SELECT DISTINCT site FROM moderator_boards")}, b""
        # One step along the key for each site: DISTINCT would read every row.
        while last := self._db.query("SELECT MIN(site) FROM moderator_traffic WHERE site > ?", [last])[0][0]:
            sites.add(last)
        return {site.decode() for site in sites}

    def traffic(self) -> list[Traffic]:
        """Added up for each day, in local time."""
        return [row for site in (self.sites() if self._site is None else [self._site]) for row in self._traffic(site)]

    def _traffic(self, site: str) -> Iterator[Traffic]:
        (start, until), name = map(math.ceil, self._span), encode(site)
        within = "FROM moderator_traffic WHERE site = ? AND period >= ? AND period < ?"
        while first := self._db.query(f"SELECT MIN(period) {within}", [name, start, until])[0][0]:
            midnight = datetime.combine(date.fromtimestamp(first) + timedelta(1), datetime.min.time())
            start = min(int(midnight.timestamp()), until)
            for board, verdict, categories, posts in self._db.query(
                f"SELECT board, verdict, categories, SUM(posts) {within} GROUP BY board, verdict, categories",
                [name, first, start],
            ):
                yield Traffic(site, board.decode(), first, VERDICTS[verdict], decode_categories(categories), int(posts))

    def actions(self) -> list[Taken]:
        """Oldest first."""
        rows = self._query(
            "SELECT p.site, p.board, a.time, a.post, a.action, a.cause, a.live,"
            f" CASE WHEN a.action <> X'{encode(Action.RESTORE).hex()}' THEN a.categories ELSE"
            " (SELECT b.categories FROM moderator_actions b WHERE b.post = a.post AND b.number < a.number"
            " ORDER BY b.number DESC LIMIT 1) END"
            " FROM moderator_actions a JOIN moderator_posts p ON p.number = a.post"
            " WHERE (a.pending = 1 OR a.error IS NULL)",
            "a.time",
            "ORDER BY a.number",
        )
        return [
            Taken(
                site.decode(),
                (board or b"").decode(),
                time,
                post,
                Action(action.decode()),
                Cause(cause.decode()),
                bool(live),
                decode_categories(categories),
            )
            for site, board, time, post, action, cause, live, categories in rows
        ]

    def rulings(self) -> list[Ruling]:
        """Those that stand, oldest first. A flood that was judged at once has one."""
        arrival = "CASE WHEN p.revised <= l.time THEN p.revised ELSE p.arrived END"
        rows = self._query(
            "SELECT l.post, l.label, l.verdict, s.categories, CASE WHEN NOT EXISTS (SELECT 1 FROM moderator_labels e"
            f" WHERE e.post = l.post AND e.number < l.number AND e.withdrawn IS NULL AND e.source IN {HUMAN_SOURCES}"
            f" AND e.time >= {arrival}) THEN l.time - {arrival} END"
            " FROM moderator_labels l JOIN moderator_posts p ON p.number = l.post"
            " LEFT JOIN moderator_scores s ON s.post = l.post WHERE l.verdict IS NOT NULL AND l.label IS NOT NULL"
            f" AND l.withdrawn IS NULL AND l.source IN {HUMAN_SOURCES}",
            "l.time",
            "ORDER BY l.number",
        )
        return [
            Ruling(post, LABELS[label], VERDICTS[verdict], tuple(decode_scores(categories)), waited)
            for post, label, verdict, categories, waited in rows
        ]

    def random_sample(self) -> dict[tuple[Verdict, Label | None], int]:
        """The posts that were drawn, by the verdict that they first got and the label that a person has given them."""
        rows = self._query(
            "SELECT p.drawn_verdict, l.label, COUNT(*) FROM moderator_posts p"
            f" LEFT JOIN moderator_labels l ON l.number = p.entry AND l.source IN {HUMAN_SOURCES}"
            " WHERE p.drawn_verdict IS NOT NULL",
            "p.arrived",
            "GROUP BY p.drawn_verdict, l.label",
        )
        return {(VERDICTS[verdict], None if label is None else LABELS[label]): n for verdict, label, n in rows}

    def floods(self) -> tuple[int, int]:
        """How many were found, and how many posts they hold."""
        sql = "SELECT COUNT(DISTINCT f.number), COUNT(*) FROM moderator_floods f"
        [(floods, posts)] = self._query(
            f"{sql} JOIN moderator_posts p ON p.flood = f.number WHERE p.flood > 0", "f.time"
        )
        return floods, posts
