"""Discourse and Mastodon, against servers that page as theirs do."""

from urllib.parse import parse_qsl, urlsplit

import pytest

TIME = "2024-05-06T07:08:09.000Z"


def discourse(posts, windowed=False):
    def answer(request):
        url = urlsplit(request.path)
        if url.path != "/posts.json":
            return 404, b""
        before = dict(parse_qsl(url.query)).get("before")
        if windowed:
            top = int(before or max(posts))
            ids = [one for one in posts if top - 50 < one <= top]
        else:
            ids = [one for one in posts if not before or one < int(before)]
        page = sorted(ids, reverse=True)[:50]
        return 200, {
            "latest_posts": [{"id": one, "topic_id": 7, "raw": posts[one], "created_at": TIME} for one in page]
        }

    return answer


def mastodon(posts):
    def answer(request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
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
    assert (summary.new, summary.edited, summary.deleted, len(server.paths)) == (0, 1, 2, 2)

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
    posts = [{"id": 900, "raw": '[quote="someone, post:1"]\n引用\n[/quote]\n返事'}]
    server = script(lambda _: (200, {"latest_posts": posts}))
    collector.crawl(f"{server.url}/posts.json")
    assert stored(collector) == {900: "引用\n返事"} and len(server.paths) < 5


def test_a_status_has_its_warning_and_a_safe_link(script, collector):
    content = '<p>一<br>二</p><p><a href="x"><span>https://</span><span>a.example</span></a></p>'
    status = {"id": "5", "spoiler_text": "注意", "content": content, "url": "javascript:void(0)"}
    server = script(lambda _: (200, [{"id": "9", "content": "", "reblog": status}, status]))
    collector.crawl(server.url, kind="mastodon")
    assert [(post.id, post.text, post.link) for post in collector.posts().values()] == [
        ("5", "注意\n一\n二\nhttps://a.example", None)
    ]


def test_a_closed_timeline_needs_its_token(script, collector):
    answer = mastodon(written([1]))
    server = script(lambda request: answer(request) if request.headers["Authorization"] == "Bearer t0k" else (401, b""))
    assert "401" in collector.crawl(server.url, failures=1, kind="mastodon").problems[0].reason
    assert collector.crawl(server.url, kind="mastodon", token="t0k").new == 1
