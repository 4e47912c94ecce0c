"""Writers' names, as they may be stored."""

import re

_EMAIL_OR_IP = re.compile(
    r"(?<![\w.+-])(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d{1,3}(?:\.\d{1,3}){3})"
    r"|(?<![\w:])(?=[0-9a-f:]*[0-9])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?![\w:])",
    re.ASCII | re.IGNORECASE,
)


def without_addresses(name: str | None) -> str | None:
    """Less any e-mail or IP address, which forums show for a writer who gave no name. None if nothing is left."""
    return _EMAIL_OR_IP.sub("", name or "").strip() or None


def member_name(display_name: str | None, username: str | None) -> str | None:
    """Both names that stand beside a member's post. The second is written as a handle, so that it is read as one."""
    return " ".join(filter(None, [without_addresses(display_name), username and f"@{username}"])) or None
