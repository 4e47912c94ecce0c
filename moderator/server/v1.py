"""Our own API."""

from fastapi import APIRouter, Request, Response

from moderator.moderation.pipeline import Pipeline
from moderator.post import MAX_POST_BYTES, Label, LabelSource, Post
from moderator.server import metrics
from moderator.server.messages import (
    MAX_BATCH,
    BatchResults,
    Health,
    Labelled,
    LabelRequest,
    PostLabel,
    PostResult,
    PostToScore,
    ScoreRequest,
    operation,
)
from moderator.server.services import services
from moderator.server.steady import steady
from moderator.server.storage import checked_name, save_posts, todays_batch
from moderator.server.wire import Refusal, read, reply
from moderator.store import Batch, Store
from moderator.store.records import encode

router = APIRouter()


def _check_size(batch: int) -> None:
    if batch > MAX_BATCH:
        raise Refusal(413, f"a batch may hold {MAX_BATCH:,} posts, not {batch:,}")


def _posts_of(asked: ScoreRequest) -> list[PostToScore]:
    if asked.text is not None and asked.posts is None:
        if len(asked.text.encode()) > MAX_POST_BYTES:
            raise Refusal(413, f"the text is over {MAX_POST_BYTES:,} bytes")
        posts = [PostToScore(asked.text, asked.id, asked.link)]
    elif asked.text is None and asked.posts is not None:
        posts = asked.posts
    else:
        raise Refusal(400, "give either `text`, a string, or `posts`, a list")
    _check_size(len(posts))
    if asked.queue and len({str(post.id) for post in posts if post.id not in (None, "")}) < len(posts):
        raise Refusal(400, "to be queued, every post needs an `id` of its own")
    return posts


def _queue(store: Store, site: str, posts: list[PostToScore]) -> list[bool]:
    incoming = {str(post.id): Post(post.text, link=post.link) for post in posts}
    verdicts = steady(None).judge.decide(list(incoming.values()))
    numbers = Pipeline(store).record(checked_name(site, "a site"), incoming, verdicts, queue=True).numbers
    return [id in numbers for id in incoming]


@router.post("/v1/score", openapi_extra=operation(ScoreRequest, PostResult, BatchResults))
async def score(request: Request) -> Response:
    """Score one post or a batch. Nothing is stored unless `queue` is true."""
    asked = await read(request, ScoreRequest)
    posts = _posts_of(asked)
    results = await services(request).scoring.score([post.text for post in posts], asked.explain)
    metrics.count_results(results)
    answers = [{"id": post.id, **result} for post, result in zip(posts, results, strict=True)]
    if asked.queue:
        queued = await services(request).storage.write(_queue, asked.site, posts)
        for answer, done in zip(answers, queued, strict=True):
            answer["queued"] = done
    if asked.posts is not None:
        return reply({"results": answers})
    return reply(answers[0], 422 if "error" in results[0] else 200)


def _labels_of(asked: LabelRequest) -> list[PostLabel]:
    if asked.labels is not None and asked.id is None and asked.label is None:
        _check_size(len(asked.labels))
        return asked.labels
    if asked.labels is None and asked.id is not None and asked.label is not None:
        return [PostLabel(asked.id, asked.label, asked.text, asked.link)]
    raise Refusal(400, "give either `id` and `label`, or `labels`, a list")


def _find(store: Store, id: str, site: str | None) -> int:
    found = [post for post in store.posts.where("p.id = ?", [encode(id)]) if site in (None, post.site)]
    if not found:
        raise Refusal(404, f"no post {id[:80]!r} is stored: send its `text` too")
    if len(found) > 1:
        raise Refusal(409, f"give `site`: {id[:80]!r} is a post of {' and '.join(post.site for post in found)}")
    return found[0].number


def _give(store: Store, site: str | None, labels: list[PostLabel], batch: Batch) -> int:
    sent = {str(post.id): Post(post.text, link=post.link) for post in labels if post.text is not None}
    numbers = save_posts(store, site or "api", sent)
    given = {}
    for post in labels:
        number = _find(store, str(post.id), site) if post.text is None else numbers.get(str(post.id))
        if number is None:
            raise Refusal(410, f"the post {post.id!r} was erased with `moderator forget`")
        given[number] = None if post.label == "none" else Label(post.label)
    store.labels.give(batch, given)
    return len(given)


@router.post("/v1/labels", openapi_extra=operation(LabelRequest, Labelled))
async def label(request: Request) -> Response:
    """Give a moderator's label to one post or a batch: to all of them, or to none."""
    asked = await read(request, LabelRequest)
    site = None if asked.site is None else checked_name(asked.site, "a site")
    batch = todays_batch(LabelSource.MODERATOR, asked.author)
    return reply(Labelled(await services(request).storage.write(_give, site, _labels_of(asked), batch)))


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", openapi_extra=operation(None, Health) | {"security": []})
async def health() -> Response:
    """Answers once the model is loaded. It needs no key."""
    return reply(Health("ok", steady(None).model_id))


@router.get("/metrics", response_class=Response)
async def report_metrics() -> Response:
    """Counts and times, for Prometheus."""
    return Response(metrics.exposition(), media_type=metrics.CONTENT_TYPE)
