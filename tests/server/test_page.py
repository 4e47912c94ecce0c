"""Judging posts on the review page, with real keys, clicks and taps. Outcomes are read from the store."""

import pytest
from playwright.sync_api import expect

from tests.posts import written
from tests.server.browsing import PHONE, SELECTED, TEXT, add, caught_up, everywhere, go, press, search
from tests.server.serving import KIND, RUDE, until

OTHERS = ["このラーメンうまい", "宿題が多すぎる", "週末は温泉に行った", "電車が遅れている", "猫がかわいい"]


def add_flagged(site, count):
    """Returns their texts, newest first."""
    abuse = written("harmful", "abuse")
    results = site.post("/v1/score", {"posts": [{"text": text} for text in abuse]})["results"]
    texts = [text for text, result in zip(abuse, results, strict=True) if result["verdict"] == "harmful"][:count]
    assert len(texts) == count
    add(site, *texts)
    return texts[::-1]


def label_elsewhere(site, ids, label="harmless"):
    site.post("/v1/labels", {"site": "board", "author": "hanako", "labels": [{"id": id, "label": label} for id in ids]})


def saved(page):
    page.wait_for_function("() => !Object.keys(localStorage).some((key) => key.includes('outbox'))")


@everywhere
def test_one_key_labels_and_another_undoes(site, visit):
    add(site, RUDE, *OTHERS)
    page = visit(site.link)
    assert site.key not in page.url
    page.click("#author")
    page.keyboard.type("suzuki 123")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Sign out")).to_be_focused()
    given = {press(page, key): label for key, label in [("1", "harmful"), ("2", "harmless"), ("3", "unsure")]}
    assert len(given) == 3
    skipped = press(page, "s")
    until(lambda: site.labels() == given)
    assert {post.labeller for post in site.stored().values()} == {"suzuki 123", None}
    page.keyboard.press("u")
    expect(page.locator(TEXT)).to_have_text(skipped)
    page.keyboard.press("u")
    expect(page.locator(TEXT)).to_have_text(given.popitem()[0])
    until(lambda: site.labels() == given)


def test_composing_with_an_ime(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    first, ime = page.text_content(TEXT), page.context.new_cdp_session(page)

    def key(code):
        ime.send(
            "Input.dispatchKeyEvent", {"type": "keyDown", "key": "Process", "code": code, "windowsVirtualKeyCode": 229}
        )

    page.click("#author")
    for code, composed in ("KeyS", "ｓ"), ("KeyU", "す"), ("Digit1", "鈴"):
        key(code)
        ime.send("Input.imeSetComposition", {"text": composed, "selectionStart": 1, "selectionEnd": 1})
        caught_up(page)  # a redraw must not break the composition
    key("Enter")
    ime.send("Input.insertText", {"text": "鈴木"})
    expect(page.locator("#author")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Alt+1")
    assert page.text_content(TEXT) == first
    key("Digit2")
    until(lambda: site.labels() == {first: "harmless"})
    assert site.stored()[first].labeller == "鈴木"
    key("KeyU")
    until(lambda: not site.labels())


@everywhere
def test_a_double_click_or_a_held_key_labels_once(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    given = {page.text_content(TEXT): "harmful"}
    page.dblclick("[data-action=harmful]")
    for key, label in ("Enter", "harmless"), ("3", "unsure"):
        given[page.text_content(TEXT)] = label
        page.focus("[data-action=harmless]")
        for _ in range(3):
            page.keyboard.down(key)
        page.keyboard.up(key)
    saved(page)
    assert site.labels() == given and len(given) == 3


def test_a_double_tap_labels_once(site, visit):
    add(site, *OTHERS)
    page = visit("about:blank", **PHONE)
    page.clock.install(time=0)
    page.goto(site.link)
    first, box = page.text_content(TEXT), page.locator("[data-action=harmful]").bounding_box()
    page.clock.pause_at(1000)
    for across in 5, box["width"] - 5:  # too far apart for the browser to call it a double tap
        page.touchscreen.tap(box["x"] + across, box["y"] + 20)
    page.clock.resume()
    second = page.text_content(TEXT)
    page.tap("[data-action=harmless]")
    saved(page)
    assert site.labels() == {first: "harmful", second: "harmless"}


@everywhere
def test_in_a_list_only_a_selected_post_in_sight_is_labelled(site, visit):
    texts = add_flagged(site, 12)
    page = visit(site.link, "flagged")
    page.locator(".post").first.click()
    page.locator(".post").last.scroll_into_view_if_needed()
    page.keyboard.press("2")
    expect(page.locator("[data-action=harmless]")).to_be_disabled()
    page.locator(".text").last.click()
    page.click("[data-action=unsure]")
    saved(page)
    assert site.labels() == {texts[-1]: "unsure"}


@everywhere
def test_undo_in_a_list_goes_back_over_a_skip(site, visit):
    first, second, _ = add_flagged(site, 3)
    page = visit(site.link, "flagged")
    page.wait_for_selector(".post")
    for key in "j1su":
        page.keyboard.press(key)
    expect(page.locator(TEXT)).to_have_text(second)
    saved(page)
    assert site.labels() == {first: "harmful"}
    go(page, "labelled")
    page.keyboard.press("u")
    expect(page.locator(f"main.flagged {TEXT}")).to_have_text(first)
    until(lambda: not site.labels())


@everywhere
def test_moderators_who_ask_at_once_share_the_queue_to_its_end(site, visit):
    texts = [*add_flagged(site, 4), *OTHERS[:3]]
    add(site, *OTHERS[:3])
    pages = [visit("about:blank") for _ in range(3)]
    for page in pages:
        page.goto(site.link, wait_until="commit")
    assert len({page.text_content(TEXT) for page in pages}) == 3
    for page in pages * 4:
        if caught_up(page).locator(TEXT).count():
            page.keyboard.press("s" if page.locator(".warning").count() else "2")
            caught_up(page)
    with site.store() as store:
        history = store.labels.history(post.number for post in site.stored().values())
    assert [len(entries) for entries in history.values()] == [1] * len(texts)


@everywhere
@pytest.mark.parametrize("has_seen_it", [False, True])
def test_a_colleagues_label_is_never_overruled_unawares(site, visit, has_seen_it):
    [text] = add_flagged(site, 1)
    page = visit(site.link, "flagged")
    page.click(".text")
    if not has_seen_it:
        page.route("**/review/list", lambda route: route.abort())
        caught_up(page)
    label_elsewhere(site, [text])
    if has_seen_it:
        caught_up(page)
        expect(page.locator(".warning")).to_have_text("hanako has already labelled this post: Harmless.")
    page.keyboard.press("1")
    expect(page.locator("#alerts")).to_contain_text("a colleague has labelled it")
    assert site.labels() == {text: "harmless"}
    if not has_seen_it:
        page.unroute("**/review/list")
        page.click("text=Show the post")
    expect(page.locator(SELECTED)).to_contain_text("hanako")
    page.keyboard.press("1")
    until(lambda: site.labels() == {text: "harmful"})
    page.keyboard.press("u")
    until(lambda: site.labels() == {text: "harmless"})


def test_a_page_left_alone_gives_up_its_post_and_says_who_has_it(site, visit):
    add(site, RUDE)
    away = visit(site.link)
    away.wait_for_selector(TEXT)
    here = visit(site.link)
    here.fill("#author", "hanako")
    here.keyboard.press("Enter")
    expect(here.locator(".notice")).to_contain_text("No post is waiting")
    away.clock.set_system_time(away.evaluate("Date.now() / 1000") + 121)
    caught_up(away)
    caught_up(here)
    here.wait_for_selector(TEXT)
    caught_up(away)
    expect(away.locator(".warning")).to_have_text("hanako is looking at this post too.")
    press(here, "1")
    saved(here)
    caught_up(away)
    expect(away.locator(".warning")).to_contain_text("hanako has already labelled")


@everywhere
def test_lists_miss_no_post_and_follow_the_store(site, visit):
    texts = add_flagged(site, 32)
    page = visit(site.link, "flagged")
    expect(page.locator(".post")).to_have_count(20)
    label_elsewhere(site, texts[:10])
    page.click("text=Show more")
    expect(page.locator(".text")).to_have_text(texts)
    go(page, "labelled")
    expect(page.locator(".post")).to_have_count(10)
    page.route("**/review/list", lambda route: route.abort())
    expect(caught_up(page).locator("#unloaded")).to_be_visible()
    with site.store() as store:
        store.labels.withdraw(store.labels.standing(labeller="hanako"))
    label_elsewhere(site, texts[-1:])
    page.unroute("**/review/list")
    expect(page.locator(".text")).to_have_text(texts[-1:])  # with no help: the page asks again by itself
    expect(page.locator("#unloaded")).to_be_hidden()


@everywhere
def test_labels_given_in_an_outage_outlast_the_tab(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    page.wait_for_selector(TEXT)
    page.route("**/review/*", lambda route: route.abort())
    given = {press(page, "1"): "harmful", press(page, "2"): "harmless"}
    press(page, "3")
    page.keyboard.press("u")
    expect(page.locator("#unsaved")).to_contain_text("not saved: 4")
    page.close()
    assert not site.labels()
    saved(visit(site.link, beside=page))
    assert site.labels() == given


def test_a_label_whose_reply_was_lost_can_be_undone(site, visit):
    add(site, *OTHERS)
    page = visit(site.link)
    page.route("**/review/label", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "1")
    until(lambda: page.wait_for_timeout(10) or site.labels())  # Playwright runs the route only during a call
    page.keyboard.press("u")
    saved(page)
    assert not site.labels()


@everywhere
def test_an_edited_post_is_shown_afresh_and_can_then_be_labelled(site, visit):
    add(site, {"id": "1", "text": KIND})
    page = visit(site.link)
    expect(page.locator(TEXT)).to_have_text(KIND)
    add(site, {"id": "1", "text": RUDE})
    page.keyboard.press("2")
    expect(page.locator("#alerts")).to_contain_text("has been edited")
    expect(page.locator(TEXT)).to_have_text(RUDE)
    assert not site.labels()
    page.keyboard.press("1")
    until(lambda: site.labels() == {"1": "harmful"})


@everywhere
def test_a_flood_is_one_card_with_one_decision_and_one_undo(site, visit, request):
    def raid(numbers):
        copies = [{"id": n, "author": "troll", "text": f"{RUDE}。このスレは今すぐ終了しろ {n * 7919}"} for n in numbers]
        add(site, *copies, name=request.node.name)  # a site remembers its floods

    raid(range(60))
    add(site, KIND)
    page, listing = visit(site.link), visit(site.link, "flagged")
    expect(page.locator(".flood")).to_contain_text("60 near-copies")
    expect(listing.locator(".post")).to_have_count(1)
    raid(range(60, 70))
    expect(caught_up(listing).locator(".flood")).to_contain_text(["70 near-copies"])
    assert listing.locator(".post").count() == 1
    page.keyboard.press("1")
    expect(page.locator(TEXT)).to_have_text(KIND)
    until(lambda: site.labels() == {str(n): "harmful" for n in range(70)})
    go(listing, "labelled")
    expect(listing.locator(".post")).to_have_count(1)
    page.keyboard.press("u")
    until(lambda: not site.labels())


@everywhere
def test_searching(site, visit):
    add(site, {"id": "12", "text": "😀新しいTENGAを買った\n今日も快晴"}, {"id": "21", "text": "レス12は嘘"})
    page = visit(site.link, "search")
    for words, matches in [
        ("快晴　買った", ["買った", "快晴"]),
        ("買った\n今日も", ["買った", "今日も"]),
        ("tenga", ["TENGA"]),
        ("board · 12", []),
    ]:
        search(page, words)
        expect(page.locator(".id")).to_have_text(["board · 12"])
        assert " ".join(page.locator("mark.match").all_text_contents()).split() == matches
    search(page, "12")
    expect(page.locator(".id")).to_have_text(["board · 12", "board · 21"])
    page.keyboard.type("21")
    page.keyboard.press("Enter")
    expect(page.locator(".id")).to_have_text(["board · 21"])
    page.click(".text")
    for key in "312":  # only the first has a post to go to
        page.keyboard.press(key)
    saved(page)
    assert site.labels() == {"21": "unsure"}
