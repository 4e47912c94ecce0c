"""The report as one HTML page that needs no other file, runs no script, and quotes no post.

Its plots are plain elements, so they fit a phone and use the reader's own Japanese font.
"""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template

from moderator.moderation.report import Report
from moderator.moderation.report_tables import ReportTable, scope, tables, words


def render_page(report: Report, language: str) -> str:
    say = words(language)
    after = {say["summary"]: _daily_plots(report, say)}
    before = {say["by_category"]: _category_plot(report, say), say["missed"]: _missed_plot(report, say)}
    sections = [
        f"<h2>{escape(table.title)}</h2>\n{before.get(table.title, '')}{_table(table)}{after.get(table.title, '')}"
        for table in tables(report, language)
    ]
    page = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return page.substitute(
        language=language, title=say["title"], scope=escape(scope(report, language)), sections="".join(sections)
    )


def _table(table: ReportTable) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in table.header)
    rows = "".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>\n'
        for name, *cells in table.rows
    )
    head = f"<thead><tr>{header}</tr></thead>" if header else ""
    note = f'<p class="note">{escape(table.note)}</p>\n' if table.note else ""
    return f'<div class="scrolls"><table>{head}<tbody>\n{rows}</tbody></table></div>\n{note}'


def _figure(caption: str, body: str, say: Mapping[str, str], series: Sequence[str] = ()) -> str:
    """`series` are the counts that are stacked, for the legend."""
    legend = "".join(
        f'<span><i class="{name}"></i>{say[f"verdict_{name}"]}</span>' for name in series if len(series) > 1
    )
    return f"<figure><figcaption><b>{caption}</b>{legend}</figcaption>{body}</figure>\n"


def _stack(row: Mapping[str, int], series: Sequence[str], largest: int, side: str) -> str:
    return "".join(f'<i class="{name}" style="{side}:{row[name] / largest:.2%}"></i>' for name in series if row[name])


def _daily_plots(report: Report, say: Mapping[str, str]) -> str:
    days, plots = report["by_day"], []
    for total, series in ("seen", ["seen"]), ("flagged", ["harmful", "review"]), ("hidden", ["hidden"]):
        if len(days) > 1 and (largest := max(day[total] for day in days)):
            bars = "".join(
                f'<div title="{day["day"]}: {day[total]:,}">{_stack(day, series, largest, "height")}</div>'
                for day in days
            )
            ends = f'<div class="axis"><span>{days[0]["day"]}</span><span>{days[-1]["day"]}</span></div>'
            body = f'<div class="axis">{largest:,}</div><div class="columns">{bars}</div>{ends}'
            plots.append(_figure(say[total], body, say, series))
    return f"<h2>{say['by_day']}</h2>\n{''.join(plots)}" if plots else ""


def _category_plot(report: Report, say: Mapping[str, str]) -> str:
    rows, series = [row for row in report["by_category"] if row["flagged"]], ["harmful", "review"]
    largest = max((row["flagged"] for row in rows), default=0)
    bars = "".join(
        f"<span>{say['category_' + row['category']]}</span>"
        f"<div>{_stack(row, series, largest, 'width')}</div><span>{row['flagged']:,}</span>"
        for row in rows
    )
    return _figure(say["flagged"], f'<div class="bars">{bars}</div>', say, series) if rows else ""


def _missed_plot(report: Report, say: Mapping[str, str]) -> str:
    if (share := report["missed"]["share"]) is None:
        return ""
    interval = f'<i style="left:{share["low"]:.2%};width:{share["high"] - share["low"]:.2%}"></i>'
    scale = '<div class="axis"><span>0%</span><span>50%</span><span>100%</span></div>'
    body = f'<div class="interval">{interval}<b style="left:{share["value"]:.2%}"></b></div>{scale}'
    return _figure(f"{say['missed_share']} ({say['interval']})", body, say)
