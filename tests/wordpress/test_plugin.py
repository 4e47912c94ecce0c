"""The plugin in a real WordPress, with a real server. Each test has a site of its own in the store."""

import json
import socket
import time
from contextlib import closing

import pytest

from moderator.forums.connector import DeliveryError
from moderator.forums.table_site import TableSite
from moderator.forums.table_verdicts import score_table
from moderator.forums.wordpress import WordPressConnector
from moderator.moderation.settings import WordPressSettings
from tests.server.serving import KEY, KIND, running, until
from tests.wordpress.blog import running_wordpress

RUDE = "死ねよクズ、殺すぞ"


@pytest.fixture(scope="module")
def database(mariadb_server):
    return mariadb_server.new_database()


@pytest.fixture(scope="module")
def wordpress(tmp_path_factory, database):
    with running_wordpress(tmp_path_factory.mktemp("wordpress") / "site", database) as blog:
        yield blog


@pytest.fixture(scope="module")
def moderator(tmp_path_factory):
    with running(tmp_path_factory.mktemp("server"), KEY) as server:
        server.forum_key = server.add_key("blog", "forum")
        yield server


class Setup:
    def __init__(self, wordpress, moderator, site):
        self.wordpress, self.moderator, self.site = wordpress, moderator, site
        wordpress.define(MODERATOR_URL=moderator.url, MODERATOR_KEY=moderator.forum_key, MODERATOR_SITE=site)
        self.configure()

    def configure(self, enabled=True, more=""):
        login = f'user = "moderator", password = "{self.wordpress.passwords["moderator"]}"'
        (self.moderator.home / "config.toml").write_text(
            f"[actions.{self.site}]\nenabled = {json.dumps(enabled)}\n"
            f'wordpress = {{ url = "{self.wordpress.url}", {login} }}\n{more}'
        )

    def stored(self):
        with self.moderator.store() as store:
            return {post.id: post for page in store.posts.pages(self.site) for post in page}

    def labels(self):
        return {
            id: (post.label, post.labeller, *post.label_categories) for id, post in self.stored().items() if post.label
        }

    def actions(self):
        with self.moderator.store() as store:
            return [(a.id, a.action, a.status) for a in reversed(store.actions.log(site=self.site))]

    def judge(self, id, label):
        """As a moderator does, on our side."""
        self.moderator.post("/v1/labels", {"site": self.site, "id": id, "label": label, "author": "sato"})
        until(lambda: all(status != "pending" for *_, status in self.actions()))


@pytest.fixture
def blog(wordpress, moderator, request):
    yield Setup(wordpress, moderator, request.node.originalname[5:40])
    assert wordpress.plugin_errors == []


def test_a_harmful_comment_is_held_and_the_list_says_why(blog, wordpress):
    kind, rude = wordpress.comment(KIND), wordpress.comment("死<b></b>ねよクズ、殺すぞ\\🍵", "太郎")
    by_rest = str(wordpress.rest("/wp/v2/comments", "reader", post=1, content=RUDE).json()["id"])
    assert list(map(wordpress.status, (kind, rude, by_rest))) == ["approved", "hold", "hold"]
    post = blog.stored()[rude]
    assert (post.text, post.name, post.author, post.board) == (f"{RUDE}\\🍵", "太郎", None, "1")
    assert post.link.endswith(f"#comment-{rude}") and abs(post.time - time.time()) < 600
    assert "mail.example" not in repr(post) and blog.stored()[by_rest].author
    assert blog.actions() == [(rude, "hide", "done"), (by_rest, "hide", "done")] and blog.labels() == {}
    assert "<strong>Held</strong><br>harmful: score" in wordpress.admin_list()


def test_a_site_is_only_watched_at_first(blog, wordpress):
    blog.configure(enabled=False)
    rude = wordpress.comment(RUDE)
    assert wordpress.status(rude) == "approved" and blog.actions() == [(rude, "hide", "watching")]
    assert "only watching; harmful" in wordpress.admin_list()


def test_an_admins_decisions_are_labels(blog, wordpress):
    held, spam, trash = map(wordpress.comment, (RUDE, KIND, "お茶がおいしい"))
    for id, status in (held, "approved"), (spam, "spam"), (trash, "trash"):
        wordpress.update(id, status=status)
        assert wordpress.status(id) == status
    by = "blog/tanaka"
    assert blog.labels() == {held: ("harmless", by), spam: ("harmful", by, "spam"), trash: ("harmful", by)}
    wordpress.update(spam, status="hold")
    wordpress.php(f"wp_spam_comment({held});")  # as another plugin would, with nobody logged in
    assert blog.labels() == {held: ("harmless", by), trash: ("harmful", by)}
    assert (wordpress.status(spam), {status for *_, status in blog.actions()}) == ("hold", {"done"})


def test_our_decisions_reach_wordpress_and_do_not_come_back(blog, wordpress):
    rude, gone = wordpress.comment(RUDE), wordpress.comment(RUDE)
    wordpress.php(f"wp_delete_comment({gone}, true);")
    blog.judge(gone, "harmless")
    for label, status in ("harmless", "approved"), ("harmful", "hold"):
        blog.judge(rude, label)
        assert wordpress.status(rude) == status
    assert (gone, "restore", "refused") in blog.actions()
    with blog.moderator.store() as store:
        [history] = store.labels.history([blog.stored()[rude].number]).values()
    assert [entry.labeller for entry in history] == ["sato", "sato"]
    assert "labelled harmful by sato" in wordpress.admin_list()


def test_an_edit_is_scored_afresh(blog, wordpress):
    id = wordpress.comment(RUDE)
    wordpress.update(id, status="approved")
    for text, status in (f"{RUDE}！カスが", "hold"), (KIND, "approved"):
        wordpress.update(id, content=text)
        assert (wordpress.status(id), blog.stored()[id].text, blog.stored()[id].judged) == (status, text, False)
    assert blog.labels()[id][0] == "harmless"


def test_what_wordpress_holds_or_hides_is_left_to_it(blog, wordpress):
    article = wordpress.rest("/wp/v2/posts", title="内輪", status="publish", comment_status="open").json()["id"]
    wordpress.php(
        f"wp_update_post(['ID' => {article}, 'post_status' => 'private']); update_option('moderation_keys', '様');"
    )
    assert wordpress.rest("/wp/v2/comments", post=article, content=RUDE).json()["status"] == "approved"
    assert blog.stored() == {}
    id = wordpress.comment(RUDE, "お客様")
    wordpress.update(id, content=KIND)
    assert wordpress.status(id) == "hold" and [action for _, action, _ in blog.actions()] == ["hide", "restore"]


def test_the_breaker_has_the_last_word(blog, wordpress):
    blog.configure(more="min_hidden = 1")
    first, second = wordpress.comment(RUDE), wordpress.comment("お前ほんとバカだな、死ね")
    assert (wordpress.status(first), wordpress.status(second)) == ("hold", "approved")


@pytest.mark.parametrize("fault", ["down", "slow"])
def test_commenting_outlasts_the_server_and_is_checked_later(blog, wordpress, fault):
    with socket.socket() as stand_in:
        stand_in.bind(("127.0.0.1", 0))
        if fault == "slow":
            stand_in.listen()  # and never answers
        wordpress.define(MODERATOR_URL=f"http://127.0.0.1:{stand_in.getsockname()[1]}")
        rude = wordpress.comment(RUDE)
        if fault == "slow":  # one request, of one second at most, is all that the visitor waits for
            stand_in.setblocking(False)
            stand_in.accept()[0].close()
            with pytest.raises(BlockingIOError):
                stand_in.accept()
        cleared = wordpress.comment(RUDE)
        wordpress.update(cleared, status="hold")
        wordpress.update(cleared, status="approved")
        assert wordpress.status(rude) == "approved" and rude not in blog.stored()
        assert all(words in wordpress.admin_list() for words in ("cannot check comments", "Waiting for the server"))
    wordpress.define(MODERATOR_URL=blog.moderator.url)
    assert wordpress.php("echo wp_get_schedule('moderator_retry'); do_action('moderator_retry');") == "moderator_minute"
    assert (wordpress.status(rude), wordpress.status(cleared)) == ("hold", "approved")
    assert blog.labels()[cleared] == ("harmless", "blog/tanaka") and rude not in blog.labels()
    assert "cannot check comments" not in (page := wordpress.admin_list()) and "Waiting for the server" not in page


def test_an_approval_that_was_sent_late_undoes_our_hold(blog, wordpress):
    id = wordpress.comment(RUDE)
    wordpress.define(MODERATOR_KEY="a wrong one")
    wordpress.update(id, status="approved")
    assert "401 the key is wrong" in wordpress.admin_list()
    for label in "harmless", "harmful":
        blog.judge(id, label)
    wordpress.define(MODERATOR_KEY=blog.moderator.forum_key)
    wordpress.php("do_action('moderator_retry');")
    assert (wordpress.status(id), blog.labels()[id][0]) == ("approved", "harmless")


def test_what_another_plugin_approves(blog, wordpress):
    ours, judged = wordpress.comment(RUDE), wordpress.comment(RUDE)
    blog.judge(judged, "harmful")
    insert = "echo wp_insert_comment(['comment_post_ID' => 1, 'comment_content' => '%s', 'comment_approved' => '%s']);"
    theirs, spam = (wordpress.php(insert % (RUDE, status)) for status in ("0", "spam"))
    ids = ours, judged, theirs, spam
    wordpress.php("".join(f"wp_set_comment_status({id}, 'approve');" for id in ids) + "do_action('moderator_retry');")
    assert list(map(wordpress.status, ids)) == ["approved", "hold", "hold", "hold"]
    assert [action for id, action, _ in blog.actions() if id == ours] == ["hide", "restore"]
    assert list(blog.labels()) == [judged]
    blog.judge(ours, "harmful")
    assert wordpress.status(ours) == "hold"


def test_events_that_are_sent_again_change_nothing(blog):
    comment = {"content": KIND}
    events = [{"id": kind, "kind": kind, "comment": comment} for kind in ("written", "approved")]
    for some in events[:1], events[:1], events:
        blog.moderator.post("/wordpress/events", {"site": blog.site, "id": 9999, "events": some})
    blog.judge("9999", "harmful")
    answer = blog.moderator.post("/wordpress/events", {"site": blog.site, "id": 9999, "events": events})
    assert (answer["change"], blog.labels()["9999"][0]) == ("hold", "harmful")
    with blog.moderator.store() as store:
        assert store.verdicts.traffic_since(blog.site, 0) == 1


def test_forgetting_a_held_comment_does_not_let_an_edit_publish_it(blog, wordpress):
    id = wordpress.comment(RUDE)
    with blog.moderator.store() as store:
        store.posts.forget([(blog.site, id)])
    wordpress.update(id, content=f"{RUDE}！")
    assert wordpress.status(id) == "hold"


def test_the_table_gives_the_same_posts(blog, wordpress, database):
    id = wordpress.comment(f"<b>{RUDE}</b> & 🍵", "太郎 & 花子")
    before = blog.stored()[id]
    with blog.moderator.store() as store:
        score_table(store, TableSite(name=blog.site, source=database, table="wp_comments"), jobs=1)
    assert blog.stored()[id].post == before.post and blog.stored()[id].revised is None


def test_only_an_editor_may_act_and_wrong_settings_are_named(blog, wordpress):
    def check(user, password, url=wordpress.url):
        with closing(WordPressConnector(WordPressSettings(url, user, password))) as connector:
            connector.check()

    check("moderator", wordpress.passwords["moderator"])
    for login in ("moderator", "wrong"), ("reader", wordpress.passwords["reader"]):
        with pytest.raises(DeliveryError, match="refused the login"):
            check(*login)
    with pytest.raises(DeliveryError, match="own address"):
        check("moderator", "wrong", f"{wordpress.url}/wp-content")
    action = {"site": blog.site, "id": 1, "change": "hold"}
    assert wordpress.rest("/moderator/v1/actions", "reader", **action).status_code == 403
    assert wordpress.rest("/moderator/v1/actions", **action | {"site": "another"}).status_code == 409
    assert wordpress.status(1) == "approved"
    blog.moderator.post("/wordpress/check", {"site": blog.site, "comment": {"content": KIND}}, 401, keyless=True)
