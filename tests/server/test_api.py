import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from moderator import Moderator
from moderator.atomic import replacing
from moderator.post import Post
from moderator.server.wire import decode
from tests.server.serving import KIND, RUDE, running, until


def test_a_result_is_the_one_that_the_command_gives(site, run):
    post = {"id": "7", "text": f"😀{RUDE}"}
    expected = json.loads(run("score", "--explain", stdin=json.dumps(post)).stdout)
    assert site.post("/v1/score", post | {"explain": True}) == expected
    assert expected["verdict"] == "harmful"
    assert not site.stored()


def test_a_batch_keeps_its_order_and_ids_across_pieces(site):
    texts = [f"{RUDE if n % 7 == 0 else KIND}{n}" for n in range(6000)]
    results = site.post("/v1/score", {"posts": [{"id": n, "text": text} for n, text in enumerate(texts)]})["results"]
    assert results == [{"id": n, **result} for n, result in enumerate(Moderator.load().score_many(texts))]
    assert site.post("/v1/score", {"posts": []}) == {"results": []}


def test_requests_that_are_scored_together_get_their_own_results(site):
    asked = [{"text": f"{(RUDE, KIND)[n % 2] * (1, 2, 60, 900)[n % 4]}{n}", "explain": n % 3 == 0} for n in range(120)]
    with ThreadPoolExecutor(24) as pool:
        results = list(pool.map(lambda body: site.post("/v1/score", body), asked))
    moderator = Moderator.load()
    assert results == [{"id": None, **moderator.score(**body)} for body in asked]


def test_a_post_that_is_too_long_gets_no_verdict(site):
    long = "あ" * 340_000
    assert "1,000,000" in site.post("/v1/score", {"text": long}, 413)["error"]
    first, second = site.post("/v1/score", {"posts": [{"id": 1, "text": long}, {"id": 2, "text": KIND}]})["results"]
    assert first.keys() == {"id", "error"}
    assert second["verdict"] == "ok"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b'{"text": "a"', "not valid JSON"),
        (b"text=hello", "not valid JSON"),
        (b"[]", "Expected `object`"),
        (b"{}", "`text`"),
        (b'{"text": null}', "`text`"),
        (b'{"text": 5}', "$.text"),
        (b'{"text": "a", "posts": []}', "either"),
        (b'{"text": "a", "qeue": true}', "qeue"),
        (b'{"text": "a", "queue": true}', "`id`"),
        (b'{"text": "a", "policy": "adlut"}', "the policies are default"),
        (b'{"posts": [], "policy": ""}', "the policies are default"),
        (b'{"text": "a", "time": 1743465600000}', "$.time"),
        (b'{"text": "a", "time": "2025-04-01T09:00:00"}', "timezone"),
        (b'{"text": "a", "id": 1, "queue": true, "site": ""}', "site"),
        (b'{"posts": [{"text": "a"}, {"id": 2}]}', "$.posts[1]"),
        ('{"text": "死ね"}'.encode("cp932"), "UTF-8"),
        pytest.param(b'{"posts": [{"x": ' + b"[" * 100_000, "nested", id="deep"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(site, body, cause):
    response = site.http.post("/v1/score", content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_a_byte_order_mark_or_half_an_emoji_does_not_stop_scoring(site):
    body = b"\xef\xbb\xbf" + json.dumps({"text": RUDE + "\ud83d"}).encode()
    assert site.http.post("/v1/score", content=body).json()["verdict"] == "harmful"


@given(st.text(st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d", "8", "😀", '"'])))
def test_only_lone_surrogates_are_replaced(text):
    assert decode(json.dumps(text).encode(), str) == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


_NAMES = """text id posts labels label site queue author link title name board time policy categories input type
comment requestedAttributes attributeScores TOXICITY"""
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("harmful")
_OBJECTS = st.recursive(
    _LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(_NAMES.split()), inner)
)


@settings(suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(_NAMES.split()), _OBJECTS, max_size=3))
def test_no_body_gets_a_500(shared_site, body):
    for path in (
        "/v1/score",
        "/v1/labels",
        "/moderations",
        "/v1alpha1/comments:analyze",
        "/v1alpha1/comments:suggestscore",
    ):
        assert shared_site.http.post(path, content=json.dumps(body)).status_code < 500


def test_oversized_requests_get_413(site):
    assert "10,000 posts" in site.post("/v1/score", {"posts": [{"text": ""}] * 10_001}, 413)["error"]
    assert site.http.post("/v1/score", content=(b" " * 1_000_000 for _ in range(11))).status_code == 413
    with socket.create_connection(("127.0.0.1", site.http.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10000001\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")  # before any of the body is sent


def test_a_queued_post_comes_up_for_review_whatever_its_verdict(site):
    body = {"id": 5, "text": KIND, "link": "https://forum.example/5", "site": "blog", "queue": True}
    assert site.post("/v1/score", body)["queued"] is True
    with site.store() as store:
        [post] = store.queue.next(1)
        assert (post.site, post.id, post.link, post.verdict, post.label) == ("blog", "5", body["link"], "ok", None)
        store.posts.forget([(post.site, post.id)])
    assert site.post("/v1/score", body)["queued"] is False
    site.post("/v1/labels", {"id": 5, "site": "blog", "text": KIND, "label": "harmless"}, 410)
    assert not site.stored()


def test_a_whole_post_and_its_real_verdict_reach_the_store(site):
    fields = {"title": "雑談", "name": "名無し", "author": 42, "board": 7, "time": "2025-04-01T09:00:00+09:00"}
    post = Post(RUDE, "雑談", "名無し", "42", "7", 1743465600)
    expected = Moderator.load().score(post, all_categories=True)
    assert site.post("/v1/score", {"text": RUDE, "all_categories": True} | fields) == {"id": None, **expected}
    site.post("/v1/score", {"posts": [{"id": 1, "text": RUDE} | fields], "queue": True})
    stored = site.stored()["1"]
    assert (stored.post, stored.verdict, stored.score) == (post, expected["verdict"], pytest.approx(expected["score"]))
    site.post("/v1/labels", {"id": 1, "text": RUDE, "label": "harmful"})  # fields that are left out are not erased
    site.post("/v1/labels", fields | {"id": 2, "text": RUDE, "label": "harmful", "post_author": 42, "author": "night"})
    assert [(one.post, one.labeller) for one in site.stored().values()] == [(post, "api"), (post, "night")]


def test_of_ordinary_traffic_the_flagged_posts_are_kept_across_pieces(site):
    posts = [{"id": n, "text": (RUDE if n % 500 == 0 else KIND) * 5} for n in range(2000)]
    results = site.post("/v1/score", {"posts": posts, "queue": "flagged"})["results"]
    stored = site.stored()
    assert {str(result["id"]) for result in results if result["queued"]} == stored.keys()
    assert {id for id, post in stored.items() if post.verdict != "ok"} == {"0", "500", "1000", "1500"}
    assert len(stored) < 60  # and the random sample


POLICIES = """
stop_words.add = [{ term = "モゲラ", category = "spam" }]
policies.market.spam = "allow"
policy_rules = [{ site = "shop", board = "sale*", policy = "market" }]
"""


def test_a_policy_is_named_or_chosen_by_site_and_board_and_outlasts_a_typo(home):
    def verdict(**fields):
        return site.post("/v1/score", {"text": "モゲラ"} | fields)["verdict"]

    (home / "config.toml").write_text(POLICIES)
    with running(home) as site:
        assert verdict() == verdict(board="sale1") == verdict(site="shop", board="sale1", policy="default") == "review"
        assert verdict(policy="market") == verdict(site="shop", board="sale1") == "ok"
        refusal = site.post("/v1/labels", {"id": 1, "text": KIND, "label": "harmless", "policy": "markt"}, 400)
        assert (refusal["code"], "default, market" in refusal["error"]) == ("unknown_policy", True)

        verdict(id=1, queue=True)
        with replacing(home / "config.toml") as file:
            file.write(b"[stop_words")
        assert verdict(id=2, queue=True, policy="market") == "ok"
        site.post("/v1/labels", {"id": 1, "label": "harmless", "policy": "market"})
        site.post("/v1/labels", {"id": 2, "label": "harmless"})
        site.post("/v1/labels", {"id": 3, "text": KIND, "label": "harmless"})
        with site.store() as store:
            history = store.labels.history(post.number for post in site.stored().values())
        assert ["spam" in entry.allowed for [entry] in history.values()] == [True, True, False]


def test_a_label_names_categories(site):
    label = {"id": 1, "text": RUDE, "label": "harmful"}
    refusal = site.post("/v1/labels", {"labels": [label | {"categories": ["spma"]}]}, 400)
    assert (refusal["code"], "defamation, spam" in refusal["error"]) == ("unknown_category", True)
    site.post("/v1/labels", label | {"label": "harmless", "categories": ["spam"]}, 400)
    site.post("/v1/labels", {"labels": [label], "categories": ["spam"]}, 400)
    assert not site.stored()
    site.post("/v1/labels", label | {"categories": ["harassment", "violence"]})
    assert site.stored()["1"].label_categories == ("violence", "harassment")


def test_labels_are_given_changed_and_taken_away(site):
    assert site.post("/v1/labels", {"id": "a", "text": RUDE, "label": "harmful", "author": "night"}) == {"labelled": 1}
    assert (site.stored()["a"].labeller, site.stored()["a"].source) == ("night", "moderator")
    site.post("/v1/labels", {"labels": [{"id": "a", "label": "unsure"}, {"id": 2, "text": KIND, "label": "harmless"}]})
    assert site.labels() == {"a": "unsure", "2": "harmless"}
    site.post("/v1/labels", {"id": "a", "label": "none"})
    assert site.labels() == {"2": "harmless"}


def test_a_batch_of_labels_is_all_or_nothing(site):
    labels = [{"id": "new", "text": KIND, "label": "harmless"}, {"id": "absent", "label": "harmful"}]
    assert "absent" in site.post("/v1/labels", {"labels": labels}, 404)["error"]
    assert not site.stored()
    for name in "one", "two":
        site.post("/v1/labels", {"id": 1, "site": name, "text": KIND, "label": "harmless"})
    assert "`site`" in site.post("/v1/labels", {"id": 1, "label": "harmful"}, 409)["error"]


def test_labels_given_at_once_all_reach_mariadb_and_outlast_a_lost_connection(home, mariadb, mariadb_server):
    def give(n):
        site.post("/v1/labels", {"id": n % 20, "text": KIND, "label": "harmless", "author": f"m{n // 20}"})

    with running(home, db=mariadb) as site:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(give, range(40)))
        with site.store() as store:
            history = store.labels.history(post.number for post in site.stored().values())
        assert [sorted(entry.labeller for entry in entries) for entries in history.values()] == [["m0", "m1"]] * 20
        mariadb_server.drop_connections(mariadb)
        until(lambda: site.http.post("/v1/labels", json={"id": 0, "label": "unsure"}).status_code == 200)
        assert site.labels()["0"] == "unsure"
        assert len(site.post("/review/list", {"kind": "labelled"})["posts"]) == 20


def test_metrics_count_requests_and_verdicts(site):
    def samples():
        families = text_string_to_metric_families(site.http.get("/metrics").text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    before = samples()
    site.post("/v1/score", {"posts": [{"text": RUDE}, {"text": RUDE}, {"text": KIND}]})
    assert site.http.get("/some-private-word").status_code == 404
    after = samples()
    gains = {name: value - before.get(name, 0) for name, value in after.items()}
    assert gains["moderator_posts_scored_total", "harmful"] == 2
    assert gains["moderator_requests_total", "/v1/score", "200"] == 1
    assert gains["moderator_requests_total", "other", "404"] == 1
    assert after["moderator_model_info", site.http.get("/healthz").json()["model"]] == 1


def test_the_openapi_document_describes_the_api(site):
    document = site.http.get("/openapi.json").json()
    assert document["paths"].keys() == {"/v1/score", "/v1/labels", "/healthz", "/metrics"}
    schemas, score = document["components"]["schemas"], document["paths"]["/v1/score"]["post"]
    assert score["requestBody"]["content"]["application/json"]["schema"] == {
        "$ref": "#/components/schemas/ScoreRequest"
    }
    assert site.post("/v1/score", {"text": RUDE, "explain": True}).keys() <= schemas["PostResult"]["properties"].keys()
    assert site.http.get("/docs").status_code == 404
