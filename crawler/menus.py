"""Board menus: bbsmenu.html and bbsmenu.json."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec
from httpx import URL

from crawler.addresses import resolve
from crawler.boards import board_path
from crawler.encodings import decode, detect_encoding
from crawler.errors import CrawlError
from crawler.markup import html_to_text, read_references, without_hidden

_CATEGORY_OR_LINK = re.compile(
    r"""<b>(?:<font[^<>]*>)*([^<]+)|<a\s[^<>]*?href\s*=\s*["']?([^\s"'<>]+)""", re.IGNORECASE
)
_ADULT_CATEGORY = re.compile(r"BBSPINK|18禁|１８禁|R-?18|18\+|成人向|アダルト", re.IGNORECASE)
_NOT_BOARDS = {"チャット", "ツール類", "他のサイト"}
_BOARD_PATH = re.compile(r"(?:/[\w.~-]+)*/[\w-]+")


class MenuBoard(NamedTuple):
    url: URL
    adult: bool


class _Link(msgspec.Struct):
    url: str = ""
    directory_name: str = ""


class _Category(msgspec.Struct):
    category_content: list[_Link]
    category_name: str = ""


class _Menu(msgspec.Struct):
    menu_list: list[_Category]


def parse_menu(content: bytes, base: URL) -> list[MenuBoard]:
    """Each board once. One that is listed twice is 18+ if either category is."""
    text = decode(content, detect_encoding(content, "cp932")).removeprefix("\ufeff")
    boards: dict[URL, bool] = {}
    for category, link in _json_links(text) if text.lstrip().startswith("{") else _html_links(text):
        url = resolve(base, link)
        if url and not url.query and category not in _NOT_BOARDS and _BOARD_PATH.fullmatch(path := board_path(url)):
            url = url.copy_with(userinfo=b"", path=f"{path}/")
            boards[url] = boards.get(url, False) or bool(_ADULT_CATEGORY.search(category))
    return [MenuBoard(url, adult) for url, adult in boards.items()]


def _json_links(text: str) -> Iterator[tuple[str, str]]:
    try:
        menu = msgspec.json.decode(text, type=_Menu)
    except (msgspec.DecodeError, RecursionError):
        raise CrawlError("the answer is not a board menu") from None
    for category in menu.menu_list:
        for link in category.category_content:
            if link.directory_name != "NONE":
                yield category.category_name, link.url


def _html_links(text: str) -> Iterator[tuple[str, str]]:
    found = _CATEGORY_OR_LINK.findall(without_hidden(text))
    # Links above the first category lead to the site's own pages.
    category = None if any(heading and link for (heading, _), (_, link) in pairwise(found)) else ""
    for heading, link in found:
        if not link:
            category = html_to_text(heading)
        elif category is not None:
            yield category, read_references(link)
