"""The queue and the lists, and the decisions that are made on them."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec import field

from moderator.categories import checked_category
from moderator.forums.table_search import copy_matches
from moderator.moderation.reviewing import Reservations, Reviewer, conflict
from moderator.post import Label, LabelSource
from moderator.server.access import Right, caller
from moderator.server.http_api import HttpApi
from moderator.server.refusal import Refusal, as_bad_request
from moderator.server.review.cards import add_results, new_cards
from moderator.server.services import services
from moderator.server.storage import checked_name, pipeline, todays_batch
from moderator.server.wire import read, reply
from moderator.store import Annotation, QueueFilter, Store, StoredPost
from moderator.store.search import Search

router = APIRouter(prefix="/review", include_in_schema=False)
API = HttpApi(router, Right.REVIEW)

_MOST_LISTED = 2000  # a hundred presses of "Show more"
_MOST_MARKED = 50  # places of one search word in one post
_CONFLICTS = {
    "post_deleted": (410, "the post has been deleted"),
    "post_edited": (409, "the post has been edited since it was shown"),
    "post_judged": (409, "someone else has labelled the post since it was shown"),
}

Number = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Name = Annotated[str, msgspec.Meta(max_length=255)]


class Filtered(msgspec.Struct, kw_only=True):
    site: str | None = None
    board: str | None = None
    category: str | None = None

    @property
    def only(self) -> QueueFilter:
        with as_bad_request("unknown_category"):
            return QueueFilter(self.site, self.board, self.category and checked_category(self.category))


class _View(Filtered, kw_only=True):
    versions: dict[Number, str] = field(default_factory=dict)  # of the cards that the page has, by post


class _Next(_View):
    session: Name
    labeller: Name = ""
    showing: Number | None = None
    active: bool = True
    skip: set[Number] = field(default_factory=set)


class _Listing(_View):
    kind: Literal["flagged", "labelled", "search", "same"]  # `same` only refreshes the cards that the page has
    count: Annotated[int, msgspec.Meta(ge=1)] = 20
    words: str = ""


class _Judgement(msgspec.Struct):
    post: Number
    digest: str  # of the wording that was seen
    label: Label
    labeller: Name
    categories: tuple[str, ...] = ()
    seen_entry: Number | None = None
    whole_flood: bool = False
    resent: bool = False


class _Undo(msgspec.Struct):
    entries: list[Number]


class _Restore(msgspec.Struct):
    post: Number
    labeller: Name


_reservations = Reservations()


def _answer(store: Store, posts: list[StoredPost], asked: _View) -> dict[str, Any]:
    """The posts' order; new cards, for them and for those that the page has; and which of those are gone."""
    present = store.posts.get_many(asked.versions) | {post.number: post for post in posts}
    return {
        "order": [post.number for post in posts],
        "posts": new_cards(store, list(present.values()), asked.versions),
        "gone": list(asked.versions.keys() - present.keys()),
    }


def _next(store: Store, asked: _Next, name: str) -> dict[str, Any]:
    reviewer = Reviewer(asked.session, name, asked.showing, asked.active)
    posts, colleague = _reservations.offer(store, reviewer, asked.skip, asked.only)
    return _answer(store, posts, asked) | {"colleague": colleague, "empty": not (posts or store.posts.newest_number())}


@router.post("/next")
async def next_posts(request: Request) -> Response:
    asked = await read(request, _Next)
    answer = await services(request).storage.read(_next, asked, caller(request).labeller(asked.labeller))
    await add_results(request, answer["posts"])
    return reply(answer)


def _listed(store: Store, asked: _Listing) -> dict[str, Any]:
    count, search, posts = min(asked.count, _MOST_LISTED), Search(asked.words), []
    faults = []
    if asked.kind == "search":
        faults = copy_matches(store, search.id, search.site or asked.site)
        posts = search.find(store.posts, count + 1, asked.only)
    elif asked.kind != "same":
        posts = (store.queue.flagged if asked.kind == "flagged" else store.queue.labelled)(count + 1, only=asked.only)
    answer = _answer(store, posts[:count], asked)
    for card in answer["posts"]:
        card["matches"] = {name: search.spans(card[name] or "", _MOST_MARKED) for name in ("text", "title", "name")}
    return answer | {"more": len(posts) > count < _MOST_LISTED, "faults": faults}


@router.post("/list")
async def list_posts(request: Request) -> Response:
    answer = await services(request).storage.read(_listed, await read(request, _Listing))
    await add_results(request, answer["posts"])
    return reply(answer)


def _judge(store: Store, judgement: _Judgement, given: Annotation) -> list[int]:
    """The entries that an undo is to withdraw."""
    post = store.posts.get(judgement.post)
    if code := conflict(post, judgement.labeller, judgement.digest, judgement.seen_entry):
        raise Refusal(*_CONFLICTS[code], code)
    assert post
    batch = todays_batch(LabelSource.MODERATOR, judgement.labeller, post.site)
    if judgement.whole_flood:
        entry = pipeline(store).label_flood(batch, post.number, given).get(post.number)
    else:
        entry = pipeline(store).label(batch, {post.number: given}).get(post.number, post.entry)
    # One that is resent may have been saved before, with the reply lost. A flood's copies are withdrawn with it.
    return [entry] if entry and entry != (judgement.seen_entry if judgement.resent else post.entry) else []


@router.post("/label")
async def label(request: Request) -> Response:
    judgement = await read(request, _Judgement)
    judgement.labeller = caller(request).labeller(judgement.labeller)
    with as_bad_request():
        given = Annotation.of(Annotation(judgement.label, tuple(map(checked_category, judgement.categories))))
    return reply({"entries": await services(request).storage.write(_judge, judgement, given)})


@router.post("/undo")
async def undo(request: Request) -> Response:
    asked = await read(request, _Undo)
    await services(request).storage.write(lambda store: pipeline(store).withdraw(asked.entries))
    return reply({})


@router.post("/restore")
async def restore(request: Request) -> Response:
    asked = await read(request, _Restore)
    name = checked_name(caller(request).labeller(asked.labeller), "an author")
    await services(request).storage.write(lambda store: pipeline(store).restore([asked.post], name))
    return reply({})
