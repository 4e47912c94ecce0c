"""JSON that is not one object a line, turned into that: arrays, indented objects, and posts under a key."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import msgspec

from moderator.files.columns import ID, TEXT
from moderator.files.decoding import MAX_ROW_BYTES, Lines
from moderator.files.rows import ReadOptions, Unreadable
from moderator.files.sources import BLOCK_BYTES

MAX_DOCUMENT_BYTES = 500_000_000  # an object with the posts inside it is held whole
_MAX_DEPTH = 3  # as in {"response": {"data": {"posts": […]}}}
_ITEMS_TO_LOOK_AT = 100  # a chat's first items may be notices with no text
_BETWEEN_VALUES = re.compile(r"[\s,]*")
# The data may stop in the middle of either.
_STRING_OR_CONSTANT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity|-?[NI][a-z]*+\Z', re.DOTALL)
_CONTROL = re.compile(rb"[\x00-\x1f]")
_Members = dict[str, msgspec.Raw]


def unwrapped(chunks: Iterator[bytes], options: ReadOptions) -> tuple[Iterator[bytes], bool]:
    """If the stream is one object with an array of posts in it: that array, and True. Otherwise the same stream."""
    data, tried = bytearray(), 0
    for chunk in chain(chunks, [None]):
        data += chunk or b""
        if len(data) > MAX_DOCUMENT_BYTES:
            raise Unreadable(
                f"its JSON object is over the limit of {MAX_DOCUMENT_BYTES // 1_000_000} MB; use JSON Lines"
            )
        if chunk is not None and BLOCK_BYTES < len(data) < 2 * tried:  # doubling keeps the time linear
            continue
        tried = len(data)
        try:
            members = _document_members(data)
        except (ValueError, RecursionError) as error:
            if "truncated" in str(error):
                continue
            break
        own_text = TEXT.candidates(members, options.text_column)
        # A post may hold its replies. But an API's "message" is only its status.
        is_post = ID.candidates(members, options.id_column) or members.keys() & {"replies", "children"}
        if own_text and (own_text != ["message"] or is_post):
            break
        arrays = dict(_arrays_of_posts(members, options, _MAX_DEPTH))
        if len(arrays) > 1:
            raise Unreadable(f"the keys {list(arrays)[:10]} all hold posts; save each array as a file of its own")
        for array in arrays.values():
            return chain(_in_blocks(memoryview(array)), chunks), True
        break
    return chain(_in_blocks(memoryview(data)), chunks), False


def _document_members(data: bytearray) -> _Members:
    try:
        return msgspec.json.decode(data, type=_Members)
    except msgspec.DecodeError as error:
        if "invalid character" not in str(error):
            raise
    return msgspec.json.decode(_STRING_OR_CONSTANT.sub(_as_strict_json, data), type=_Members)


def _as_strict_json(token: re.Match[bytes]) -> bytes:
    """Python writes NaN, and some programs leave tabs and line breaks in strings. JSON allows neither."""
    return _CONTROL.sub(lambda code: b"\\u%04x" % code[0][0], token[0]) if token[0].startswith(b'"') else b"null"


def _arrays_of_posts(members: _Members, options: ReadOptions, depth: int) -> Iterator[tuple[str, msgspec.Raw]]:
    for key, value in members.items():
        inner = _members(value)
        if inner and depth > 1:
            yield from ((f"{key}.{name}", array) for name, array in _arrays_of_posts(inner, options, depth - 1))
        with suppress(ValueError):
            items = msgspec.json.decode(value, type=list[msgspec.Raw])[:_ITEMS_TO_LOOK_AT]
            if any(TEXT.candidates(_members(item), options.text_column) for item in items):
                yield key, value


def _members(value: msgspec.Raw) -> _Members:
    with suppress(ValueError):
        return msgspec.json.decode(value, type=_Members)
    return {}


def _in_blocks(data: memoryview) -> Iterator[bytes]:
    return (bytes(data[start : start + BLOCK_BYTES]) for start in range(0, len(data), BLOCK_BYTES))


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
            except (ValueError, RecursionError):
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
