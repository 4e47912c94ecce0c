import json
import stat
from pathlib import Path

import pytest
from click.testing import CliRunner

from moderator.cli import cli
from moderator.clues.reader import ClueSettings
from moderator.store import Store
from tests.storing import Sample, save_samples

JANUARY = "id,text,label\n1,猫と犬,1\n2,猫と茶,0\n3,山と川,\n4,電車と学校,0\n"


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Run a command in this process, in a folder that holds January's export.csv."""
    monkeypatch.chdir(tmp_path)
    Path("export.csv").write_text(JANUARY)

    def call_command(line, status=0):
        result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else [json.loads(row) for row in result.stdout.split("\n") if row]

    return call_command


@pytest.fixture
def each_db(db, home, monkeypatch):
    monkeypatch.setenv("MODERATOR_DB", db)


def labels(call):
    return [post["label"] for post in call("export")]


def test_importing_twice_changes_nothing(call, each_db):
    assert call("import export.csv")[0]["added"] == 4
    before = call("export")
    assert call("import export.csv")[0]["unchanged"] == 4
    assert call("export") == before
    Path("export.csv").write_text("id,text,label\n1,猫と犬,0\n2,猫とお茶,0\n3,山と川,\n5,音楽,1\n")
    assert list(call("import export.csv")[0].values())[:4] == [1, 1, 2, 1]  # the edited post is labelled anew


def test_reused_ids_are_refused_and_nothing_changes(call):
    call("import export.csv")
    before = call("export")
    Path("first.csv").write_text("id,text\n9,新しい\n")
    Path("export.csv").write_text("id,text\n" + "".join(f"{n},二月{n}\n" for n in range(1, 9)))
    assert "--site" in call("import first.csv export.csv", 2)
    assert call("export") == before
    call("import export.csv --site february")
    assert "ambiguous" in call("label 1 harmful", 2)
    assert call("import export.csv --allow-edits")[0]["edited"] == 4


def test_two_files_of_one_name_do_not_replace_each_other(call):
    Path("february").mkdir()
    Path("february/export.csv").write_text("id,text\n1,一\n2,二\n3,三\n")
    assert "--site" in call("import export.csv february", 2)
    assert call("export") == []


def test_posts_without_ids_do_not_collide(call):
    Path("log.txt").write_text("一\n二\n二\n")
    assert call("import log.txt --label harmful")[0]["added"] == 3
    Path("log.txt").write_text("三\n二\n一\n二\n")
    assert call("import log.txt --label harmful")[0]["added"] == 1
    assert sorted(post["text"] for post in call("export")) == sorted("一二二三")


def test_bad_rows_are_named_and_the_rest_imported(call):
    Path("mixed.jsonl").write_text(
        '{"id":1,"text":"一"}\n{broken\n{"id":2,"text":"二","label":"maybe"}\n{"id":1,"text":"別"}\n{"id":3,"text":"三"}\n'
    )
    message = call("import mixed.jsonl", 1)
    assert all(f"line {n}" in message for n in (2, 3, 4))
    assert [post["text"] for post in call("export")] == ["一", "三"]


def test_an_export_carries_everything_to_mariadb(call, mariadb):
    call("import export.csv --site s")
    for line in "1 harmless --by a", "3 unsure --by b", "2 none", "--undo --by b":
        call(f"label {line}")
    with Store.open() as store:
        edited = Sample("1", "猫\0と\u2028鳥", "https://example.org/1", 1700000000.123456)
        save_samples(store, "s", [edited, Sample("5", "消す")], deleted=["4"], positions={"tea/1": {"bytes": 9}})
    call("forget 5")
    call("export -o all.jsonl.gz")
    assert stat.S_IMODE(Path("all.jsonl.gz").stat().st_mode) == 0o600
    assert call(f"import all.jsonl.gz --db {mariadb}")[0]["added"] == 4
    assert call(f"import all.jsonl.gz --db {mariadb}")[0]["unchanged"] == 4
    posts = call(f"export --db {mariadb}")
    assert posts == call("export")
    assert posts[0]["positions"] == {"tea/1": {"bytes": 9}}
    assert [len(post["history"]) for post in posts] == [2, 2, 1, 1]
    assert (posts[0]["history"][1]["text"], posts[3]["deleted"], len(posts[0]["forgotten"])) == ("猫と犬", True, 1)


def test_a_label_corrected_in_an_export_counts_and_a_newer_export_is_refused(call):
    call("import export.csv")
    post = call("export")[0]
    Path("one.jsonl").write_text(json.dumps(post | {"label": "harmless"}))
    assert call("import one.jsonl")[0]["relabelled"] == 1
    assert labels(call)[0] == "harmless"
    Path("one.jsonl").write_text(json.dumps(post | {"moderator_export": 99}))
    assert "newer release" in call("import one.jsonl", 2)


def test_undo_withdraws_what_its_options_choose(call, each_db):
    batch = call("import export.csv")[0]["batches"]
    call("label 1 harmless --by good")
    call("label 2 harmful --by bad")
    call("import export.csv")
    assert labels(call) == ["harmless", "harmful", None, "harmless"]
    assert "say which" in call("label --undo", 2)
    assert call("label --undo --site export.csv --dry-run")[0]["would_withdraw"] == 5
    assert call("label --undo --since 2999-01-01")[0]["withdrawn"] == 0
    call("label --undo --by bad --since 2020-01-01")
    assert labels(call) == ["harmless", "harmless", None, "harmless"]
    call(f"label --undo --batch {batch}")
    assert labels(call) == ["harmless", None, None, None]
    assert [entry["author"] for entry in call("label 2 --history")] == ["export.csv", "bad"]
    assert [row["author"] for row in call("label --history")] == ["good"]


def test_stop_words_mark_and_unmark_but_never_overrule_a_person(call, home):
    Path("p.csv").write_text(
        "id,text,label\n1,お前は死ね,\n2,死ね,0\n3,パチンコで負けた,\n4,鉛筆を買う,\n5,早く死ね,\n"
    )
    call("import p.csv")
    call("label 5 none")
    assert [row["id"] for row in call("label --stop-words --dry-run")] == ["1"]
    assert labels(call) == [None, "harmless", None, None, None]
    assert call("label --stop-words") == [{"marked": 1, "withdrawn": 0}]
    assert call("label --stop-words") == [{"marked": 0, "withdrawn": 0}]
    (home / "config.toml").write_text('[stop_words]\nadd = ["鉛筆"]\nexempt = ["死ね"]')
    assert call("label --stop-words") == [{"marked": 1, "withdrawn": 1}]
    assert labels(call) == [None, "harmless", None, "harmful", None]


def test_forget_removes_the_text_and_its_counts(call, each_db, store):
    call("import export.csv")
    assert "retrain" in call("dictionary lookup 猫", 2)
    store.dictionary.update(ClueSettings(all_pairs=True))
    assert call("dictionary lookup 猫") == [{"harmful": 1, "harmless": 1}]
    assert call("dictionary lookup 犬 猫") == [{"harmful": 1, "harmless": 0}]
    save_samples(store, "export.csv", [Sample("1", "猫と犬と鳥")])
    call("label 3 harmful")
    call("forget 1")
    assert call("dictionary lookup 猫") == [{"harmful": 0, "harmless": 1}]
    assert call("dictionary check") == [{"ok": True, "clues": 11, "wrong": 0, "backlog": 1}]
    assert call("dictionary stats")[0]["posts"] == 2
    assert call("import export.csv")[0]["forgotten"] == 1
    if store.name.endswith(".sqlite"):
        stored = b"".join(path.read_bytes() for path in Path(store.name).parent.iterdir())
    else:
        tables = [table for (table,) in store.db.query("SHOW TABLES")]
        cells = [cell for table in tables for row in store.db.query(f"SELECT * FROM {table}") for cell in row]
        stored = b"".join(cell for cell in cells if isinstance(cell, bytes))
    assert "猫と茶".encode() in stored
    assert "猫と犬".encode() not in stored


def test_a_label_stays_with_the_text_that_it_was_imported_for(call):
    call("import export.csv")
    Path("export.csv").write_text("id,text\n1,ありがとう\n9,音楽\n")
    call("import export.csv")
    first = call("export")[0]
    assert (first["text"], first["label"], first["history"][0]["text"]) == ("ありがとう", None, "猫と犬")
    with Store.open() as store:
        store.dictionary.update(ClueSettings())
        assert [post.text for post in store.dictionary.counted_posts() if post.label == "harmful"] == ["猫と犬"]


def test_categories_are_imported_counted_and_withdrawn_by_entry(call):
    Path("named.csv").write_text('id,text,label,categories\n1,猫と犬,1,"spam, hate"\n2,猫と茶,0,spam\n')
    call("import named.csv")
    call("label 2 harmful --category spam --by sato")
    assert "the categories are" in call("label 2 harmful --category spma", status=2)
    with Store.open() as store:
        store.dictionary.update(ClueSettings())
    assert call("dictionary lookup 猫") == [{"harmful": 2, "harmless": 0, "spam": 2, "hate": 1}]
    assert call("dictionary stats")[0]["spam"] == 2
    entry = call("label 2 --history")[-1]["entry"]
    assert call(f"label --undo --entries {entry},99999") == [{"withdrawn": 1, "posts": 1}]
    assert [(post["label"], post.get("categories")) for post in call("export")] == [
        ("harmful", ["spam", "hate"]),
        ("harmless", None),
    ]


def test_forgetting_erases_the_posts_that_are_stored_and_blocks_the_rest(call):
    call("import export.csv")
    assert "no site 'exprot.csv'" in call("forget 1 --site exprot.csv", status=2)
    call("forget 1 9 2")
    Path("export.csv").write_text("id,text\n9,音楽\n")
    assert call("import export.csv")[0]["forgotten"] == 1
    assert [post["id"] for post in call("export")] == ["3", "4"]
