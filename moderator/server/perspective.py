"""Perspective's API, v1alpha1, for the forums that already speak it."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar
from urllib.parse import parse_qsl

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec import field
from starlette.types import Scope

from moderator.post import Label, LabelSource, Post
from moderator.server.access import Headers, Right, bearer_key, caller
from moderator.server.http_api import HttpApi
from moderator.server.metrics import count_results
from moderator.server.refusal import Refusal
from moderator.server.scoring import Options, all_categories
from moderator.server.services import services
from moderator.server.storage import pipeline, save_posts, todays_batch
from moderator.server.wire import decode, read_body, reply
from moderator.store import Batch, Store
from moderator.verdicts import Result

router = APIRouter(include_in_schema=False)

# The attributes that the current model gives, each with its category. None stands for the overall score.
_CATEGORY_OF = {
    "TOXICITY": None,
    "INSULT": "harassment",
    "THREAT": "violence",
    "IDENTITY_ATTACK": "hate",
    "PROFANITY": "profanity",
    "SEXUALLY_EXPLICIT": "sexual",
    "SPAM": "spam",
}
_OTHER_ATTRIBUTES = frozenset(
    {"SEVERE_TOXICITY", "FLIRTATION", "TOXICITY_FAST", "ATTACK_ON_AUTHOR", "ATTACK_ON_COMMENTER", "INCOHERENT"}
    | {"INFLAMMATORY", "LIKELY_TO_REJECT", "OBSCENE", "UNSUBSTANTIAL"}
)
_ERROR_TYPE = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_STATUS_NAMES = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 500: "INTERNAL", 503: "UNAVAILABLE"}
# Perspective's own statuses and wording, on which clients may match.
_KEY_ERRORS = {
    "wrong_key": (400, "API key not valid. Please pass a valid API key."),
    "no_key": (403, "The request is missing a valid API key."),
}

MAX_COMMENT_BYTES = 20_480  # as Perspective had
_MAX_BODY_BYTES = 1_000_000  # leaves room for `context`
# Suggested scores are cut into thirds: harmless, unsure, harmful.
_HARMLESS_UP_TO = 1 / 3
_HARMFUL_FROM = 2 / 3
_SENTENCE = re.compile(r"(?=\S)(?:[^。．！？!?.\n]|\.(?=\S))*+[。．！？!?.」』）)]*\s*")
_JAPANESE = re.compile("[ぁ-ヿ一-鿿ｦ-ﾟ]")
_STRING_OR_WORD = re.compile(rb'("(?:[^"\\]++|\\.)*+"?|\w++)(\s*+:)?', re.DOTALL)
_SNAKE = re.compile(rb"_([a-z])")


class _Invalid(Refusal):
    """A 400 with one of Perspective's error types."""

    def __init__(self, message: str, kind: str = "INVALID_REQUEST", **details: object) -> None:
        super().__init__(400, message)
        self.details = {"errorType": kind, **details}


def _unsupported(attribute: str, languages: list[str]) -> _Invalid:
    """What Perspective said when it had no model for an attribute in a language, or did not know the name."""
    if attribute.removesuffix("_EXPERIMENTAL") not in _CATEGORY_OF.keys() | _OTHER_ATTRIBUTES:
        return _Invalid(f"Unknown requested attribute: {attribute}")
    reason = " (the model in use lacks its category: retrain it)" if attribute in _CATEGORY_OF else ""
    return _Invalid(
        f"Attribute {attribute} does not support request languages: {','.join(languages)}{reason}",
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError={"detectedLanguages": languages, "attribute": attribute},
    )


def _error_reply(refusal: Refusal) -> Response:
    status, message = _KEY_ERRORS.get(refusal.code, (refusal.status, refusal.message))
    error: dict[str, object] = {"code": status, "message": message}
    error["status"] = _STATUS_NAMES.get(status, "INVALID_ARGUMENT")
    if refusal.status == 400:
        details = refusal.details if isinstance(refusal, _Invalid) else {"errorType": "INVALID_REQUEST"}
        error["details"] = [{"@type": _ERROR_TYPE, **details}]
    return reply({"error": error}, status)


def _key_of(scope: Scope, headers: Headers) -> bytes:
    """Perspective's clients send it in the address, or in Google's own header."""
    query = dict(parse_qsl(scope["query_string"].decode("latin-1").replace("+", "%2B")))
    return query.get("key", "").encode() or headers.get(b"x-goog-api-key") or bearer_key(scope, headers)


class _Message(msgspec.Struct, rename="camel"):
    """As in Google's JSON, unknown fields are passed over and null means absent."""


class _Comment(_Message):
    text: str | None = None
    type: str | None = None


class _Request(_Message):
    comment: _Comment | None = None
    languages: list[str] | str | None = None
    client_token: str | None = None
    community_id: str | None = None

    @property
    def text(self) -> str:
        if not self.comment or not self.comment.text:
            raise _Invalid("Comment must be non-empty.", "COMMENT_EMPTY")
        if self.comment.type not in (None, "PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"):
            raise _Invalid("Currently, only 'PLAIN_TEXT' comments are supported.")
        if (size := len(self.comment.text.encode())) > MAX_COMMENT_BYTES:
            message = f"Comment text was too many bytes. Value ({size}) exceeded limit ({MAX_COMMENT_BYTES})."
            raise _Invalid(message, "COMMENT_TOO_LONG")
        return self.comment.text

    @property
    def requested_languages(self) -> list[str]:
        return [self.languages] if isinstance(self.languages, str) else self.languages or []

    @property
    def echo(self) -> dict[str, object]:
        return {"clientToken": self.client_token} if self.client_token else {}


class _Wanted(_Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] | None = None
    score_threshold: float | None = None


class _Analyze(_Request):
    # PHP writes an empty map as [].
    requested_attributes: dict[str, _Wanted | tuple[()] | None] | None = None
    span_annotations: bool | None = None
    drop_unsupported_attributes: bool | None = None


class _Score(_Message):
    value: Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Span(_Message):
    score: _Score
    begin: int = 0
    end: int | None = None


class _Suggested(_Message):
    summary_score: _Score | None = None
    span_scores: list[_Span] = field(default_factory=list)


class _Suggest(_Request):
    attribute_scores: dict[str, _Suggested] | None = None


R = TypeVar("R", bound=_Request)


def _strict_key(token: re.Match[bytes]) -> bytes:
    if not token[2]:
        return token[0]
    key = _SNAKE.sub(lambda letter: letter[1].upper(), token[1])
    return (key if key.startswith(b'"') else b'"%b"' % key) + b":"


async def _read(request: Request, kind: type[R]) -> R:
    """Google also took keys in snake case, and without quotes, as its own curl example has them."""
    return decode(_STRING_OR_WORD.sub(_strict_key, await read_body(request, _MAX_BODY_BYTES)), kind)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def sentences(text: str) -> list[tuple[str, int, int]]:
    """Each sentence, with its start and end in UTF-16 code units. Together they make up the text."""
    ends = [found.end() for found in _SENTENCE.finditer(text)][:-1]
    spans, begin = [], 0
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        spans.append((text[start:end], begin, begin := begin + utf16_length(text[start:end])))
    return spans


def _detected(text: str) -> list[str]:
    return ["ja" if _JAPANESE.search(text) else "und"]


def _probability(value: float) -> dict[str, object]:
    return {"value": value, "type": "PROBABILITY"}


async def _results(request: Request, posts: list[Post], model: Path | None) -> list[Result]:
    results = await services(request).scoring.score_as(all_categories, posts, Options(model=model), request)
    if model is None:
        count_results(results[:1])
    for result in results:
        if "error" in result:
            raise _Invalid(f"The comment cannot be scored: {result['error']}")
    return results


async def _scores(request: Request, names: list[str], posts: list[Post]) -> dict[str, list[float]]:
    """Each post's score for each attribute. An attribute that no model gives is left out."""
    own_models, scores = services(request).attribute_models, {}
    current: list[Result] = []
    for name in names:
        if name in own_models:
            scores[name] = [result["score"] for result in await _results(request, posts, own_models[name])]
        elif name in _CATEGORY_OF:
            current = current or await _results(request, posts, None)
            if (category := _CATEGORY_OF[name]) is None:
                scores[name] = [result["score"] for result in current]
            elif all(category in result["categories"] for result in current):
                scores[name] = [result["categories"][category] for result in current]
    return scores


@router.post("/v1alpha1/comments:analyze")
async def analyze(request: Request) -> Response:
    asked = await _read(request, _Analyze)
    text = asked.text
    if not asked.requested_attributes:
        raise _Invalid("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
    # Coral says ["en"] whatever the site's language, so `languages` is only repeated.
    languages = asked.requested_languages or _detected(text)
    spans = sentences(text) if asked.span_annotations else [(text, 0, utf16_length(text))]
    texts = [text] if len(spans) == 1 else [text, *(sentence for sentence, _, _ in spans)]
    by_attribute = await _scores(request, list(asked.requested_attributes), list(map(Post, texts)))
    attributes = {}
    for name, wanted in asked.requested_attributes.items():
        scores = by_attribute.get(name)
        least = (isinstance(wanted, _Wanted) and wanted.score_threshold) or 0
        if scores is None and not asked.drop_unsupported_attributes:
            raise _unsupported(name, languages)
        if scores and scores[0] >= least:
            span_scores = [
                {"begin": begin, "end": end, "score": _probability(score)}
                for (_, begin, end), score in zip(spans, scores[-len(spans) :], strict=True)
                if score >= least
            ]
            attributes[name] = {"summaryScore": _probability(scores[0]), "spanScores": span_scores}
    found = {"attributeScores": attributes, "languages": languages, "detectedLanguages": _detected(text)}
    return reply(found | asked.echo)


def _suggested_label(suggested: _Suggested, text: str) -> Label:
    length = utf16_length(text)
    # A harmful part makes a post harmful; a harmless part says nothing of the rest.
    values = [
        span.score.value
        for span in suggested.span_scores
        if span.score.value >= _HARMFUL_FROM or (span.begin == 0 and (span.end or length) >= length)
    ]
    value = suggested.summary_score.value if suggested.summary_score else max(values, default=None)
    if value is None:
        raise _Invalid("A label is for the whole comment: give a summary_score.")
    return Label.HARMFUL if value >= _HARMFUL_FROM else Label.HARMLESS if value <= _HARMLESS_UP_TO else Label.UNSURE


def _save_label(store: Store, site: str, id: str, text: str, label: Label, batch: Batch) -> None:
    pipeline(store).label(batch, dict.fromkeys(save_posts(store, site, {id: Post(text)}).values(), label))


@router.post("/v1alpha1/comments:suggestscore")
async def suggest_score(request: Request) -> Response:
    asked = await _read(request, _Suggest)
    text = asked.text
    if not asked.attribute_scores:
        raise _Invalid("Missing attribute_scores")
    if "TOXICITY" not in asked.attribute_scores:
        name = next(iter(asked.attribute_scores))
        if name in _CATEGORY_OF or name in services(request).attribute_models:
            raise _Invalid(f"Only TOXICITY learns from suggestions, not {name}.")
        raise _unsupported(name, asked.requested_languages or _detected(text))
    label = _suggested_label(asked.attribute_scores["TOXICITY"], text)
    # Clients such as Coral choose the community themselves, so a key's own site comes first.
    site = caller(request).site or asked.community_id or "perspective"
    id = asked.client_token or hashlib.sha256(text.encode()).hexdigest()[:32]
    # As an imported label it gives way to a moderator's: Coral reports a rejection for any reason as toxic.
    batch = todays_batch(LabelSource.IMPORT, caller(request).labeller("perspective"), site)
    await services(request).storage.write(_save_label, site, id, text, label, batch)
    return reply(asked.echo)


@router.get("/$discovery/rest")
async def discovery(request: Request) -> Response:
    def forwarded(name: str, default: str) -> str:
        return request.headers.get(f"x-forwarded-{name}", default).split(",")[0].strip()

    host = forwarded("host", request.headers.get("host", "localhost"))
    kinds = {"analyze": "AnalyzeComment", "suggestscore": "SuggestCommentScore"}
    schemas = [kind + end for kind in kinds.values() for end in ("Request", "Response")]
    methods = {
        method: {
            "id": f"commentanalyzer.comments.{method}",
            "httpMethod": "POST",
            "path": f"v1alpha1/comments:{method}",
            "request": {"$ref": f"{kind}Request"},
            "response": {"$ref": f"{kind}Response"},
        }
        for method, kind in kinds.items()
    }
    return reply(
        {
            "kind": "discovery#restDescription",
            "name": "commentanalyzer",
            "version": "v1alpha1",
            # Clients send their calls here, so it is our address as they see it.
            "rootUrl": f"{forwarded('proto', 'http')}://{host}{forwarded('prefix', '').rstrip('/')}/",
            "servicePath": "",
            "schemas": {name: {"id": name, "type": "object"} for name in schemas},
            "resources": {"comments": {"methods": methods}},
        }
    )


API = HttpApi(
    router,
    Right.SCORE,
    exceptions={"/v1alpha1/comments:suggestscore": Right.WRITE},
    key_of=_key_of,
    error_reply=_error_reply,
    prefixes=("/v1alpha1/", "/$discovery/"),
    busiest=(analyze,),
)
