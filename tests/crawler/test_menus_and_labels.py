import json

import pytest
from httpx import URL

from crawler.menus import parse_menu
from moderator.post import Label
from tests.crawler.forums import KEY, lines

PAPER = {"adult": "harmful", "others": "harmless"}


def menu_html(categories):
    return "<HTML><A HREF=/about/>案内</A>" + "".join(
        f"<BR><BR><B>{name}</B><BR>\n" + "".join(f"<A HREF={url}>板</A><br>\n" for url in urls)
        for name, urls in categories.items()
    )


def menu_json(categories):
    listed = [
        {"category_name": name, "category_content": [{"url": url} for url in urls]} for name, urls in categories.items()
    ]
    return json.dumps({"menu_list": listed})


def labels(collector):
    return {post_id.split("/")[0]: post.label for post_id, post in collector.posts().items()}


@pytest.fixture
def site(nginx):
    for board in "tea", "night":
        nginx.thread(lines(1), board=board)
    nginx.put("bbsmenu.html", menu_html({"趣味": ["/tea/"], "BBSPINK": ["/night/"]}))
    return f"{nginx.url}/bbsmenu.html"


@pytest.mark.parametrize("encoding", ["cp932", "utf-8", "utf-8-sig"])
def test_only_boards_are_taken_from_a_menu(encoding):
    links = [
        "//a.example/tea/",
        '"https://a.example/bbs/rice/index.html"',
        "https://a.example/",
        "/x.php?a=1",
        "mailto:x",
    ]
    html = menu_html({"趣味": links, "ツール類": ["/tool/"], "BBSPINK": links[:1]}) + "<!-- <a href=/old/>旧</a> -->"
    assert [(str(url), adult) for url, adult in parse_menu(html.encode(encoding), URL("https://a.example/"))] == [
        ("https://a.example/tea/", True),
        ("https://a.example/bbs/rice/", False),
    ]


@pytest.mark.parametrize(
    ("name", "menu"), [("bbsmenu.html", menu_html), ("bbsmenu.json", menu_json), ("list", menu_html)]
)
def test_a_menu_leads_to_named_hosts_alone_and_past_a_failing_board(start_nginx, collector, name, menu):
    nginx, named, unnamed = start_nginx("location /broken/ { return 500; }"), start_nginx(), start_nginx()
    for server, board in (nginx, "tea"), (named, "rice"), (unnamed, "soba"):
        server.thread(lines(1), board=board)
    nginx.put(name, menu({"趣味": ["/broken/", "/tea/", f"{named.url}/rice/", f"{unnamed.url}/soba/"]}))
    summary = collector.crawl(f"{nginx.url}/{name}", failures=1, hosts=[named.host])
    assert labels(collector) == {"tea": None, "rice": None}
    assert unnamed.paths() == []
    skipped, failed = summary.messages()
    assert unnamed.host in skipped and "/broken/: the server answered 500" in failed


def test_board_labels_follow_the_config_and_never_beat_a_moderators(site, collector):
    collector.crawl(site, labels=PAPER)
    assert labels(collector) == {"tea": "harmless", "night": "harmful"}
    assert {post.source for post in collector.posts().values()} == {"board"}
    assert collector.crawl(site, labels=PAPER).relabelled == 0

    assert collector.crawl(site, labels=PAPER | {"boards": {"t*": "none"}}).relabelled == 1
    assert labels(collector) == {"tea": None, "night": "harmful"}

    collector.label(f"tea/{KEY}/1", Label.UNSURE)
    collector.crawl(site, reread=True, labels={"others": "harmless"})
    assert labels(collector) == {"tea": "unsure", "night": None}


def test_a_board_stays_adult_when_it_is_crawled_without_its_menu(site, nginx, collector):
    collector.crawl(site, labels=PAPER)
    nginx.thread(lines(1, 2), board="night")
    collector.crawl(f"{nginx.url}/night/", labels=PAPER)
    assert collector.posts()[f"night/{KEY}/2"].label == "harmful"


def test_a_board_that_turns_adult_is_relabelled(site, nginx, collector, days_pass):
    collector.crawl(site, labels=PAPER)
    nginx.put("tea/SETTING.TXT", "tea\r\nBBS_ADULT=1\r\n")
    days_pass(1)
    collector.crawl(site, labels=PAPER)
    assert labels(collector)["tea"] == "harmful"
