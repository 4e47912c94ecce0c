"""An SQLite store and an export written by release 0.1.0 (see make.sh) still open. Later releases may add fields."""

import gzip
import json
from pathlib import Path

HERE = Path(__file__).parent
EXPORT = HERE / "export.jsonl"


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_kept(old, new):
    if isinstance(old, dict):
        for key, value in old.items():
            assert_kept(value, new[key])
    elif isinstance(old, list):
        for before, after in zip(old, new, strict=True):
            assert_kept(before, after)
    else:
        assert new == old


def test_the_store_keeps_its_posts_and_label_history_and_can_be_scored(home, run):
    db = home / "store.sqlite"
    db.write_bytes(gzip.decompress((HERE / "store.sqlite.gz").read_bytes()))
    assert_kept(parsed(EXPORT.read_text("utf-8")), parsed(run("export", "--db", db).stdout))
    run("score", "--stored", "--db", db)


def test_the_export_can_be_imported(run):
    run("import", EXPORT)
    assert_kept(parsed(EXPORT.read_text("utf-8")), parsed(run("export").stdout))
