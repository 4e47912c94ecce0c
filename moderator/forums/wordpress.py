"""Actions on WordPress's comments, through the route that our plugin adds to its REST API.

A hidden comment goes among the pending ones, as WordPress empties its trash by itself.
"""

from typing import Any

import httpx
import msgspec

from moderator.forums.connector import ActionRefusedError, DeliveryError, tls_context
from moderator.moderation.settings import WordPressSettings
from moderator.post import Label
from moderator.store import StoredPost
from moderator.store.actions import Cause, LoggedAction

_TIMEOUT_SECONDS = 15  # as for webhooks
_ROUTE = {"rest_route": "/moderator/v1/actions"}  # this form works whatever the site's permalinks are
_LOGIN_FAULT = "WordPress refused the login: give an Editor's `user` and application `password`, and an https `url`"
# By the code in WordPress's answer.
_FAULTS = {
    "rest_no_route": "the moderator plugin is not active in WordPress",
    "moderator_other_site": "MODERATOR_SITE in wp-config.php is not this site's name",
}


class _Answer(msgspec.Struct):
    site: str | None = None  # of a success
    code: str = ""  # of a failure


class WordPressConnector:
    def __init__(self, settings: WordPressSettings) -> None:
        self._url = f"{settings.url.rstrip('/')}/"
        # Redirects are not followed, and no proxy is taken from the environment: the password goes nowhere else.
        self._client = httpx.Client(
            auth=(settings.user, settings.password),
            timeout=_TIMEOUT_SECONDS,
            trust_env=False,
            verify=tls_context(),
        )

    def send(self, action: LoggedAction, post: StoredPost) -> None:
        if not (action.id.isascii() and action.id.isdecimal() and action.id.strip("0")):
            raise ActionRefusedError("its id is not that of a WordPress comment")
        # Only a person's word publishes a comment that WordPress or an admin has kept back.
        is_cleared = action.cause == Cause.LABEL and post.label == Label.HARMLESS
        change = "hold" if action.action.conceals else "approve" if is_cleared else "release"
        reason = action.reason if action.moderator is None else f"{action.reason} by {action.moderator}"
        self._request("POST", {"site": action.site, "id": action.id, "change": change, "reason": reason})

    def check(self) -> None:
        self._request("GET", None)

    def close(self) -> None:
        self._client.close()

    def _request(self, method: str, body: Any) -> None:
        try:
            response = self._client.request(method, self._url, params=_ROUTE, json=body)
        except httpx.RequestError as error:
            raise DeliveryError(f"WordPress cannot be reached: {error or type(error).__name__}") from None
        except (httpx.InvalidURL, UnicodeError):
            raise DeliveryError("WordPress's address is not valid") from None
        try:
            answer = msgspec.json.decode(response.text.lstrip("\ufeff"), type=_Answer)  # a theme may print a BOM
        except msgspec.DecodeError:
            answer = _Answer()
        if response.is_success and answer.site is not None:
            return
        if answer.code == "moderator_no_comment":
            raise ActionRefusedError("WordPress no longer has the comment")
        if response.status_code in (401, 403):
            raise DeliveryError(_LOGIN_FAULT)
        unknown = f"the plugin did not answer ({response.status_code}): check that `url` is the site's own address"
        raise DeliveryError(_FAULTS.get(answer.code, unknown))
