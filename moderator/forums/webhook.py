"""Actions as signed webhooks, following https://www.standardwebhooks.com."""

from datetime import UTC, datetime
from http import HTTPStatus

import httpx
import msgspec
from standardwebhooks import Webhook

from moderator.forums.connector import ActionRefusedError, DeliveryError, tls_context
from moderator.store import StoredPost
from moderator.store.actions import LoggedAction, new_event_id

_TIMEOUT_SECONDS = 15  # the least that the standard recommends


class WebhookConnector:
    def __init__(self, url: str, secret: str) -> None:
        self._url, self._signer = url, Webhook(secret)
        # Redirects are not followed, and no proxy is taken from the environment: events go to this address alone.
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS, trust_env=False, verify=tls_context())

    def send(self, action: LoggedAction, post: StoredPost) -> None:
        data = {
            "site": action.site,
            "id": action.id,
            "board": post.board,
            "cause": action.cause,
            "reason": action.reason,
            "categories": action.categories,
            "moderator": action.moderator,
        }
        self._post(action.event, f"post.{action.action}", datetime.fromtimestamp(action.time, UTC), data)

    def check(self) -> None:
        self._post(new_event_id(), "ping", datetime.now(UTC), {})

    def close(self) -> None:
        self._client.close()

    def _post(self, event: str, kind: str, time: datetime, data: object) -> None:
        body, sent = msgspec.json.encode({"type": kind, "timestamp": time, "data": data}), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event,
            "webhook-timestamp": str(int(sent.timestamp())),
            "webhook-signature": self._signer.sign(event, sent, body.decode()),
        }
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as response:
                status = response.status_code  # the reply's body is not needed, and is never read
        except httpx.TransportError as error:
            raise DeliveryError(f"the webhook cannot be reached: {error or type(error).__name__}") from None
        except (httpx.InvalidURL, UnicodeError):
            raise DeliveryError("the webhook's address is not valid") from None
        if not response.is_success:
            failure = ActionRefusedError if status == HTTPStatus.UNPROCESSABLE_ENTITY else DeliveryError
            raise failure(f"the webhook answered {status} {httpx.codes.get_reason_phrase(status)}")
