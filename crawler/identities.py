"""Which post is which in a dat file, whose lines can be edited, blanked, or removed so that later numbers shift.

A post's serial is its line number when first seen, or the next free one if an earlier post has had that number.
"""

import re
import struct
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from crawler.dat import DatLine, LineKind

_PACKED = struct.Struct("<4I")
_ANCHOR = re.compile(r">>[\d,-]+")  # a server that removes a line rewrites these
_GONE = 0  # the line number of a post that is no longer in the file


class _Fingerprint(NamedTuple):
    serial: int
    number: int  # of its line
    stamp: int  # a checksum of its date and ID
    text: int  # a checksum


class _Unpaired(NamedTuple):
    fingerprint: _Fingerprint
    after: int  # the serial of the nearest unchanged post before it
    distance: int  # in lines from that post


# Ways to tell that a changed line is a known post, the surest first.
_MATCH_KEYS: tuple[Callable[[_Unpaired], Hashable], ...] = (
    lambda post: (post.after, post.fingerprint.text),
    lambda post: (post.after, post.fingerprint.stamp, post.distance),
    lambda post: (post.after, post.fingerprint.stamp) if post.fingerprint.stamp else object(),
)


class PostIndex:
    """A checksum of the date and the text of every post seen in one thread, deleted ones included."""

    def __init__(self, packed: bytes = b"") -> None:
        self._posts = {fields[0]: _Fingerprint(*fields) for fields in _PACKED.iter_unpack(packed)}

    def packed(self) -> bytes:
        return b"".join(_PACKED.pack(*post) for post in self._posts.values())

    def append(self, lines: Sequence[DatLine]) -> dict[int, int]:
        """Take lines that follow those held. Return each post's serial by its line number."""
        fingerprints = _fingerprints(lines)
        # A file that was cut short by mistake grows again by posts that it had before.
        gone = {(post.stamp, post.text): post.serial for post in self._posts.values() if post.number == _GONE}
        back = {post.number: serial for post in fingerprints if (serial := gone.pop((post.stamp, post.text), None))}
        return self._enter(fingerprints, back)

    def replace(self, lines: Sequence[DatLine]) -> tuple[dict[int, int], list[int]]:
        """Take the whole thread. Return each post's serial by its line number, and the serials that have gone."""
        fingerprints = _fingerprints(lines)
        serials = self._pair(fingerprints) if self._posts else {}
        kept = set(serials.values())
        unreadable = {line.number for line in lines if line.kind is LineKind.DAMAGED}
        gone = [post.serial for post in self._present() if post.serial not in kept and post.number not in unreadable]
        for serial in gone:
            self._posts[serial] = self._posts[serial]._replace(number=_GONE)
        return self._enter(fingerprints, serials), gone

    def _present(self) -> list[_Fingerprint]:
        return sorted((post for post in self._posts.values() if post.number != _GONE), key=lambda post: post.number)

    def _pair(self, fingerprints: list[_Fingerprint]) -> dict[int, int]:
        """Pair unchanged posts first, then edited ones that lie between the same unchanged neighbours."""
        present = self._present()
        by_key: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for held in (*present, *(post for post in self._posts.values() if post.number == _GONE)):
            by_key[held.stamp, held.text].append(held.serial)
        serials = {post.number: same.popleft() for post in fingerprints if (same := by_key[post.stamp, post.text])}

        paired = set(serials.values())
        old = list(_unpaired(present, {post.number: post.serial for post in present if post.serial in paired}))
        new = list(_unpaired(fingerprints, serials))
        for match_key in _MATCH_KEYS:
            by_key.clear()
            for post in old:
                if post.fingerprint.serial not in paired:
                    by_key[match_key(post)].append(post.fingerprint.serial)
            for post in new:
                if post.fingerprint.number not in serials and (same := by_key[match_key(post)]):
                    serials[post.fingerprint.number] = same.popleft()
            paired = set(serials.values())
        return serials

    def _enter(self, fingerprints: list[_Fingerprint], serials: dict[int, int]) -> dict[int, int]:
        highest = max(self._posts, default=0)
        for _, number, stamp, text in fingerprints:
            serial = serials.setdefault(number, highest + 1 if number in self._posts else number)
            highest = max(highest, serial)
            self._posts[serial] = _Fingerprint(serial, number, stamp, text)
        return serials


def _fingerprints(lines: Sequence[DatLine]) -> list[_Fingerprint]:
    return [
        _Fingerprint(0, line.number, crc32(line.stamp.encode()), crc32(_ANCHOR.sub(">>", line.text).encode()))
        for line in lines
        if line.kind is LineKind.POST
    ]


def _unpaired(fingerprints: list[_Fingerprint], serials: dict[int, int]) -> Iterator[_Unpaired]:
    after = number = 0
    for post in fingerprints:
        if post.number in serials:
            after, number = serials[post.number], post.number
        else:
            yield _Unpaired(post, after, post.number - number)
