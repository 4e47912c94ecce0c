"""Finding stored posts by their words or their id."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from moderator.store.database import literal
from moderator.store.posts import Posts
from moderator.store.queue import QueueFilter
from moderator.store.records import StoredPost, encode

_MOST_CHARACTERS = 1000  # of a search. The start of a pasted post is enough to find it
_CHARACTERS_IN_SQL = 8  # enough to rule out nearly every post; each more costs a pass over those that are left
_POSTS_PER_QUERY = 200
_OTHER_WIDTH = re.compile("[\uff01-\uffef]+")  # full-width Latin letters and half-width kana
_SITE_AND_ID = " · "  # as the review page prints them


def _usual_width(text: str) -> str:
    return _OTHER_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def _other_widths() -> dict[str, set[str]]:
    found = defaultdict(set)
    for form in (chr(code) + mark for code in range(0xFF01, 0xFFF0) for mark in ("", "ﾞ", "ﾟ")):
        found[_usual_width(form)].add(form)
    return dict(found)


_OTHER_WIDTHS = _other_widths()


def _spellings(character: str) -> list[str]:
    """In either case and either width."""
    cases = {character, character.lower(), character.upper()}
    return sorted(cases.union(*(_OTHER_WIDTHS.get(case, ()) for case in cases)))


def _holds_any(column: str, forms: list[str]) -> str:
    """A condition in SQL. Most posts have no title, which is quicker to see than to search."""
    tests = " OR ".join(f"INSTR(p.{column}, {literal(encode(form))})" for form in forms)
    return f"(p.{column} <> X'' AND ({tests}))"


class Search:
    """Matches a post that holds every word, in any order, case and width, or whose id was typed."""

    def __init__(self, typed: str) -> None:
        self._typed = typed.strip()
        site, _, id = self._typed.partition(_SITE_AND_ID)
        # What was typed, read as an id.
        self.site = site if id else None
        self.id = id or self._typed
        self._words = list(dict.fromkeys(_usual_width(self._typed[:_MOST_CHARACTERS]).split()))
        # A one-line box may drop the line breaks of a pasted post.
        self._patterns = [
            re.compile("[\r\n]*".join(f"(?:{'|'.join(map(re.escape, _spellings(c)))})" for c in word))
            for word in self._words
        ]

    def find(self, posts: Posts, limit: int, only: QueueFilter) -> list[StoredPost]:
        """Those with that id first, then the newest."""
        if not self._words:
            return []
        named = self._by_id(posts, only)
        return list(islice(self._after(named, posts, only), limit))

    def spans(self, text: str, limit: int) -> list[tuple[int, int]]:
        """Where the words stand in a text, in code points; at most `limit` places for each."""
        return sorted(match.span() for pattern in self._patterns for match in islice(pattern.finditer(text), limit))

    def _by_id(self, posts: Posts, only: QueueFilter) -> list[StoredPost]:
        conditions, values = only.sql("p")
        return posts.where(
            f"(p.id IN (?, ?) OR (p.id = ? AND p.site = ?)){conditions} ORDER BY p.number DESC",
            [*map(encode, (self._typed, _usual_width(self._typed), self.id, self.site or "")), *values],
        )

    def _after(self, first: list[StoredPost], posts: Posts, only: QueueFilter) -> Iterator[StoredPost]:
        """The databases compare only bytes, so they look for some of the characters, and the words are checked here."""
        yield from first
        conditions, values = only.sql("p")
        # Each spelling costs a pass over a post. Kanji come after kana, so the highest code points tend to be rarest.
        characters = sorted(set("".join(self._words)), key=lambda c: (len(_spellings(c)), -ord(c)))
        for forms in map(_spellings, characters[:_CHARACTERS_IN_SQL]):
            conditions += f" AND ({' OR '.join(_holds_any(column, forms) for column in ('text', 'title', 'name'))})"
        before, ending = 2**62, f"ORDER BY p.number DESC LIMIT {_POSTS_PER_QUERY}"
        while page := posts.where(f"p.number < ?{conditions} {ending}", [before, *values]):
            for post in page:
                wording = "\0".join(filter(None, [post.text, post.title, post.name]))
                if all(pattern.search(wording) for pattern in self._patterns) and post not in first:
                    yield post
            before = page[-1].number if len(page) == _POSTS_PER_QUERY else 0
