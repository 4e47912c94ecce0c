"""What the WordPress plugin in integrations/ asks of the server."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Request, Response

from moderator.forums.wordpress_events import Comment, CommentEvent, Instruction, take_events
from moderator.moderation.acting import action_for
from moderator.post import LabelSource
from moderator.server import metrics
from moderator.server.access import Right, caller
from moderator.server.http_api import HttpApi
from moderator.server.last_good import live_settings
from moderator.server.limits import MAX_BATCH
from moderator.server.scoring import Options
from moderator.server.services import services
from moderator.server.storage import checked_name, pipeline, todays_batch
from moderator.server.wire import read, reply
from moderator.store import Batch

router = APIRouter(prefix="/wordpress", include_in_schema=False)
API = HttpApi(router, Right.WRITE)


class _Check(msgspec.Struct):
    site: str
    comment: Comment


class _Events(msgspec.Struct):
    site: str
    id: int
    events: Annotated[list[CommentEvent], msgspec.Meta(min_length=1, max_length=MAX_BATCH)]


@router.post("/check")
async def check(request: Request) -> Response:
    """For a comment that is not saved yet. The answer to its event, which knows of floods and the breaker, is final."""
    asked = await read(request, _Check)
    caller(request).site_for(asked.site)
    settings, holds = live_settings().get().actions_of(asked.site), False
    if settings.enabled:
        [result] = await services(request).scoring.score([asked.comment.post], Options(site=asked.site))
        holds = action_for(result.get("verdict", "review"), result.get("categories", {}), settings).conceals
    return reply(Instruction("hold" if holds else "none"))


@router.post("/events")
async def events(request: Request) -> Response:
    asked = await read(request, _Events)
    caller(request).site_for(asked.site)
    site, scored = checked_name(asked.site, "a site"), []
    for event in asked.events:
        post = event.comment.post
        [verdicts] = await services(request).scoring.decide([post], Options(site=site))
        scored.append((event, post, verdicts))
        if event.kind == "written":
            metrics.count_results(verdicts.results())

    def batch_of(login: str | None) -> Batch:
        return todays_batch(LabelSource.MODERATOR, caller(request).labeller(login, "wordpress"), site)

    return reply(
        await services(request).storage.write(
            lambda store: take_events(store, pipeline(store), site, str(asked.id), scored, batch_of)
        )
    )
