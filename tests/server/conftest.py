import pytest

from tests.server.serving import KEY, running


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    with running(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="session")
def shared_locked_site(tmp_path_factory):
    with running(tmp_path_factory.mktemp("locked"), KEY) as site:
        yield site


def _emptied(site):
    with site.store() as store, store.db.transaction():
        store.posts.erase([post.number for page in store.posts.pages() for post in page])
    return site


@pytest.fixture
def site(shared_site):
    """A server with no key and no stored post."""
    return _emptied(shared_site)


@pytest.fixture
def locked_site(shared_locked_site):
    return _emptied(shared_locked_site)
