"""The bodies of our API. The OpenAPI document is made from these types."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from moderator.post import Post
from moderator.verdicts import Result

Id = str | int
LabelName = Literal["harmful", "harmless", "unsure", "none"]
_LATEST_TIME = 1e11  # the year 5138: anything later is in milliseconds
Time = Annotated[float, msgspec.Meta(ge=0, le=_LATEST_TIME)] | Annotated[datetime, msgspec.Meta(tz=True)]


class _Fields(msgspec.Struct, gc=False, kw_only=True):
    """What every request can say of a post, other than its text and its author."""

    title: str | None = None
    name: str | None = None
    board: Id | None = None
    time: Time | None = None
    link: str | None = None

    def as_post(self, text: str, author: Id | None) -> Post:
        board = None if self.board is None else str(self.board)
        time = self.time.timestamp() if isinstance(self.time, datetime) else self.time
        return Post(text, self.title, self.name, None if author is None else str(author), board, time, self.link)


class PostToScore(_Fields):
    """`name` is the writer's name as shown, and `author` the forum's id for the writer."""

    text: str
    id: Id | None = None
    author: Id | None = None


class ScoreRequest(_Fields, forbid_unknown_fields=True):
    """Either `text`, with the post's other fields if any, or `posts`. `queue` stores them under `site`, for review."""

    text: str | None = None
    id: Id | None = None
    author: Id | None = None
    posts: list[PostToScore] | None = None
    explain: bool = False
    all_categories: bool = False
    policy: str | None = None
    queue: bool | Literal["flagged"] = False
    site: str | None = None


class PostResult(Result, total=False):
    """A verdict with its numbers, or an `error`."""

    id: Id | None
    queued: bool
    flood: int


class BatchResults(msgspec.Struct):
    results: list[PostResult]


class PostLabel(_Fields, forbid_unknown_fields=True):
    """`text` is needed for a post that is not stored yet. `post_author` is the forum's id for its writer."""

    id: Id
    label: LabelName
    categories: tuple[str, ...] = ()
    text: str | None = None
    post_author: Id | None = None


class LabelRequest(_Fields, forbid_unknown_fields=True):
    """Either one post's `id` and `label`, or `labels`. `author` is the labeller."""

    id: Id | None = None
    label: LabelName | None = None
    categories: tuple[str, ...] = ()
    text: str | None = None
    post_author: Id | None = None
    labels: list[PostLabel] | None = None
    policy: str | None = None
    site: str | None = None
    author: str | None = None


class Labelled(msgspec.Struct):
    labelled: int


class Health(msgspec.Struct):
    status: Literal["ok"]
    model: str


class Failure(msgspec.Struct):
    error: str
    code: str


_TYPES = ScoreRequest, PostResult, BatchResults, LabelRequest, Labelled, Health, Failure
_references, SCHEMAS = msgspec.json.schema_components(_TYPES, ref_template="#/components/schemas/{name}")
_REFERENCES: dict[type, dict[str, Any]] = dict(zip(_TYPES, _references, strict=True))


def _content(*kinds: type) -> dict[str, Any]:
    schemas = [_REFERENCES[kind] for kind in kinds]
    return {"content": {"application/json": {"schema": schemas[0] if len(kinds) == 1 else {"anyOf": schemas}}}}


def operation(request: type | None, *replies: type) -> dict[str, Any]:
    """A route's part of the OpenAPI document."""
    responses = {"200": _content(*replies), "default": {"description": "The cause of a refusal", **_content(Failure)}}
    return {"responses": responses} | ({"requestBody": {"required": True, **_content(request)}} if request else {})
