"""Makes the fixtures beside this file by using release 0.1.0 as an operator would. README.md says how to run it."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tomllib
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.crawler.forums import line, lines, running_nginx
from tests.databases import running_server

HERE = Path(__file__).resolve().parent
HOME = Path("/srv/moderator")  # run records and tables of verdicts hold its path, so it is not a temporary folder
CONFIG = """version = 1
db = "{db}"

[thresholds]
harmful = 0.8
review = 0.3

[stop_words]
add = ["モゲラ", "🍆"]
exempt = ["ハゲ"]

[retrain]
recipe = "forum.toml"
from_scratch = true
stop_words = true
margin = 0.05
keep = 9

[server]
host = "127.0.0.1"
port = 8123
key = "the-key-of-release-0.1.0"

[server.attributes]
THREAT = "threat.model"

[[sites]]
name = "bbs"
url = "{board}/tea/"
kind = "2ch"
hosts = ["*.bbs.example"]
delay = 0
contact = "admin@bbs.example"
archived_on_403 = true

[sites.labels]
adult = "harmful"
others = "harmless"
boards = {{ "news*" = "none" }}

[[sites]]
name = "blog"
source = "{source}"
table = "comments"
id_column = "id"
text_column = "body"
updated_column = "edited"
into = "blog_verdicts"
link = "https://blog.example/comments/{{id}}"
html = true
encoding = "utf-8"
"""
RECIPES = {
    "sqlite": "version = 1\n\n[clues]\npair_window = 2\n\n[fit]\nc = 0.5\n",
    "mariadb": 'version = 1\nbase = "paper"\n\n[graham]\nthreshold = 2\n\n[svm]\ngamma = 16\n',
}


def moderator(*arguments, stdin="", status=(0,)):
    command = [sys.executable, "-m", "moderator", *map(str, arguments)]
    environment = os.environ | {"MODERATOR_HOME": str(HOME), "no_proxy": "*"}
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", env=environment)
    assert done.returncode in status, (arguments, done.stdout, done.stderr)
    return [json.loads(record) for record in done.stdout.splitlines()]


def use(scratch, nginx, execute):
    """Returns what the release reports at the end. `execute` runs SQL in the forum's database."""
    written = tomllib.loads((HERE.parent / "posts.toml").read_text("utf-8"))
    rude, plain = written["harmful"]["abuse"].splitlines(), written["harmless"]["everyday"].splitlines()

    def posts(first_id, texts, label):
        path = scratch / f"{first_id}.jsonl"
        rows = [{"id": id_, "text": text, "label": label} for id_, text in enumerate(texts, first_id)]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    def load(*files, by="operator"):
        moderator("import", *files, "--site", "forum", "--by", by)

    def label(id_, given, by, site="forum"):
        moderator("label", id_, given, "--by", by, "--site", site)

    first = posts(100, rude[:50], "harmful"), posts(200, plain[:100], "harmless")
    moderator("train", *first, "--recipe", "graham", "-o", HOME / "threat.model")
    odd = ["駅前の桜が咲いた", "どうかな", "消してほしい投稿", "またモゲラか", "𠮷田さん\n'🍵';\\", "未読の投稿"]
    load(*first, posts(1, odd, None))
    label(1, "harmless", "tanaka")
    label(2, "harmful", "satō")
    moderator("label", "--undo", "--by", "satō")
    label(2, "unsure", "鈴木")
    label(3, "harmless", "tanaka")
    label(200, "none", "tanaka")
    label(100, "harmless", "tanaka")

    execute("CREATE TABLE comments (id INTEGER PRIMARY KEY, body TEXT, edited INTEGER)")
    for id_, text in enumerate([*plain[100:108], *rude[50:54]], 1):
        execute(f"INSERT INTO comments VALUES ({id_}, '<p>{text}</p>', 0)")
    nginx.thread([line(1, title="お茶の話"), *lines(2, 3, 4, 5)])
    moderator("retrain", "--force")

    # The board removes two lines and renumbers the rest. From here on, only the crawl position knows the posts' ids.
    label("tea/1700000000/2", "harmful", "tanaka", "bbs")
    label("tea/1700000000/4", "harmless", "tanaka", "bbs")
    nginx.thread([line(1, title="お茶の話"), *lines(4, 5, 6)])
    moderator("crawl")
    nginx.thread([line(1, title="お茶の話"), line(4, "書き直した本文"), *lines(5, 6)])
    moderator("crawl", "--reread")
    load(posts(1, ["駅前の桜が満開になった"], None))
    moderator("forget", 3, "--site", "forum")
    load(posts(400, rude[60:80], "harmful"), posts(500, plain[110:150], "harmless"))
    moderator("retrain", "--force")

    load(posts(100, rude[:50], "harmless"), by="guest")
    moderator("retrain", status=(3,))
    moderator("label", "--undo", "--by", "guest")
    load(posts(600, plain[150:160], "harmless"))
    moderator("retrain", "--force")
    moderator("models", "rollback")

    execute("INSERT INTO comments VALUES (13, NULL, 0)")
    moderator("score", "--site", "blog", status=(1,))
    label(5, "harmless", "tanaka")  # left for the next night to count
    moderator("score", "--stored")
    unseen = [*rude[190:196], *plain[200:206], "モゲラ", "ハゲ"]
    models = moderator("models", "list")
    files = ["threat.model", *(f"models/{model['id']}.model" for model in models[:-1])]
    return {
        "status": moderator("status")[0],
        "runs": moderator("status", "--runs", 9),
        "models": models,
        "dictionary": moderator("dictionary", "stats")[0],
        "lookup": moderator("dictionary", "lookup", "お前", "頭")[0],
        "texts": unseen,
        "scores": {file: moderator("score", "--model", HOME / file, stdin="\n".join(unseen)) for file in files},
    }


def make(kind, db, source, execute):
    out = HERE / kind
    out.mkdir(exist_ok=True)
    HOME.mkdir()
    try:
        with TemporaryDirectory() as scratch, running_nginx(Path(scratch, "nginx")) as nginx:
            (HOME / "config.toml").write_text(CONFIG.format(db=db, source=source, board=nginx.url), "utf-8")
            (HOME / "forum.toml").write_text(RECIPES[kind])
            reported = use(Path(scratch), nginx, execute)
        (out / "reported.json").write_text(json.dumps(reported, ensure_ascii=False, indent=1) + "\n", "utf-8")
        moderator("export", "-o", out / "export.jsonl.gz")
        with zipfile.ZipFile(out / "home.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(HOME.rglob("*")):
                archive.write(path, path.relative_to(HOME))
    finally:
        shutil.rmtree(HOME)


def in_sqlite(statement):
    with closing(sqlite3.connect(HOME / "blog.sqlite")) as connection, connection:
        connection.execute(statement)


if __name__ == "__main__":
    make("sqlite", "store.sqlite", "blog.sqlite", in_sqlite)
    with running_server("mariadb", "--skip-name-resolve", "--character-set-server=utf8mb4") as server:
        url = server.new_database()
        name = url.rpartition("/")[2]
        make("mariadb", url, url, lambda statement: server.execute(f"USE {name}", statement))
        options = ["--no-defaults", "-uroot", f"--socket={server.socket}", "--hex-blob", "--skip-comments"]
        dump = subprocess.check_output(["mariadb-dump", *options, "--single-transaction", name])
        (HERE / "mariadb" / "dump.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
