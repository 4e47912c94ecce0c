"""Why something could not be fetched. No message holds a password, a token or a query string."""


class CrawlError(Exception):
    """One address failed; others on its board may well work."""


class NotFoundError(CrawlError):
    """The server has no such page."""


class UnavailableError(CrawlError):
    """The server is down, slow or busy."""


class RefusedError(CrawlError):
    """The server has told us to stay away, for now or for good."""
