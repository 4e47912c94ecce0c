"""`[server]` in config.toml, and the address to listen on."""

import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Annotated

import msgspec

from moderator.config import Config, Section, home
from moderator.errors import ModeratorError
from moderator.server.keys import KeyFile

_MAKE_A_KEY = "python3 -c 'import secrets; print(secrets.token_urlsafe())'"
_KEY = re.compile(r"[!-~]{16,}")

AttributeName = Annotated[str, msgspec.Meta(pattern="^[A-Z][A-Z0-9_]*$")]


class ServerSettings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8080
    key: str = ""  # one that moderators and forums may share
    attributes: dict[AttributeName, str] = msgspec.field(default_factory=dict)  # Perspective's, to model files

    def __repr__(self) -> str:
        return f"ServerSettings({self.host!r}, {self.port})"  # the key is secret

    @classmethod
    def load(cls, host: str | None = None, port: int | None = None) -> "ServerSettings":
        saved = Config.load().get("server", cls, cls())
        key = (os.environ.get("MODERATOR_KEY") or saved.key).strip()
        if key and not _KEY.fullmatch(key):
            raise ModeratorError(f"the key must be 16 or more ASCII characters with no space; make one: {_MAKE_A_KEY}")
        return cls(host or saved.host, saved.port if port is None else port, key, saved.attributes)

    @property
    def attribute_models(self) -> dict[str, Path]:
        return {name: home() / Path(file).expanduser() for name, file in self.attributes.items()}

    def address(self) -> tuple[socket.AddressFamily, str]:
        """Where to listen. Only loopback is allowed until the operator has set a key."""
        try:
            found = socket.getaddrinfo(self.host.strip("[]"), self.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise ModeratorError(f"cannot find the address {self.host!r}: {error}") from None
        family, address = min((family, str(place[0])) for family, _, _, _, place in found)  # IPv4 first
        if not (is_loopback(address) or self.key or KeyFile().has_named_keys):
            raise ModeratorError(
                f"other machines can reach {self.host}, so it needs a key: run `moderator keys add YOUR_NAME`,"
                " or set MODERATOR_KEY"
            )
        return family, address


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
