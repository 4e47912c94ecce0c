"""OpenAI's moderation API, for the software that already speaks it."""

import secrets
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
from fastapi import APIRouter, Request, Response

from moderator.post import Post
from moderator.server.access import Right, caller
from moderator.server.http_api import HttpApi
from moderator.server.limits import MAX_BATCH
from moderator.server.metrics import count_results
from moderator.server.refusal import Refusal
from moderator.server.scoring import Options
from moderator.server.services import services
from moderator.server.wire import read, reply
from moderator.verdicts import Result, Verdicts

router = APIRouter(include_in_schema=False)

# Each of OpenAI's keys, and our categories that feed it. With `max` any of them is enough; with `min` all are needed.
_KEYS: dict[str, tuple[Callable[[list[Any]], Any], tuple[str, ...]]] = {
    "harassment": (max, ("harassment", "defamation", "personal_data")),
    "harassment/threatening": (min, ("harassment", "violence")),
    "hate": (max, ("hate",)),
    "hate/threatening": (min, ("hate", "violence")),
    "illicit": (max, ("illicit",)),
    "illicit/violent": (min, ("illicit", "violence")),
    "self-harm": (max, ("self_harm",)),
    "self-harm/intent": (max, ("self_harm",)),
    "sexual": (max, ("sexual",)),
    "violence": (max, ("violence",)),
}
_NOT_DETECTED = "self-harm/instructions", "sexual/minors", "violence/graphic"
_NEEDED = frozenset(name for _, names in _KEYS.values() for name in names)
_INPUT_TYPES = {key: ["text"] if key in _KEYS else [] for key in (*_KEYS, *_NOT_DETECTED)}
_CODES = {"wrong_key": "invalid_api_key"}


class _Part(msgspec.Struct):
    type: str
    text: str | None = None


class _ModerationRequest(msgspec.Struct):
    """`model` is passed over. `policy` is our own addition."""

    input: str | list[str | _Part]
    policy: str | None = None

    def texts(self) -> list[str]:
        if isinstance(self.input, str):
            return [self.input]
        if not 0 < len(self.input) <= MAX_BATCH:
            raise Refusal(400, f"`input` must hold 1 to {MAX_BATCH:,} items")
        strings = [item for item in self.input if isinstance(item, str)]
        parts = [item for item in self.input if isinstance(item, _Part)]
        if any(part.type != "text" or part.text is None for part in parts):
            raise Refusal(400, "only text can be checked: this server cannot judge images", "unsupported_input")
        if strings and parts:
            raise Refusal(400, "`input` must hold either strings or parts, not both")
        return strings or ["\n".join(part.text or "" for part in parts)]  # parts make up one post


class _Scored(NamedTuple):
    result: Result
    scores: dict[str, float]  # of every category
    model_id: str


def _scored(verdicts: Verdicts) -> list[_Scored]:
    pairs = zip(verdicts.results(), verdicts.categories_by_post(all_categories=True), strict=True)
    return [_Scored(result, scores, verdicts.model_id) for result, scores in pairs]


def moderation(result: Result, scores: Mapping[str, float]) -> dict[str, object]:
    """One of our results in OpenAI's form. `scores` holds every category."""
    if "error" in result:
        raise Refusal(400, f"the input cannot be scored: {result['error']}", "unscorable")
    if not scores.keys() >= _NEEDED:
        message = "the model in use lacks categories that this API needs: retrain it on the bundled model"
        raise Refusal(400, message, "model_lacks_categories")
    flags = {key: combine([name in result["categories"] for name in names]) for key, (combine, names) in _KEYS.items()}
    values = {key: combine([scores[name] for name in names]) for key, (combine, names) in _KEYS.items()}
    return {
        "flagged": result["verdict"] != "ok",
        "categories": flags | dict.fromkeys(_NOT_DETECTED, False),
        "category_scores": values | dict.fromkeys(_NOT_DETECTED, 0.0),
        "category_applied_input_types": _INPUT_TYPES,
        "moderator": result,
    }


@router.post("/moderations")  # for clients whose base address lacks /v1
@router.post("/v1/moderations")
async def moderations(request: Request) -> Response:
    asked = await read(request, _ModerationRequest)
    options = Options(policy=asked.policy, site=caller(request).site or "openai")
    scored = await services(request).scoring.score_as(_scored, list(map(Post, asked.texts())), options, request)
    count_results([one.result for one in scored])
    results = [moderation(one.result, one.scores) for one in scored]
    return reply(
        {"id": f"modr-{secrets.token_hex(16)}", "model": f"moderator-{scored[0].model_id}", "results": results}
    )


def _error_reply(refusal: Refusal) -> Response:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    error = {"message": refusal.message, "type": kind, "param": None, "code": _CODES.get(refusal.code, refusal.code)}
    return reply({"error": error}, refusal.status)


API = HttpApi(router, Right.SCORE, error_reply=_error_reply, busiest=(moderations,))
