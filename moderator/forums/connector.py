"""What a way to hide and restore posts on a forum has to provide. `outbox.connector_for` chooses one for a site."""

from functools import cache
from typing import TYPE_CHECKING, Protocol

from moderator.errors import ModeratorError
from moderator.store import StoredPost
from moderator.store.actions import LoggedAction

if TYPE_CHECKING:
    from ssl import SSLContext


@cache
def tls_context() -> "SSLContext":
    """One for all connectors, which are opened every second: each takes 30 ms to make, and 1 MB that is freed late."""
    import httpx  # slow to load

    return httpx.create_ssl_context()


class DeliveryError(ModeratorError):
    """The forum did not take an action. It is tried again, and the site's later actions wait behind it."""


class ActionRefusedError(DeliveryError):
    """The forum will never take this action, as when the post no longer exists. The next one is sent."""


class Connector(Protocol):
    def send(self, action: LoggedAction, post: StoredPost) -> None:
        """Hide, hold or restore the post. After a kill the same action may come again, which must do no harm."""

    def check(self) -> None:
        """Raise DeliveryError if actions would not arrive. It changes nothing on the forum."""

    def close(self) -> None: ...
