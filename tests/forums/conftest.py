import pytest

from moderator.forums import table_rows, table_verdicts
from tests.forums.tables import Forum


@pytest.fixture
def forum(db, request, tmp_path):
    """A database of the same kind as the store, and apart from it."""
    kind = request.node.callspec.params["db"]
    url = tmp_path / "forum.db" if kind == "sqlite" else request.getfixturevalue(f"{kind}_server").new_database()
    forum = Forum(str(url))
    yield forum
    forum.db.close()


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    for module in table_rows, table_verdicts:
        monkeypatch.setattr(module, "PAGE_ROWS", 5)
