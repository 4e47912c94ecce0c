"""What the review page asks of the server. Even lists are POSTed, which keeps search words out of proxies' logs."""

import asyncio
import re
import time
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from xxhash import xxh3_64_hexdigest

from moderator.nightly.registry import kept_models
from moderator.nightly.runs import recent_runs
from moderator.post import Label, LabelSource, Post
from moderator.server.access import Right, caller
from moderator.server.http_api import HttpApi
from moderator.server.last_good import loaded_moderator
from moderator.server.refusal import Refusal
from moderator.server.scoring import Options
from moderator.server.services import services
from moderator.server.storage import pipeline, todays_batch
from moderator.server.wire import read, reply
from moderator.store import Store, StoredPost
from moderator.verdicts import Result

router = APIRouter(prefix="/review", include_in_schema=False)
API = HttpApi(router, Right.REVIEW)

_AHEAD = 8  # posts sent before they are needed, so that the next appears at once
_PAGE = 20
_RUNS = 14  # two weeks of nights
_SECONDS_HELD = 120  # a guess at the longest that one post takes to judge
_WEB_LINK = re.compile(r"https?://[^\s\x00-\x1f]+", re.IGNORECASE)

Number = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class _Next(msgspec.Struct):
    sitting: Annotated[str, msgspec.Meta(max_length=64)]
    showing: Number | None = None
    skip: set[Number] = msgspec.field(default_factory=set)


class _Listing(msgspec.Struct):
    kind: Literal["flagged", "labelled", "search"]
    words: str = ""
    offset: Number = 0


class _Judgement(msgspec.Struct):
    post: Number
    digest: str
    label: Label
    author: str
    resent: bool = False


class _Undo(msgspec.Struct):
    entry: Number


# The posts that each open page has in hand, and until when: two moderators are not given the same ones.
_held: dict[str, tuple[float, set[int]]] = {}


def _held_by_others(sitting: str) -> set[int]:
    for name in [name for name, (until, _) in _held.items() if until < time.monotonic()]:
        del _held[name]
    return {post for name, (_, posts) in _held.items() if name != sitting for post in posts}


def _digest(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())


def _shown(post: StoredPost, result: Result) -> dict[str, Any]:
    link = post.link if post.link and _WEB_LINK.fullmatch(post.link) else None
    return post._asdict() | {"link": link, "digest": _digest(post.text), "result": result}


async def _explained(request: Request, posts: list[StoredPost]) -> list[dict[str, Any]]:
    results = await services(request).scoring.score([post.post for post in posts], Options(explain=True))
    return list(map(_shown, posts, results))


def _next(store: Store, skip: set[int], held: set[int]) -> tuple[list[StoredPost], dict[str, int], bool]:
    posts = store.queue.next(_AHEAD, skip | held)
    if held and all(post.verdict == "ok" for post in posts):
        # The last flagged posts must not wait in a page that may be closed. Its moderator starts from the other end.
        flagged = [post for post in store.queue.next(_AHEAD, skip) if post.verdict != "ok"]
        posts = flagged[::-1] or posts or store.queue.next(_AHEAD, skip)[::-1]
    return posts, store.queue.waiting(), not (posts or store.posts.recent(1))


@router.post("/next")
async def next_posts(request: Request) -> Response:
    asked = await read(request, _Next)
    held = _held_by_others(asked.sitting)
    posts, waiting, empty = await services(request).storage.read(_next, asked.skip, held)
    _held[asked.sitting] = time.monotonic() + _SECONDS_HELD, {asked.showing or 0, *(post.number for post in posts)}
    return reply({"posts": await _explained(request, posts), "waiting": waiting, "empty": empty})


def _listed(store: Store, asked: _Listing) -> tuple[list[StoredPost], dict[str, int]]:
    if asked.kind == "search":
        posts = store.queue.search(asked.words, _PAGE + 1, asked.offset)
    else:
        posts = (store.queue.flagged if asked.kind == "flagged" else store.queue.labelled)(_PAGE + 1, asked.offset)
    return posts, store.queue.waiting()


@router.post("/list")
async def list_posts(request: Request) -> Response:
    posts, waiting = await services(request).storage.read(_listed, await read(request, _Listing))
    return reply({"posts": await _explained(request, posts[:_PAGE]), "waiting": waiting, "more": len(posts) > _PAGE})


@router.post("/waiting")
async def count_waiting(request: Request) -> Response:
    return reply(await services(request).storage.read(lambda store: store.queue.waiting()))


def _judge(store: Store, judgement: _Judgement) -> int | None:
    post = store.posts.get(judgement.post)
    if post is None:
        raise Refusal(410, "the post has been deleted", "post_deleted")
    if _digest(post.text) != judgement.digest:
        raise Refusal(409, "the post has been edited since it was shown", "post_edited")
    given = pipeline(store).label(
        todays_batch(LabelSource.MODERATOR, judgement.author, post.site), {post.number: judgement.label}
    )
    if not given and judgement.resent:  # it was saved, but the reply was lost; the page still needs it to undo
        return store.labels.latest_entry(post.number, judgement.author)
    return given.get(post.number)


@router.post("/label")
async def label(request: Request) -> Response:
    judgement = await read(request, _Judgement)
    judgement.author = caller(request).labeller(judgement.author)
    return reply({"entry": await services(request).storage.write(_judge, judgement)})


@router.post("/undo")
async def undo(request: Request) -> Response:
    asked = await read(request, _Undo)
    await services(request).storage.write(lambda store: pipeline(store).withdraw([asked.entry]))
    return reply({})


@router.post("/try")
async def try_text(request: Request) -> Response:
    """Apart from /v1/score, so that the metrics count only the forum's posts."""
    [result] = await services(request).scoring.score([Post(await read(request, str))], Options(explain=True))
    return reply(result)


@router.post("/models")
async def models() -> Response:
    moderator = loaded_moderator(None)
    kept, runs = await asyncio.to_thread(lambda: (kept_models(), recent_runs(_RUNS)))
    current = {"id": moderator.model_id, "thresholds": moderator.judge.thresholds, "fault": moderator.fault}
    return reply({"current": current, "models": kept, "runs": runs})
