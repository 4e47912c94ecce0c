"""Plain text and 2ch's dat: one post a line, numbered by its line."""

import re
from collections.abc import Sequence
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
        rows = Rows(self.source, numbers, list(map(Post, texts)), {}, False, numbers, partial(_records, numbers, texts))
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

    def parse(self) -> Rows:
        content = self.data.decode(errors="surrogateescape")
        undecoded = {self.first + position for position in _undecoded(content)}
        lines = [
            line
            for line in dat.parse_lines(content.split("\n")[:-1], self.first)
            if line.kind in (dat.Kind.POST, dat.Kind.DAMAGED) or line.number in undecoded
        ]
        numbers, texts = [line.number for line in lines], [line.text for line in lines]
        rows = Rows(self.source, numbers, list(map(Post, texts)), {}, False, numbers, partial(_records, numbers, texts))
        for position, line in enumerate(lines):
            if line.number in undecoded:
                rows.fail(position, UNDECODABLE)
            elif line.kind is dat.Kind.DAMAGED:
                rows.fail(position, "not a dat line (name<>mail<>date<>body<>title)")
        return rows


def _undecoded(content: str) -> list[int]:
    if is_decoded(content):
        return []
    return [position for position, line in enumerate(content.split("\n")) if not is_decoded(line)]


def _records(numbers: Sequence[int], texts: list[str]) -> list[Record]:
    return [{"id": number, "text": text} for number, text in zip(numbers, texts, strict=True)]
