"""Which post is which in a dat file, whose lines can be edited, blanked, or removed so that later numbers shift.

A post's serial is its line number when first seen, or the next free one if an earlier post has had that number.
"""

import re
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from crawler.dat import Kind, Line

_PACKED = struct.Struct("<4I")
_ANCHOR = re.compile(r">>[\d,-]+")  # a server that removes a line rewrites these
_GONE = 0


class _Mark(NamedTuple):
    serial: int
    number: int
    stamp: int
    text: int


class _Unpaired(NamedTuple):
    mark: _Mark
    after: int  # the serial of the nearest unchanged post before it
    distance: int  # in lines from that post


_LIKENESSES: tuple[Callable[[_Unpaired], Hashable], ...] = (
    lambda post: (post.after, post.mark.text),
    lambda post: (post.after, post.mark.stamp, post.distance),
    lambda post: (post.after, post.mark.stamp) if post.mark.stamp else object(),
)


class Ledger:
    """A checksum of the date and the text of every post seen in one thread, deleted ones included."""

    def __init__(self, packed: bytes = b"") -> None:
        self._marks = {fields[0]: _Mark(*fields) for fields in _PACKED.iter_unpack(packed)}

    def packed(self) -> bytes:
        return b"".join(_PACKED.pack(*mark) for mark in self._marks.values())

    def append(self, lines: Sequence[Line]) -> dict[int, int]:
        """Take lines that follow those held. Return each post's serial by its line number."""
        return self._enter(_marks(lines), {})

    def replace(self, lines: Sequence[Line]) -> tuple[dict[int, int], list[int]]:
        """Take the whole thread. Return each post's serial by its line number, and the serials that have gone."""
        marks = _marks(lines)
        serials = self._pair(marks) if self._marks else {}
        kept = set(serials.values())
        unreadable = {line.number for line in lines if line.kind is Kind.DAMAGED}
        gone = [mark.serial for mark in self._present() if mark.serial not in kept and mark.number not in unreadable]
        for serial in gone:
            self._marks[serial] = self._marks[serial]._replace(number=_GONE)
        return self._enter(marks, serials), gone

    def _present(self) -> list[_Mark]:
        return sorted((mark for mark in self._marks.values() if mark.number != _GONE), key=lambda mark: mark.number)

    def _pair(self, marks: list[_Mark]) -> dict[int, int]:
        """Pair unchanged posts first, then edited ones that lie between the same unchanged neighbours."""
        present = self._present()
        twins: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for held in (*present, *(mark for mark in self._marks.values() if mark.number == _GONE)):
            twins[held.stamp, held.text].append(held.serial)
        serials = {mark.number: same.popleft() for mark in marks if (same := twins[mark.stamp, mark.text])}

        paired = set(serials.values())
        old = list(_unpaired(present, {mark.number: mark.serial for mark in present if mark.serial in paired}))
        new = list(_unpaired(marks, serials))
        for likeness in _LIKENESSES:
            twins.clear()
            for post in old:
                if post.mark.serial not in paired:
                    twins[likeness(post)].append(post.mark.serial)
            for post in new:
                if post.mark.number not in serials and (same := twins[likeness(post)]):
                    serials[post.mark.number] = same.popleft()
            paired = set(serials.values())
        return serials

    def _enter(self, marks: list[_Mark], serials: dict[int, int]) -> dict[int, int]:
        highest = max(self._marks, default=0)
        for _, number, stamp, text in marks:
            serial = serials.setdefault(number, highest + 1 if number in self._marks else number)
            highest = max(highest, serial)
            self._marks[serial] = _Mark(serial, number, stamp, text)
        return serials


def _marks(lines: Sequence[Line]) -> list[_Mark]:
    return [
        _Mark(0, line.number, crc32(line.stamp.encode()), crc32(_ANCHOR.sub(">>", line.text).encode()))
        for line in lines
        if line.kind is Kind.POST
    ]


def _unpaired(marks: list[_Mark], serials: dict[int, int]) -> Iterator[_Unpaired]:
    after = number = 0
    for mark in marks:
        if mark.number in serials:
            after, number = serials[mark.number], mark.number
        else:
            yield _Unpaired(mark, after, mark.number - number)
