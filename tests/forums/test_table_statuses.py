"""Titles, names and statuses in the tables of known forums, and of any other."""

import json

import pytest

from moderator.config import Config
from moderator.errors import ModeratorError
from moderator.forums.checking import check_site
from moderator.forums.sites import load_sites
from moderator.forums.table_search import copy_matches
from moderator.moderation.pipeline import Pipeline, is_sampled
from moderator.post import Label, LabelSource
from moderator.store import Batch
from tests.databases import PASSWORD
from tests.forums.tables import KIND, RUDE, Forum, queued, verdicts

COMMENTS = """comment_ID BIGINT PRIMARY KEY, comment_content TEXT, comment_approved VARCHAR(20), comment_type TEXT,
    comment_post_ID BIGINT, comment_author TEXT, user_id BIGINT, comment_date_gmt DATETIME, comment_author_IP TEXT"""
POSTS = """ID BIGINT PRIMARY KEY, post_type VARCHAR(20), post_status VARCHAR(20), post_parent BIGINT, post_title TEXT,
    post_content TEXT, post_author BIGINT"""
NOT_SAMPLED = [n for n in range(1, 20) if not is_sampled("forum", str(n))]


def comment(id_, text, status="1", kind="comment", post=1, name="花子", user=0):
    return id_, text, status, kind, post, name, user, "2024-05-05 22:08:09", "192.0.2.7"


class Blog:
    def __init__(self, forum, store, *comments):
        self.forum, self.store = forum, store
        forum.create(comments, COMMENTS, "wp_comments")
        self.score()

    def score(self, **settings):
        return self.forum.score(self.store, table="wp_comments", **settings)

    def set(self, id_, status):
        self.forum.db.query("UPDATE wp_comments SET comment_approved = ? WHERE comment_ID = ?", [status, id_])
        self.score()


def labels(store):
    return {id_: (post.label, post.source, *post.label_categories) for id_, post in queued(store).items() if post.label}


def waiting(store):
    return {post.id for post in store.queue.next(50) if post.verdict != "ok"}


def test_wordpress_comments_by_their_first_status(forum, store):
    forum.create([(1, "post", "publish", 0, "", "", 1), (2, "post", "private", 0, "", "", 1)], POSTS, "wp_posts")
    rows = [comment(n, f"{RUDE}{n}", status) for n, status in enumerate(["1", "0", "spam", "trash", "post-trashed"], 1)]
    rows += [comment(6, RUDE, kind="order_note"), comment(7, RUDE, post=2)]
    Blog(forum, store, *rows, comment(8, RUDE, name="太郎 &amp; me@mail.example", user=5))
    assert set(verdicts(store)) == {1, 2, 3, 4, 8}
    assert set(queued(store)) == {"1", "2", "8"} and labels(store) == {}
    fields = [(post.name, post.author, post.board, post.time) for post in map(queued(store).get, "18")]
    assert fields == [("花子", None, "1", 1714946889), ("太郎 &", "5", "1", 1714946889)]

    forum.db.query("UPDATE wp_posts SET post_status = 'draft'")
    forum.score(store, table="wp_comments")
    assert queued(store) == verdicts(store) == {}


def test_a_change_of_status_is_a_weak_label(forum, store):
    blog = Blog(forum, store, comment(1, KIND), comment(2, RUDE), comment(3, RUDE, "spam"), comment(4, KIND, "0"))
    assert waiting(store) == {"2"}
    for id_, status in (1, "spam"), (2, "trash"), (3, "1"), (4, "1"):
        blog.set(id_, status)
    harmless = Label.HARMLESS, LabelSource.STATUS
    expected = {"1": ("harmful", "status", "spam"), "2": ("harmful", "status"), "3": harmless, "4": harmless}
    assert labels(store) == expected and "2" not in waiting(store)
    assert not any(post.judged for post in queued(store).values())
    assert [action.id for action in store.actions.log()] == ["2"]  # what an admin has approved is not hidden
    blog.score(everything=True)
    blog.score(html=True, name_column="")
    assert labels(store) == expected and "2" not in waiting(store)
    blog.set(2, "0")
    assert "2" not in labels(store) and "2" in waiting(store)


def test_our_own_actions_are_no_labels(forum, store, home):
    (home / "config.toml").write_text("[actions.forum]\nenabled = true")
    blog = Blog(forum, store, comment(1, RUDE), comment(2, f"{RUDE}よ"))
    for id_ in 1, 2:
        blog.set(id_, "trash")  # as the forum's own code would, from our decision
    assert labels(store) == {} and store.queue.waiting()["harmful"] == 2
    Pipeline(store).restore([queued(store)["1"].number], "sato")
    for id_ in 1, 2:
        blog.set(id_, "1")
    assert labels(store) == {"2": ("harmless", "status")}
    assert verdicts(store, "decision") == {1: "ok", 2: "ok"}


def test_bbpress_needs_no_settings_and_shows_nothing_private(forum, store, run):
    rows = [
        (1, "forum", "publish", 0, "雑談", RUDE, 1),
        (2, "forum", "hidden", 0, "運営", "", 1),
        (3, "forum", "publish", 2, "運営の雑談", "", 1),
        (10, "topic", "closed", 1, RUDE, "立てました", 7),
        (11, "reply", "publish", 10, f"Reply To: {RUDE}", KIND, 7),
        (12, "reply", "publish", 10, "", RUDE, 0),
        (13, "reply", "private", 10, "", RUDE, 7),
        (14, "revision", "inherit", 10, "", RUDE, 7),
        (15, "topic", "draft", 1, "", RUDE, 7),
        (16, "topic", "publish", 3, "", RUDE, 7),
        (17, "reply", "publish", 16, "", RUDE, 7),
        (18, "post", "publish", 0, "", RUDE, 1),
    ]
    forum.create(rows, POSTS, "wp_posts")
    forum.create([(7, "花子")], "ID BIGINT, display_name TEXT", "wp_users")
    meta = [(12, "_bbp_anonymous_name", "通りすがり"), (12, "_bbp_anonymous_email", "me@mail.example")]
    forum.create(meta, "post_id BIGINT, meta_key VARCHAR(255), meta_value TEXT", "wp_postmeta")
    forum.score(store, table="wp_posts")
    assert verdicts(store) == {10: "harmful", 11: "ok", 12: "harmful"}
    fields = [(post.title, post.name, post.author, post.board) for post in map(queued(store).get, ["10", "12"])]
    assert fields == [(RUDE, "花子", "7", "1"), (None, "通りすがり", None, "1")]
    printed = run("score", "--source", forum.url, "--table", "wp_posts").stdout.splitlines()
    assert [json.loads(line)["id"] for line in printed] == [10, 11, 12]

    forum.db.query("UPDATE wp_posts SET post_title = ? WHERE ID = 11", [f"Reply To: {RUDE}、カス"])
    assert forum.score(store, table="wp_posts").edited == 1 and verdicts(store)[11] == "harmful"


def test_phpbb_titles_names_and_deletions(forum, store):
    columns = """post_id INT PRIMARY KEY, topic_id INT, forum_id INT, poster_id INT, post_username TEXT,
        post_subject TEXT, post_text TEXT, post_visibility INT, post_delete_user INT"""
    rows = [
        (1, 1, 2, 9, "", RUDE, "<t>立てました</t>", 1, 0),
        (2, 1, 2, 9, "", f"Re: {RUDE}", f"<t>{KIND}</t>", 1, 0),
        (3, 1, 2, 1, "通りすがり", "Re: 殺すぞ、死ねよカス", f"<t>{KIND}</t>", 1, 0),
        (4, 2, 3, 9, "", "運営", f"<t>{RUDE}</t>", 1, 0),
    ]
    forum.create(rows, columns, "phpbb_posts")
    forum.create([(1, "Anonymous"), (9, "花子")], "user_id INT, username TEXT", "phpbb_users")
    settings = {"table": "phpbb_posts", "private_boards": (3,)}
    forum.score(store, **settings)
    assert verdicts(store) == {1: "harmful", 2: "ok", 3: "harmful"}
    assert [(post.name, post.author) for post in map(queued(store).get, "13")] == [("花子", "9"), ("通りすがり", None)]
    forum.db.query("UPDATE phpbb_posts SET post_visibility = 2, post_delete_user = 5 WHERE topic_id = 1")
    forum.score(store, **settings)
    assert labels(store) == {"1": ("harmful", "status")} and set(queued(store)) == {"1"}


def test_any_table_by_its_columns_names_and_a_mapping(forum, store):
    columns = "id INT PRIMARY KEY, thread_id INT, title TEXT, body TEXT, handle TEXT, state INT"
    rows = [(1, 1, RUDE, KIND, "花子", 1), (2, 1, RUDE, KIND, "", 1), (3, 2, "", RUDE, "", 9), (4, 3, "", RUDE, "", 5)]
    forum.create(rows, columns)
    settings = {"name_column": "handle", "status_column": "state"}
    summary = forum.score(store, **settings, statuses={"visible": [1], "private": [9]})
    assert verdicts(store) == {1: "harmful", 2: "ok", 4: None} and "status '5'" in summary.tally.first_error
    assert (queued(store)["1"].name, "4" in queued(store)) == ("花子", False)
    forum.score(store, **settings, statuses={"visible": [5], "removed": ["*"]})
    assert set(queued(store)) == {"4"} and labels(store) == {}  # the settings changed, not the rows
    for wrong, message in ({"title_column": "x"}, "`title_column`"), ({"status_column": "state"}, "both"):
        with pytest.raises(ModeratorError, match=message):
            forum.score(store, **wrong)


def test_a_post_that_was_not_copied_can_be_found_and_labelled(forum, store, db, home, run):
    found, private, by_id = NOT_SAMPLED[:3]
    Blog(forum, store, comment(found, "新茶の話"), comment(private, "新茶の注文", kind="note"), comment(by_id, KIND))
    site = f'[[sites]]\nname = "forum"\nsource = "{forum.url}"\ntable = "wp_comments"\ninto = "verdicts"\n'
    (home / "config.toml").write_text(f'db = "{db}"\n{site}' + site.replace('"forum"', '"gone"').replace("wp_", "no_"))
    assert queued(store) == {}
    [fault] = copy_matches(store, "新茶")
    assert fault.startswith("gone: ") and [post.text for post in queued(store).values()] == ["新茶の話"]
    assert not queued(store)[str(found)].queued and store.verdicts.traffic_since("forum", 0) == 2
    Pipeline(store).label(Batch.start(LabelSource.MODERATOR, "sato"), {queued(store)[str(found)].number: Label.HARMFUL})
    run("label", by_id, "harmful", "--site", "forum")
    assert verdicts(store, "decision") == {found: "harmful", by_id: "harmful"}
    assert "private articles" in check_site(load_sites(Config.load())[0])
    run("label", private, "harmful", status=2)


def test_a_few_columns_of_the_other_tables_are_enough(mariadb_server, mariadb, run):
    forum, name = Forum(mariadb), mariadb.rpartition("/")[2]
    forum.create([(1, "post", "publish", 0, "", "", 1), (2, "post", "draft", 0, "", "", 1)], POSTS, "wp_posts")
    forum.create([comment(1, KIND), comment(2, KIND, post=2)], COMMENTS, "wp_comments")
    user = f"{name}@'127.0.0.1'"
    mariadb_server.execute(
        f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'",
        f"GRANT SELECT ON {name}.wp_comments TO {user}",
        f"GRANT SELECT (ID, post_status) ON {name}.wp_posts TO {user}",
    )
    done = run("score", "--source", mariadb.replace("forum:", f"{name}:"), "--table", "wp_comments")
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == [1]


def test_a_members_harmless_new_name_leaves_a_decision_standing(forum, store):
    blog = Blog(forum, store, comment(1, RUDE, user=5))
    Pipeline(store).label(Batch.start(LabelSource.MODERATOR, "sato"), {queued(store)["1"].number: Label.HARMLESS})
    for name, decision in ("太郎", "ok"), (RUDE, "harmful"):
        forum.db.query("UPDATE wp_comments SET comment_author = ?", [name])
        blog.score()
        assert (queued(store)["1"].name, verdicts(store, "decision")[1]) == (name, decision)
