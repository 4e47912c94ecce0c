import pytest

from tests.moderation.forum import Forum, listening


@pytest.fixture
def forum(store, db, home, monkeypatch):
    monkeypatch.setenv("MODERATOR_DB", db)
    return Forum(store, home)


@pytest.fixture
def listener():
    with listening() as server:
        yield server
