"""The data sets in a data folder, each NAME.jsonl.gz with `id`, `text` and `label`."""

import argparse
import gzip
import json
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds forum_train.jsonl.gz and the other sets")
    return parser


def load(data: Path, name: str) -> list[Row]:
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def certain(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["label"] != "unsure"]


def dialogues(data: Path) -> list[list[str]]:
    lines: dict[str, list[str]] = {}
    for row in load(data, "chat"):
        lines.setdefault(row["group"], []).append(row["text"])
    return list(lines.values())


def report(what: str, value: float, target: str = "", met: bool | None = None) -> None:
    shown = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    print(
        f"{what:<72} {shown:>10}  {target:<8} {'' if met is None else 'met' if met else 'MISSED'}".rstrip(), flush=True
    )


def at_least(what: str, value: float, least: float) -> None:
    report(what, value, f"≥ {least:g}", value >= least)


def at_most(what: str, value: float, most: float) -> None:
    report(what, value, f"≤ {most:g}", value <= most)
