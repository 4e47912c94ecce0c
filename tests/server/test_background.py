import socket

from moderator.atomic import replacing
from moderator.post import Post
from moderator.server.background import _StoredPostScorer
from moderator.store import Store
from tests.moderation.forum import SECRET, listening
from tests.server.serving import KIND, RUDE, running, until

THREAT = {"id": 2, "text": "モゲラ", "link": "https://bbs.example/2", "site": "bbs", "queue": "flagged"}
URGENT_WORD = 'stop_words.add = [{ term = "モゲラ", category = "violence" }]'


def test_a_stalled_forum_holds_up_neither_an_alert_nor_the_stop(home):
    with socket.create_server(("127.0.0.1", 0)) as stalled, listening() as chat:
        port = stalled.getsockname()[1]
        (home / "config.toml").write_text(f"""
            {URGENT_WORD}
            actions.bbs = {{ enabled = true, webhook = "http://127.0.0.1:{port}/", secret = "{SECRET}" }}
            alerts.urls = ["json://{chat.address}/"]""")
        stalled.settimeout(60)
        with running(home) as site:
            site.post("/v1/score", {"id": 1, "text": RUDE, "site": "bbs", "queue": "flagged"})
            with stalled.accept()[0]:
                site.post("/v1/score", THREAT)
                until(lambda: any(THREAT["link"] in alert["message"] for alert, _, _ in chat.got))
                site.process.terminate()
                site.process.wait(60)
        with site.store() as store:  # the attempt had not yet timed out
            assert store.actions.next_pending("bbs").attempts == 0


def test_a_typo_in_the_alerts_is_reported_once_and_the_earlier_ones_go_on(home):
    with listening() as chat:
        (home / "config.toml").write_text(f'{URGENT_WORD}\nalerts.urls = ["json://{chat.address}/"]')
        with running(home) as site:
            with replacing(home / "config.toml") as file:
                file.write(f"{URGENT_WORD}\nalerts.ulrs = []".encode())
            until(lambda: "ulrs" in site.log)
            site.post("/v1/score", THREAT)
            until(lambda: chat.got)
            assert "moderator_reload_failing 1.0" in site.http.get("/metrics").text
            assert site.log.count("ulrs") == 1


def test_an_edit_that_a_crawl_found_is_scored_in_the_next_run():
    scorer = _StoredPostScorer(None)
    with Store.open() as store:
        for text, verdict in (KIND, "ok"), (RUDE, "harmful"):
            if store.posts.save("bbs", {"1": Post(text)}).edited:
                store.positions.note_crawled_edit()
            scorer.score_due()
            assert store.posts.find("1").verdict == verdict
