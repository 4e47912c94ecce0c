"""A forum's database, for the tests of its tables."""

import msgspec

from moderator.forums.table_site import TableSite
from moderator.forums.table_verdicts import score_table
from moderator.store import connect
from moderator.store.database import quoted

KIND, RUDE = "今日はいい天気ですね", "死ねよクズ、殺すぞ"


class Forum:
    def __init__(self, url):
        self.url, self.db, self.is_sqlite = url, connect(url), "://" not in url

    def create(self, rows, columns="id BIGINT PRIMARY KEY, body TEXT, edited INTEGER", table="posts"):
        self.db.query(f"CREATE TABLE {table} ({columns})" + ("" if self.is_sqlite else " CHARSET=utf8mb4"))
        self.add(rows, table)

    def add(self, rows, table="posts"):
        with self.db.snapshot():
            self.db.run_many(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    def score(self, store, everything=False, model=None, **settings):
        site = msgspec.convert(
            {"name": "forum", "source": self.url, "table": "posts", "into": "verdicts", **settings}, TableSite
        )
        return score_table(store, site, everything=everything, model=model, jobs=1)


def verdicts(store, column="verdict", table="verdicts"):
    rows = store.db.query(f"SELECT id, {column} FROM {quoted(table)}")
    return {id_.decode() if isinstance(id_, bytes) else id_: value for id_, value in rows}


def queued(store):
    return {post.id: post for post in store.posts.where("1 = 1")}
