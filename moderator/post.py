"""Posts and their labels."""

from enum import StrEnum
from typing import NamedTuple

MAX_POST_BYTES = 1_000_000


class Label(StrEnum):
    HARMFUL = "harmful"
    HARMLESS = "harmless"
    UNSURE = "unsure"


class Source(StrEnum):
    """Who gave a label. Each source beats those before it."""

    BOARD = "board"
    STOP_WORD = "stop-word"
    IMPORT = "import"
    MODERATOR = "moderator"

    @property
    def is_human(self) -> bool:
        return self in (Source.IMPORT, Source.MODERATOR)


class Example(NamedTuple):
    """A labelled text, as training takes it."""

    text: str
    label: Label
    # Examples of one group, like copies of one text, stay in one fold.
    group: str | None = None
    # Whether a person judged it as part of the forum's ordinary traffic. Automatic labels, written sentences and
    # other corpora shift the rate of harm, so they teach the weights but never the calibration or the thresholds.
    representative: bool = True
    weight: float = 1.0
    # Log-odds added while fitting, for a corpus in which harm is far commoner than on a forum.
    lean: float = 0.0
