"""Discourse and Mastodon, against servers that page as theirs do."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from crawler.sources import mastodon as mastodon_source

TIME = "2024-05-06T07:08:09.000Z"


def one_post(posts, path):
    return (200, {}) if int(path.rpartition("/")[2].removesuffix(".json")) in posts else (404, b"")


def discourse(posts, windowed=False, order=None):
    def answer(request):
        url = urlsplit(request.path)
        if url.path.startswith("/posts/"):
            return one_post(posts, url.path)
        if url.path != "/posts.json":
            return 404, b""
        before = dict(parse_qsl(url.query)).get("before")
        if windowed:
            top = int(before or max(posts))
            ids = [one for one in posts if top - 50 < one <= top]
        else:
            ids = [one for one in posts if not before or one < int(before)]
        page = sorted(ids, key=order, reverse=True)[:50]
        return 200, {
            "latest_posts": [{"id": one, "topic_id": 7, "raw": posts[one], "created_at": TIME} for one in page]
        }

    return answer


def mastodon(posts):
    def answer(request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if url.path.startswith("/api/v1/statuses/"):
            return one_post(posts, url.path)
        if url.path != "/api/v1/timelines/public" or query["local"] != "true":
            return 404, b""
        page = sorted((one for one in posts if one < int(query.get("max_id", 10**30))), reverse=True)[:40]
        return 200, [{"id": str(one), "content": f"<p>{posts[one]}</p>", "created_at": TIME} for one in page]

    return answer


APIS = pytest.mark.parametrize("api", [discourse, lambda posts: discourse(posts, windowed=True), mastodon])


def written(*ranges):
    return {one: f"本文{one}" for ids in ranges for one in ids}


def stored(collector):
    return {int(post_id): text for post_id, text in collector.texts().items()}


@APIS
def test_everything_is_collected_across_holes_and_changes_are_followed(script, collector, days_pass, api):
    posts = written(range(1, 80), range(300, 360))
    server = script(api(posts))
    collector.crawl(server.url)
    assert stored(collector) == posts

    server.paths.clear()
    posts[358] = "直した"
    del posts[359], posts[350]
    summary = collector.crawl(server.url)
    assert (summary.new, summary.edited, summary.deleted, len(server.paths)) == (0, 1, 2, 5)

    posts |= written(range(360, 1100)) | {5: "直した"}
    del posts[40]
    assert collector.crawl(server.url).new == 740
    days_pass(1)
    collector.crawl(server.url)
    assert stored(collector) == posts


@APIS
def test_a_walk_that_broke_off_is_finished_later(script, collector, api):
    posts = written(range(1, 400))
    answer, broken = api(posts), True
    server = script(lambda request: (500, b"") if broken and len(server.paths) > 6 else answer(request))
    assert 0 < collector.crawl(server.url, failures=1).new < len(posts)
    broken = False
    posts |= written(range(400, 520))
    collector.crawl(server.url)
    assert stored(collector) == posts


def test_a_server_that_ignores_the_cursor_ends_the_walk_and_loses_nothing(script, collector):
    posts = [{"id": 900, "cooked": "<p>返事</p>"}]
    server = script(lambda _: (200, {"latest_posts": posts}))
    collector.crawl(f"{server.url}/posts.json")
    assert stored(collector) == {900: "返事"} and len(server.paths) < 5


def test_a_status_has_its_warning_and_a_safe_link(script, collector):
    content = '<p>一<br>二</p><p><a href="x"><span>https://</span><span>a.example</span></a></p>'
    status = {"id": "5", "spoiler_text": "注意", "content": content, "url": "javascript:void(0)"}
    server = script(lambda _: (200, [{"id": "9", "content": "", "reblog": status}, status]))
    collector.crawl(server.url, kind="mastodon")
    assert [(post.id, post.text, post.link) for post in collector.posts().values()] == [
        ("5", "注意\n一\n二\nhttps://a.example", None)
    ]


@pytest.mark.parametrize("status", [401, 422])
def test_a_closed_timeline_needs_its_token(script, collector, status):
    answer = mastodon(written([1]))
    server = script(
        lambda request: answer(request) if request.headers["Authorization"] == "Bearer t0k" else (status, b"")
    )
    assert "`token`" in collector.crawl(server.url, failures=1, kind="mastodon").problems[0].reason
    assert collector.crawl(server.url, kind="mastodon", token="t0k").new == 1


def test_posts_out_of_order_are_all_read_and_none_is_deleted(script, collector, days_pass):
    posts, moved = written(range(1, 601)), {}
    server = script(discourse(posts, order=lambda one: moved.get(one, one)))
    collector.crawl(server.url)
    moved |= {20: 1000, 130: 590.5, 580: 0}  # their dates were changed
    posts |= written(range(601, 760))
    for _ in range(2):
        assert collector.crawl(server.url).deleted == 0
        days_pass(1)
    assert stored(collector) == posts


@pytest.mark.parametrize("single_posts", [(200, {}), (404, b"")], ids=["still there", "no such page"])
def test_absence_from_a_listing_deletes_nothing(script, collector, single_posts):
    posts = written(range(1, 10))
    answer = discourse(posts)
    server = script(lambda request: single_posts if request.path.startswith("/posts/") else answer(request))
    collector.crawl(server.url)
    del posts[5]
    assert collector.crawl(server.url).deleted == 0 and 5 in stored(collector)


def test_discourse_gives_what_readers_see(script, collector):
    topic = {"topic_id": 2, "topic_title": "お茶の話", "category_id": 5, "user_id": 8, "username": "hana"}
    quote = '<aside class="quote"><blockquote><p>引用</p></blockquote></aside>'
    posts = [
        {"id": 3, "post_number": 3, "cooked": "<p>あとで消す</p>", **topic},
        {"id": 2, "post_number": 2, "raw": "新&#33590;", "cooked": f"{quote}<p>新<b></b>茶</p>", **topic},
        {"id": 1, "post_number": 1, "cooked": "<p>立てました</p>", "name": "花子 me@mail.example", **topic},
    ]
    server = script(lambda _: (200, {"latest_posts": posts}))
    collector.crawl(server.url, kind="discourse")
    posts[0] |= {"cooked": "<p>(post deleted by author)</p>", "user_deleted": True}
    posts[1] |= {"cooked": "<p>This post was flagged and is hidden.</p>", "hidden": True}
    assert collector.crawl(server.url, kind="discourse").deleted == 1
    assert {id: (p.text, p.title, p.name, p.author, p.board) for id, p in collector.posts().items()} == {
        "1": ("立てました", "お茶の話", "花子 @hana", "8", "5"),
        "2": ("> 引用\n新茶", None, "@hana", "8", "5"),
    }


def test_a_staff_key_brings_in_nothing_private(script, collector):
    places = {1: {"category_id": 5}, 2: {"category_id": 6}, 3: {"category_id": 5, "post_type": 4}, 4: {}}
    pages = {"/posts.json": {"latest_posts": [{"id": n, "cooked": "本文", **places[n]} for n in (4, 3, 2, 1)]}}
    server = script(lambda request: (200, pages[request.path]) if request.path in pages else (403, b""))
    assert "site.json" in collector.crawl(server.url, failures=1, kind="discourse", token="k").problems[0].reason
    assert stored(collector) == {}
    pages["/site.json"] = {"categories": [{"id": 5, "read_restricted": False}, {"id": 6, "read_restricted": True}]}
    collector.crawl(server.url, kind="discourse", token="k")
    assert list(stored(collector)) == [1]


def test_a_status_has_its_poll_pictures_card_and_writer(script, collector):
    account = {"id": "77", "username": "hana", "display_name": "花子"}
    statuses = [
        {"id": "4", "content": "<p>内緒</p>", "visibility": "direct"},
        {"id": "3", "content": "<p>見て</p>", "card": {"title": "見出し", "description": "要約"}, "account": account},
        {"id": "2", "content": "", "media_attachments": [{"description": "茶畑"}, {"description": None}]},
        {"id": "1", "content": "<p>どれ</p>", "poll": {"options": [{"title": "緑茶"}, {"title": "紅茶"}]}},
    ]
    collector.crawl(script(lambda _: (200, statuses)).url, kind="mastodon")
    assert stored(collector) == {3: "見て\n> 見出し\n> 要約", 2: "茶畑", 1: "どれ\n緑茶\n紅茶"}
    assert (collector.posts()["3"].name, collector.posts()["3"].author) == ("花子 @hana", "77")


def test_mastodons_limit_on_paging_holds_across_runs(script, collector, days_pass, monkeypatch):
    monkeypatch.setattr(mastodon_source._Server, "PAGING_LIMIT", (3, 900))
    posts = written(range(1, 241))
    server = script(mastodon(posts))
    for _ in range(2):
        assert "left for the next run" in collector.crawl(server.url, kind="mastodon").problems[0].reason
    assert sum("max_id" in path for path in server.paths) == 3
    days_pass(1 / 24)
    collector.crawl(server.url, kind="mastodon")
    assert stored(collector) == posts


@pytest.mark.parametrize(("name", "is_edit"), [("山田太郎", False), ("死ねよクズ、殺すぞ", True)])
def test_a_members_new_name_is_an_edit_only_if_it_is_flagged(collector, script, name, is_edit):
    post = {"id": 1, "raw": "お茶", "created_at": TIME, "user_id": 5, "name": "花子"}
    forum = script(lambda request: (200, {"latest_posts": [post]}) if "/posts.json" in request.path else (404, b""))
    collector.crawl(forum.url, kind="discourse")
    collector.label("1")
    post["name"] = name
    assert collector.crawl(forum.url, kind="discourse", reread=True).edited == is_edit
    assert (collector.posts()["1"].name, collector.posts()["1"].judged) == (name, not is_edit)
    assert bool(collector.store.positions.last_crawled_edit()) == is_edit
