"""What was stored with release 0.1.0 is all still there, and work goes on from it. Later releases may add to it.

These tests use only the command, HTTP, plain SQL and the documented Python API, so that internals are free to change.
"""

import re

import pytest

from moderator import Moderator
from tests.crawler.forums import line
from tests.server.serving import running

KEY = "the-key-of-release-0.1.0"
# The columns that hold what users stored rather than our bookkeeping.
TABLES = {
    "moderator_posts": "number, site, id, text, link, time, entry, deleted",
    "moderator_labels": "number, post, label, source, author, time, batch, withdrawn, text",
    "moderator_forgotten": "digest",
    "moderator_positions": "site, name, value",
    "moderator_scores": "post, model, score, verdict, judged",
    "moderator_counted": "post, step, entry, site, id, text, label, source, author, time, batch",
    "moderator_dictionary": "clue, harmful, harmless, unsure",
    "blog_verdicts": "id, verdict, score, graham, robinson, error, model",
}
# What 0.1.0 printed about a model or a run. Its figures and its best model belong to the gate of that release.
MODEL = "id", "made", "recipe", "from_scratch", "forced", "counts", "current", "pinned"
RUN = "started", "store", "decision", "reasons", "model", "recipe", "forced", "suspects", "notes", "counts", "seconds"


def assert_kept(before, after):
    """`after` may have more keys, at any depth."""
    if isinstance(before, dict):
        assert before.keys() <= after.keys(), (before, after)
        for key, value in before.items():
            assert_kept(value, after[key])
    elif isinstance(before, list):
        for one, other in zip(before, after, strict=True):
            assert_kept(one, other)
    else:
        assert after == before


def only(keys, record):
    return {key: record[key] for key in keys}


def by_id(export):
    return {(post["site"], post["id"]): post for post in export}


def upgraded(export):
    """The one change to exports, from CHANGELOG.md: the label of a post's earlier text is only in its history."""
    return [
        {key: value for key, value in post.items() if not key.startswith("label")}
        if "text" in post.get("history", [{}])[-1]
        else post
        for post in export
    ]


def assert_posts_and_labels_kept(old):
    """For use after work that may add posts and labels, and move positions and links."""
    now = by_id(old("export"))
    for key, post in by_id(upgraded(old.export)).items():
        assert_kept(only(post.keys() & {"text", "time", "deleted", "forgotten"}, post), now[key])
        history = post.get("history", [])
        assert_kept(history, now[key].get("history", [])[: len(history)])
        if post.get("label_source") in ("moderator", "import"):
            assert now[key]["label"] == post["label"], key
    return now


def test_every_row_of_the_store_survives_the_upgrade(old):
    def rows():
        return {name: old.sql(f"SELECT {columns} FROM {name} ORDER BY {columns}") for name, columns in TABLES.items()}

    before = rows()
    posts, labels = len(old.export), sum(len(post.get("history", [])) for post in old.export)
    sizes = [posts, labels, 1, 5, posts, old.reported["dictionary"]["posts"], old.reported["dictionary"]["clues"], 13]
    assert [len(table) for table in before.values()] == sizes
    assert_kept(upgraded(old.export), old("export"))
    assert rows() == before


def test_the_export_imports_whole_and_its_forgotten_post_stays_away(old, request, tmp_path):
    db = request.getfixturevalue("mariadb") if old.kind == "mariadb" else tmp_path / "new.sqlite"
    old("import", old.export_file, "--db", db)
    (tmp_path / "forum.csv").write_text("id,text\n3,消してほしい投稿\n", "utf-8")
    for store in ["--db", db], []:
        old("import", tmp_path / "forum.csv", "--site", "forum", *store, status=None)
        now = by_id(old("export", *store))
        assert now.keys() == by_id(old.export).keys()
        assert_kept(by_id(upgraded(old.export)), now)
    old.board.thread([*old.thread, line(7)])
    old("crawl", "--site", "bbs", "--db", db)
    assert by_id(old("export", "--db", db))["bbs", "tea/1700000000/7"]["text"] == "本文7"


def test_each_model_scores_as_it_did_under_the_same_settings(old):
    texts, current = old.reported["texts"], f"models/{old.reported['status']['model']}.model"
    for file, results in old.reported["scores"].items():
        if file == current:
            now = old("score", stdin="\n".join(texts))
        else:
            now = Moderator.load(old.home / file).score_many(texts)
        for text, before, after in zip(texts, results, now, strict=True):
            fields = "verdict", "score", "graham", "robinson"
            assert only(fields, after) == pytest.approx(only(fields, before)), (file, text)


def test_status_runs_and_models_are_as_they_were_and_rollback_works(old):
    status, models = old.reported["status"], old.reported["models"]
    assert_kept(only(["posts", "backlog", "model", "recipe", "pinned", "decision"], status), old("status")[0])
    assert_kept([only(RUN, record) for record in old.reported["runs"]], old("status", "--runs", 9))
    assert_kept([only(MODEL, model) for model in models], old("models", "list"))
    old("models", "rollback")
    assert Moderator.load().model_id == models[2]["id"]
    old("models", "use", models[0]["id"])
    assert Moderator.load().model_id == models[0]["id"]


def test_the_dictionary_is_updated_or_rebuilt_with_the_same_counts(old):
    counts = only(["clues", "posts", "harmful", "harmless", "unsure", "backlog"], old.reported["dictionary"])
    assert_kept(counts, old("dictionary", "stats")[0])
    assert old.reported["lookup"]["harmful"] > 0
    if old.kind == "mariadb":  # its recipe uses no word lists, so no release has cause to rebuild it
        assert old("dictionary", "lookup", "お前", "頭") == [old.reported["lookup"]]
        old("dictionary", "check")
    old("forget", 201, "--site", "forum")
    old("retrain", status=3)
    old("dictionary", "check")
    assert old("dictionary", "lookup", "お前", "頭") == [old.reported["lookup"]]
    # One harmless post was forgotten, and one was waiting.
    assert_kept({"harmless": counts["harmless"], "unsure": 1, "backlog": 0}, old("dictionary", "stats")[0])


def test_retraining_respects_the_pin_and_then_promotes(old):
    pinned = old.reported["status"]["model"]
    [night] = old("retrain", "--force", status=3)
    assert (night["decision"], Moderator.load().model_id) == ("held", pinned)
    old("models", "unpin")
    [night] = old("retrain", "--force")  # a small model trained from scratch may lose on the reference posts
    assert (night["decision"], night["recipe"]) == ("promoted", "forum.toml")
    assert Moderator.load().model_id == night["model"] != pinned
    assert {model["id"] for model in old.reported["models"]} < {model["id"] for model in old("models", "list")}
    assert_posts_and_labels_kept(old)


def test_reversed_labels_are_refused_on_the_first_night_after_the_upgrade(old, tmp_path):
    harmful = [post for post in old.export if post["label"] == "harmful" and post["label_source"] == "import"]
    (tmp_path / "forum.tsv").write_text(
        "id\ttext\n" + "".join(f"{p['id']}\t{p['text']}\n" for p in harmful[:50]), "utf-8"
    )
    old("models", "unpin")
    old("import", tmp_path / "forum.tsv", "--site", "forum", "--label", "harmless", "--by", "guest")
    assert old("retrain", status=3)[0]["decision"] == "refused"
    assert Moderator.load().model_id == old.reported["status"]["model"]


def test_withdrawing_labels_uncovers_the_ones_beneath(old):
    old("label", "--undo", "--by", "tanaka")
    now = by_id(old("export"))
    assert [now["forum", id_]["label"] for id_ in ("1", "2", "100", "200")] == [None, "unsure", "harmful", "harmless"]


def test_a_crawl_goes_on_from_its_position(old):
    """The thread has lost two lines, so only its position can tell that the fifth line is post 7."""
    old.board.thread([*old.thread, line(7)])
    [summary] = old("crawl", "--site", "bbs")
    assert only(["new", "edited", "deleted"], summary) == {"new": 1, "edited": 0, "deleted": 0}
    now = assert_posts_and_labels_kept(old)
    assert now.keys() - by_id(old.export).keys() == {("bbs", "tea/1700000000/7")}
    assert only(["text", "label"], now["bbs", "tea/1700000000/7"]) == {"text": "本文7", "label": "harmless"}


def test_a_crawl_goes_on_in_a_store_that_the_release_restored_from_an_export(old):
    """Its `import` saved the times in crawl positions as strings."""
    time = old.export[[post["site"] for post in old.export].index("bbs")]["positions"]["board:tea"]["settings_read_at"]
    value = f"""REPLACE(value, '{time}', '"{time}"')"""
    old.sql(f"UPDATE moderator_positions SET value = CAST({value} AS {'BLOB' if old.kind == 'sqlite' else 'BINARY'})")
    assert any(f'"{time}"'.encode() in saved for (saved,) in old.sql("SELECT value FROM moderator_positions"))
    old.board.thread([*old.thread, line(7)])
    assert old("crawl", "--site", "bbs")[0]["new"] == 1


def test_the_table_of_verdicts_takes_new_and_edited_rows(old):
    before = dict(old.sql("SELECT id, verdict FROM blog_verdicts"))
    changes = (
        "INSERT INTO comments VALUES (14, 'モゲラ', 0)",
        "UPDATE comments SET body = '🍆', edited = 1 WHERE id = 13",
    )
    old.sql(*changes, file="blog.sqlite")
    source = old.db if old.kind == "mariadb" else old.home / "blog.sqlite"
    options = "--table", "comments", "--into", "blog_verdicts", "--updated-column", "edited", "--html"
    old("score", "--source", source, "--site", "blog", *options)
    now = dict(old.sql("SELECT id, verdict FROM blog_verdicts"))
    assert now.keys() == {*before, 14} and before[13] is None and {now[13], now[14]} <= {"review", "harmful"}
    texts = [text for (text,) in old.sql("SELECT body FROM comments ORDER BY id", file="blog.sqlite")]
    expected = Moderator.load().score_many([text.removeprefix("<p>").removesuffix("</p>") for text in texts])
    old("score", "--site", "blog", "--all")
    assert old.sql("SELECT verdict FROM blog_verdicts ORDER BY id") == [(result["verdict"],) for result in expected]
    assert_posts_and_labels_kept(old)


def test_stored_posts_are_scored_again_with_the_same_results(old):
    def scores():
        return dict(old.sql("SELECT post, score FROM moderator_scores"))

    before = scores()
    assert old("score", "--stored", "--all")[0]["scored"] >= len(before)
    assert only(before, scores()) == pytest.approx(before)


def test_the_server_takes_the_old_key_models_and_store(old):
    text, current = old.reported["texts"][2], old.reported["status"]["model"]
    scores = {file: results[2]["score"] for file, results in old.reported["scores"].items()}
    with running(old.home, KEY, old.db) as site:
        assert site.http.get("/healthz").json()["model"] == current
        site.post("/v1/score", {"text": text}, status=401, keyless=True)
        assert site.post("/v1/score", {"text": text})["score"] == pytest.approx(scores[f"models/{current}.model"])
        asked = {"comment": {"text": text}, "requestedAttributes": {"THREAT": {}}}
        threat = site.post("/v1alpha1/comments:analyze", asked)["attributeScores"]["THREAT"]
        assert threat["summaryScore"]["value"] == pytest.approx(scores["threat.model"])
        site.post("/v1/labels", {"site": "forum", "id": 6, "label": "harmless", "author": "night-shift"})
        site.post("/v1/labels", {"site": "forum", "id": 3, "text": "消してほしい投稿", "label": "harmless"}, status=410)
    assert assert_posts_and_labels_kept(old)["forum", "6"]["label_author"] == "night-shift"


@pytest.mark.parametrize("old", ["sqlite"], indirect=True)
def test_status_names_every_step_to_a_model_with_categories(old, run):
    steps = ["from [retrain] in config.toml", "`moderator models unpin`", "retrain --recipe default --on-bundled`"]
    assert re.search(".*".join(map(re.escape, steps)), run("status").stderr)
    (old.home / "config.toml").write_text("")
    run("models", "unpin")
    assert "which has them, run `moderator retrain --recipe default --on-bundled`." in run("status").stderr
