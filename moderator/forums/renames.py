"""A member's change of name, which a forum shows on all of their old posts at once."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from moderator.post import Post
from moderator.store import Store

if TYPE_CHECKING:
    from moderator.judge import Judge


def follow_renames(store: Store, site: str, posts: Mapping[str, Post], load_judge: Callable[[], "Judge"]) -> None:
    """Call before saving `posts`, so that going from one harmless name to another does not count as an edit.

    An edit would set aside what moderators have decided about each of the member's posts.
    """
    stored = store.posts.by_id(site, [id for id, post in posts.items() if post.author and post.name])
    renamed = {
        old.number: (old.name or "", new.name or "")
        for old, new in ((old, posts[id]) for id, old in stored.items())
        if old.name != new.name and (old.author, old.text, old.title) == (new.author, new.text, new.title or None)
    }
    if names := list({name for both in renamed.values() for name in both if name}):
        results = load_judge().decide([Post("", name=name) for name in names], site=site).results()
        flagged = {name for name, result in zip(names, results, strict=True) if result.get("verdict") != "ok"}
        store.posts.rename({number: both[1] for number, both in renamed.items() if flagged.isdisjoint(both)})
