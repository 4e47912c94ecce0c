"""The page's other views: counts, the log of actions, the report, stop words, trying a text, and the models."""

import asyncio
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response

from moderator.categories import CATEGORIES, URGENT, checked_category
from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.moderation.editing_stop_words import add_stop_word, checked_term, remove_stop_word
from moderator.moderation.report import build_report, month_span
from moderator.moderation.report_page import render_page
from moderator.moderation.report_tables import scope, tables
from moderator.nightly.registry import kept_models
from moderator.nightly.runs import recent_runs
from moderator.post import Post
from moderator.server.access import Right, caller
from moderator.server.http_api import HttpApi
from moderator.server.last_good import config_fault, live_settings, loaded_moderator
from moderator.server.refusal import Refusal, as_bad_request
from moderator.server.review.cards import shown_action
from moderator.server.review.posts import Filtered
from moderator.server.scoring import Options
from moderator.server.services import services
from moderator.server.wire import read, reply
from moderator.store import QueueFilter, Store

router = APIRouter(prefix="/review", include_in_schema=False)
API = HttpApi(router, Right.REVIEW)

_RUNS = 14  # two weeks of nights
_MOST_LOGGED = 2000  # actions in one reply
_EXCERPT_CHARACTERS = 120


class _Log(msgspec.Struct):
    count: Annotated[int, msgspec.Meta(ge=1)]
    site: str | None = None


class _Report(msgspec.Struct):
    month: Annotated[str, msgspec.Meta(pattern=r"\A2[0-9]{3}-(0[1-9]|1[0-2])\Z")]
    language: Literal["en", "ja"]
    site: str | None = None


class _StopWords(msgspec.Struct):
    add: str | None = None
    category: str | None = None
    remove: str | None = None


@router.post("/session")
async def session(request: Request) -> Response:
    """Needs no store, so that a key can be checked while that is down."""
    return reply({"name": caller(request).name, "categories": CATEGORIES, "urgent": sorted(URGENT)})


def _waiting(store: Store, only: QueueFilter) -> dict[str, int]:
    return store.queue.waiting(only) | {"urgent": store.queue.urgent(only)}


@router.post("/waiting")
async def count_waiting(request: Request) -> Response:
    counts = await services(request).storage.read(_waiting, (await read(request, Filtered)).only)
    return reply({"counts": counts, "fault": config_fault(), "help_text": live_settings().get().review.help_text})


@router.post("/boards")
async def boards(request: Request) -> Response:
    return reply(await services(request).storage.read(lambda store: store.posts.boards()))


def _logged(store: Store, asked: _Log) -> dict[str, Any]:
    count = min(asked.count, _MOST_LOGGED)
    actions = store.actions.log(count + 1, site=asked.site)
    posts = store.posts.get_many({action.post for action in actions})
    standing = {action.number for action in store.actions.latest(posts).values()}
    rows = [
        shown_action(action)
        | {"standing": action.number in standing, "excerpt": posts[action.post].text.strip()[:_EXCERPT_CHARACTERS]}
        for action in actions[:count]
        if action.post in posts
    ]
    return {"actions": rows, "more": len(actions) > count < _MOST_LOGGED}


@router.post("/log")
async def action_log(request: Request) -> Response:
    return reply(await services(request).storage.read(_logged, await read(request, _Log)))


@router.post("/report")
async def monthly_report(request: Request) -> Response:
    """Its tables, which the page draws; and all of it, with plots, as a page to download."""
    asked = await read(request, _Report)
    report = await services(request).storage.read(build_report, *month_span(asked.month), asked.site)
    shown = [table._asdict() for table in tables(report, asked.language)]
    return reply({"scope": scope(report, asked.language), "tables": shown, "page": render_page(report, asked.language)})


@router.post("/stop-words")
async def stop_words(request: Request) -> Response:
    """The added terms, after any change that is asked for."""
    asked = await read(request, _StopWords)
    with as_bad_request("invalid_term"):
        term = None if asked.add is None else checked_term(asked.add)
        category = asked.category and checked_category(asked.category)
    try:
        if term:
            await asyncio.to_thread(add_stop_word, term, category)
        if asked.remove is not None:
            await asyncio.to_thread(remove_stop_word, asked.remove)
        return reply(Config.load().scoring.stop_words.added)
    except ModeratorError as error:
        raise Refusal(409, str(error), "config_unusable") from None


@router.post("/try")
async def try_text(request: Request) -> Response:
    """Apart from /v1/score, so that the metrics count only the forum's posts."""
    [result] = await services(request).scoring.score([Post(await read(request, str))], Options(explain=True))
    return reply(result)


@router.post("/models")
async def models() -> Response:
    moderator = loaded_moderator(None)
    kept, runs = await asyncio.to_thread(lambda: (kept_models(), recent_runs(_RUNS)))
    current = {"id": moderator.model_id, "thresholds": moderator.judge.thresholds}
    return reply({"current": current, "models": kept, "runs": runs})
