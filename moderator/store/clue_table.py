"""Moving millions of rows between arrays and the dictionary's tables.

`keys` has shape (n_clues,). `holding` has shape (3, n_clues): the harmful, harmless and unsure posts that hold each.
"""

import numpy as np

from moderator.arrays import Int32s, Ints
from moderator.errors import ModeratorError
from moderator.store.database import Database

_NUMBERS = "harmful", "harmless", "unsure"
_ROWS_PER_STATEMENT = 5000  # SQLite takes 32,766 values at most
_ROWS_PER_PAGE = 100_000  # their keys, as text, stay under the 4 MB that every server can send


def add(db: Database, table: str, keys: Ints, holding: Int32s, all_new: bool = False) -> None:
    """Add to each clue's numbers, and remove the clues that reach zero. `all_new` is for a full build."""
    parts = _statements(np.vstack([keys, holding]))
    if all_new:
        db.fill(table, parts)
        return
    for part in parts:
        db.insert_integers(table, part, db.adding_on_conflict("clue", _NUMBERS))
    fallen = keys[(holding <= 0).all(0)].tolist()
    db.among(f"DELETE FROM {table} WHERE harmful = 0 AND harmless = 0 AND unsure = 0 AND clue IN (...)", fallen)


def add_category(db: Database, table: str, category: int, keys: Ints, posts: Int32s) -> None:
    """As `add`, for one category. `posts` has shape (n_clues,)."""
    for part in _statements(np.vstack([np.full_like(keys, category), keys, posts])):
        db.insert_integers(table, part, db.adding_on_conflict("category, clue", ["posts"]))
    db.among(
        f"DELETE FROM {table} WHERE category = {category} AND posts = 0 AND clue IN (...)", keys[posts < 0].tolist()
    )


def _statements(columns: Ints) -> list[list[list[int]]]:
    """`columns`, of shape (n_columns, n_rows), in pieces that each fit one statement."""
    starts = range(0, columns.shape[1], _ROWS_PER_STATEMENT)
    return [columns[:, start : start + _ROWS_PER_STATEMENT].tolist() for start in starts]


def read(db: Database, table: str, category: int | None = None) -> tuple[Ints, Int32s]:
    """Every row's key and numbers, in order of key. For one `category`, `holding` has shape (1, n_clues).

    A page comes as one long string for each column, which spares Python an object for each number.
    """
    names, chosen = (_NUMBERS, "") if category is None else (("posts",), f"category = {category} AND ")
    joined = ", ".join(f"GROUP_CONCAT({column})" for column in ("clue", *names))
    page = f"SELECT * FROM {table} WHERE {chosen}clue >= ? ORDER BY clue LIMIT {_ROWS_PER_PAGE}"
    keys, holding, start = [np.empty(0, np.int64)], [np.empty((len(names), 0), np.int32)], -(2**63)
    while True:
        [(size, *columns)] = db.query(f"SELECT COUNT(*), {joined} FROM ({page}) page", [start])
        if not size:
            break
        numbers = [np.fromstring(column, np.int64, sep=",") for column in columns]
        if any(len(column) != size for column in numbers):
            raise ModeratorError(f"{db.name} cut a reply short: raise its max_allowed_packet to 4 MB or more")
        order = numbers[0].argsort(kind="stable")
        keys.append(numbers[0][order])
        holding.append(np.array(numbers[1:], np.int32).take(order, 1))
        start = int(keys[-1][-1]) + 1
        if size < _ROWS_PER_PAGE or start == 2**63:
            break
    return np.concatenate(keys), np.hstack(holding)
