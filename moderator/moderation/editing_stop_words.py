"""Adding and removing the operator's stop words in config.toml, leaving the rest of the file as it was."""

import codecs
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tomlkit
from filelock import FileLock
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT

from moderator.atomic import replacing
from moderator.categories import checked_category
from moderator.config import Config, config_path
from moderator.errors import ModeratorError

MAX_TERM_CHARACTERS = 100


def checked_term(term: str) -> str:
    """With plain spaces, and none at its ends."""
    term = " ".join(term.split())
    if not (0 < len(term) <= MAX_TERM_CHARACTERS and term.isprintable()):
        raise ModeratorError(f"a stop word must be 1 to {MAX_TERM_CHARACTERS} visible characters")
    return term


def add_stop_word(term: str, category: str | None = None) -> None:
    """A term that is there already takes the new category."""
    term = checked_term(term)
    entry = {"term": term} | ({"category": checked_category(category)} if category else {})
    with _added_terms(without=term) as added:
        added.append(entry if category or isinstance(added, AoT) else term)  # an AoT is written as [[stop_words.add]]


def remove_stop_word(term: str) -> None:
    with _added_terms(without=term):
        pass


@contextmanager
def _added_terms(without: str) -> Iterator[Any]:
    """The list `stop_words.add`, less one term. What the block leaves in it is saved."""
    path = config_path()
    try:
        with FileLock(path.with_name(".config.lock"), mode=0o600):
            _ = Config.load().scoring  # a file with a mistake is left for its owner to mend
            if not path.exists():
                path.touch(mode=0o600)
            if not os.access(path, os.W_OK):
                raise ModeratorError(f"{path} is read-only")
            saved, owner = path.read_bytes(), path.stat()
            text = saved.decode("utf-8-sig").replace("\r\n", "\n")
            document = tomlkit.parse(text)
            added = document.setdefault("stop_words", {}).setdefault("add", [])
            for position in reversed(range(len(added))):
                if (added[position] if isinstance(added[position], str) else added[position]["term"]) == without:
                    del added[position]
            yield added
            edited = _checked(text, tomlkit.dumps(document), added.unwrap())
            with replacing(path) as file:
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
                file.write(codecs.BOM_UTF8 * saved.startswith(codecs.BOM_UTF8))
                file.write(edited.replace("\n", "\r\n" if b"\r\n" in saved else "\n").encode())
    except (OSError, TOMLKitError, tomllib.TOMLDecodeError) as error:
        raise ModeratorError(f"cannot change {path}: {getattr(error, 'strerror', None) or error}") from None


def _checked(before: str, after: str, added: list[Any]) -> str:
    """The new text, if it reads as the old settings with only that list changed."""
    settings = [tomllib.loads(text) for text in (before, after)]
    lists = [one.setdefault("stop_words", {}).pop("add", []) for one in settings]
    if settings[0] != settings[1] or lists[1] != added:
        raise ModeratorError(f"{config_path()} is laid out in a way that cannot be changed safely: edit it by hand")
    return after
