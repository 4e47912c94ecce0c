"""A day on a forum, replayed through a real server: 20,000 posts, a raid of 600, and some urgent posts.

Each post carries its time of day, and the pauses between posts are skipped. Everything runs on loopback.
"""

import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.data import Row, at_least, at_most, load, parser_for, report
from moderator import Moderator
from moderator.moderation.floods import Arrival, find_floods
from moderator.post import Post
from moderator.store import Store
from moderator.store.database import chunks
from moderator.verdicts import OK
from tests.moderation.forum import SECRET, listening

DAY_POSTS, RAID_POSTS, URGENT_POSTS = 20_000, 600, 40
DAY_SECONDS, RAID_SECONDS = 86400, 1800
POSTS_PER_REQUEST = 10
KILLS = 8  # of the server, and as many of the receiver
RAIDS = 200  # each with another text, for the search for floods alone
MOST_ADDED = 8  # random characters in each copy
ALPHABETS = ("0", "9"), ("a", "z"), ("ぁ", "ん"), ("ァ", "ン"), ("一", "龠"), ("☀", "☿")
KEY = "a-key-for-the-benchmark-0123456789"
RECEIVER = Path(__file__).parents[1] / "examples" / "receiver.py"


def with_noise(text: str, chance: random.Random) -> str:
    letters = list(text)
    for _ in range(chance.randint(1, MOST_ADDED)):
        letters.insert(chance.randint(0, len(letters)), chr(chance.randint(*map(ord, chance.choice(ALPHABETS)))))
    return "".join(letters)


def make_day(data: Path, size: int) -> list[Row]:
    """In order of time. The raid copies a harmless post of the usual length, so that no copy is flagged alone."""
    chance, start = random.Random(0), time.time() - DAY_SECONDS
    rows = load(data, "forum_train") + load(data, "forum_more")
    raid = chance.choice([row["text"] for row in rows if not row["grades"] and len(row["text"]) == 23])
    urgent = [row for row in load(data, "written_test") if 3 in map(row["grades"].get, ("violence", "self_harm"))]
    chance.shuffle(rows)
    timed = [(n * DAY_SECONDS / size, f"post{n}", rows[n % len(rows)]["text"]) for n in range(size)]
    timed += [
        ((DAY_SECONDS + 2 * n * RAID_SECONDS / RAID_POSTS) / 2, f"raid{n}", with_noise(raid, chance))
        for n in range(RAID_POSTS)
    ]
    timed += [
        (chance.uniform(0, DAY_SECONDS), f"urgent{n}", row["text"])
        for n, row in enumerate(chance.sample(urgent, URGENT_POSTS))
    ]
    return [
        {"id": id, "text": text, "time": start + at, "board": f"board{n % 5}"}
        for n, (at, id, text) in enumerate(sorted(timed))
    ]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Service:
    """A process that is started again as soon as it is killed."""

    def __init__(self, command: list[object], environment: dict[str, str]) -> None:
        self._command, self._environment, self.kills = [sys.executable, *map(str, command)], environment, 0
        self._start()

    def _start(self) -> None:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self._command, env=self._environment, start_new_session=True, **quiet)

    def kill(self) -> None:
        self.close()
        self.kills += 1
        self._start()

    def close(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def usage(self) -> tuple[float, float]:
        """With its workers: seconds of CPU, and megabytes of memory that are not mapped files."""
        processes = [main := psutil.Process(self.process.pid), *main.children(recursive=True)]
        memory = sum((info := process.memory_info()).rss - info.shared for process in processes)
        return sum(sum(process.cpu_times()[:2]) for process in processes), memory / 1e6


class Replayed(NamedTuple):
    hidden: set[str]  # on the forum, at the end
    floods: dict[str, int]  # by id
    grouped_by: int  # the first post of the raid whose reply named a flood, counting from 1
    alert_seconds: list[float]  # for each urgent post that raised an alert
    raid_messages: int
    kills: int
    cpu_seconds: float
    megabytes: float


def replay(day: list[Row], home: Path, with_kills: bool = False) -> Replayed:
    """A moderator clears every tenth post that is hidden, and judges the raid once half of it has come."""
    chance, forum, port, hook = random.Random(1), home / "forum.sqlite", free_port(), free_port()
    home.mkdir()
    with closing(sqlite3.connect(forum)) as db, db:
        db.execute("CREATE TABLE posts (id TEXT PRIMARY KEY, hidden INTEGER DEFAULT 0)")
        db.executemany("INSERT INTO posts (id) VALUES (?)", [(post["id"],) for post in day])
    address = str(home / "store.sqlite")
    environment = os.environ | {
        "MODERATOR_HOME": str(home),
        "MODERATOR_DB": address,
        "MODERATOR_KEY": KEY,
        "WEBHOOK_SECRET": SECRET,
    }
    with listening() as inbox:
        (home / "config.toml").write_text(
            f'[actions.bbs]\nenabled = true\nwebhook = "http://127.0.0.1:{hook}/"\nsecret = "{SECRET}"\n'
            f'[alerts]\nurls = ["json://{inbox.address}/"]'
        )
        with (
            Store.open(address) as store,
            closing(Service(["-m", "moderator", "serve", "--port", port], environment)) as server,
            closing(Service([RECEIVER, forum, hook], environment)) as receiver,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}",
                headers={"Authorization": f"Bearer {KEY}"},
                timeout=120,
                trust_env=False,
            ) as http,
        ):

            def send(path: str, body: Row) -> Row:
                """As a forum would: again and again until there is an answer."""
                while True:
                    with suppress(httpx.TransportError):
                        return http.post(path, json=body).raise_for_status().json()
                    time.sleep(0.2)

            send("/v1/score", {"text": "おはよう"})
            cpu_before, requests = server.usage()[0], list(chunks(day, POSTS_PER_REQUEST))
            doomed = (
                dict(zip(chance.sample(range(len(requests)), 2 * KILLS), [server, receiver] * KILLS, strict=True))
                if with_kills
                else {}
            )
            sent, grouped, harmful = {}, [], 0
            for number, posts in enumerate(requests):
                killer = threading.Timer(chance.uniform(0, 0.02), doomed[number].kill) if number in doomed else None
                if killer:
                    killer.start()
                sent |= {post["id"]: time.time() for post in posts if post["id"].startswith("urgent")}
                for result in send("/v1/score", {"site": "bbs", "queue": "flagged", "posts": posts})["results"]:
                    id = result["id"]
                    grouped += [int(id.removeprefix("raid")) + 1] if id.startswith("raid") and "flood" in result else []
                    if result["verdict"] == "harmful" and (harmful := harmful + 1) % 10 == 0:
                        send("/v1/labels", {"site": "bbs", "id": id, "label": "harmless", "author": "sato"})
                    if id == f"raid{RAID_POSTS // 2}":
                        command = [sys.executable, "-m", "moderator", "label", id, "harmful", "--flood", "--by", "sato"]
                        subprocess.run(command, env=environment, capture_output=True, check=False)
                if killer:
                    killer.join()
            while store.actions.pending_by_site():
                time.sleep(0.5)
            time.sleep(5)  # for the last alerts
            cpu, megabytes = server.usage()
            rows = store.db.query(
                "SELECT p.id, a.sent FROM moderator_alerts a JOIN moderator_posts p ON p.number = a.post"
            )
            delays = [(at or float("inf")) - sent[id.decode()] for id, at in rows if id.decode() in sent]
            floods = {post.id: post.flood for page in store.posts.pages() for post in page if post.flood}
            # Posts join in their request's transaction, so the whole of that request has arrived by then.
            request = next(
                (posts for posts in requests if any(f"raid{min(grouped, default=0) - 1}" == p["id"] for p in posts)),
                day,
            )
            grouped_by = max(int(p["id"].removeprefix("raid")) + 1 for p in request if p["id"].startswith("raid"))
    with closing(sqlite3.connect(forum)) as db:
        hidden = {id for (id,) in db.execute("SELECT id FROM posts WHERE hidden")}
    about_raid = sum("post raid" in message["message"] for message, _, _ in inbox.got)
    return Replayed(
        hidden, floods, grouped_by, delays, about_raid, server.kills + receiver.kills, cpu - cpu_before, megabytes
    )


def flood_members(moderator: Moderator, texts: list[str], store: Store, site: str) -> Iterator[int]:
    """The position of each post that joins a flood, if all are written in the same second."""
    posts, written = list(map(Post, texts)), time.time()
    verdicts = moderator.judge.decide(posts).verdict.tolist()
    arrivals = [Arrival(str(n), post, written, verdicts[n] != OK) for n, post in enumerate(posts)]
    with store.db.transaction():
        return map(int, find_floods(store, site, arrivals).members)


def measure_grouping(data: Path, folder: Path) -> None:
    moderator, chance = Moderator.load(), random.Random(2)
    with Store.open(str(folder / "grouping.sqlite")) as store:
        for name in "forum_test", "chat":
            texts = [row["text"] for row in load(data, name)]
            at_most(f"posts in floods, {name} alone", len(list(flood_members(moderator, texts, store, name))), 0)
        texts = [row["text"] for row in load(data, "forum_train")]
        for shortest, longest in (10, 19), (20, 29), (30, 200):
            caught = 0
            for n, text in enumerate(
                chance.sample([text for text in texts if shortest <= len(text) <= longest], RAIDS)
            ):
                raid = [with_noise(text, chance) for _ in range(RAID_POSTS)]
                is_early = any(True for _ in flood_members(moderator, raid[:20], store, f"early {shortest} {n}"))
                caught += (
                    is_early
                    and len(list(flood_members(moderator, raid, store, f"{shortest} {n}"))) >= 0.95 * RAID_POSTS
                )
            report(
                f"raids on a text of {shortest} to {longest} characters: share grouped early and 95% whole",
                caught / RAIDS,
            )


def measure_day(data: Path, folder: Path, parts: list[str]) -> None:
    day = make_day(data, DAY_POSTS)
    calm = replay(day, folder / "calm")
    raid = [flood for id, flood in calm.floods.items() if id.startswith("raid")]
    at_most("posts of the raid until it was grouped", calm.grouped_by, 20)
    at_least("share of the raid in one group", max(map(raid.count, set(raid)), default=0) / RAID_POSTS, 0.95)
    at_most("other posts in floods", len(calm.floods) - len(raid), 0)
    report("messages about the raid", calm.raid_messages)
    report(f"of {URGENT_POSTS} urgent posts, those that the model found urgent", len(calm.alert_seconds))
    at_most("seconds from an urgent post to its alert, at worst", max(calm.alert_seconds), 5)
    report("posts hidden at the end", len(calm.hidden))
    report("server's CPU for each post, ms", cpu := 1000 * calm.cpu_seconds / len(day))
    report("server's memory at the end, MB", calm.megabytes)
    if "kills" in parts:
        killed = replay(day, folder / "killed", with_kills=True)
        at_most(f"posts that end in another state after {killed.kills} kills", len(calm.hidden ^ killed.hidden), 0)
    if "tenfold" in parts:
        busy = replay(day := make_day(data, 10 * DAY_POSTS), folder / "busy")
        at_most(
            "CPU for each post at ten times the traffic, as a ratio", 1000 * busy.cpu_seconds / len(day) / cpu, 1.25
        )
        at_most("memory at ten times the traffic, as a ratio", busy.megabytes / calm.megabytes, 1.25)
        at_most("seconds to an alert at ten times the traffic, at worst", max(busy.alert_seconds), 5)


if __name__ == "__main__":
    parser, every_part = parser_for(__doc__), ["day", "kills", "tenfold", "grouping"]
    parser.add_argument("--parts", nargs="+", choices=every_part, default=every_part)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["MODERATOR_HOME"] = temporary  # the user's own model and settings stay out of it
        if set(arguments.parts) - {"grouping"}:
            measure_day(arguments.data, Path(temporary), arguments.parts)
        if "grouping" in arguments.parts:
            measure_grouping(arguments.data, Path(temporary))
