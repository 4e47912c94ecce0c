"""The names that people give to columns and to labels."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from moderator.categories import CATEGORIES, checked_category
from moderator.errors import ModeratorError
from moderator.post import Label


def fold(name: str) -> str:
    """`name` without what people vary freely: case, width and the space around it."""
    return unicodedata.normalize("NFKC", name).strip(" \t\r\n\ufeff\u200b").casefold()


@dataclass(frozen=True)
class Role:
    """What a column is for."""

    name: str
    usual_names: tuple[str, ...]
    # A column called `text` is the post, whatever stands beside it. But `ID` beside `番号` may well be the poster's.
    own_name_wins: bool = True

    def candidates(self, columns: Iterable[str], chosen: str | None) -> list[str]:
        columns = list(columns)
        if chosen in columns:
            return [chosen]
        wanted = self.usual_names if chosen is None else (fold(chosen),)
        found = [column for column in columns if fold(column) in wanted]
        return [column for column in found if self.own_name_wins and fold(column) == self.name] or found

    def find(self, columns: Iterable[str], chosen: str | None, source: str) -> str | None:
        found = self.candidates(columns, chosen)
        if len(found) > 1:
            raise ModeratorError(
                f"{source}: the {self.name} could be in {_listed(found)}; choose one with --{self.name}-column"
            )
        return found[0] if found else None

    def missing(self, columns: Iterable[str], chosen: str | None, source: str) -> str:
        wanted = f"{self.name} column" if chosen is None else f"column {chosen!r}"
        return f"{source}: no {wanted} among {_listed(columns)}; name the right one with --{self.name}-column"


TEXT = Role("text", ("text", "body", "content", "comment", "message", "cooked", "本文", "コメント", "内容"))
ID = Role("id", ("id", "番号"), own_name_wins=False)
LABEL = Role("label", ("label", "ラベル"))
GROUP = Role("group", ("group",))

_LABELS: dict[str, Label | None] = {
    **dict.fromkeys(("1", "true", "yes", "harmful", "有害", "ng"), Label.HARMFUL),
    **dict.fromkeys(("0", "false", "no", "harmless", "無害", "ok"), Label.HARMLESS),
    **dict.fromkeys(("unsure", "?", "不明", "保留"), Label.UNSURE),
    **dict.fromkeys(("", "none", "null", "nan", "n/a")),
}


def parse_label(value: object) -> Label | None:
    return _label_named(str(value))


@lru_cache(maxsize=64)
def _label_named(written: str) -> Label | None:
    name = fold(written)
    try:
        return _LABELS[name if name in _LABELS else repr(float(name)).removesuffix(".0")]
    except (KeyError, ValueError):
        raise ValueError(
            f"unknown label {written[:40]!r}; use 1/0, true/false, harmful/harmless, 有害/無害, NG/OK or unsure"
        ) from None


def parse_categories(value: object) -> tuple[str, ...]:
    """Names in a list, in a JSON list, or separated by commas or spaces; in order of urgency, each once."""
    written = " ".join(map(str, value)) if isinstance(value, list | dict) else "" if value is None else str(value)
    try:
        names = {checked_category(name) for name in re.findall(r"""[^\s,、;|"'\[\]]+""", fold(written))}
    except ModeratorError as error:
        raise ValueError(str(error)) from None
    return tuple(name for name in CATEGORIES if name in names)


def _listed(columns: Iterable[str]) -> str:
    names = [repr(column[:30]) for column in columns]
    return ", ".join(names[:12]) + (", …" if len(names) > 12 else "") or "no columns"
