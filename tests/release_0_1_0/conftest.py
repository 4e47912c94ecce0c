"""Restores an installation of release 0.1.0, with no help from today's code."""

import gzip
import json
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.crawler.forums import line, lines, running_nginx


def parsed(text):
    return [json.loads(record) for record in text.splitlines()]


class Installation:
    def __init__(self, kind, home, run, board, server):
        folder = Path(__file__).parent / kind
        self.kind, self.home, self.board, self._run, self._server = kind, home, board, run, server
        self.export_file = folder / "export.jsonl.gz"
        self.export = parsed(gzip.decompress(self.export_file.read_bytes()).decode())
        self.reported = json.loads((folder / "reported.json").read_text("utf-8"))
        self.db = server.new_database() if server else str(home / "store.sqlite")
        with zipfile.ZipFile(folder / "home.zip") as archive:
            archive.extractall(home)
        if server:
            dump = gzip.decompress((folder / "dump.sql.gz").read_bytes()).decode()
            self.sql(*dump.strip().removesuffix(";").split(";\n"))
        # The servers have other ports than when the files were made.
        config = (home / "config.toml").read_text("utf-8")
        config = re.sub(r"http://127\.0\.0\.1:\d+", board.url, re.sub(r'mysql://[^"]+', self.db, config))
        (home / "config.toml").write_text(config, "utf-8")
        self.thread = [line(1, title="お茶の話"), line(4, "書き直した本文"), *lines(5, 6)]
        board.thread(self.thread)

    def __call__(self, *arguments, **options):
        """Run the command, and return the records that it prints."""
        return parsed(self._run(*arguments, **options).stdout)

    def sql(self, *statements, file="store.sqlite"):
        """The rows of the last statement. On MariaDB, the forum's table is in the store's database."""
        if self._server:
            return self._server.execute(f"USE {self.db.rpartition('/')[2]}", *statements)
        with closing(sqlite3.connect(self.home / file)) as connection, connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


@pytest.fixture(params=["sqlite", "mariadb"])
def old(request, home, run, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    server = request.getfixturevalue("mariadb_server") if request.param == "mariadb" else None
    with running_nginx(tmp_path / "board") as board:
        yield Installation(request.param, home, run, board, server)
