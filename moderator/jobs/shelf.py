"""The kept models in the home folder's models/, which of them is current, and the pin."""

from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from moderator.config import current_model_path, current_model_pointer
from moderator.jobs.versioned import Versioned, read_record
from moderator.resources import BUNDLED_MODEL

BUNDLED = "bundled"


class Card(Versioned, kw_only=True):
    """What is known of a kept model. It is written last, so a model with a card is whole."""

    id: str
    made: datetime
    recipe: str
    from_scratch: bool
    forced: bool
    counts: dict[str, int]
    figures: dict[str, float]


class Pin(Versioned, kw_only=True):
    model: str


def folder() -> Path:
    return current_model_pointer().parent


def cards() -> list[Card]:
    """Newest first."""
    found = [card for path in folder().glob("*.card") if (card := read_record(path, Card))]
    return sorted(found, key=lambda card: card.made, reverse=True)


def current() -> str:
    path = current_model_path()
    return BUNDLED if path == BUNDLED_MODEL else path.stem


def is_pinned() -> bool:
    return read_record(folder() / "pin", Pin) is not None


def kept_models() -> list[dict[str, Any]]:
    """The kept models as plain records, newest first. The last is the bundled one, whose id is `bundled`."""
    in_use, pinned = current(), is_pinned()
    shown = "id", "made", "recipe", "from_scratch", "forced", "counts", "figures"
    records = [msgspec.to_builtins(card) for card in cards()]
    records.append(dict(zip(shown, (BUNDLED, None, "default", True, False, {}, {}), strict=True)))
    return [
        {name: record[name] for name in shown}
        | {"current": record["id"] == in_use, "pinned": pinned and record["id"] == in_use}
        for record in records
    ]
