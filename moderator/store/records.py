"""What goes into the store and comes out of it. Times are seconds since 1970."""

import getpass
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from moderator.categories import CATEGORIES, checked_category
from moderator.errors import ModeratorError
from moderator.post import MAX_POST_BYTES, Label, LabelSource, Post
from moderator.verdicts import Verdict

MAX_NAME_BYTES = 255
MAX_ID_BYTES = 2048
_MAX_BYTES_PER_CHARACTER = 4  # in UTF-8

# A label, source or category is stored as its position here, so a new one goes at the end.
LABELS = (Label.HARMFUL, Label.HARMLESS, Label.UNSURE)
SOURCES = (LabelSource.BOARD, LabelSource.STOP_WORD, LabelSource.IMPORT, LabelSource.MODERATOR, LabelSource.STATUS)
CATEGORY_CODES = (
    *("violence", "self_harm", "personal_data", "illicit", "defamation", "spam"),
    *("hate", "harassment", "sexual", "other", "profanity"),
)
LABEL_CODES: dict[Label | None, int | None] = {None: None} | {label: code for code, label in enumerate(LABELS)}
# The codes of people's labels, as a list in SQL.
HUMAN_SOURCES = f"({', '.join(str(code) for code, source in enumerate(SOURCES) if source.is_human)})"

# Why a post is offered for review even if its verdict is `ok`: not at all, the forum asked, or the random sample.
NOT_QUEUED, REQUESTED, DRAWN = range(3)


def now() -> float:
    return datetime.now(UTC).timestamp()


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")  # a lone surrogate becomes ?


def encode_optional(text: str | None) -> bytes | None:
    return encode(text) if text else None


def decode_optional(value: bytes | None) -> str | None:
    return value.decode() if value else None


def encode_name(name: str, what: str) -> bytes:
    if not 0 < len(encoded := encode(name)) <= MAX_NAME_BYTES:
        raise ModeratorError(f"the name of {what} must be 1 to {MAX_NAME_BYTES} bytes long")
    return encoded


def encode_categories(names: Iterable[str]) -> bytes:
    """Each once, most urgent first. An unknown name is an error that lists the valid ones."""
    return " ".join(sorted(set(map(checked_category, names)), key=CATEGORIES.index)).encode() if names else b""


def decode_categories(value: bytes | None) -> tuple[str, ...]:
    return tuple(value.decode().split()) if value else ()


def decode_scores(value: bytes | None) -> dict[str, float]:
    return msgspec.json.decode(value, type=dict[str, float]) if value else {}


def storage_fault(id: str, post: Post) -> str | None:
    """Why the store cannot hold this post, if it cannot."""
    size = len(id) + len(post.text) + len(post.title or "") + len(post.name or "")
    if (size + len(post.author or "") + len(post.board or "")) * _MAX_BYTES_PER_CHARACTER <= MAX_ID_BYTES:
        return None  # as for nearly every post
    for field, value, limit in (
        ("id", id, MAX_ID_BYTES),
        ("text", post.text, MAX_POST_BYTES),
        ("title", post.title, MAX_POST_BYTES),
        ("name", post.name, MAX_POST_BYTES),
        ("author", post.author, MAX_ID_BYTES),
        ("board", post.board, MAX_ID_BYTES),
    ):
        if value and len(encode(value)) > limit:
            return f"its {field} is over {limit:,} bytes"
    return None


class StoredPost(NamedTuple):
    number: int  # the store's own key, never used twice
    site: str
    id: str
    text: str
    link: str | None
    time: float | None
    title: str | None
    name: str | None
    author: str | None  # the forum's id for the writer
    board: str | None
    deleted: bool  # by its forum
    arrived: float | None  # when it was first saved; None if that was by release 0.1.0
    revised: float | None  # when its text, title or name last changed
    named_policy: str | None  # named when it was sent or scored; it beats the policy rules
    queued: int  # NOT_QUEUED, REQUESTED or DRAWN
    flood: int | None  # the same for all the posts of one flood
    # The label in force, if any.
    entry: int | None
    label: Label | None
    source: LabelSource | None
    labeller: str | None
    labelled_at: float | None
    label_categories: tuple[str, ...]
    edited: bool  # since it was labelled
    copied: bool  # the label only repeats the decision on the post's flood, and teaches nothing
    # The verdict on its present wording, if it has been scored.
    score: float | None
    verdict: Verdict | None
    categories: dict[str, float]
    policy: str | None
    model: str | None

    @property
    def post(self) -> Post:
        return Post(self.text, self.title, self.name, self.author, self.board, self.time, self.link)

    @property
    def judged(self) -> bool:
        """Whether a person has labelled the present wording."""
        return self.source is not None and self.source.is_human and not self.edited

    @property
    def needs_no_review(self) -> bool:
        """Whether a person has labelled the present wording, or the forum has been seen to remove the post."""
        return self.judged or (self.source == LabelSource.STATUS and self.label == Label.HARMFUL)


class EarlierWording(NamedTuple):
    """What a flagged post said before an edit that came before anyone had judged it."""

    text: str
    title: str | None
    name: str | None
    replaced: float
    verdict: Verdict | None  # None until it has been scored
    categories: dict[str, float]


class Annotation(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A label, with what it says about categories."""

    label: Label | None
    categories: tuple[str, ...] = ()  # those that a `harmful` or `unsure` label names
    allowed: tuple[str, ...] = ()  # those that the post's policy allowed, of which the label says nothing

    @classmethod
    def of(cls, given: "Label | Annotation | None") -> "Annotation":
        if not isinstance(given, Annotation):
            return cls(given)
        if given.categories and given.label not in (Label.HARMFUL, Label.UNSURE):
            raise ModeratorError("only a harmful or unsure label can name categories")
        return given


# The name of a batch that labels a random sample of the forum's posts starts with this, and so survives an export.
SAMPLE_PREFIX = "sample-"


class Batch(NamedTuple):
    """The labels of one import, crawl or review session, which can be withdrawn together."""

    source: LabelSource
    labeller: str
    name: str

    @classmethod
    def start(cls, source: LabelSource, labeller: str | None = None, random_sample: bool = False) -> "Batch":
        name = f"{SAMPLE_PREFIX * random_sample}{source}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        return cls(source, person(labeller), name)


def person(name: str | None) -> str:
    """The name given, or else that of whoever is logged in."""
    try:
        name = getpass.getuser() if name is None else name
    except (KeyError, OSError):  # a container's user may have no name
        raise ModeratorError("cannot tell who you are: give your name with --by") from None
    encode_name(name, "an author")
    return name


class LabelEntry(NamedTuple):
    """One line in the history of a post's labels."""

    label: Label | None
    source: LabelSource
    labeller: str
    time: float
    batch: str
    withdrawn: float | None = None
    # The wording that was judged, if the post has been edited since.
    text: str | None = None
    title: str | None = None
    name: str | None = None
    categories: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    copied: bool = False  # it only repeats the decision on a flood
    number: int = 0  # what `Labels.withdraw` takes; it means nothing in another store


class StandingLabel(NamedTuple):
    """A `harmful` or `harmless` that has not been withdrawn."""

    text: str  # as it was judged, with its title
    harmful: bool
    batch: Batch
    time: float
    entry: int
    post: int
    in_force: bool  # False if a stronger or later label hides it
    categories: tuple[str, ...]
    allowed: tuple[str, ...]


class CountedPost(NamedTuple):
    """A post as the dictionary counted it, with the label that it had then."""

    site: str
    id: str
    text: str  # as it was judged, with its title
    label: Label
    source: LabelSource
    labeller: str
    time: float
    batch: str
    entry: int
    categories: tuple[str, ...]
    allowed: tuple[str, ...]
    sampled: bool  # one of a true random sample of the forum's posts, all judged by people
