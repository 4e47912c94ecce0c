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
    # The model that its successors are checked against: the bundled one, or the last that was forced.
    baseline: str | None = None
    built_on: str | None = None  # the id of the bundled model that it corrects; None if it corrects none

    def save(self) -> None:
        write_record(self, folder() / f"{self.id}.card")


class _Snapshot(Versioned, kw_only=True):
    """Release 0.1.0 kept this beside each card, in place of `baseline` and `built_on`."""

    on_bundled: bool


class Pin(Versioned, kw_only=True):
    """While its file exists, `retrain` leaves the current model in use."""


class _Held(Versioned, kw_only=True):
    """A model that was forced while another was pinned. The nights follow it until a model is next put in use."""

    id: str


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


def card_to_follow() -> Card | None:
    """The model whose baseline, and whose way of training, the next night takes over."""
    held = read_record(folder() / "forced", _Held)
    return (held and card_of(held.id)) or current_card()


def hold_forced(model_id: str) -> None:
    write_record(_Held(id=model_id), folder() / "forced")


def is_on_bundled(card: Card) -> bool:
    """Whether the model corrects a bundled model, of this release or of an earlier one."""
    snapshot = None if card.baseline else read_record(folder() / f"{card.id}.snapshot", _Snapshot)
    return snapshot.on_bundled if snapshot else card.built_on is not None


def baseline_for(built_on: str | None) -> str:
    """The model that a candidate is checked against. `built_on` is as on a card."""
    card = card_to_follow()
    baseline = card_of(card.baseline or card.id) if card else None
    # A forced model that was made another way, or on an earlier release's bundled model, is no guide to this one.
    is_alike = baseline and baseline.built_on == built_on and is_on_bundled(baseline) == bool(built_on)
    return baseline.id if baseline and is_alike else BUNDLED


def is_pinned() -> bool:
    return read_record(folder() / "pin", Pin) is not None


def kept_models() -> list[dict[str, Any]]:
    """The kept models as plain records, newest first. The last is the bundled one, whose id is `bundled`."""
    in_use, pinned, card = current(), is_pinned(), card_to_follow()
    shown = "id", "made", "recipe", "from_scratch", "forced", "counts", "figures"
    records = [msgspec.to_builtins(card) for card in cards()]
    records.append(dict(zip(shown, (BUNDLED, None, "default", False, False, {}, {}), strict=True)))
    return [
        {name: record[name] for name in shown}
        | {"current": record["id"] == in_use, "pinned": pinned and record["id"] == in_use}
        | {"baseline": record["id"] == (card.baseline if card else BUNDLED)}
        for record in records
    ]


def make_current(model_id: str) -> None:
    if model_id == BUNDLED:
        current_model_pointer().unlink(missing_ok=True)
    else:
        with replacing(current_model_pointer()) as file:
            file.write(f"{path_of(model_id).name}\n".encode())
    (folder() / "forced").unlink(missing_ok=True)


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
    """Delete all but the newest models, the current one and the baselines; and whatever a killed run left."""
    baselines = {card.baseline for card in (current_card(), card_to_follow()) if card}
    wanted = {card.id for card in cards()[:keep]} | {current(), *baselines}
    for suffix in "card", "snapshot", "model":  # cards first, as a card promises a whole model
        for path in folder().glob(f"*.{suffix}"):
            if path.stem not in wanted and _OURS.fullmatch(path.stem):
                path.unlink()
    for path in folder().glob(".*.partial"):
        path.unlink()
