from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from tests.server.browsing import launch, visiting
from tests.server.serving import KEY, running


@pytest.fixture(scope="session")
def shared_site(tmp_path_factory):
    with running(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="session")
def shared_locked_site(tmp_path_factory):
    with running(tmp_path_factory.mktemp("locked"), KEY) as site:
        yield site


@pytest.fixture(scope="session")
def shared_mariadb_site(tmp_path_factory, mariadb_server):
    with running(tmp_path_factory.mktemp("site"), db=mariadb_server.new_database()) as site:
        yield site


def _emptied(site):
    with site.store() as store, store.db.transaction():
        store.posts.erase([post.number for page in store.posts.pages() for post in page])
    return site


@pytest.fixture
def site(request):
    """A server with no key and no stored post."""
    on_mariadb = getattr(request, "param", None) == "mariadb"
    return _emptied(request.getfixturevalue("shared_mariadb_site" if on_mariadb else "shared_site"))


@pytest.fixture
def locked_site(shared_locked_site):
    return _emptied(shared_locked_site)


@pytest.fixture(scope="module")  # while Playwright runs, no other test in this process can start an event loop
def browsers():
    with sync_playwright() as playwright:
        yield cache(lambda name: launch(playwright, name))


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture
def visit(browsers, browser_name):
    with visiting(browsers(browser_name)) as visit:
        yield visit
