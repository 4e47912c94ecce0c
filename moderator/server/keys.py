"""Named keys, kept as hashes in keys.json in the home folder."""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from moderator.atomic import replacing
from moderator.config import home
from moderator.errors import ModeratorError

FORMAT_VERSION = 1
FIRST_KEY = "first"  # the name of the one that `serve` makes
_NAME = re.compile(r"\w(?:[\w.@ -]{0,38}[\w.])?")  # no slash, which `Caller.labeller` puts after a forum's name

Role = Literal["moderator", "forum"]


class Key(msgspec.Struct):
    name: str
    role: Role
    digest: str
    created: float  # in seconds since 1970
    revoked: float | None = None
    site: str | None = None  # the only one that a forum's key may act for; None is every site


class _Contents(msgspec.Struct):
    version: int
    keys: list[Key] = []


def digest(secret: bytes) -> str:
    """A key is 256 random bits, so a quick hash with no salt is enough."""
    return hashlib.sha256(secret).hexdigest()


class KeyFile:
    """It follows changes to the file, so a key works, or stops working, with no restart."""

    def __init__(self) -> None:
        self.path = home() / "keys.json"
        self.first_key_path = home() / "first-key"
        self._name = str(self.path)
        self._stamp: tuple[int, ...] = ()
        self._keys: dict[str, Key] = {}

    def by_digest(self) -> dict[str, Key]:
        """Oldest first, revoked ones included."""
        try:
            status = os.stat(self._name)  # noqa: PTH116  (once for every request: pathlib would double its cost)
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            if stamp != self._stamp:
                self._keys, self._stamp = self._parse(self.path.read_bytes()), stamp
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError) as error:
            raise ModeratorError(f"cannot read {self.path}: {getattr(error, 'strerror', error)}") from None
        return self._keys

    def _parse(self, data: bytes) -> dict[str, Key]:
        contents = msgspec.json.decode(data, type=_Contents)
        if contents.version > FORMAT_VERSION:
            raise ModeratorError(f"{self.path} was written by a newer release: upgrade moderator")
        return {key.digest: key for key in contents.keys}

    def find(self, secret: bytes) -> Key | None:
        key = self.by_digest().get(digest(secret))
        return key if key and not key.revoked else None

    @property
    def has_named_keys(self) -> bool:
        """Whether the operator has ever added one: revoking the last must not open the server up again."""
        return any(key.name != FIRST_KEY for key in self.by_digest().values())

    def add(self, name: str, role: Role, site: str | None = None) -> str:
        """Returns the new key itself, which cannot be had again."""
        if not _NAME.fullmatch(name) or name == FIRST_KEY:
            raise ModeratorError(f"a key's name is up to 40 letters, digits, spaces and . @ _ -, and not {FIRST_KEY!r}")
        with self._editing() as keys:
            if any(key.name == name and not key.revoked for key in keys):
                raise ModeratorError(f"{name!r} has a key already; to replace it, first revoke it")
            return _append_new(keys, name, role, site)

    def revoke(self, name: str) -> None:
        with self._editing() as keys:
            valid = {key.name: key for key in keys if not key.revoked}
            if name not in valid:
                raise ModeratorError(f"there is no key named {name!r}; the keys are: {', '.join(valid) or 'none'}")
            valid[name].revoked = time.time()

    def first_key(self) -> str | None:
        """A key with which to sign in, made if no moderator has ever had one.

        So that `serve` can show it again, it is also kept in plain text, until it is revoked or that file is deleted.
        """
        plain = self.first_key_path
        if not any(key.role == "moderator" for key in self.by_digest().values()):
            with self._editing() as keys, replacing(plain) as file:
                os.fchmod(file.fileno(), 0o600)
                file.write(f"{_append_new(keys, FIRST_KEY, 'moderator')}\n".encode())
        secret = plain.read_bytes().strip() if plain.exists() else b""
        return secret.decode() if self.find(secret) else None

    @contextmanager
    def _editing(self) -> Iterator[list[Key]]:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            keys = list(KeyFile().by_digest().values())
            yield keys
            with replacing(self.path) as file:
                os.fchmod(file.fileno(), 0o600)
                if os.geteuid() == 0:  # after `sudo moderator keys`, the server's user must still be able to read it
                    os.fchown(file.fileno(), self.path.parent.stat().st_uid, -1)
                file.write(msgspec.json.format(msgspec.json.encode(_Contents(FORMAT_VERSION, keys))))


def _append_new(keys: list[Key], name: str, role: Role, site: str | None = None) -> str:
    secret = f"mod_{secrets.token_urlsafe(32)}"  # the prefix keeps a leading - from reading as an option
    keys.append(Key(name, role, digest(secret.encode()), time.time(), site=site))
    return secret
