"""The figures of `moderator report`, as plain data that is also its JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from moderator.categories import CATEGORIES, URGENT
from moderator.errors import ModeratorError
from moderator.moderation.missed import estimate_missed
from moderator.post import Label
from moderator.store import Store
from moderator.store.actions import Action, Cause
from moderator.store.statistics import Ruling, Statistics, Taken, Traffic
from moderator.verdicts import VERDICTS, Verdict

Report = dict[str, Any]  # docs/report.md lists the keys

FORMAT_VERSION = 1
NO_CATEGORY = "none"  # as for a flood, or a post that a moderator hid without naming one
_COUNTS = "seen", "flagged", "review", "harmful", "hidden", "held", "restored", "would_hide"
_LIVE_COUNTS = {Action.HIDE: "hidden", Action.HOLD: "held", Action.RESTORE: "restored"}


def month_span(month: str) -> tuple[float, float]:
    """The start and end of a month such as 2027-01, in local time. Raises ValueError or OverflowError."""
    first = datetime.strptime(month, "%Y-%m")
    return first.timestamp(), (first + timedelta(31)).replace(day=1).timestamp()


def build_report(store: Store, since: float, until: float, site: str | None = None) -> Report:
    """Everything is counted at the time when it happened here: a post, when it was first scored."""
    statistics = Statistics(store.db, since, until, site)
    with store.db.snapshot():
        if site is not None and site not in (sites := statistics.sites()):
            raise ModeratorError(f"no site {site!r} in {store.name}; it has {', '.join(sorted(sites)) or 'none'}")
        traffic, actions, rulings = statistics.traffic(), statistics.actions(), statistics.rulings()
        sample, (floods, flood_posts) = statistics.random_sample(), statistics.floods()
        waiting = store.queue.waiting_between(since, until)
    counts = _Counts(traffic, actions)
    total = counts.total
    by_verdict: dict[Verdict, int] = {
        "ok": total["seen"] - total["flagged"],
        "review": total["review"],
        "harmful": total["harmful"],
    }
    flagged = [ruling for ruling in rulings if ruling.verdict != "ok"]
    return {
        "moderator_report": FORMAT_VERSION,
        "since": datetime.fromtimestamp(since).astimezone().isoformat(timespec="seconds"),
        "until": datetime.fromtimestamp(until).astimezone().isoformat(timespec="seconds"),
        "site": site,
        **_row(total),
        "floods": {"floods": floods, "posts": flood_posts},
        "decision_time": {
            "flagged": _waits(flagged),
            "urgent": _waits(ruling for ruling in flagged if URGENT.intersection(ruling.categories)),
            "waiting": sum(waiting.values()) if site is None else waiting.get(site, 0),
        },
        "overruled": _overruled(rulings, actions),
        "missed": estimate_missed(by_verdict, sample),
        "by_category": [
            {"category": name, **_row(counts.by_category[name], _COUNTS[1:])}
            for name in (*CATEGORIES, NO_CATEGORY)
            if name in counts.by_category
        ],
        "by_board": [
            {"site": name, "board": board or None, **_row(row)}
            for (name, board), row in sorted(
                counts.by_board.items(), key=lambda item: (-item[1]["flagged"], -item[1]["seen"], item[0])
            )
        ],
        "by_day": [{"day": day.isoformat(), **_row(counts.by_day[day])} for day in _days(counts.by_day)],
    }


class _Counts:
    def __init__(self, traffic: Sequence[Traffic], actions: Sequence[Taken]) -> None:
        self.total = Counter[str]()
        self.by_category: dict[str, Counter[str]] = defaultdict(Counter)
        self.by_board: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.by_day: dict[date, Counter[str]] = defaultdict(Counter)
        for row in traffic:
            for name in ("seen",) if row.verdict == "ok" else ("seen", "flagged", row.verdict):
                self._add(name, row, row.posts)
        first = {}  # a post that is hidden twice counts once
        for taken in reversed(actions):
            if taken.live and taken.action in _LIVE_COUNTS:
                first[_LIVE_COUNTS[taken.action], taken.post] = taken
            elif not taken.live and taken.action.conceals:
                first["would_hide", taken.post] = taken
        for (name, _), taken in first.items():
            self._add(name, taken, 1)

    def _add(self, name: str, event: Traffic | Taken, posts: int) -> None:
        self.total[name] += posts
        self.by_board[event.site, event.board][name] += posts
        self.by_day[date.fromtimestamp(event.time)][name] += posts
        for category in () if name == "seen" else event.categories or (NO_CATEGORY,):
            self.by_category[category][name] += posts


def _row(counts: Counter[str], names: Sequence[str] = _COUNTS) -> dict[str, int]:
    return {name: counts[name] for name in names}


def _days(busy: Iterable[date]) -> list[date]:
    """From the first day on which anything happened to the last."""
    days = sorted(busy)
    return [days[0] + timedelta(n) for n in range((days[-1] - days[0]).days + 1)] if days else []


def _waits(rulings: Iterable[Ruling]) -> dict[str, int | None]:
    waits = [max(ruling.waited, 0) for ruling in rulings if ruling.waited is not None]
    median, most = [round(wait) for wait in np.quantile(waits, [0.5, 0.9]).tolist()] if waits else [None, None]
    return {"decided": len(waits), "median_seconds": median, "p90_seconds": most}


def _overruled(rulings: Sequence[Ruling], actions: Sequence[Taken]) -> dict[str, Any]:
    """Each post counts once, with its verdict when it was first judged and its latest label. `review` only asks."""
    verdicts = {ruling.post: ruling.verdict for ruling in reversed(rulings)}
    labels = {ruling.post: ruling.label for ruling in rulings}
    pairs = Counter((verdicts[post], label) for post, label in labels.items())
    wrong = pairs["harmful", Label.HARMLESS] + pairs["ok", Label.HARMFUL]
    decided = wrong + pairs["harmful", Label.HARMFUL] + pairs["ok", Label.HARMLESS]
    return {
        "decided": decided,
        "overruled": wrong,
        "share": round(wrong / decided, 5) if decided else None,
        "by_verdict": {verdict: {str(label): pairs[verdict, label] for label in Label} for verdict in VERDICTS},
        "restored_without_label": len({a.post for a in actions if a.cause == Cause.UNDO and a.live} - labels.keys()),
    }
