"""Verdicts as the bytes of an output file. Workers do this, so that the main process only has to write."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import msgspec

from moderator.classifier.results import Clue
from moderator.files.rows import Id, Rows
from moderator.verdicts import VERDICTS, Verdicts

_JSON = msgspec.json.Encoder(decimal_format="number")


class _ResultLine(msgspec.Struct, gc=False, omit_defaults=True):
    """Quicker to make and to encode than a dictionary."""

    id: Id | None
    verdict: str
    score: float
    graham: float
    robinson: float
    categories: dict[str, float]
    file: str | None = None


def as_json_lines(rows: Rows, verdicts: Verdicts, name_file: bool, all_categories: bool) -> bytes:
    file = {"file": rows.source} if name_file else {}
    if verdicts.explanations is not None:
        results = zip(rows.ids, verdicts.results(all_categories), strict=True)
        return _JSON.encode_lines([{"id": id_, **result, **file} for id_, result in results])
    columns = *_columns(verdicts).values(), verdicts.categories_by_post(all_categories), repeat(file.get("file"))
    lines: list[object] = list(map(_ResultLine, rows.ids, *columns))
    for position, message in verdicts.errors.items():
        lines[position] = {"id": rows.ids[position], "error": message, **file}
    return _JSON.encode_lines(lines)


def as_table_part(rows: Rows, verdicts: Verdicts, name_file: bool, all_categories: bool, kind: str) -> bytes:
    from moderator.files.table_writing import table_part

    added = _columns(verdicts)
    if verdicts.explanations is not None:
        added["clues"] = [_listed(explanation.get("clues", ())) for explanation in verdicts.explanations]
    added["error"] = [None] * len(rows)
    added["categories"] = [None] * len(rows)
    for position, names in verdicts.categories.items():
        added["categories"][position] = ", ".join(names)
    if verdicts.explanations is not None:
        added["category_clues"] = [
            "; ".join(f"{name}: {_listed(clues)}" for name, clues in explanation.get("category_clues", {}).items())
            for explanation in verdicts.explanations
        ]
    if all_categories:
        added |= zip(verdicts.category_names, verdicts.category_scores.T.tolist(), strict=True)
    for position, message in verdicts.errors.items():
        for name, column in added.items():
            column[position] = message if name == "error" else None
    if name_file:
        added["file"] = [rows.source] * len(rows)
    return table_part(kind, rows.records(), rows.texts, added)


def _listed(clues: Iterable[Clue]) -> str:
    return ", ".join(f"{clue['text']} ({clue['weight']:+.2f})" for clue in clues)


def _columns(verdicts: Verdicts) -> dict[str, list[Any]]:
    return {
        "verdict": [VERDICTS[verdict] for verdict in verdicts.verdict.tolist()],
        "score": verdicts.score.tolist(),
        "graham": verdicts.graham.tolist(),
        "robinson": verdicts.robinson.tolist(),
    }
