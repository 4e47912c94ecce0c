import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from moderator.nightly.runs import Run
from tests.crawler.forums import running_nginx
from tests.server.serving import KEY, KIND, RUDE, until
from tests.storing import Sample

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
OTHERS = ["このラーメンうまい", "宿題が多すぎる", "週末は温泉に行った", "電車が遅れている", "猫がかわいい"]
TEXT = ".current .text"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "chromium is not installed"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def visit(browser):
    contexts, errors = [], []

    def open_page(url, view=None, **options):
        contexts.append(browser.new_context(**{"locale": "en-GB"} | options))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "beforeunload" else errors.append(dialog))
        page.goto(url)
        if view:
            page.click(f"nav a[href='#{view}']")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


def add(site, *texts):
    site.add(*(Sample(text, text) for text in texts))


def press(page, key):
    """Press a key on the post that is shown, and return that post."""
    text = page.text_content(TEXT)
    page.keyboard.press(key)
    return text


def test_one_key_labels_and_another_undoes(site, visit):
    page = visit(site.link)
    assert site.key not in page.url
    expect(page.locator(".notice")).to_contain_text("moderator import")
    add(site, RUDE, *OTHERS)
    page.fill("#author", "night shift")
    page.keyboard.press("Enter")
    given = {press(page, key): label for key, label in [("1", "harmful"), ("2", "harmless"), ("3", "unsure")]}
    assert len(given) == 3
    skipped = press(page, "s")
    until(lambda: site.labels() == given)
    assert site.stored()[next(iter(given))].labeller == "night shift"
    page.keyboard.press("u")
    expect(page.locator(TEXT)).to_have_text(skipped)
    page.keyboard.press("u")
    expect(page.locator(TEXT)).to_have_text(given.popitem()[0])
    until(lambda: site.labels() == given)


def test_keys_work_under_an_ime_but_not_in_a_box_or_when_held(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    first = page.text_content(TEXT)
    page.locator("#author").press_sequentially("123su")
    page.keyboard.press("Enter")
    page.keyboard.press("Alt+1")
    page.dispatch_event("body", "keydown", {"key": "1", "code": "Digit1", "repeat": True})
    page.dispatch_event("body", "keydown", {"key": "End", "code": "Numpad1"})
    assert page.text_content(TEXT) == first
    page.dispatch_event("body", "keydown", {"key": "Process", "code": "Digit2", "keyCode": 229})
    until(lambda: site.labels() == {first: "harmless"})
    page.dispatch_event("body", "keydown", {"key": "う", "code": "KeyU"})
    until(lambda: not site.labels())


def test_a_post_stays_text_and_its_clues_line_up_after_emoji(site, visit):
    text = f"😀𠮷<img src=x onerror=alert(1)><script>alert(2)</script>{RUDE}"
    site.add(Sample("<b>1</b>", text, "javascript:alert(3)"), Sample("2", KIND, "https://forum.example/2"))
    page = visit(site.link)
    expect(page.locator(TEXT)).to_have_text(text)
    clues = site.post("/v1/score", {"text": text, "explain": True})["clues"]
    assert set(page.locator("mark").all_text_contents()) == {clue["text"] for clue in clues} != set()
    assert page.locator("main img, main script, main a").count() == 0
    page.keyboard.press("1")
    expect(page.locator(".current a")).to_have_attribute("href", "https://forum.example/2")


def test_a_failed_save_is_shown_and_outlasts_a_reload(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    page.route("**/review/label", lambda route: route.abort())
    given = {press(page, "1"): "harmful", press(page, "2"): "harmless"}
    expect(page.locator("#unsaved")).to_contain_text("not saved: 2")
    page.reload()
    expect(page.locator("#unsaved")).to_contain_text("not saved: 2")
    assert not site.labels()
    page.unroute("**/review/label")
    expect(page.locator("#unsaved")).to_be_hidden()
    assert site.labels() == given


def test_a_label_whose_reply_was_lost_can_be_undone(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    page.route("**/review/label", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "1")
    expect(page.locator("#unsaved")).to_be_visible()
    assert site.labels()
    page.keyboard.press("u")
    expect(page.locator("#unsaved")).to_be_hidden()
    assert not site.labels()


def test_a_label_is_not_put_on_text_that_nobody_saw(site, visit):
    site.add(Sample("1", KIND))
    page = visit(site.link)
    expect(page.locator(TEXT)).to_have_text(KIND)
    site.post("/v1/score", {"site": "board", "id": 1, "text": RUDE, "queue": True})
    page.keyboard.press("2")
    expect(page.locator("#alerts")).to_contain_text("has been edited")
    expect(page.locator(TEXT)).to_have_text(RUDE)
    assert not site.labels()


def test_two_moderators_get_different_posts_and_lose_no_label(site, visit):
    add(site, *OTHERS)
    one = visit(site.link)
    one.wait_for_selector(TEXT)
    two = visit(site.link)
    given = {press(one, "1"): "harmful", press(two, "2"): "harmless"}
    assert len(given) == 2
    until(lambda: site.labels() == given)

    for page in one, two:
        page.click("nav a[href='#search']")
        page.fill("#words", next(iter(given)))
        page.keyboard.press("Enter")
    same = {press(one, "3"), press(two, "3")}
    [number] = [site.stored()[text].number for text in same]
    with site.store() as store:
        until(lambda: len(store.labels.history([number])[number]) == 3)
        one.keyboard.press("u")
        until(lambda: any(entry.withdrawn for entry in store.labels.history([number])[number]))
    assert site.labels()[same.pop()] == "unsure"


def test_lists_page_through_every_post(site, visit):
    add(site, *(f"{RUDE}{n}" for n in range(25)), KIND)
    page = visit(site.link, "flagged")
    expect(page.locator("article")).to_have_count(20)
    page.keyboard.press("j")
    labelled = press(page, "2")
    expect(page.locator("#count-flagged")).to_have_text("24")
    page.get_by_text("Show more").click()
    expect(page.locator("article")).to_have_count(25)
    page.click("nav a[href='#labelled']")
    expect(page.locator(".text")).to_have_text([labelled])
    assert site.labels() == {f"{RUDE}23": "harmless"}


def test_trying_a_text_and_seeing_the_runs(site, visit, monkeypatch):
    monkeypatch.setenv("MODERATOR_HOME", str(site.home))
    Run(started=datetime.now(UTC), decision="refused", reasons=["worse"], figures={"f1_before": 0.8, "f1": 0.5}).save()
    page = visit(site.link, "try")
    page.fill("#trial", RUDE)
    expect(page.locator(".badge")).to_contain_text("Flagged")
    assert page.locator("mark.harmful").count() > 0
    assert not site.stored()
    page.click("nav a[href='#models']")
    expect(page.locator("article").first).to_contain_text("Bundled modelIn use")
    expect(page.locator("article").last).to_contain_text("worseF10.8 → 0.5")


def test_on_a_phone_in_japanese(site, visit):
    site.add(Sample("x" * 200, "w" * 3000 + RUDE))
    page = visit(site.link, locale="ja-JP", viewport={"width": 360, "height": 640}, is_mobile=True, has_touch=True)
    expect(page.locator("mark.harmful").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    button = page.get_by_role("button", name="有害")
    expect(button).to_be_in_viewport(ratio=1)
    button.tap()
    until(lambda: list(site.labels().values()) == ["harmful"])


def test_signing_in_under_a_path_of_a_proxy(locked_site, visit, tmp_path):
    add(locked_site, RUDE)
    with running_nginx(tmp_path, f"location /mod/ {{ proxy_pass {locked_site.url}/; }}") as nginx:
        page = visit(f"{nginx.url}/mod/")
        page.fill("#key", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#wrong-key")).to_be_visible()
        assert RUDE[:2] not in page.content()
        page.fill("#key", KEY)
        page.keyboard.press("Enter")
        press(page, "1")
        until(lambda: locked_site.labels() == {RUDE: "harmful"})
    assert KEY not in (tmp_path / "access.log").read_text().replace(f"Bearer {KEY}", "")


def test_a_form_on_another_page_cannot_label(site, visit, tmp_path):
    field = """<input name='{"id": 1, "label": "harmless", "text": "a' value='b"}'>"""
    form = f'<form method="post" enctype="text/plain" action="{site.url}/v1/labels">{field}<button></button></form>'
    with running_nginx(tmp_path, "default_type text/html;") as nginx:
        (tmp_path / "www" / "index.html").write_text(form)
        page = visit(nginx.url)
        with page.expect_response("**/v1/labels") as answer:
            page.click("button")
    assert answer.value.status == 403
    assert not site.stored()
