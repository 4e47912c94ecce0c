"""What collecting from a site needs of the store, beyond saving posts."""

from collections.abc import Callable
from typing import Any

import msgspec

from moderator.post import Label, LabelSource
from moderator.store import Batch, Store
from moderator.store.database import chunks
from moderator.store.records import SOURCES, encode

_POSTS_AT_ONCE = 10_000


def saved_position(store: Store, site: str, name: str) -> Any:
    """One position, or None. A large site has too many to load at once."""
    sql = "SELECT value FROM moderator_positions WHERE site = ? AND name = ?"
    rows = store.db.query(sql, [encode(site), encode(name)])
    return msgspec.json.decode(rows[0][0]) if rows else None


def relabel_board(
    store: Store, site: str, id_prefix: str, is_on_board: Callable[[str], bool], label: Label | None, batch: Batch
) -> int:
    """Put `label` in place of the board labels that a board's posts have. Returns the number of posts."""
    rows = store.db.query(
        "SELECT number, id FROM moderator_posts WHERE id >= ? AND id < ? AND site = ?",
        [encode(id_prefix), encode(id_prefix) + b"\xff", encode(site)],
    )
    posts = [number for number, post_id in rows if is_on_board(post_id.decode())]
    standing = "SELECT number FROM moderator_labels WHERE source = ? AND withdrawn IS NULL AND post IN (...)"
    for chunk in chunks(posts, _POSTS_AT_ONCE):
        with store.db.transaction():
            store.labels.withdraw(
                entry for (entry,) in store.db.among(standing, chunk, [SOURCES.index(LabelSource.BOARD)])
            )
            if label:
                store.labels.give(batch, dict.fromkeys(chunk, label))
    return len(posts)
