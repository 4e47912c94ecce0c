"""The report as tables of text, in English or Japanese, for the terminal and for pages."""

import tomllib
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from moderator.moderation.report import Report

LANGUAGES = "en", "ja"  # in the order of report_words.toml
_BOARDS_SHOWN = 30  # the rest share one row
_UNKNOWN = "–"
_UNITS = ("days", 86400), ("hours", 3600), ("minutes", 60)


class ReportTable(NamedTuple):
    """The first cell of each row names it. The summary has no header."""

    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


@cache
def words(language: str) -> dict[str, str]:
    pairs = tomllib.loads(Path(__file__).with_name("report_words.toml").read_text("utf-8"))
    return {key: pair[LANGUAGES.index(language)] for key, pair in pairs.items()}


def scope(report: Report, language: str) -> str:
    """The span and the site. A span of whole days is named by its first and last day."""
    say = words(language)
    since, until = datetime.fromisoformat(report["since"]), datetime.fromisoformat(report["until"])
    if since.time() == until.time() == time():
        span = say["span"].format(since=since.date(), until=until.date() - timedelta(1))
    else:
        span = say["span"].format(since=f"{since:%Y-%m-%d %H:%M}", until=f"{until:%Y-%m-%d %H:%M}")
    return f"{span} (UTC{report['until'][-6:]}) · {report['site'] or say['all_sites']}"


def percent(share: float | None) -> str:
    return _UNKNOWN if share is None else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def tables(report: Report, language: str) -> list[ReportTable]:
    say = words(language)
    made = [make(report, say) for make in (_summary, _by_category, _by_board, _decision_time, _overruled, _missed)]
    return [table for table in made if table.rows]


def _summary(report: Report, say: Mapping[str, str]) -> ReportTable:
    counts = {name: report[name] for name in ("seen", "flagged", "review", "harmful", "hidden", "held", "restored")}
    counts |= {"watched": report["would_hide"]} if report["would_hide"] else {}
    counts |= {"floods": report["floods"]["floods"], "flood_posts": report["floods"]["posts"]}
    shares = {
        name: percent(report[name] / report["seen"]) for name in ("flagged", "review", "harmful") if report["seen"]
    }
    rows = [[say[name], f"{count:,}", shares.get(name, "")] for name, count in counts.items()]
    return ReportTable(say["summary"], say["summary_note"], [], rows)


def _columns(report: Report) -> list[str]:
    return [
        "flagged",
        "hidden",
        *["held"] * bool(report["held"]),
        "restored",
        *["would_hide"] * bool(report["would_hide"]),
    ]


def _by_category(report: Report, say: Mapping[str, str]) -> ReportTable:
    columns = _columns(report)
    rows = [
        [say[f"category_{row['category']}"], *(f"{row[name]:,}" for name in columns)] for row in report["by_category"]
    ]
    return ReportTable(
        say["by_category"], say["by_category_note"], [say[name] for name in ("category", *columns)], rows
    )


def _by_board(report: Report, say: Mapping[str, str]) -> ReportTable:
    columns, boards = ["seen", *_columns(report)], report["by_board"]
    named: list[tuple[str, list[Any]]] = [
        (" / ".join(filter(None, [row["site"], row["board"]])), [row]) for row in boards
    ]
    if len(boards) > _BOARDS_SHOWN + 1:
        rest = boards[_BOARDS_SHOWN:]
        named[_BOARDS_SHOWN:] = [(say["other_boards"].format(count=f"{len(rest):,}"), rest)]
    rows = [[title, *(f"{sum(row[name] for row in some):,}" for name in columns)] for title, some in named]
    return ReportTable(say["by_board"], "", [say[name] for name in ("board", *columns)], rows)


def duration(seconds: int | None, say: Mapping[str, str]) -> str:
    if seconds is None:
        return _UNKNOWN
    unit, length = next(((unit, length) for unit, length in _UNITS if seconds >= 2 * length), ("seconds", 1))
    return say[unit].format(count=f"{round(seconds / length, 1 if length >= 3600 else None):,}")


def _decision_time(report: Report, say: Mapping[str, str]) -> ReportTable:
    times = report["decision_time"]
    rows = [
        [
            say[name],
            f"{times[name]['decided']:,}",
            *(duration(times[name][key], say) for key in ("median_seconds", "p90_seconds")),
        ]
        for name in ("flagged", "urgent")
    ]
    note = say["decision_time_note"].format(waiting=f"{times['waiting']:,}")
    return ReportTable(say["decision_time"], note, ["", say["decided"], say["median"], say["p90"]], rows)


def _overruled(report: Report, say: Mapping[str, str]) -> ReportTable:
    figures, labels, rows = report["overruled"], ("harmful", "harmless", "unsure"), []
    for verdict, contrary in ("harmful", "harmless"), ("review", None), ("ok", "harmful"):
        counts = figures["by_verdict"][verdict]
        decided = counts["harmful"] + counts["harmless"]
        share = percent(counts[contrary] / decided if contrary and decided else None)
        rows.append([say[f"verdict_{verdict}"], *(f"{counts[label]:,}" for label in labels), share])
    note = say["overruled_note"].format(
        overruled=f"{figures['overruled']:,}",
        decided=f"{figures['decided']:,}",
        share=percent(figures["share"]),
        restored=f"{figures['restored_without_label']:,}",
    )
    header = [say["verdict"], *(say[f"label_{label}"] for label in labels), say["overruled_share"]]
    return ReportTable(say["overruled"], note, header, rows)


def _missed(report: Report, say: Mapping[str, str]) -> ReportTable:
    missed, rows = report["missed"], []
    for key in "share", "posts", "share_of_ok":
        cells = [_UNKNOWN, _UNKNOWN]
        if estimate := missed[key]:
            shown = {end: f"{value:,.0f}" if key == "posts" else percent(value) for end, value in estimate.items()}
            cells = [shown["value"], say["range"].format(**shown)]
        rows.append([say[f"missed_{key}"], *cells])
    note = say["missed_note"].format(**{key: f"{missed[key]:,}" for key in ("drawn", "judged", "judged_ok", "found")})
    note += say["missed_advice"] if missed["share"] is None else ""
    return ReportTable(say["missed"], note, ["", say["estimate"], say["interval"]], rows)
