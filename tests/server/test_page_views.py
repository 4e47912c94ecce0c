"""What the review page shows, its other tabs, and signing in."""

import re
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import moderator.server
from moderator.categories import CATEGORIES
from moderator.nightly.runs import Run
from tests.crawler.forums import running_nginx
from tests.server.browsing import PHONE, SELECTED, TEXT, add, caught_up, go, press, search
from tests.server.serving import KEY, KIND, RUDE, running, until

STATIC = Path(moderator.server.__file__).with_name("static")
HELP = "ひとりで抱えこまず、相談してください。"
# Added terms give these posts their categories, whatever the model makes of them.
SETTINGS = f"""# the operator's comment
[stop_words]
add = [{{ term = "モゲラ", category = "spam" }}, {{ term = "ションボリ", category = "self_harm" }}]

[actions.board]
enabled = true

[review]
help_text = "{HELP}"
"""
SPAM, SAD = "モゲラの新作を見た", "今日はションボリです"
ART = "\n".join(f"　　{face}　　　　{'＿' * 34}" for face in ["∧＿∧　", "( ´∀`)", "(　　　)", "(_＿)＿)"])


@pytest.fixture(scope="module")
def own_site(tmp_path_factory):
    home = tmp_path_factory.mktemp("forum")
    (home / "config.toml").write_text(SETTINGS)
    with running(home) as site:
        site.keys = {name: site.add_key(name, role) for name, role in [("ai", "moderator"), ("bbs", "forum")]}
        yield site


@pytest.fixture
def forum(own_site):
    """A server with SETTINGS, named keys and no stored post."""
    with own_site.store() as store, store.db.transaction():
        store.posts.erase([post.number for post in own_site.stored().values()])
    yield own_site
    (own_site.home / "config.toml").write_text(SETTINGS)
    until(lambda: not own_site.post("/review/waiting", {})["fault"])


def last_actions(site):
    with site.store() as store:
        return {action.id: action for action in reversed(store.actions.log())}


def test_a_post_stays_text_and_its_clues_line_up_after_emoji(site, visit):
    text = f"😀𠮷&amp;{RUDE}\n<img src=x onerror=alert(1)><script>alert(2)</script>"
    fields = {"title": "<a href=x>題</a>", "name": "<img src=y>", "board": "<i>", "link": "javascript:alert(3)"}
    add(site, {"id": "<b>1</b>", "text": text} | fields, {"id": "2", "text": KIND, "link": "https://forum.example/2"})
    page = visit(site.link)
    assert page.text_content(TEXT) == text
    clues = site.post("/v1/score", {"text": text, "explain": True})["clues"]
    assert max(clues, key=lambda clue: clue["weight"])["text"] in "".join(page.locator("mark").all_text_contents())
    assert page.locator("main img, main script, main a, main i").count() == 0
    page.keyboard.press("1")
    expect(page.locator(f"{SELECTED} a")).to_have_attribute("href", "https://forum.example/2")


def test_a_card_and_its_categories(forum, visit):
    about = {"title": "映画の話", "name": "太郎", "board": "cinema", "author": "u1", "time": time.time() - 7300}
    add(
        forum,
        {"id": "1", "text": SPAM} | about,
        {"id": "2", "text": f"{KIND}。モゲラ", "board": "news", "author": "u1"},
    )
    page = visit(f"{forum.url}/#key={forum.keys['ai']}")
    page.select_option("[name=board]", "cinema")
    expect(page.locator(SELECTED)).to_contain_text(re.compile("Spam.*映画の話.*太郎cinema2 hours ago.*モゲラstop word"))
    page.keyboard.press("1")
    until(lambda: forum.labels() == {"1": "harmful"})
    assert (forum.stored()["1"].label_categories, forum.stored()["1"].labeller) == (("spam",), "ai")
    expect(page.locator(".notice")).to_contain_text("filter")
    page.select_option("[name=board]", "")
    expect(page.locator(".record")).to_have_text("This author’s labels: Harmful 1")
    for key in "cf":
        page.keyboard.press(key)
    page.get_by_role("button", name="Other").click()
    page.keyboard.press("1")
    until(lambda: forum.stored()["2"].label_categories == ("other",))
    go(page, "labelled")
    page.select_option("[name=category]", "spam")
    expect(page.locator(".id")).to_have_text(["board · 1"])


def test_self_harm_comes_first_with_help_and_is_never_hidden(forum, visit):
    add(forum, SAD, SPAM)
    page = visit(forum.link, permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator(".post.urgent .text")).to_have_text(SAD)
    expect(page).to_have_title("(Urgent 1) moderator")
    page.click("text=Copy the message")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == HELP
    page.get_by_role("button", name="Needs help").click()
    press(page, "1")
    until(lambda: forum.labels() == {SAD: "harmful", SPAM: "harmful"})
    assert {id: action.action for id, action in last_actions(forum).items()} == {SPAM: "hide"}


def test_restoring_from_the_log(forum, visit):
    add(forum, RUDE)
    page = visit(f"{forum.url}/#key={forum.keys['ai']}")
    expect(page.locator(SELECTED)).to_contain_text("Hidden on the forum")
    go(page, "log")
    page.get_by_role("button", name="Restore").click()
    expect(page.locator(".log .action")).to_have_text(["Restored on the forum", "Hidden on the forum"])
    expect(page.get_by_role("button", name="Restore")).to_have_count(0)
    assert (last_actions(forum)[RUDE].action, last_actions(forum)[RUDE].moderator) == ("restore", "ai")
    page.locator(".excerpt").first.click()
    expect(page.locator(TEXT)).to_have_text(RUDE)


def test_the_monthly_report_and_its_download(forum, visit):
    add(forum, {"id": "1", "text": SPAM, "board": "<b>"}, {"id": "2", "text": KIND, "board": "<b>"}, name="reported")
    add(forum, KIND)
    page = visit(forum.link, "report", locale="ja-JP")
    page.select_option("[name=site]", "reported")
    expect(page.locator("tr", has_text="reported / <b>").locator("td")).to_have_text(["2", "1", "0", "0"])
    expect(page.locator("main .details")).to_contain_text("reported")
    with page.expect_download() as download:
        page.click("text=ダウンロード")
    assert "reported / &lt;b&gt;" in download.value.path().read_text()
    page.select_option("[name=month]", index=2)
    expect(page.locator("tr", has_text="reported / <b>")).to_have_count(0)


def test_a_table_post_that_was_not_copied_can_be_found_and_labelled(forum, visit, tmp_path):
    with closing(sqlite3.connect(tmp_path / "bbs.sqlite")) as table, table:
        table.execute("CREATE TABLE posts (id INTEGER PRIMARY KEY, text TEXT)")
        table.execute("INSERT INTO posts VALUES (41, ?)", [KIND])
    source = f'[[sites]]\nname = "table"\nsource = "{tmp_path}/bbs.sqlite"\ntable = "posts"\n'
    (forum.home / "config.toml").write_text(SETTINGS + source)
    with forum.store() as store:
        until(lambda: store.verdicts.traffic_since("table", 0))
    assert not forum.stored()
    page = visit(forum.link, "search")
    search(page, "天気 今日")
    page.click(".text")
    page.keyboard.press("1")
    until(lambda: forum.labels() == {"41": "harmful"})


def test_adding_a_stop_word_from_a_post(forum, visit):
    add(forum, {"id": "1", "text": "ズンドコ"})
    page = visit(forum.link)
    page.click(TEXT, click_count=3)
    go(page, "stop-words")
    expect(page.locator("#term")).to_have_value("ズンドコ")
    page.select_option("[name=category]", "spam")
    page.get_by_role("button", name="Add").click()
    until(lambda: "spam" in forum.stored()["1"].categories)
    page.get_by_role("button", name="Remove: ズンドコ").click()
    until(lambda: (forum.home / "config.toml").read_text() == SETTINGS)


def test_a_broken_config_and_a_failed_request_are_told_in_japanese(forum, visit):
    page = visit(forum.link, "try", locale="ja-JP")
    page.keyboard.type(RUDE)
    expect(page.locator("[aria-busy=false] .badge")).to_have_text("有害判定")
    assert not forum.stored()
    page.route("**/review/try", lambda route: route.fulfill(status=503, json={"error": "it is busy", "code": "busy"}))
    page.keyboard.type("!")
    expect(page.locator(".failure")).to_contain_text("混み合って")
    expect(page.locator(".badge")).to_have_count(0)
    (forum.home / "config.toml").write_text("[stop_word]")
    until(lambda: forum.post("/review/waiting", {})["fault"])
    expect(caught_up(page).locator("#fault")).to_contain_text("読み込めないため")
    assert not re.search("busy|unknown", page.inner_text("body"))
    page.click("#fault summary")
    assert "unknown setting 'stop_word'" in page.inner_text("#fault")


def test_models_tells_forced_and_replaced_ones_apart(forum, visit, monkeypatch):
    monkeypatch.setenv("MODERATOR_HOME", str(forum.home))
    figures = {"flagged_share_before": 0.08, "flagged_share": 0.125}
    Run(started=datetime.now(UTC), decision="promoted", model="0" * 16, forced=True, figures=figures).save()
    page = visit(forum.link, "models")
    expect(page.locator("article").first).to_contain_text("Bundled modelIn use")
    expect(page.locator("article").last).to_contain_text("forced into useno longer in use")
    expect(page.locator("dd")).to_have_text("12.5% (the model before: 8%)")


def test_on_a_phone_nothing_of_a_post_is_lost(site, visit):
    posts = {
        "art": ART,
        "gap": "こんにちは" + "\n" * 31 + RUDE,
        "x" * 200: "今日は晴れ。\n" * 40 + "w" * 500 + "。" + RUDE,
    }
    add(site, *({"id": id, "text": text} for id, text in posts.items()))
    page = visit(site.link, locale="ja-JP", **PHONE)
    for _ in posts:
        id, text = page.text_content(".id").removeprefix("board · "), page.locator(TEXT)
        if id == "art":
            assert (
                text.evaluate("box => box.scrollWidth <= box.clientWidth && getComputedStyle(box).whiteSpace") == "pre"
            )
        else:
            expect(page.locator("mark.harmful").last).to_be_in_viewport()
            expect(page.get_by_text("空行 30 行" if id == "gap" else "続きがあります")).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("[data-action=unsure]")).to_be_in_viewport(ratio=1)
        page.tap("[data-action=unsure]")
    until(lambda: site.labels() == dict.fromkeys(posts, "unsure"))


@pytest.mark.parametrize("options", [{}, {"locale": "ja-JP", "color_scheme": "dark", **PHONE}], ids=["desk", "phone"])
def test_axe_finds_no_serious_fault(forum, visit, options):
    def check():
        found = Axe().run(page).response["violations"]
        assert not [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]

    add(
        forum, {"id": "1", "text": SAD, "title": "題", "board": "b", "link": "https://forum.example/1"}, RUDE, SPAM, ART
    )
    forum.post("/v1/labels", {"site": "board", "id": SPAM, "label": "harmful"})
    page = visit(forum.url, **options)
    page.fill("#key", "wrong")
    page.keyboard.press("Enter")
    page.wait_for_selector(".failure")
    check()
    page.goto(forum.link)
    press(page, "c")
    check()
    views = {"flagged": ".post", "labelled": ".post", "search": "form", "log": ".log", "stop-words": ".terms"}
    for view, part in (views | {"report": "table", "models": "article", "try": "textarea"}).items():
        go(page, view)
        page.wait_for_selector(f"main {part}")
        check()


def test_every_phrase_that_the_page_asks_for_exists():
    known = set(re.findall(r'^  "?([\w.-]+)"?: \[', (STATIC / "words.js").read_text(), re.MULTILINE))
    asked = {name for path in STATIC.glob("*.js") for name in re.findall(r'say\("([^"]+)"', path.read_text())}
    assert len(asked) > 50 and not (asked | {f"category.{name}" for name in CATEGORIES}) - known


def test_a_wrong_key_is_refused_on_any_tab(forum, visit):
    page = visit(f"{forum.url}/#search")
    for key, why in ("wrong", "wrong"), (forum.keys["bbs"], "forum’s key"), ("かぎ", "wrong"):
        page.fill("#key", key)
        page.keyboard.press("Enter")
        expect(page.locator(".failure")).to_contain_text(why)
    page.fill("#key", forum.keys["ai"])
    page.keyboard.press("Enter")
    expect(page.locator("#me")).to_contain_text("ai")
    expect(page.locator("#words")).to_be_visible()


def test_unsaved_labels_wait_for_the_moderator_who_gave_them(forum, visit):
    add(forum, KIND)
    page = visit(f"{forum.url}/#key={forum.keys['ai']}")
    page.route("**/review/label", lambda route: route.abort())
    press(page, "2")
    page.wait_for_selector("#unsaved")
    page.close()
    page = visit(forum.link, beside=page)
    caught_up(page).click("text=Sign out")
    assert not forum.labels()
    page.fill("#key", forum.keys["ai"])
    page.keyboard.press("Enter")
    until(lambda: forum.stored()[KIND].labeller == "ai")


def test_signing_in_under_a_path_of_a_proxy(locked_site, visit, tmp_path):
    add(locked_site, RUDE)
    with running_nginx(tmp_path, f"location /mod/ {{ proxy_pass {locked_site.url}/; }}") as nginx:
        page = visit(f"{nginx.url}/mod/")
        page.fill("#key", KEY)
        assert RUDE[:2] not in page.content()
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
