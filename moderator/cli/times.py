"""Times as people type and read them. One with no offset is local."""

from datetime import datetime

import click


def parse_time(_context: click.Context, _option: click.Parameter, value: str | None) -> float | None:
    """An option's callback: gives seconds since 1970."""
    try:
        return None if value is None else datetime.fromisoformat(value).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter("give a time such as 2027-01-31, 2027-01-31T09:00 or 2027-01-31T09:00+09:00") from None


def local_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(int(seconds)).astimezone().isoformat()
