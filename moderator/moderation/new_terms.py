"""Telling the terms that the operator has just added from older ones, so that their posts are reviewed first."""

import unicodedata
from collections.abc import Mapping

from moderator.config import StopWordSettings
from moderator.post import Post
from moderator.store import Store
from moderator.store.records import now

_NEW_SECONDS = 7 * 86400  # how long a term counts as just added. A guess
_SITE, _NAME = "settings:", "added terms"  # where, among the positions, the time of each term's first use is kept


def holding_new_terms(store: Store, settings: StopWordSettings, posts: Mapping[int, Post]) -> set[int]:
    """`posts` each hold some added term. Returns the keys of those in which it is a new one."""
    known = store.positions.get(_SITE, _NAME) or {}
    first_used = {term: known.get(term, now()) for term in (_folded(entry.term) for entry in settings.added)}
    if first_used != known:
        store.positions.save(_SITE, {_NAME: first_used})
    new = {term for term, time in first_used.items() if now() - time < _NEW_SECONDS}
    found = set()
    for key, post in posts.items() if new else ():
        wording = _folded("\n".join(filter(None, [post.title, post.name, post.text])))
        held = {term for term in first_used if term in wording}
        if held & new or not held:  # a term in disguise cannot be told here, and is taken for a new one
            found.add(key)
    return found


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
