"""What goes into the store and comes out of it. Times are seconds since 1970."""

import getpass
import secrets
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from moderator.errors import ModeratorError
from moderator.post import MAX_POST_BYTES, Label, LabelSource

MAX_NAME_BYTES = 255
MAX_ID_BYTES = 2048

# A label, source or verdict is stored as its position here.
LABELS = (Label.HARMFUL, Label.HARMLESS, Label.UNSURE)
SOURCES = (LabelSource.BOARD, LabelSource.STOP_WORD, LabelSource.IMPORT, LabelSource.MODERATOR)
LABEL_CODES: dict[Label | None, int | None] = {None: None} | {label: code for code, label in enumerate(LABELS)}
FIRST_HUMAN_SOURCE = SOURCES.index(LabelSource.IMPORT)


def now() -> float:
    return datetime.now(UTC).timestamp()


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")  # a lone surrogate becomes ?


def encode_name(name: str, what: str) -> bytes:
    if not 0 < len(encoded := encode(name)) <= MAX_NAME_BYTES:
        raise ModeratorError(f"the name of {what} must be 1 to {MAX_NAME_BYTES} bytes long")
    return encoded


class Post(msgspec.Struct, gc=False, array_like=True):
    """A post on its way in."""

    id: str
    text: str
    link: str | None = None
    time: float | None = None
    label: Label | None = None

    def fault(self) -> str | None:
        """Why the store cannot hold this post, if it cannot."""
        if len(self.id) > MAX_ID_BYTES // 4 and len(encode(self.id)) > MAX_ID_BYTES:
            return f"its id is over {MAX_ID_BYTES:,} bytes"
        if len(self.text) > MAX_POST_BYTES // 4 and len(encode(self.text)) > MAX_POST_BYTES:
            return f"its text is over {MAX_POST_BYTES:,} bytes"
        return None


class StoredPost(NamedTuple):
    number: int  # the store's own key, never used twice
    site: str
    id: str
    text: str
    link: str | None
    time: float | None
    deleted: bool  # by its forum
    label: Label | None
    source: LabelSource | None
    author: str | None
    labelled_at: float | None
    edited: bool  # since it was labelled
    score: float | None
    verdict: str | None
    model: str | None


class Batch(NamedTuple):
    """The labels of one import, crawl or sitting, which can be withdrawn together."""

    source: LabelSource
    author: str
    name: str

    @classmethod
    def start(cls, source: LabelSource, author: str | None = None) -> "Batch":
        """The author is by default whoever is logged in."""
        try:
            author = getpass.getuser() if author is None else author
        except (KeyError, OSError):  # a container's user may have no name
            raise ModeratorError("cannot tell who you are: give your name with --by") from None
        encode_name(author, "an author")
        return cls(source, author, f"{source}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")


class Entry(NamedTuple):
    """One line in the history of a post's labels."""

    label: Label | None
    source: LabelSource
    author: str
    time: float
    batch: str
    withdrawn: float | None = None
    text: str | None = None  # what was judged, if the post has been edited since


class CountedPost(NamedTuple):
    """A post as the dictionary counted it. `author`, `time` and `batch` are its label's."""

    site: str
    id: str
    text: str
    label: Label
    source: LabelSource
    author: str
    time: float
    batch: str
