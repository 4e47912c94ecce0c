"""The column `decision` of the tables of verdicts, which people's decisions change between runs of scoring."""

from collections import defaultdict
from collections.abc import Mapping

from moderator.store.database import Database, quoted
from moderator.store.positions import Positions
from moderator.verdicts import Verdict

_REGISTER = "verdicts:"  # in place of a site, among the positions


class Decisions:
    def __init__(self, db: Database, positions: Positions) -> None:
        self._db, self._positions = db, positions

    def register(self, table: str, site: str, integer_ids: bool) -> None:
        """From now on, keep this table's decisions up to date."""
        self._positions.save(_REGISTER, {table: [site, integer_ids]})

    def save(self, decisions: Mapping[tuple[str, str], Verdict | None]) -> None:
        """By site and id, inside a transaction. None stands for the row's own verdict."""
        for table, (table_site, integer_ids) in self._positions.all(_REGISTER).items() if decisions else ():
            rows: dict[Verdict | None, list[int | str]] = defaultdict(list)
            for (site, id), decision in decisions.items():
                if site == table_site and (key := _integer(id) if integer_ids else id) is not None:
                    rows[decision].append(key)
            for decision, keys in rows.items() if rows and self._db.has_table(table) else ():
                sql = f"UPDATE {quoted(table)} SET decision = COALESCE(?, verdict) WHERE id IN (...)"
                self._db.among(sql, keys, [decision])


def _integer(id: str) -> int | None:
    """None for an id that is no row's key: the site may have other posts too."""
    is_integer = len(id) <= len(str(-(2**63))) and id.removeprefix("-").isdecimal() and str(int(id)) == id
    return int(id) if is_integer and -(2**63) <= int(id) < 2**63 else None
