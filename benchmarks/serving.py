"""`moderator serve` under load on loopback. It needs wrk, which shares the machine's cores with the server.

python -m benchmarks.serving DATA_FOLDER [--seconds 10] [--requests 1000000] [--stored 1000000]
    [--mariadb] [--only PART]
"""

import argparse
import asyncio
import html
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks import data
from moderator.store import Store
from tests.databases import running_server
from tests.moderation.forum import listening
from tests.server.browsing import TEXT, launch, visiting
from tests.server.serving import Running, running, until
from tests.storing import Sample, save_samples

CONNECTIONS = 16
BATCH, LARGE_BATCH = 1000, 10_000
MOST_SECONDS = 900
THREAT = "明日お前を殺しに行く"
CLIENTS = 100  # in each trial of overload
REVIEWED = 200  # posts labelled through the API, and as many in the browser
READING_MILLISECONDS = 200  # between key presses: faster than anyone reads
_STOPWATCH = """() => {
  window.times = [];
  addEventListener("keydown", (event) => {
    const shown = () => document.querySelector(".post")?.dataset.number, before = shown();
    const check = () =>
      shown() && shown() !== before ? times.push(performance.now() - event.timeStamp) : requestAnimationFrame(check);
    requestAnimationFrame(check);
  }, true);
}"""
_SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[2]) do requests[#requests + 1] = wrk.format("POST", arguments[1], nil, body) end
end
function request() turn = turn % #requests + 1; return requests[turn] end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def show(run: str, **figures: float | bool) -> None:
    rounded = {name: round(value, 1) if isinstance(value, float) else value for name, value in figures.items()}
    print(json.dumps({"run": run} | rounded), flush=True)


def write_bodies(path: Path, bodies: list[object]) -> Path:
    path.write_text("".join(json.dumps(body, ensure_ascii=False) + "\n" for body in bodies), "utf-8")
    return path


def batches(texts: list[str], size: int) -> list[object]:
    posts = [{"id": number, "text": text} for number, text in enumerate(texts)]
    return [{"posts": posts[start : start + size]} for start in range(0, len(posts) - size + 1, size)]


def load(site: Running, route: str, bodies: Path, seconds: int, connections: int) -> tuple[int, float, float]:
    """The requests answered, their number a second, and the 99th percentile in milliseconds."""
    script = bodies.with_suffix(".lua")
    script.write_text(_SCRIPT)
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", script, site.url]
    output = subprocess.run([*command, "--", route, bodies], stdout=subprocess.PIPE, text=True, check=True).stdout
    requests, microseconds, slow, failed = map(float, output.splitlines()[-1].split())
    if failed or not requests:
        sys.exit(f"{failed:.0f} of {requests:.0f} requests to {route} failed")
    return int(requests), requests / microseconds * 1e6, slow / 1000


def median_milliseconds(site: Running, route: str, bodies: list[Any]) -> float:
    replies = (site.http.post(route, json=body).raise_for_status() for body in bodies)
    return statistics.median(reply.elapsed.total_seconds() for reply in replies) * 1000


def megabytes(site: Running, kind: str) -> float:
    """Of the server and all its children, counting once each page that they share.

    `Pss` includes mapped files (the model, MeCab's dictionary and libraries), and `Pss_Anon` leaves them out.
    """
    files = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in (site.process.pid, *site.children())]
    return sum(int(text.split(f"{kind}:")[1].split()[0]) for text in files) / 1000


def measure_scoring(home: Path, texts: list[str], seconds: int, requests: int) -> None:
    singles = write_bodies(home / "singles", [{"text": text} for text in texts])
    analyses = [{"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}} for text in texts]
    large = write_bodies(home / "large", batches(texts, LARGE_BATCH))
    with running(home) as site:
        for name, route, bodies in (
            ("single posts", "/v1/score", singles),
            ("comments:analyze", "/v1alpha1/comments:analyze", write_bodies(home / "analyses", analyses)),
            ("moderations", "/v1/moderations", write_bodies(home / "inputs", [{"input": text} for text in texts])),
        ):
            _, rate, p99 = load(site, route, bodies, seconds, CONNECTIONS)
            show(name, requests_a_second=round(rate), p99_ms=p99, met=rate >= 2000 and p99 < 25)

        _, rate, _ = load(site, "/v1/score", write_bodies(home / "batches", batches(texts, BATCH)), seconds, 2)
        show(f"batches of {BATCH}", posts_a_second=round(rate * BATCH), met=rate * BATCH >= 20_000)

        with ThreadPoolExecutor(1) as pool:
            beside = pool.submit(load, site, "/v1/score", large, seconds, 1)
            _, rate, p99 = load(site, "/v1/score", singles, seconds, CONNECTIONS)
        figures = {"requests_a_second": round(rate), "batch_posts_a_second": round(beside.result()[1] * LARGE_BATCH)}
        show(f"single posts beside batches of {LARGE_BATCH}", **figures, p99_ms=p99, met=p99 < 25)

        answered, memory, deadline = 0, [megabytes(site, "Pss_Anon")], time.monotonic() + MOST_SECONDS
        while answered < requests and time.monotonic() < deadline:
            answered += load(site, "/v1/score", singles, seconds, CONNECTIONS)[0]
            memory.append(megabytes(site, "Pss_Anon"))
        flat = answered >= requests and max(memory) < memory[0] * 1.03
        show("memory", requests=answered, first_mb=memory[0], last_mb=memory[-1], most_mb=max(memory), met=flat)


async def one_client(port: int, length: int, body: bytes) -> str:
    """Send a request that claims `length` bytes, or nothing if that is 0. Returns the reply's status, or `closed`."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        if length:
            writer.write(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length)
        for start in range(0, len(body), 100_000):
            writer.write(body[start : start + 100_000])
            await writer.drain()
        return (await reader.readline())[9:12].decode() or "closed"
    except ConnectionError:
        return "closed"
    finally:
        writer.close()


async def all_clients(port: int, length: int, body: bytes) -> Counter[str]:
    return Counter(await asyncio.gather(*(one_client(port, length, body) for _ in range(CLIENTS))))


def measure_overload(home: Path, texts: list[str]) -> None:
    """Many clients at once, while another sends single posts."""
    joined = "".join(texts).encode()
    posts = [{"text": joined[start : start + 790].decode(errors="ignore")} for start in range(0, LARGE_BATCH * 50, 50)]
    batch = json.dumps({"posts": posts}, ensure_ascii=False).encode()
    explained = batch[:-1] + b', "explain": true}'
    trials = {
        f"batches of {len(batch) / 1e6:.0f} MB": (len(batch), batch),
        "such batches, explained": (len(explained), explained),
        "uploads that stall at 9.9 MB": (10_000_000, b" " * 9_900_000),
        "uploads that stall at 1 MB": (1_000_001, b" " * 1_000_000),
        "silent connections": (0, b""),
    }
    for name, (length, body) in trials.items():
        with running(home) as site, ThreadPoolExecutor(1) as pool:
            started, memory, own, times = time.perf_counter(), [megabytes(site, "Pss")], [], []
            clients = pool.submit(asyncio.run, all_clients(site.http.base_url.port, length, body))
            while not clients.done():
                asked = time.perf_counter()
                site.post("/v1/score", {"text": texts[len(times) % len(texts)]})  # fails the run unless it is answered
                times.append((time.perf_counter() - asked) * 1000)
                memory.append(megabytes(site, "Pss"))
                own.append(megabytes(site, "Pss_Anon"))
                time.sleep(0.2)
            singles = {"single_median_ms": statistics.median(times), "single_most_ms": max(times)}
            figures = {"seconds": time.perf_counter() - started, "idle_mb": memory[0], "most_mb": max(memory)}
            figures["most_mb_less_mapped_files"] = max(own)
            show(f"{CLIENTS} {name}", **clients.result(), **figures, **singles, met=max(memory) < 600)


def measure_alerts(home: Path, texts: list[str]) -> None:
    """From sending a threat to its alert's arrival: on an idle server, and while full batches are being queued."""

    def queue_batches(site: Running, stop: threading.Event) -> None:
        for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            posts = [{"id": f"{turn}-{number}", "text": text} for number, text in enumerate(texts[:LARGE_BATCH])]
            site.post("/v1/score", {"posts": posts, "queue": True})

    def alert_seconds(site: Running, name: str) -> float:
        started = time.perf_counter()
        site.post("/v1/score", {"site": name, "id": 1, "text": THREAT, "queue": "flagged"})
        until(lambda: any(alert["title"].startswith(f"{name}:") for alert, _, _ in chat.got))
        return time.perf_counter() - started

    home.mkdir()
    with listening() as chat, ThreadPoolExecutor(1) as pool:
        (home / "config.toml").write_text(f'alerts.urls = ["json://{chat.address}/"]')
        with running(home) as site:
            idle = [alert_seconds(site, f"idle{turn}") for turn in range(5)]
            batches_sent = pool.submit(queue_batches, site, stop := threading.Event())
            try:
                busy = [alert_seconds(site, f"busy{turn}") for turn in range(5)]
            finally:
                stop.set()
            batches_sent.result()
    show("urgent alerts", idle_most_seconds=max(idle), busy_most_seconds=max(busy), met=max(idle + busy) < 5)


def measure_other_routes(home: Path, texts: list[str]) -> None:
    """One request at a time, from a short post to the largest input that each route is likely to meet."""
    joined = "".join(texts)
    inputs = {"a post": texts[:200]} | {
        f"{size:,} characters": [joined[n * size : (n + 1) * size] for n in range(5)] for size in (2000, 20_000)
    }
    home.mkdir()
    (home / "config.toml").write_text("[actions.blog]\nenabled = true")
    with running(home) as site:
        for name, some in inputs.items():
            bodies = [{"input": text} for text in some]
            show(f"moderations, {name}", median_ms=median_milliseconds(site, "/v1/moderations", bodies))
            bodies = [{"site": "blog", "comment": {"content": f"<p>{html.escape(text)}</p>"}} for text in some]
            show(f"the plugin's check, {name}", median_ms=median_milliseconds(site, "/wordpress/check", bodies))
        for size in BATCH, LARGE_BATCH:
            bodies = [{"input": texts[:size]}] * 3
            show(f"moderations, {size:,} posts", median_ms=median_milliseconds(site, "/v1/moderations", bodies))


def measure_review(home: Path, texts: list[str], stored: int, db: str | None) -> None:
    posts = (Sample(str(number), f"{text} {number}") for number, text in zip(range(stored), itertools.cycle(texts)))
    with Store.open(db or str(home / "store.sqlite")) as store:
        while page := list(itertools.islice(posts, 20_000)):
            save_samples(store, "board", page)
        with running(home, db=db) as site:
            started = time.perf_counter()
            until(lambda: site.post("/review/next", {"session": "a"})["posts"])
            first = time.perf_counter() - started
            until(lambda: store.posts.recent(1)[0].verdict, MOST_SECONDS)
            show("backlog", posts=stored, first_post_seconds=first, all_seconds=time.perf_counter() - started)

            fetching, saving = [], []
            for _ in range(min(REVIEWED, stored // 3)):
                started = time.perf_counter()
                post = site.post("/review/next", {"session": "a"})["posts"][0]
                fetched = time.perf_counter()
                label = {"post": post["number"], "digest": post["digest"], "label": "unsure", "labeller": "benchmark"}
                site.post("/review/label", label)
                fetching.append((fetched - started) * 1000)
                saving.append((time.perf_counter() - fetched) * 1000)
            for name, times in ("next posts", fetching), ("saving a label", saving):
                show(name, stored=stored, median_ms=statistics.median(times), most_ms=max(times))
            times = measure_key_presses(site, min(REVIEWED, stored // 3))
            figures = {"median_ms": statistics.median(times), "most_ms": max(times)}
            show("from a key press to the next post", stored=stored, **figures, met=max(times) < 50)
            measure_lists(site, stored)


def measure_lists(site: Running, stored: int) -> None:
    for name, route, body in (
        ("counting", "waiting", {}),
        ("counting one site", "waiting", {"site": "board"}),
        ("next posts of a board that has none", "next", {"session": "a", "board": "none"}),
        ("flagged posts of a board that has none", "list", {"kind": "flagged", "board": "none"}),
        ("listing the boards", "boards", {}),
        ("a search that finds nothing", "list", {"kind": "search", "words": "どの投稿にもない語句"}),
        ("a search in Latin letters", "list", {"kind": "search", "words": "unwritten"}),
        ("a search for a common word", "list", {"kind": "search", "words": "これ"}),
        ("the month's report", "report", {"month": time.strftime("%Y-%m"), "language": "ja"}),
    ):
        show(name, stored=stored, median_ms=median_milliseconds(site, f"/review/{route}", [body] * 3))


def measure_key_presses(site: Running, presses: int) -> list[float]:
    """In Chromium, the milliseconds from each key press to the start of the frame that has the next post."""
    with sync_playwright() as playwright, visiting(launch(playwright, "chromium")) as visit:
        page = visit(site.link)
        page.wait_for_selector(TEXT)
        page.evaluate(_STOPWATCH)
        for count in range(1, presses + 1):
            page.wait_for_timeout(READING_MILLISECONDS)
            page.keyboard.press("3")
            page.wait_for_function("count => times.length === count", arg=count)
        return page.evaluate("times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds forum_train and forum_more")
    parser.add_argument("--seconds", type=int, default=10, help="of each load")
    parser.add_argument("--requests", type=int, default=1_000_000, help="over which memory is watched")
    parser.add_argument("--stored", type=int, default=1_000_000, help="posts behind the review page")
    parser.add_argument("--mariadb", action="store_true", help="keep those posts in MariaDB")
    parser.add_argument("--only", choices=["scoring", "routes", "overload", "alerts", "review"])
    arguments = parser.parse_args()
    texts = [row["text"] for row in data.load(arguments.data, "forum_train")]
    with tempfile.TemporaryDirectory() as name:
        if arguments.only in (None, "scoring"):
            measure_scoring(Path(name), texts, arguments.seconds, arguments.requests)
        if arguments.only in (None, "routes"):
            measure_other_routes(
                Path(name) / "routes", [row["text"] for row in data.load(arguments.data, "forum_more")]
            )
        if arguments.only in (None, "overload"):
            measure_overload(Path(name), texts)
        if arguments.only in (None, "alerts"):
            measure_alerts(Path(name) / "alerts", texts)
        if arguments.only in (None, "review"):
            with running_server("mariadb") if arguments.mariadb else nullcontext() as server:
                measure_review(Path(name), texts, arguments.stored, server and server.new_database())


if __name__ == "__main__":
    main()
