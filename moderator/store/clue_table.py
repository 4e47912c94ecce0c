"""Moving millions of rows between arrays and the dictionary's table."""

import numpy as np

from moderator.arrays import Int32s, Ints
from moderator.errors import ModeratorError
from moderator.store.database import Database

_NUMBERS = "harmful", "harmless", "unsure"
_ROWS_PER_STATEMENT = 5000  # SQLite takes 32,766 values at most
_ROWS_PER_PAGE = 100_000


def add(db: Database, table: str, keys: Ints, holding: Int32s, all_new: bool = False) -> None:
    """Add to each clue's numbers, and remove the clues that reach zero. `all_new` is for a full build."""
    columns = np.vstack([keys, holding])
    parts = [columns[:, start:][:, :_ROWS_PER_STATEMENT].tolist() for start in range(0, len(keys), _ROWS_PER_STATEMENT)]
    if all_new:
        db.fill(table, parts)
        return
    for part in parts:
        db.insert_integers(table, part, db.adding_on_conflict("clue", _NUMBERS))
    fallen = keys[(holding <= 0).all(0)].tolist()
    db.among(f"DELETE FROM {table} WHERE harmful = 0 AND harmless = 0 AND unsure = 0 AND clue IN (...)", fallen)


def read(db: Database, table: str) -> tuple[Ints, Int32s]:
    """Every row, in order of key. A page comes as four long strings, which spares Python an object per number."""
    joined = ", ".join(f"GROUP_CONCAT({column})" for column in ("clue", *_NUMBERS))
    page = f"SELECT * FROM {table} WHERE clue >= ? ORDER BY clue LIMIT {_ROWS_PER_PAGE}"
    keys, holding, start = [np.empty(0, np.int64)], [np.empty((3, 0), np.int32)], -(2**63)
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
