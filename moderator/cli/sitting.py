"""Reviewing posts in the terminal."""

import sys
import termios
import tty
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from moderator.api import Moderator
from moderator.cli.terminal import highlighted, printable
from moderator.post import Label, LabelSource
from moderator.store import Batch, Store, StoredPost

_LABEL_KEYS = {"1": Label.HARMFUL, "2": Label.HARMLESS, "3": Label.UNSURE}
_SKIP, _UNDO, _QUIT = "s", "u", "q"
_HELP = "[1] harmful 有害   [2] harmless 無害   [3] unsure 保留   [s] skip   [u] undo   [q] quit"
_SHOWN_CHARACTERS = 2000


@contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)  # also drops what was typed before there was a post to see
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _read_key() -> str:
    key = sys.stdin.read(1)
    if key == "\x1b":  # Delete sends ESC [ 3 ~, which must not pass for a 3
        while (key := sys.stdin.read(1)) and (key in "[O\x1b" or not "@" <= key <= "~"):
            pass
        return "" if key else _QUIT
    return _QUIT if key in ("", "\x04") else unicodedata.normalize("NFKC", key).lower()


class Sitting:
    def __init__(self, store: Store, moderator: Moderator, author: str | None) -> None:
        self._store, self._moderator = store, moderator
        self._console = Console(highlight=False, markup=False)
        self.batch = Batch.start(LabelSource.MODERATOR, author)
        self._done: list[tuple[StoredPost, list[int]]] = []  # each post labelled or skipped, with its new entry

    @property
    def labelled(self) -> int:
        return sum(bool(entries) for _, entries in self._done)

    def run(self) -> None:
        with _single_keys():
            post = self._next()
            while post or self._done:
                self._show(post)
                keys = {_QUIT, *([_UNDO] if self._done else []), *([*_LABEL_KEYS, _SKIP] if post else [])}
                while (key := _read_key()) not in keys:
                    pass
                if key == _QUIT:
                    return
                if key == _UNDO:
                    post, entries = self._done.pop()
                    self._store.labels.withdraw(entries)
                    self._console.print("undone", style="bold")
                elif post:
                    label = _LABEL_KEYS.get(key)
                    given = self._store.labels.give(self.batch, {post.number: label}) if label else {}
                    self._done.append((post, list(given.values())))
                    self._console.print(f"→ {label or 'skipped'}", style="bold")
                    post = self._next()
        self._console.print("No post is waiting.")

    def _next(self) -> StoredPost | None:
        skipped = {post.number for post, entries in self._done if not entries}
        return next(iter(self._store.queue.next(1, skipped)), None)

    def _show(self, post: StoredPost | None) -> None:
        console = self._console
        if post is None:
            console.print("\nNo post is waiting.   [u] undo   [q] quit")
            return
        result = self._moderator.score(post.text, explain=True)
        console.print()
        console.rule(Text(printable(f"{post.site} {post.id}")), align="left")
        notes = [f"{result['verdict']} {result['score']:.2f}" if "verdict" in result else result["error"]]
        if post.label:
            notes.append(f"edited since it was labelled {post.label}" if post.edited else f"its board is {post.label}")
        console.print(Text(printable("   ".join([*notes, post.link or ""])), style="dim"))
        text = highlighted(post.text, result.get("clues", []), keep_lines=post.text.count("\n") < console.height - 6)
        if len(text) > _SHOWN_CHARACTERS:  # show the passage that decided
            start = max(0, result.get("passage", [0])[0] - _SHOWN_CHARACTERS // 2)
            text = text[start : start + _SHOWN_CHARACTERS] + Text(f" … ({len(text):,} characters in all)", style="dim")
        console.print(text)
        console.print(_HELP, style="cyan")
