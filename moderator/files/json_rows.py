"""JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cache, partial
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec

from moderator.errors import ModeratorError
from moderator.files.columns import ID, TEXT
from moderator.files.decoding import UNDECODABLE, Lines
from moderator.files.exports import complete_posts
from moderator.files.fields import field_columns, make_posts
from moderator.files.rows import Id, ReadOptions, Record, Rows
from moderator.post import Post

_LINES_FOR_KEYS = 100  # a guess. A key that first appears later is still read, by the slower way
_SURROGATE = re.compile("[\ud800-\udfff]")
_ANY_VALUE = msgspec.json.Decoder(float_hook=Decimal)
_NOT_DECODED = (ValueError, RecursionError, InvalidOperation)  # msgspec's errors and UnicodeDecodeError are ValueErrors


@dataclass(frozen=True)
class Keys:
    """The keys of a file's first posts."""

    text: str
    id: str | None
    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class JsonBlock:
    source: str
    first: int
    data: bytes  # one value a line
    keys: Keys
    options: ReadOptions
    unit: str = "line"

    def parse(self) -> Rows:
        numbers = range(self.first, self.first + self.data.count(b"\n"))
        try:
            rows = self._parse_regular(numbers)
        except _NOT_DECODED:
            rows = self._parse_each_line(numbers)
        if self.keys.text in ("text", "content", "cooked", "raw"):  # otherwise the user chose some other part
            complete_posts(rows, (self.keys.text, *self.keys.others))
        return rows

    def _parse_regular(self, numbers: range) -> Rows:
        """The quick way, for lines like the file's first. Raises ValueError at any other line."""
        keys = self.keys
        columns = field_columns(keys.others, self.options.fields, ())
        objects = _regular_decoder(keys, tuple(chain(*columns.values()))).decode_lines(self.data)
        if len(objects) != len(numbers):
            raise ValueError("some line is blank")
        posts = make_posts(
            [item.text for item in objects],
            columns,
            lambda key: map(attrgetter(f"other{keys.others.index(key)}"), objects),
        )
        return self._rows([item.id for item in objects], posts, numbers, partial(_regular_records, self.data))

    def _parse_each_line(self, numbers: range) -> Rows:
        lines = {number: line for number, line in zip(numbers, self.data.split(b"\n"), strict=False) if line.strip()}
        read = list(map(self._read_line, lines.values()))
        records = [record for record, _, _ in read]
        names = dict.fromkeys(chain.from_iterable(records))
        columns = field_columns(names, self.options.fields, (self.keys.text, self.keys.id))
        posts = make_posts([text for _, text, _ in read], columns, lambda key: (item.get(key) for item in records))
        ids = [_as_id(record.get(self.keys.id or "id")) for record in records]
        rows = self._rows(ids, posts, list(lines), records.copy)
        for position, (_, _, reason) in enumerate(read):
            if reason:
                rows.fail(position, reason)
        return rows

    def _rows(
        self, ids: list[Id | None], posts: list[Post], lines: Sequence[int], records: Callable[[], list[Record]]
    ) -> Rows:
        if self.keys.id is None:
            ids = [line if id_ is None else id_ for id_, line in zip(ids, lines, strict=True)]
        return Rows(self.source, ids, posts, {}, self.keys.id is not None, lines, records, self.unit)

    def _read_line(self, line: bytes) -> tuple[Record, str, str | None]:
        """The object, its text, and the reason if it is no post."""
        try:
            record = _decode(line)
        except UnicodeDecodeError:
            return _record(line), "", UNDECODABLE
        except _NOT_DECODED as error:
            return {}, "", f"not valid JSON ({getattr(error, 'msg', 'too deep or too large')})"
        if not isinstance(record, dict):
            return {}, "", "not a JSON object"
        keys = [self.keys.text] if self.keys.text in record else TEXT.candidates(record, self.options.text_column)
        if len(keys) != 1:
            return record, "", f"it has no {self.keys.text!r}"
        text = record[keys[0]]
        if isinstance(text, list):  # Telegram's: plain strings, and objects for the links and the bold parts
            pieces = [piece.get("text") if isinstance(piece, dict) else piece for piece in text]
            text = "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else text  # type: ignore[arg-type]
        if not isinstance(text, str):
            return record, "", f"{keys[0]!r} is {'null' if text is None else 'not a string'}"
        return record, text, None


def json_blocks(
    source: str, pieces: Iterator[Lines], options: ReadOptions, unit: str = "line"
) -> Iterator[JsonBlock | Lines]:
    keys = None
    for first, data in pieces:
        if data is None:
            yield Lines(first, None)
            continue
        keys = keys or _find_keys(source, data, options)
        yield JsonBlock(source, first, data, keys or Keys(options.text_column or "text", None), options, unit)


def _find_keys(source: str, data: bytes, options: ReadOptions) -> Keys | None:
    """None if no line is an object yet."""
    names: dict[str, None] = {}
    first_with_id: Record = {}
    text_key = None
    for number, line in enumerate(data.split(b"\n")):
        record = _record(line)
        names |= dict.fromkeys(record)
        text_key = text_key or TEXT.find(record, options.text_column, source)
        first_with_id = first_with_id or (record if ID.candidates(record, options.id_column) else {})
        if text_key and first_with_id and number >= _LINES_FOR_KEYS:
            break
    if not names:
        return None
    if text_key is None and not _record(data.lstrip().partition(b"\n")[0]):
        raise ModeratorError(f"{source} does not start with a JSON object or array: delete what stands before it")
    if text_key is None:
        raise ModeratorError(TEXT.missing(names, options.text_column, source))
    id_key = ID.find(first_with_id or names, options.id_column, source)
    if options.id_column and id_key is None:
        raise ModeratorError(ID.missing(names, options.id_column, source))
    if text_key == (id_key or "id"):
        raise ModeratorError(f"{text_key!r} cannot be both the text and the id")
    return Keys(text_key, id_key, tuple(name for name in names if name not in (text_key, id_key)))


@cache
def _regular_decoder(keys: Keys, wanted: tuple[str, ...]) -> "msgspec.json.Decoder[Any]":
    """Decodes objects that have no keys but these. Of the other keys' values, only the `wanted` ones are parsed."""
    others = {f"other{number}": key for number, key in enumerate(keys.others)}
    fields: list[Any] = [("text", str), ("id", str | int | None, None)]
    fields += [(field, Any if key in wanted else msgspec.Raw, None) for field, key in others.items()]
    names = {"text": keys.text, "id": keys.id or "id", **others}
    return msgspec.json.Decoder(msgspec.defstruct("Line", fields, rename=names, gc=False, forbid_unknown_fields=True))


def _as_id(value: Any) -> Id | None:
    is_plain = value is None or type(value) in (str, int, Decimal)
    return value if is_plain else json.dumps(value, ensure_ascii=False, default=str)


def _decode(line: bytes) -> Any:
    try:
        return _ANY_VALUE.decode(line)
    except msgspec.DecodeError:
        # Python's parser also takes NaN, raw control characters and half an emoji, as left by cutting a post short.
        value = json.loads(line.decode().lstrip("\ufeff"), strict=False, parse_float=Decimal, parse_constant=_nothing)
        return _without_surrogates(value)


def _nothing(_: str) -> None:
    return None


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    # No store or output takes a lone surrogate. Scoring ignores this invisible stand-in, as it would the original.
    return _SURROGATE.sub("\u2060", value) if isinstance(value, str) else value


def _record(line: bytes) -> Record:
    try:
        value = _decode(line)
    except UnicodeDecodeError:
        return _record(line.decode(errors="replace").encode())
    except _NOT_DECODED:
        return {}
    return value if isinstance(value, dict) else {}


def _regular_records(data: bytes) -> list[Record]:
    try:
        return _ANY_VALUE.decode_lines(data)
    except _NOT_DECODED:  # in a column that reading the posts passed over
        return _records(data)


def _records(data: bytes) -> list[Record]:
    return [_record(line) for line in data.split(b"\n") if line.strip()]
