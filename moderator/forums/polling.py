"""Reading the configured sites again and again, for `moderator serve`."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.forums.collect import SiteSummary, collect
from moderator.forums.sites import Site, WebSite, load_sites
from moderator.moderation.pipeline import Pipeline
from moderator.moderation.settings import LiveSettings
from moderator.store import BusyError, Store
from moderator.store.alerts import Alert, AlertKind

log = logging.getLogger(__name__)

_FAILURES_BEFORE_ALERT = 3  # in a row; one or two are more likely a restart
_ALERT_EVERY_SECONDS = 6 * 3600  # while a site stays unreadable


class Poller:
    """Tables are scored as they are read. Crawled posts are only stored, for `Pipeline.score_stored` to take up."""

    def __init__(self, db: str | None) -> None:
        self._db, self._settings = db, LiveSettings()
        self._sites: list[Site] = []
        self._last_read: dict[str, float] = {}
        self._failures = Counter[str]()
        self._crawl: threading.Thread | None = None

    def poll_due(self) -> None:
        """Read the tables that are due. A crawl may take hours, so it is started in a thread and left to run."""
        try:
            self._sites = load_sites(Config.load())
        except ModeratorError:  # the last good sites go on being read
            self._poll_known_sites()
            raise
        self._poll_known_sites()

    def _poll_known_sites(self) -> None:
        due = [site for site in self._sites if self._is_due(site)]
        web_sites = [site for site in due if isinstance(site, WebSite)]
        if web_sites and not (self._crawl and self._crawl.is_alive()):
            self._crawl = threading.Thread(target=self._read, args=[web_sites], daemon=True)
            self._crawl.start()
        for site in due:
            if not isinstance(site, WebSite):
                self._read([site])

    def _is_due(self, site: Site) -> bool:
        last = self._last_read.get(site.name)
        return site.poll_seconds > 0 and (last is None or time.monotonic() - last >= site.poll_seconds)

    def _read(self, sites: Sequence[Site]) -> None:
        try:
            with Store.open(self._db) as store, suppress(BusyError):  # a command is crawling them already
                for summary in collect(store, sites, polling=True):
                    self._note(store, summary)
        except Exception as error:
            # Another error's message may quote a post.
            log.warning(
                "cannot read sites for now: %s", error if isinstance(error, ModeratorError) else type(error).__name__
            )
        self._last_read |= {site.name: time.monotonic() for site in sites}

    def _note(self, store: Store, summary: SiteSummary) -> None:
        failed = summary.failures and not summary.reached
        self._failures[summary.site] = self._failures[summary.site] + 1 if failed else 0
        if self._failures[summary.site] == 1:
            log.warning("%s", "; ".join(summary.messages()))
        if self._failures[summary.site] >= _FAILURES_BEFORE_ALERT:
            alert = Alert(AlertKind.SITE, next(p.reason for p in summary.problems if p.failed), summary.site)
            Pipeline(store, self._settings.get()).alert([alert], _ALERT_EVERY_SECONDS)
