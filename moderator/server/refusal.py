"""The error that a route raises, which each API then words in its own format."""

from collections.abc import Iterator
from contextlib import contextmanager

from moderator.errors import ModeratorError

_DEFAULT_CODES = {
    400: "invalid_request",
    403: "forbidden",
    404: "not_found",
    405: "wrong_method",
    409: "conflict",
    410: "gone",
    413: "too_large",
    415: "compressed",
    500: "server_error",
    503: "unavailable",
}


class Refusal(Exception):
    """A request that we will not serve. `message` is for people; `code` is for programs, and for translation."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.code = status, message, code or _DEFAULT_CODES.get(status, "refused")


@contextmanager
def as_bad_request(code: str | None = None) -> Iterator[None]:
    """Blame the request for a ModeratorError in the block. Anywhere else, one means that the server is at fault."""
    try:
        yield
    except ModeratorError as error:
        raise Refusal(400, str(error), code) from None
