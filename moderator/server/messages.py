"""The bodies of our API. The OpenAPI document is made from these types."""

from typing import Any, Literal

import msgspec

from moderator.verdicts import Result

MAX_BATCH = 10_000
Id = str | int
LabelName = Literal["harmful", "harmless", "unsure", "none"]


class PostToScore(msgspec.Struct, gc=False):
    text: str
    id: Id | None = None
    link: str | None = None


class ScoreRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Either `text`, with its `id` and `link` if any, or `posts`. `queue` stores them under `site`, for review."""

    text: str | None = None
    id: Id | None = None
    link: str | None = None
    posts: list[PostToScore] | None = None
    explain: bool = False
    queue: bool = False
    site: str = "api"


class PostResult(Result, total=False):
    """A verdict with its numbers, or an `error`."""

    id: Id | None
    queued: bool


class BatchResults(msgspec.Struct):
    results: list[PostResult]


class PostLabel(msgspec.Struct, forbid_unknown_fields=True):
    """`text` is needed for a post that is not stored yet."""

    id: Id
    label: LabelName
    text: str | None = None
    link: str | None = None


class LabelRequest(msgspec.Struct, forbid_unknown_fields=True):
    """Either one post's `id` and `label`, or `labels`."""

    id: Id | None = None
    label: LabelName | None = None
    text: str | None = None
    link: str | None = None
    labels: list[PostLabel] | None = None
    site: str | None = None
    author: str = "api"


class Labelled(msgspec.Struct):
    labelled: int


class Health(msgspec.Struct):
    status: Literal["ok"]
    model: str


class Failure(msgspec.Struct):
    error: str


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
