"""Reviewing posts in the terminal."""

import string
import sys
import termios
import tty
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain

from rich.console import Console
from rich.text import Text

from moderator.api import Moderator
from moderator.categories import CATEGORIES, URGENT
from moderator.cli.sending import send_waiting
from moderator.cli.terminal import highlighted, printable
from moderator.moderation.pipeline import Pipeline
from moderator.post import Label, LabelSource
from moderator.store import Annotation, Batch, QueueFilter, Store, StoredPost
from moderator.verdicts import Result

_LABEL_KEYS = {"1": Label.HARMFUL, "2": Label.HARMLESS, "3": Label.UNSURE}
_CATEGORY_KEYS = dict(zip(string.ascii_lowercase, CATEGORIES, strict=False))
_CHOOSE, _SKIP, _UNDO, _QUIT = "c", "s", "u", "q"
_ALONE = "o"
_HELP = "[1] harmful 有害   [2] harmless 無害   [3] unsure 保留   [c] categories   [s] skip   [u] undo   [q] quit"
_SHOWN_CHARACTERS = 2000  # about a screenful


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


def _next_key(keys: Collection[str]) -> str:
    while (key := _read_key()) not in keys:
        pass
    return key


class ReviewSession:
    def __init__(self, store: Store, moderator: Moderator, labeller: str | None, only: QueueFilter) -> None:
        self._store, self._moderator, self._only = store, moderator, only
        self._console = Console(highlight=False, markup=False)
        self.batch = Batch.start(LabelSource.MODERATOR, labeller)
        self._done: list[tuple[StoredPost, list[int]]] = []  # each post labelled or skipped, with its new entries
        self._alone: int | None = None  # the post that is to be judged without the rest of its flood

    @property
    def labelled(self) -> int:
        return sum(bool(entries) for _, entries in self._done)

    def run(self) -> None:
        with _single_keys():
            post = self._next()
            while post or self._done:
                self._show(post)
                keys = {_QUIT, *([_UNDO] if self._done else []), *([*_LABEL_KEYS, _CHOOSE, _SKIP] if post else [])}
                key = _next_key(keys | {_ALONE} if post and post.flood else keys)
                if key == _QUIT:
                    return
                if key == _UNDO:
                    post, entries = self._done.pop()
                    Pipeline(self._store).withdraw(entries)
                    self._console.print("undone", style="bold")
                elif post and key == _ALONE:
                    self._alone = None if self._alone == post.number else post.number
                elif post and key == _SKIP:
                    self._done.append((post, []))
                    self._console.print("→ skipped", style="bold")
                    post = self._next()
                elif post and (given := self._annotation(post, key)):
                    post = self._label(post, given)
                send_waiting(self._store, at_once=False)
        self._console.print("No post is waiting.")

    def _annotation(self, post: StoredPost, key: str) -> Annotation | None:
        """`harmful` names the categories that are shown, unless others are chosen. None if the choice is given up."""
        if key != _CHOOSE:
            return Annotation(_LABEL_KEYS[key], tuple(post.categories) if _LABEL_KEYS[key] == Label.HARMFUL else ())
        self._console.print("  ".join(f"[{key}] {name}" for key, name in _CATEGORY_KEYS.items()), style="cyan")
        self._console.print(
            "Press a letter to add or remove it, then [Enter] harmful 有害, or [q] go back", style="cyan"
        )
        chosen = set[str]()
        while (key := _next_key({*_CATEGORY_KEYS, "\n", _QUIT})) in _CATEGORY_KEYS:
            chosen ^= {_CATEGORY_KEYS[key]}
            self._console.print(f"categories: {' '.join(sorted(chosen, key=CATEGORIES.index))}")
        return None if key == _QUIT else Annotation(Label.HARMFUL, tuple(sorted(chosen, key=CATEGORIES.index)))

    def _label(self, post: StoredPost, given: Annotation) -> StoredPost | None:
        """Returns the post to show next."""
        with self._store.db.transaction():
            present = self._store.posts.get(post.number)
            if present and present.revised != post.revised:
                self._console.print("The post has just been edited, so it was not labelled.", style="bold")
                return present
            if self._is_for_flood(post):
                entries = Pipeline(self._store).label_flood(self.batch, post.number, given)
            else:
                entries = Pipeline(self._store).label(self.batch, {post.number: given})
        self._done.append((post, list(entries.values())))
        count = [f"({len(entries):,} posts)"] if len(entries) > 1 else []
        self._console.print(" ".join([f"→ {given.label}", *given.categories, *count]), style="bold")
        return self._next()

    def _is_for_flood(self, post: StoredPost) -> bool:
        return post.flood is not None and self._alone != post.number

    def _next(self) -> StoredPost | None:
        passed = [post for post, entries in self._done if not entries]
        floods = {post.flood for post in passed if post.flood and self._is_for_flood(post)}
        skipped = {post.number for post in passed}
        return next(iter(self._store.queue.next(1, skipped, skip_floods=floods, only=self._only)), None)

    def _show(self, post: StoredPost | None) -> None:
        console = self._console
        if post is None:
            console.print("\nNo post is waiting.   [u] undo   [q] quit")
            return
        policy = self._moderator.judge.settings.policy_name(post.site, post.board, post.named_policy)
        result = self._moderator.score(post.post, explain=True, policy=policy)
        clues = [*result.get("clues", []), *chain(*result.get("category_clues", {}).values())]
        console.print()
        console.rule(Text(printable(" ".join(filter(None, [post.site, post.board, post.id])))), align="left")
        console.print(Text(printable("   ".join(self._notes(post, result))), style="dim"))
        if post.categories:
            console.print("  ".join(post.categories), style="bold red" if URGENT & post.categories.keys() else "bold")
        for field, value in ("title", post.title), ("name", post.name):
            if value:
                console.print(
                    Text(f"{field}: ", style="dim") + highlighted(value[:_SHOWN_CHARACTERS], clues, field=field)
                )
        text = highlighted(post.text, clues, keep_lines=post.text.count("\n") < console.height - 6)
        if len(text) > _SHOWN_CHARACTERS:  # show the passage that decided
            start = max(0, result.get("passage", [0])[0] - _SHOWN_CHARACTERS // 2)
            text = text[start : start + _SHOWN_CHARACTERS] + Text(f" … ({len(text):,} characters in all)", style="dim")
        console.print(text)
        for earlier in self._store.edits.earlier([post.number]).get(post.number, ()):
            wording = " / ".join(filter(None, [earlier.name, earlier.title, earlier.text]))[:_SHOWN_CHARACTERS]
            console.print(
                Text(f"before an edit ({earlier.verdict or 'not scored'}): ", "dim") + Text(printable(wording))
            )
        if post.flood and (size := self._store.floods.sizes([post.flood]).get(post.flood)):
            choice = (
                f"Your key judges the {size.waiting:,} that wait.   [o] only this post"
                if self._is_for_flood(post)
                else "Your key judges only this one.   [o] the whole flood"
            )
            console.print(f"A flood of {size.posts:,} posts. {choice}", style="bold yellow")
        console.print(_HELP, style="cyan")

    def _notes(self, post: StoredPost, result: Result) -> Iterator[str]:
        yield f"{result['verdict']} {result['score']:.2f}" if "verdict" in result else result["error"]
        if post.label:
            yield f"edited since it was labelled {post.label}" if post.edited else f"{post.source} label: {post.label}"
        if action := self._store.actions.latest([post.number]).get(post.number):
            yield f"{action.action} ({action.status})"
        if post.author:
            record = self._store.authors.records([(post.site, post.author)]).get((post.site, post.author))
            counts = [f"{count:,} {label}" for label, count in record._asdict().items() if count] if record else []
            yield f"author {post.author}: {', '.join(counts) or 'no decisions yet'}"
        if post.link:
            yield post.link
