"""The review page in real browsers, whose own traffic to their makers is turned off."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
SELECTED = ".post[aria-current=true]"
TEXT = f"{SELECTED} .text"

# Other tests use Chromium and SQLite. The page cannot tell which store is behind it, so two pairs cover all four.
everywhere = pytest.mark.parametrize(
    ("browser_name", "site"), [("chromium", "mariadb"), ("firefox", "sqlite")], indirect=["site"]
)

_CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
    "dom.push.connection.enabled": False,
}


def launch(playwright, name):
    program = shutil.which(name) or shutil.which(f"{name}-esr")
    assert program, f"{name} is not installed"
    if name == "chromium":
        return playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)
    # This channel drives an ordinary Firefox, through WebDriver BiDi.
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=program, firefox_user_prefs=_FIREFOX_SETTINGS
    )


@contextmanager
def visiting(browser):
    """Yields a function that opens a page: in a browser profile of its own, or in that of the page `beside`."""
    contexts, errors = [], []

    def visit(url, view=None, beside=None, **options):
        if not beside:
            contexts.append(browser.new_context(**{"locale": "en-GB"} | options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.on("pageerror", lambda error: errors.append(error.stack or error))
        page.on("console", lambda line: re.search("Content.Security.Policy", line.text) and errors.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else errors.append(dialog))
        page.goto(url)
        if view:
            go(page, view)
        return page

    try:
        yield visit
    finally:
        for context in contexts:
            context.close()
    assert not errors, errors


def go(page, view):
    page.click(f"nav a[href='#{view}']")
    page.wait_for_selector(f"main.{view}")


def press(page, key):
    """Press a key on the selected post, and return that post's text."""
    text = page.text_content(TEXT)
    page.keyboard.press(key)
    return text


def caught_up(page):
    """The page, once it has exchanged all its news with the server, as it does by itself every few seconds."""
    page.evaluate("import(new URL('static/work.js', location)).then((work) => work.sync())")
    return page


def search(page, words):
    with page.expect_response(lambda response: response.url.endswith("/review/list")):
        page.fill("#words", words)  # as if pasted
        page.keyboard.press("Enter")


def add(site, *posts, name="board"):
    """Queue posts as a forum would. One that is given as a text has that for its id too."""
    posts = [{"id": post, "text": post} if isinstance(post, str) else post for post in posts]
    site.post("/v1/score", {"site": name, "queue": True, "posts": posts})
