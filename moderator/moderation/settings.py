"""The parts of config.toml that say what to do about verdicts, and about stored posts."""

import base64
from typing import Annotated, NamedTuple

import msgspec

from moderator.config import Config, ScoringSettings, Section
from moderator.errors import ModeratorError

_LEAST_SECRET_BYTES = 24  # as Standard Webhooks asks


class WordPressSettings(Section, frozen=True):
    url: Annotated[str, msgspec.Meta(pattern="^https?://")]
    user: str
    password: str  # an application password

    def __repr__(self) -> str:
        return "WordPressSettings(…)"


class ActionSettings(Section, frozen=True):
    enabled: bool = False  # until then the site is only watched
    hold_review: bool = False
    # The breaker. About one post in twenty is `harmful` on a rough board, so a fifth means that something is wrong.
    max_hidden_share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.2
    min_hidden: Annotated[int, msgspec.Meta(ge=1)] = 20  # fewer in an hour never trip it. A guess
    webhook: str | None = None
    secret: str | None = None
    wordpress: WordPressSettings | None = None

    def __repr__(self) -> str:
        return "ActionSettings(…)"  # the address and the secret must stay out of logs

    def __post_init__(self) -> None:
        if self.webhook is None:
            return
        if self.wordpress is not None:
            raise ValueError("give a site either `webhook` or `wordpress`")
        if not self.webhook.startswith(("http://", "https://")):
            raise ValueError("the webhook must start with https:// or http://")
        try:
            key = base64.b64decode((self.secret or "").removeprefix("whsec_"), validate=True)
        except ValueError:
            key = b""
        if len(key) < _LEAST_SECRET_BYTES:
            raise ValueError("a webhook needs a `secret`: whsec_ and then what `openssl rand -base64 32` prints")

    @property
    def has_connector(self) -> bool:
        """Whether actions are sent. If not, the forum reads them from our replies or from a table of verdicts."""
        return self.webhook is not None or self.wordpress is not None


class AlertSettings(Section, frozen=True):
    urls: tuple[str, ...] = ()  # Apprise's
    include_text: bool = False
    review_page: str | None = None  # its address, as moderators reach it
    max_wait_hours: Annotated[float, msgspec.Meta(gt=0)] = 24

    def __repr__(self) -> str:
        return "AlertSettings(…)"  # the addresses hold tokens


class FloodSettings(Section, frozen=True):
    enabled: bool = True


class ExpirySettings(Section, frozen=True):
    days: Annotated[float, msgspec.Meta(gt=0)] | None = None  # for which unlabelled posts are kept; None is for good


class ReviewSettings(Section, frozen=True):
    help_text: str | None = None  # what a moderator can send to the writer of a self-harm post


class ModerationSettings(NamedTuple):
    scoring: ScoringSettings
    actions: dict[str, ActionSettings]  # by site
    alerts: AlertSettings
    floods: FloodSettings
    expiry: ExpirySettings
    review: ReviewSettings

    @classmethod
    def of(cls, config: Config) -> "ModerationSettings":
        actions = config.get("actions", dict[str, ActionSettings], {})
        return cls(
            config.scoring,
            actions,
            config.get("alerts", AlertSettings, AlertSettings()),
            floods=config.get("floods", FloodSettings, FloodSettings()),
            expiry=config.get("expiry", ExpirySettings, ExpirySettings()),
            review=config.get("review", ReviewSettings, ReviewSettings()),
        )

    def actions_of(self, site: str) -> ActionSettings:
        return self.actions.get(site) or ActionSettings()


class LiveSettings:
    """For a process that runs on: follows config.toml, and keeps the last good settings while it has a mistake."""

    def __init__(self) -> None:
        self._last = ModerationSettings.of(Config.load())
        self.fault: str | None = None

    def get(self) -> ModerationSettings:
        try:
            self._last, self.fault = ModerationSettings.of(Config.load()), None
        except ModeratorError as error:
            self.fault = str(error)
        return self._last
