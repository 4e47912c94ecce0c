"""Links, e-mail addresses and handles. Their letters are not words."""

import re
from collections.abc import Iterator

from crawler.markup import BLANK_LINK, Edit

_PATH = r"(?:[!#-'*-;=?-Z_a-z~]++|(?<=_)\([\w%-]++\)|\[\d*+\](?==))*+"  # with Wikipedia's _(…), and a query's []=
_TOP_LEVEL = "com|net|org|jp|info|biz|xyz|top|me|io|co|ly|tv|cc|gg|ee|be|cn|ru|site|online|shop|club|app|link|example"
# For re.ASCII. No repeat gives back what it took, so time is linear.
LINK_PATTERNS = {
    "email": r"(?<![a-z0-9._+-])[a-z0-9._+-]++(?:@|\((?:あっと|アット|at)\))[a-z0-9-]++(?:\.[a-z0-9-]++)++",
    "link": rf"(?:h?ttps?://|www\.(?=[a-z0-9])){_PATH}"
    rf"|(?<![a-z0-9.-])(?:[a-z0-9-]++\.){{1,6}}(?:{_TOP_LEVEL}|[a-z]{{2}}(?=/))(?![a-z0-9])(?:/{_PATH})?"
    rf"|(?<=\]\()/{_PATH}",  # a Markdown link within the forum
    "handle": r"(?<![a-z0-9])@[a-z0-9_]{2,}+(?:[.-][a-z0-9_]++)*+(?:@[a-z0-9.-]++)?",
}
# Looking for this first saves trying every pattern at every character.
LINK_START = "(?=[a-z0-9._+@/-])"
_KINDS = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in LINK_PATTERNS.items())
_ANY = re.compile(f"{LINK_START}(?:{_KINDS})", re.ASCII | re.I)
# Each of them has one of these, which are many times quicker to seek.
has_link_sign = re.compile(r"[@/.](?:(?<=@)|(?<=[:(]/)|(?<=\.)[A-Za-z]{2})").search
# Each still matches its pattern, so a model that counts links as clues still finds one.
_BLANKS = {"email": "_@0.jp", "link": BLANK_LINK, "handle": "@__"}


def blank_links(text: str) -> Iterator[Edit]:
    """Replaces each by one of its kind that spells nothing."""
    if has_link_sign(text):
        yield from ((*link.span(), _BLANKS[str(link.lastgroup)]) for link in _ANY.finditer(text))


def without_links(text: str) -> str:
    return _ANY.sub(" ", text) if has_link_sign(text) else text
