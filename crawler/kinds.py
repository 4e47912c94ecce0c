"""The kinds of address, and telling which one an address is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from httpx import URL

from crawler.addresses import at
from crawler.boards import NOT_A_LIST, Board, board_path
from crawler.client import Client
from crawler.errors import CrawlError, NotFoundError, UnavailableError
from crawler.sources import MENU, discourse, mastodon
from crawler.sources.machi import MachiBoard
from crawler.sources.nichan import NichanBoard
from crawler.sources.shitaraba import ShitarabaBoard

_BOARDS: dict[str, type[Board]] = {"shitaraba": ShitarabaBoard, "machi": MachiBoard, "2ch": NichanBoard}
_PATHS = {
    MENU: re.compile(r"/(?:[^/]*menu|bbstable)\.(?:html?|json)$"),
    "discourse": re.compile(r"/posts\.json$"),
    "mastodon": re.compile(r"/api/v1/timelines/"),
    "feed": re.compile(r"\.(?:rss|rdf|atom|xml)$"),
}
_CONTENTS = {
    "feed": re.compile(rb"\A[^<]{0,8}(?:<[?!][^>]*+>\s*+)*+<(?:rss|feed|rdf:RDF)\b"),
    "discourse": re.compile(rb'content="Discourse |\A\s*\{\s*"latest_posts"'),
    "mastodon": re.compile(rb"""id=["']mastodon["']"""),
    MENU: re.compile(rb'"menu_list"|(?i:<br>\s*<b>[^<]*+</b>\s*<br>\s*<a href=)'),
}


def kind_by_address(url: URL) -> str | None:
    for kind, board in _BOARDS.items():
        if board.match_thread(url):
            return kind
    return next((kind for kind, path in _PATHS.items() if path.search(url.path)), None)


async def kind_of_board(url: URL, client: Client) -> str | None:
    """None if it has no threads to tell by."""
    path = board_path(url)
    threads = (await client.peek(at(url, f"{path}/subject.txt"))).content()
    if b".dat<>" in threads:
        return "2ch"
    if re.search(rb"(?m)^\d+\.cgi,", threads):
        return "shitaraba" if re.search(r"/[^/]+/\d+$", path) else "machi"
    if threads.strip():
        raise CrawlError(NOT_A_LIST)
    return None


async def kind_by_asking(url: URL, client: Client) -> str | None:
    reasons: list[CrawlError] = []
    # Each guess that is wrong costs one request, once: the answer is remembered.
    guesses = {
        url: _CONTENTS,
        discourse.api_address(url): {"discourse": _CONTENTS["discourse"]},
        mastodon.api_address(url): {"mastodon": re.compile(rb"\A\s*\[")},
    }
    with _noting(reasons):
        if board_path(url):
            return await kind_of_board(url, client)
    for address, contents in guesses.items():
        with _noting(reasons):
            page = (await client.peek(address)).content()
            for kind, content in contents.items():
                if content.search(page):
                    return kind
    if reasons:
        raise reasons[0]
    raise CrawlError(
        "no board, menu, forum or feed is there: check the address, or name its kind with --kind or `kind`"
    )


@contextmanager
def _noting(reasons: list[CrawlError]) -> Iterator[None]:
    try:
        yield
    except UnavailableError:
        raise
    except NotFoundError:
        pass
    except CrawlError as error:
        reasons.append(error)
