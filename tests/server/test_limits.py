import asyncio
import json
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest
import uvicorn

from moderator.post import Post
from moderator.server import limits
from moderator.server.connections import Connection, close_expired
from moderator.server.refusal import Refusal
from moderator.server.scoring import Options, Scoring
from tests.server.serving import KIND, RUDE, until

GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


def head(length):
    return b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


def connect(port, data=b""):
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(data)
    return connection


def is_closed(connection):
    """Waits until the server closes it."""
    with suppress(ConnectionResetError):
        while connection.recv(65536):
            pass
    return True


def test_uploads_past_the_limit_get_503_while_single_posts_are_answered(site):
    batch = json.dumps({"posts": [{"text": KIND, "padding": "x" * 2_000_000}]}).encode()
    with ExitStack() as stack:
        for _ in range(limits.LARGE_BODIES_BYTES // limits.MAX_BODY_BYTES):
            stalled = head(limits.MAX_BODY_BYTES)[:-2] + b"Expect: 100-continue\r\n\r\n"
            assert b"100 Continue" in stack.enter_context(connect(site.http.base_url.port, stalled)).recv(100)
        for content in batch, iter([batch]):  # with a stated length, and in chunks
            response = site.http.post("/v1/score", content=content)
            assert (response.json()["code"], response.headers["retry-after"]) == ("busy", "1")
        for text in RUDE, RUDE + KIND * 10_000:
            assert "verdict" in site.post("/v1/score", {"text": text})
    until(lambda: site.http.post("/v1/score", content=batch).status_code == 200)


def test_work_is_dropped_when_its_client_leaves(site):
    def count(line):
        return sum(
            float(row.split()[-1]) for row in site.http.get("/metrics").text.splitlines() if row.startswith(line)
        )

    abandoned, scored = 'moderator_requests_total{route="/v1/score",status="499"}', "moderator_posts_scored_total"
    before = count(abandoned), count(scored)
    body = json.dumps({"posts": [{"text": KIND * 25}] * 10_000, "explain": True}, ensure_ascii=False).encode()
    connect(site.http.base_url.port, head(len(body)) + body).close()
    until(lambda: count(abandoned) > before[0])
    assert count(scored) == before[1]


def test_batches_past_the_limit_are_refused_until_there_is_room():
    class StalledWorker:
        async def run(self, *_):
            await asyncio.Event().wait()

    async def trial():
        scoring, batch = Scoring(StalledWorker(), StalledWorker()), [Post(KIND)] * limits.MAX_BATCH
        room = limits.MAX_POSTS_IN_BATCHES // limits.MAX_BATCH
        waiting = [asyncio.create_task(scoring.score(batch, Options())) for _ in range(room)]
        await asyncio.sleep(0)
        with pytest.raises(Refusal, match="busy"):
            await scoring.score(batch[:2], Options())
        assert len(await scoring.score(batch[:1], Options())) == 1
        waiting[0].cancel()
        await asyncio.wait(waiting[:1])
        assert len(await scoring.score(batch[:2], Options())) == 2

    asyncio.run(trial())


@contextmanager
def bare_server(may_answer):
    """Our connections under uvicorn, in this process so that the limits can be lowered. Yields the port and paths."""
    paths = []

    async def app(scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        paths.append(scope["path"])
        await asyncio.to_thread(may_answer.wait)
        await send({"type": "http.response.start", "status": 204, "headers": []})
        await send({"type": "http.response.body"})

    async def serve():
        closing = asyncio.create_task(close_expired(server.server_state.connections))
        await server.serve([listener])
        closing.cancel()

    server = uvicorn.Server(uvicorn.Config(app, http=Connection, lifespan="off", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=asyncio.run, args=[serve()])
        thread.start()
        try:
            yield listener.getsockname()[1], paths
        finally:
            may_answer.set()
            server.should_exit = True
            thread.join()


def test_silent_connections_are_closed_but_not_one_that_awaits_its_reply(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SILENT_SECONDS", 0.5)
    may_answer = threading.Event()
    with bare_server(may_answer) as (port, _), connect(port, GET) as waiting:
        with connect(port) as mute, connect(port, GET[:20]) as in_headers, connect(port, head(9) + b"{") as in_body:
            assert all(map(is_closed, [mute, in_headers, in_body]))
        may_answer.set()
        assert waiting.recv(100).startswith(b"HTTP/1.1 204")


def test_a_new_connection_displaces_an_idle_one_or_else_gets_503(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(limits, "MAX_SILENT_SECONDS", 600)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0)
    with bare_server(threading.Event()) as (port, paths), connect(port, GET), connect(port) as idle:
        until(lambda: paths)
        with connect(port, GET):
            assert is_closed(idle)
            until(lambda: len(paths) == 2)
            with connect(port) as refused:
                assert refused.recv(100).startswith(b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1")


def test_endless_headers_are_refused(site):
    with connect(site.http.base_url.port, b"GET / HTTP/1.1\r\nX: " + b"x" * limits.MAX_HEADER_BYTES) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 431")
