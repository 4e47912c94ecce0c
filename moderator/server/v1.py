"""Our own API."""

from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response

from moderator.categories import checked_category
from moderator.moderation.pipeline import Recorded
from moderator.post import MAX_POST_BYTES, Label, LabelSource, Post
from moderator.server import metrics
from moderator.server.access import Right, caller
from moderator.server.http_api import HttpApi
from moderator.server.last_good import loaded_moderator
from moderator.server.limits import MAX_BATCH
from moderator.server.messages import (
    BatchResults,
    Health,
    Id,
    Labelled,
    LabelRequest,
    PostLabel,
    PostResult,
    ScoreRequest,
    operation,
)
from moderator.server.refusal import Refusal, as_bad_request
from moderator.server.scoring import Options, all_categories, checked_policy, flagged_categories
from moderator.server.services import services
from moderator.server.storage import checked_name, pipeline, save_posts, todays_batch
from moderator.server.wire import read, reply
from moderator.store import Batch, Store
from moderator.store.posts import AmbiguousPostError, UnknownPostError
from moderator.store.records import Annotation
from moderator.verdicts import Result, Verdicts

router = APIRouter()

_DEFAULT_SITE = "api"


def _check_size(batch: int) -> None:
    if batch > MAX_BATCH:
        raise Refusal(413, f"a batch may hold {MAX_BATCH:,} posts, not {batch:,}")


def _posts_of(asked: ScoreRequest) -> tuple[list[Id | None], list[Post]]:
    if asked.text is not None and asked.posts is None:
        if len(asked.text.encode()) > MAX_POST_BYTES:
            raise Refusal(413, f"the text is over {MAX_POST_BYTES:,} bytes")
        return [asked.id], [asked.as_post(asked.text, asked.author)]
    if asked.text is None and asked.posts is not None:
        _check_size(len(asked.posts))
        return [post.id for post in asked.posts], [post.as_post(post.text, post.author) for post in asked.posts]
    raise Refusal(400, "give either `text`, a string, or `posts`, a list")


def _record(store: Store, site: str, asked: ScoreRequest, posts: dict[str, Post], verdicts: Verdicts) -> Recorded:
    return pipeline(store).record(site, posts, verdicts, queue=asked.queue is True, policy=asked.policy)


def _store_notes(id: str, recorded: Recorded) -> dict[str, object]:
    """What a post's result gains by being stored."""
    notes: dict[str, object] = {"queued": id in recorded.numbers}
    if id in recorded.floods:
        notes["flood"] = recorded.floods[id]
    if id in recorded.raised:
        notes["verdict"] = "review"
    return notes


@cache  # requests share a call only if they give the very same function
def _with_clues_encoded(to_results: Callable[[Verdicts], list[Result]]) -> Callable[[Verdicts], list[Any]]:
    """While the rest of a batch is scored, its clues take a fraction of the memory as JSON that they do as objects."""

    def encoded(verdicts: Verdicts) -> list[Any]:
        results: list[Any] = to_results(verdicts)
        for result in results:
            for field in result.keys() & {"clues", "category_clues"}:
                result[field] = msgspec.Raw(msgspec.json.encode(result[field]))
        return results

    return encoded


@router.post("/v1/score", openapi_extra=operation(ScoreRequest, PostResult, BatchResults))
async def score(request: Request) -> Response:
    """Score one post or a batch. Nothing is stored without `queue`."""
    asked = await read(request, ScoreRequest)
    ids, posts = _posts_of(asked)
    site = caller(request).site_for(asked.site)
    site = _DEFAULT_SITE if site is None else site
    options = Options(asked.explain, asked.policy, site)
    plain = all_categories if asked.all_categories else flagged_categories
    to_results = _with_clues_encoded(plain) if asked.explain else plain
    if asked.queue:
        caller(request).require(Right.WRITE)
        checked_name(site, "a site")
        by_id = {str(id): post for id, post in zip(ids, posts, strict=True) if id not in (None, "")}
        if len(by_id) < len(posts):
            raise Refusal(400, "to be queued, every post needs an `id` of its own")
        # This goes on if the client leaves, as a forum need not wait for the reply.
        pieces = await services(request).scoring.decide(posts, options)
        remaining, notes = iter(by_id.items()), []
        for verdicts in pieces:  # a transaction for each, so that an urgent post need not wait for a whole batch
            piece = dict(islice(remaining, len(verdicts.verdict)))
            recorded = await services(request).storage.write(_record, site, asked, piece, verdicts)
            notes += [_store_notes(id, recorded) for id in piece]
        results = [result for verdicts in pieces for result in to_results(verdicts)]
        answers = [{"id": id, **result, **note} for id, result, note in zip(ids, results, notes, strict=True)]
    else:
        results = await services(request).scoring.score_as(to_results, posts, options, request)
        answers = [{"id": id, **result} for id, result in zip(ids, results, strict=True)]
    metrics.count_results(results)
    if asked.posts is not None:
        return reply({"results": answers})
    return reply(answers[0], 422 if "error" in results[0] else 200)


def _labels_of(asked: LabelRequest) -> list[PostLabel]:
    if asked.labels is not None and asked.id is None and asked.label is None and not asked.categories:
        _check_size(len(asked.labels))
        return asked.labels
    if asked.labels is None and asked.id is not None and asked.label is not None:
        return [PostLabel(**{field: getattr(asked, field) for field in PostLabel.__struct_fields__})]
    raise Refusal(400, "give either `id` and `label`, with any `categories`, or `labels`, a list")


def _annotation(given: PostLabel) -> Annotation:
    with as_bad_request("unknown_category"):
        categories = tuple(map(checked_category, given.categories))
    with as_bad_request():
        return Annotation.of(Annotation(None if given.label == "none" else Label(given.label), categories))


def _find(store: Store, id: str, site: str | None) -> int:
    try:
        return store.posts.find(id, site).number
    except UnknownPostError:
        raise Refusal(404, f"no post {id[:80]!r} is stored: send its `text` too") from None
    except AmbiguousPostError as error:
        raise Refusal(409, f"give `site`: {id[:80]!r} is a post of {' and '.join(error.sites)}") from None


def _give(store: Store, asked: LabelRequest, batch: Batch) -> int:
    labels = _labels_of(asked)
    sent = {str(post.id): post.as_post(post.text, post.post_author) for post in labels if post.text is not None}
    numbers = save_posts(store, asked.site or _DEFAULT_SITE, sent)
    given = {}
    for post in labels:
        number = _find(store, str(post.id), asked.site) if post.text is None else numbers.get(str(post.id))
        if number is None:
            raise Refusal(410, f"the post {post.id!r} was erased with `moderator forget`")
        given[number] = _annotation(post)
    pipeline(store).label(batch, given, policy=asked.policy)
    return len(given)


@router.post("/v1/labels", openapi_extra=operation(LabelRequest, Labelled))
async def label(request: Request) -> Response:
    """Give a moderator's label to one post or a batch: to all of them, or to none."""
    asked = await read(request, LabelRequest)
    asked.site = caller(request).site_for(asked.site)
    if asked.site is not None:
        checked_name(asked.site, "a site")
    if asked.policy is not None:
        checked_policy(asked.policy)
    batch = todays_batch(LabelSource.MODERATOR, caller(request).labeller(asked.author), asked.site)
    return reply(Labelled(await services(request).storage.write(_give, asked, batch)))


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", openapi_extra=operation(None, Health) | {"security": []})
async def health() -> Response:
    """Answers once the model is loaded. It needs no key."""
    return reply(Health("ok", loaded_moderator(None).model_id))


@router.get("/metrics", response_class=Response)
async def report_metrics() -> Response:
    """Counts and times, for Prometheus."""
    return Response(metrics.exposition(), media_type=metrics.CONTENT_TYPE)


API = HttpApi(router, Right.SCORE, exceptions={"/v1/labels": Right.WRITE, "/healthz": Right.PUBLIC}, busiest=(score,))
