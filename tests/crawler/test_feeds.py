import pytest

RSS = """<?xml version="1.0" encoding="Shift_JIS"?>
<rss version="2.0"><channel><title>お茶</title><item><guid>1</guid><title>題</title><author>me@mail.example</author>
<pubDate>Mon, 06 May 2024 07:08:09 +0900</pubDate>
<description>&lt;p&gt;{}&lt;/p&gt;</description></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>tag:me@mail.example,2024:1</id><summary>要約</summary>
<updated>2024-05-06T07:08:09+09:00</updated><content type="text">{}</content></entry></feed>"""
RDF = """<?xml version="1.0" encoding="UTF-8"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
xmlns:dc="http://purl.org/dc/elements/1.1/"><channel/><item><link>http://blog.example/1</link>
<description>{}</description><dc:date>2024-05-06T07:08:09+09:00</dc:date></item></rdf:RDF>"""


@pytest.mark.parametrize(
    ("feed", "encoding"), [(RSS, "cp932"), (ATOM, "utf-8"), (RDF, "utf-8-sig")], ids=["rss", "atom", "rdf"]
)
def test_a_feed_is_recognised_and_followed(nginx, collector, feed, encoding):
    url = f"{nginx.url}/comments?token=s3cret"
    nginx.put("comments", feed.format("①髙い"), encoding)
    collector.crawl(url)
    [post] = collector.posts().values()
    assert (post.text, post.time) == ("①髙い", 1714946889)
    collector.crawl(url)
    assert [request["status"] for request in nginx.requests("comments?")] == [200, 304]
    nginx.put("comments", feed.format("直した"), encoding)
    collector.crawl(url)
    assert collector.texts() == {post.id: "直した"}
    assert "mail.example" not in collector.everything() and "s3cret" not in collector.everything()


def test_two_feeds_may_number_their_items_alike(nginx, collector):
    for name in "ab":
        nginx.put(f"{name}.rss", RSS.format(name))
        assert collector.crawl(f"{nginx.url}/{name}.rss").new == 1


@pytest.mark.parametrize("content", ["<html>お茶</html>", "", "feed.xml"])
def test_what_is_not_a_feed_is_a_failure(nginx, collector, content):
    nginx.put("feed.xml", content)
    assert "not an RSS" in collector.crawl(f"{nginx.url}/feed.xml", failures=1).problems[0].reason


def test_an_item_has_its_writers_name_and_its_own_title(nginx, collector):
    nginx.put(
        "all.rss",
        """<rss version="2.0" xmlns:dc="http://purl.org/dc/elements/1.1/"><channel>
        <item><guid>1</guid><title>お茶の話</title><author>me@mail.example (花子)</author>
        <description>一</description></item>
        <item><guid>2</guid><title>お茶の話 へのコメント</title><link>https://blog.example/1#comment-2</link>
        <dc:creator>太郎</dc:creator><description>二</description></item>
        <item><guid>3</guid><dc:creator>192.0.2.7</dc:creator><description>三</description></item></channel></rss>""",
        "utf-8",
    )
    collector.crawl(f"{nginx.url}/all.rss")
    found = {post.text: (post.title, post.name) for post in collector.posts().values()}
    assert found == {"一": ("お茶の話", "花子"), "二": (None, "太郎"), "三": (None, None)}
