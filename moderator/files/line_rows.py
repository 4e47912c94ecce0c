"""Plain text and 2ch's dat: one post a line, numbered by its line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from crawler import dat
from moderator.files.decoding import UNDECODABLE, is_decoded
from moderator.files.rows import Record, Rows
from moderator.post import Post

JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')


@dataclass(frozen=True)
class TextBlock:
    source: str
    first: int
    data: bytes
    guessed: bool  # nothing but its first lines said that the file is plain text

    def parse(self) -> Rows:
        content = self.data.decode(errors="surrogateescape")
        texts = content.replace("\r\n", "\n").split("\n")[:-1]
        numbers = range(self.first, self.first + len(texts))
        posts = list(map(Post, texts))
        rows = Rows(self.source, numbers, posts, {}, False, numbers, partial(_records, numbers, posts))
        for position in _undecoded(content):
            rows.fail(position, UNDECODABLE)
        if self.guessed and '{"' in content:
            # Scored as it stands, a post in \u escapes would pass as harmless.
            for position, text in enumerate(texts):
                if JSON_OBJECT.match(text) and text.rstrip().endswith("}"):
                    rows.fail(position, "JSON among plain text; say which it is with --format jsonl or --format text")
        return rows


@dataclass(frozen=True)
class DatBlock:
    source: str
    first: int
    data: bytes
    numbered: bool  # each line starts with its post's number, as Shitaraba's and Machi BBS's do
    default_name: str | None = None  # the board's, which no writer answers for

    def lines(self) -> Iterator[dat.DatLine]:
        parse = dat.parse_numbered_lines if self.numbered else dat.parse_lines
        return parse(self.data.decode(errors="surrogateescape").split("\n")[:-1], self.first)

    def parse(self) -> Rows:
        undecoded = {self.first + position for position in _undecoded(self.data.decode(errors="surrogateescape"))}
        lines = {
            place: line
            for place, line in enumerate(self.lines(), self.first)
            if line.kind in (dat.LineKind.POST, dat.LineKind.DAMAGED) or place in undecoded
        }
        numbers = [line.number for line in lines.values()]
        posts = list(map(self._post, lines.values()))
        rows = Rows(self.source, numbers, posts, {}, False, list(lines), partial(_dat_records, numbers, posts))
        for position, (place, line) in enumerate(lines.items()):
            if place in undecoded:
                rows.fail(position, UNDECODABLE)
            elif line.kind is dat.LineKind.DAMAGED:
                rows.fail(position, "not a dat line (name<>mail<>date<>body<>title)")
        return rows

    def _post(self, line: dat.DatLine) -> Post:
        name = None if line.name == self.default_name else line.name
        return Post(line.text, line.title, name, line.author, time=dat.posted_at(line.stamp))


def _undecoded(content: str) -> list[int]:
    if is_decoded(content):
        return []
    return [position for position, line in enumerate(content.split("\n")) if not is_decoded(line)]


def _records(numbers: Sequence[int], posts: list[Post]) -> list[Record]:
    return [{"id": number, "text": post.text} for number, post in zip(numbers, posts, strict=True)]


def _dat_records(numbers: Sequence[int], posts: list[Post]) -> list[Record]:
    records = zip(_records(numbers, posts), posts, strict=True)
    return [record | {"title": post.title, "name": post.name} for record, post in records]
