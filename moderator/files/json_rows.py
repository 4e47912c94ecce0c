"""JSON Lines, and JSON arrays or runs of objects laid out over many lines."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cache, partial
from itertools import chain
from typing import Any

import msgspec

from moderator.errors import ModeratorError
from moderator.files.columns import ID, TEXT
from moderator.files.decoding import MAX_ROW_BYTES, UNDECODABLE, Lines
from moderator.files.rows import Id, ReadOptions, Record, Rows, Unreadable

_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_ANY_VALUE = msgspec.json.Decoder(float_hook=Decimal)
_NOT_DECODED = (ValueError, RecursionError, InvalidOperation)  # msgspec's errors and UnicodeDecodeError are ValueErrors


@dataclass(frozen=True)
class Keys:
    """Where a file's first posts have their text and id."""

    text: str
    id: str | None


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
        decoder = _post_decoder(self.keys)
        with suppress(*_NOT_DECODED):
            posts = decoder.decode_lines(self.data)
            if len(posts) == len(numbers):
                return self._rows(posts, numbers, _regular_records)
        # Some line is blank or out of the ordinary.
        lines = {number: line for number, line in zip(numbers, self.data.split(b"\n"), strict=False) if line.strip()}
        posts, reasons = [], {}
        for line in lines.values():
            try:
                posts.append(decoder.decode(line))
            except _NOT_DECODED:
                text, id_, reason = self._unusual_post(line)
                if reason:
                    reasons[len(posts)] = reason
                posts.append(decoder.type(text, id_))
        rows = self._rows(posts, list(lines), _records)
        for position, reason in reasons.items():
            rows.fail(position, reason)
        return rows

    def _rows(self, posts: list[Any], lines: range | list[int], decode: Callable[[bytes], list[Record]]) -> Rows:
        ids = [post.id for post in posts]
        if self.keys.id is None:
            ids = [line if id_ is None else id_ for id_, line in zip(ids, lines, strict=True)]
        texts, records = [post.text for post in posts], partial(decode, self.data)
        return Rows(self.source, ids, texts, {}, self.keys.id is not None, lines, records, self.unit)

    def _unusual_post(self, line: bytes) -> tuple[str, Id | None, str | None]:
        """The text, the id, and the reason if it is no post."""
        try:
            record = _decode(line)
        except UnicodeDecodeError:
            return "", None, UNDECODABLE
        except _NOT_DECODED as error:
            return "", None, f"not valid JSON ({getattr(error, 'msg', 'too deep or too large')})"
        if not isinstance(record, dict):
            return "", None, "not a JSON object"
        id_ = record.get(self.keys.id or "id")
        if id_ is not None and type(id_) not in (str, int, Decimal):
            id_ = json.dumps(id_, ensure_ascii=False, default=str)
        keys = [self.keys.text] if self.keys.text in record else TEXT.candidates(record, self.options.text_column)
        if len(keys) != 1:
            return "", id_, f"it has no {self.keys.text!r}"
        if not isinstance(text := record[keys[0]], str):
            return "", id_, f"{keys[0]!r} is {'null' if text is None else 'not a string'}"
        return text, id_, None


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


def values_as_lines(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[Lines]:
    """Put each item of an array, or each object of a run, on a line of its own, without holding the whole file."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    scan = json.JSONDecoder(strict=False).raw_decode
    number, text, in_array = 1, "", False
    for chunk in chain(chunks, [None]):
        text += decoder.decode(chunk or b"", final=chunk is None)
        values, position, broken = [], 0, False
        while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            if text[position] == ("]" if in_array else "["):
                in_array, position = not in_array, position + 1
                continue
            try:
                value, end = scan(text, position)
            except _NOT_DECODED:
                broken = True
                break
            if end == len(text) and chunk is not None and not isinstance(value, dict):
                break  # a number may go on in the next chunk
            raw = text[position:end].replace("\n", " ")
            values.append(f"{{{json.dumps(options.text_column or 'text')}:{raw}}}" if isinstance(value, str) else raw)
            position = end
        if values:
            yield Lines(number, "\n".join([*values, ""]).encode(errors="surrogateescape"))
        number, text = number + len(values), text[position:]
        if broken and (chunk is None or len(text) > MAX_ROW_BYTES):
            raise Unreadable(f"item {number} is not valid JSON, or is over {MAX_ROW_BYTES // 1_000_000} MB")
    if in_array:
        raise Unreadable("the JSON array is cut short")


def _find_keys(source: str, data: bytes, options: ReadOptions) -> Keys | None:
    """None if no line is an object yet."""
    names: dict[str, None] = {}
    text_key = None
    for line in data.split(b"\n"):
        record = _record(line)
        names |= dict.fromkeys(record)
        text_key = text_key or TEXT.find(record, options.text_column, source)
        if text_key and ID.candidates(record, options.id_column):
            break
    if not names:
        return None
    if text_key is None:
        raise ModeratorError(TEXT.missing(names, options.text_column, source))
    id_key = ID.find(names, options.id_column, source)
    if options.id_column and id_key is None:
        raise ModeratorError(ID.missing(names, options.id_column, source))
    return Keys(text_key, id_key)


@cache
def _post_decoder(keys: Keys) -> "msgspec.json.Decoder[Any]":
    fields: list[Any] = [("text", str), ("id", str | int | None, None)]
    names = {"text": keys.text, "id": keys.id or "id"}
    if names["id"] == names["text"]:
        raise ModeratorError(f"{keys.text!r} cannot be both the text and the id")
    try:
        return msgspec.json.Decoder(msgspec.defstruct("Post", fields, rename=names, gc=False))
    except ValueError:
        raise ModeratorError("a JSON key with a quote, backslash or control character cannot be read") from None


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
