"""The kept models in the home folder's models/, which of them is current, and the pin."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from moderator.atomic import replacing
from moderator.config import current_model_path, current_model_pointer
from moderator.errors import ModeratorError
from moderator.nightly.versioned import Versioned, read_record, write_record
from moderator.resources import BUNDLED_MODEL

BUNDLED = "bundled"
CANDIDATE = "candidate"  # a model's name until its id is known
_OURS = re.compile(f"[0-9a-f]{{16}}|{CANDIDATE}")  # people keep their own models in the folder too


class Card(Versioned, kw_only=True):
    """What is known of a kept model. It is written last, so a model with a card is whole."""

    id: str
    made: datetime
    recipe: str
    settings: dict[str, Any]  # the whole recipe, as its file may be gone by the next night
    from_scratch: bool
    forced: bool
    counts: dict[str, int]
    figures: dict[str, float]
    rivals: list[str]  # the models that it was tested against, newest first
    best: str  # of those and itself

    def save(self) -> None:
        write_record(self, folder() / f"{self.id}.card")


class Pin(Versioned, kw_only=True):
    """While its file exists, `retrain` leaves the current model in use."""


def folder() -> Path:
    return current_model_pointer().parent


def path_of(model_id: str) -> Path:
    return BUNDLED_MODEL if model_id == BUNDLED else folder() / f"{model_id}.model"


@contextmanager
def locked() -> Iterator[None]:
    """Hold this while changing anything in the folder."""
    from filelock import FileLock

    folder().mkdir(parents=True, exist_ok=True)
    with FileLock(folder() / "lock"):
        yield


def card_of(model_id: str) -> Card | None:
    return read_record(folder() / f"{model_id}.card", Card)


def cards() -> list[Card]:
    """Newest first."""
    found = [card for path in folder().glob("*.card") if (card := read_record(path, Card))]
    return sorted(found, key=lambda card: card.made, reverse=True)


def current() -> str:
    path = current_model_path()
    return BUNDLED if path == BUNDLED_MODEL else path.stem


def current_card() -> Card | None:
    return card_of(current())


def rivals() -> list[str]:
    """The models that a candidate must match: the current one, and the kept ones that it had to match."""
    card = current_card()
    return [rival for rival in (card.id, *card.rivals) if card_of(rival)] if card else []


def is_pinned() -> bool:
    return read_record(folder() / "pin", Pin) is not None


def kept_models() -> list[dict[str, Any]]:
    """The kept models as plain records, newest first. The last is the bundled one, whose id is `bundled`."""
    in_use, pinned, card = current(), is_pinned(), current_card()
    shown = "id", "made", "recipe", "from_scratch", "forced", "counts", "figures"
    records = [msgspec.to_builtins(card) for card in cards()]
    records.append(dict(zip(shown, (BUNDLED, None, "default", False, False, {}, {}), strict=True)))
    return [
        {name: record[name] for name in shown}
        | {"current": record["id"] == in_use, "pinned": pinned and record["id"] == in_use}
        | {"best": card is not None and record["id"] == card.best}
        for record in records
    ]


def make_current(model_id: str) -> None:
    if model_id == BUNDLED:
        current_model_pointer().unlink(missing_ok=True)
        return
    with replacing(current_model_pointer()) as file:
        file.write(f"{path_of(model_id).name}\n".encode())


def use(name: str | None) -> str:
    """Make a kept model current and pin it, and return its id. `name` starts its id; None is the one before."""
    from moderator.classifier.model_file import load_model

    with locked():
        ids = [*(card.id for card in cards()), BUNDLED]
        if name is None:
            older = ids[ids.index(current()) + 1 :] if current() in ids else ids
            if not older:
                raise ModeratorError("the bundled model is in use, and there is none before it")
            model_id = older[0]
        else:
            matching = [model_id for model_id in ids if model_id.startswith(name)] if name else []
            if len(matching) != 1:
                problem = "several kept models start" if matching else "no kept model starts"
                raise ModeratorError(f"{problem} with {name!r}: choose one of {', '.join(matching or ids)}")
            [model_id] = matching
        load_model(path_of(model_id))  # never put a damaged model in use
        write_record(Pin(), folder() / "pin")
        make_current(model_id)
    return model_id


def unpin() -> bool:
    """Whether there was a pin."""
    with locked():
        pinned = (folder() / "pin").exists()
        (folder() / "pin").unlink(missing_ok=True)
    return pinned


def prune(keep: int) -> None:
    """Delete all but the newest models, the current and the best; and whatever a killed run left."""
    card = current_card()
    wanted = {card.id for card in cards()[:keep]} | {current(), card.best if card else current()}
    for suffix in "card", "snapshot", "model":  # cards first, as a card promises the other two
        for path in folder().glob(f"*.{suffix}"):
            if path.stem not in wanted and _OURS.fullmatch(path.stem):
                path.unlink()
    for path in folder().glob(".*.partial"):
        path.unlink()
