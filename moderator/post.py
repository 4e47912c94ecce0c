"""Posts and their labels."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import msgspec

MAX_POST_BYTES = 1_000_000
# The ids that forums give to everyone who is not logged in.
_GUEST_IDS = {"0", "-1", "???", "guest", "anonymous", "none", "null", "ゲスト", "匿名", "名無し", "名無しさん"}


class Post(msgspec.Struct, gc=False, omit_defaults=True):
    """One post on a forum. Only its text is needed."""

    text: str
    title: str | None = None
    name: str | None = None  # the writer's name, as shown beside the post
    author: str | None = None  # the forum's id for the writer
    board: str | None = None
    time: float | None = None  # in seconds since 1970
    link: str | None = None


class Label(StrEnum):
    HARMFUL = "harmful"
    HARMLESS = "harmless"
    UNSURE = "unsure"


class LabelSource(StrEnum):
    """Who gave a label. Each source beats those before it."""

    BOARD = "board"
    STOP_WORD = "stop-word"
    STATUS = "status"  # a change in a forum's own status column, which does not say who made it
    IMPORT = "import"
    MODERATOR = "moderator"

    @property
    def is_human(self) -> bool:
        return self in (LabelSource.IMPORT, LabelSource.MODERATOR)


def member_id(author: str | None) -> str | None:
    """None for a guest: one guest's posts must not count against another, nor be erased with theirs."""
    return None if not author or author.lower() in _GUEST_IDS else author


def taught_text(text: str, title: str | None) -> str:
    """What a label teaches. The writer's name is left out, or a member's every post would look like their worst."""
    return f"{title}\n{text}" if title else text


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
    logit_offset: float = 0.0
    categories: tuple[str, ...] = ()  # those that a `harmful` or `unsure` label names
    allowed: tuple[str, ...] = ()  # those that the labeller's policy allowed, of which the label says nothing
    # Where a corpus grades each category: 3 clear, 2 borderline, 1 a trace. One that is left out has grade 0.
    grades: Mapping[str, int] | None = None
    sampled: bool = False  # one of a true random sample of the forum's posts, which alone may move a prior's thresholds
    name: str | None = None  # the writer's, which is never learnt from, but may be what the label was given for
