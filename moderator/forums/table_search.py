"""Finding, in a forum's table, the posts that were scored `ok` and not copied to the store."""

from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.forums.table import id_of
from moderator.forums.table_rows import open_table
from moderator.forums.table_site import Status, TableSite
from moderator.forums.verdict_table import VerdictTable
from moderator.moderation.pipeline import Pipeline
from moderator.store import Store
from moderator.store.verdicts import PostVerdict
from moderator.verdicts import OK

_MOST_COPIED = 20  # from one table by one search: a page of results
_MOST_MATCHES = 200  # that are looked at, as many may be private or stored already


def copy_matches(store: Store, words: str, site: str | None = None, *, ids_only: bool = False) -> list[str]:
    """Copy to the store the `ok` rows that have `words` as their id or hold them, from the tables in config.toml.

    They can then be found and labelled like any post. Returns why any table could not be read.
    """
    from moderator.forums.sites import load_sites  # the crawler is slow to load

    try:
        sites = load_sites(Config.load()) if words.strip() else []
    except ModeratorError as error:
        return [str(error)]
    faults = []
    for table in sites:
        if isinstance(table, TableSite) and site in (None, table.name):
            try:
                _copy_from(store, table, words, ids_only)
            except ModeratorError as error:
                faults.append(f"{table.name}: {error}")
    return faults


def _copy_from(store: Store, site: TableSite, words: str, ids_only: bool) -> None:
    with open_table(site) as reader:
        matches = reader.matching(words, _MOST_MATCHES, ids_only)
        rows = {id_of(row.key): row for row in matches if row.status in (Status.VISIBLE, Status.PENDING)}
        table = VerdictTable(store, site.verdict_table, reader.table.columns[reader.key].is_integer)
        passed, stored = table.passed(site.name, [row.key for row in rows.values()]), store.posts.texts(site.name, rows)
        ids = [id for id in rows if id in passed and id not in stored][:_MOST_COPIED]
        read = reader.block([rows[id] for id in ids]).parse()
    posts = {
        id: (post, PostVerdict(OK, passed[id], {}, ""))
        for position, (id, post) in enumerate(zip(ids, read.posts, strict=True))
        if position not in read.errors
    }
    # A row may have been edited since it was scored. With no ids the verdicts are stale, and are soon made again.
    Pipeline(store).keep(site.name, posts, model_id="", settings_id="")
