import json
import os
import pty
import re
import socket
import stat
import subprocess
import sys

import httpx
import pytest

from moderator.errors import ModeratorError
from moderator.server.app import _ROUTES
from moderator.server.keys import KeyFile
from moderator.server.settings import ServerSettings
from tests.crawler.forums import running_nginx
from tests.server.serving import KEY, RUDE, bearer, running

LABEL = {"id": 1, "text": RUDE, "label": "harmless"}
ANALYSIS = {"comment": {"text": RUDE}, "requestedAttributes": {"TOXICITY": {}}}
SUGGESTION = {"comment": {"text": RUDE}, "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}}}
REVIEW_ROUTES = [path for path in _ROUTES if path.startswith("/review/")]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "0"])
def test_an_address_beyond_loopback_needs_a_key(host):
    with pytest.raises(ModeratorError, match="needs a key"):
        ServerSettings(host).address()
    assert ServerSettings(host, key=KEY).address()
    KeyFile().add("hanako", "moderator")
    assert ServerSettings(host).address()


def test_the_key_comes_from_the_environment_or_the_config_and_is_not_shown(home, monkeypatch):
    monkeypatch.delenv("MODERATOR_KEY", raising=False)
    (home / "config.toml").write_text(f'[server]\nkey = "{KEY}"\nport = 9000')
    settings = ServerSettings.load()
    assert (settings.key, settings.port, ServerSettings.load(port=0).port) == (KEY, 9000, 0)
    assert KEY not in repr(settings)
    monkeypatch.setenv("MODERATOR_KEY", "hunter2")
    with pytest.raises(ModeratorError, match="16 or more") as refusal:
        ServerSettings.load()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("headers", [{}, bearer("any text")])
def test_until_a_key_is_set_scoring_is_open_but_the_store_is_not(site, headers):
    options = {"keyless": True, "headers": headers}
    site.post("/v1/score", {"text": RUDE}, **options)
    site.post("/v1alpha1/comments:analyze", ANALYSIS, params={"key": "any text"}, **options)
    assert site.keyless.get("/metrics", headers=headers).status_code == 200
    for queue in True, "flagged":
        refusal = site.post("/v1/score", {"id": 1, "text": RUDE, "queue": queue}, 401, **options)
        assert refusal["code"] == ("wrong_key" if headers else "no_key")
    site.post("/v1alpha1/comments:suggestscore", SUGGESTION, 400 if headers else 403, **options)
    assert len(REVIEW_ROUTES) > 5
    for path in "/v1/labels", *REVIEW_ROUTES:
        site.post(path, LABEL, 401, **options)
    for path in "/review/list%0A", "/review/list/", "/static/%2E%2E/review/list":
        assert site.keyless.post(path, json={"kind": "flagged"}).status_code in (404, 405)
    assert not site.stored()


@pytest.mark.parametrize(
    "headers",
    [{"Host": "rebound.example:8080"}, {"Host": "127.0.0.1.example"}, {"X-Forwarded-For": "192.0.2.1"}],
)
def test_open_scoring_is_for_this_machine_only(site, headers):
    site.post("/v1/score", {"text": RUDE}, 401, keyless=True, headers=headers)
    site.post("/v1/score", {"text": RUDE}, headers=headers)


@pytest.mark.parametrize("host", ["localhost:9999", "LOCALHOST", "[::1]:8080", "127.0.0.1"])
def test_loopback_names_work_on_any_port(site, host):
    site.post("/v1/score", {"text": RUDE}, keyless=True, headers={"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_pages_can_neither_score_nor_label(site, headers):
    site.post("/v1/score", {"text": RUDE}, 403, keyless=True, headers=headers)
    site.post("/v1/labels", LABEL, 403, headers=headers)
    assert "access-control-allow-origin" not in site.http.options("/v1/labels", headers=headers).headers
    assert not site.stored()


def test_the_page_can_be_linked_to_but_not_framed(locked_site):
    response = locked_site.keyless.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("headers", [{}, bearer(f"{KEY}x"), {"Authorization": KEY}])
def test_with_a_key_set_everything_but_health_and_the_empty_page_needs_it(locked_site, headers):
    for path in "/metrics", "/openapi.json", f"/metrics?key={KEY}":
        assert locked_site.keyless.get(path, headers=headers).status_code == 401
        assert locked_site.http.get(path).status_code == 200
    for path in "/v1/score", "/v1/labels", "/v1/moderations", *REVIEW_ROUTES:
        locked_site.post(path, LABEL, 401, keyless=True, headers=headers)
    assert locked_site.keyless.get("/healthz").json()["status"] == "ok"
    assert not locked_site.stored()
    assert not (locked_site.home / "first-key").exists()


def test_perspectives_key_errors_and_a_log_without_keys_or_posts(locked_site):
    def analyze(status, **options):
        return locked_site.post("/v1alpha1/comments:analyze", ANALYSIS, status, keyless=True, **options)

    assert analyze(403)["error"]["status"] == "PERMISSION_DENIED"
    assert "API key not valid" in analyze(400, params={"key": "間違い"})["error"]["message"]
    analyze(200, params={"key": KEY})
    analyze(200, headers={"X-Goog-Api-Key": KEY})
    assert locked_site.log == f"Serving on {locked_site.url}/ (it needs a key)\n"


def test_the_first_key_is_in_a_private_file_and_in_no_log(site):
    assert site.key not in site.log + (site.home / "keys.json").read_text()
    assert str(site.home / "first-key") in site.log
    assert {stat.S_IMODE((site.home / name).stat().st_mode) for name in ("first-key", "keys.json")} == {0o600}


def test_a_terminal_gets_a_link_that_signs_in(home, monkeypatch):
    monkeypatch.delenv("MODERATOR_KEY", raising=False)
    ours, theirs = pty.openpty()
    with subprocess.Popen([sys.executable, "-m", "moderator", "serve", "--port", "0"], stderr=theirs) as server:
        try:
            os.close(theirs)
            with os.fdopen(ours, closefd=False) as terminal:
                url, key = next(filter(None, (re.search(r"(http\S+)#key=(\S+)", line) for line in terminal))).groups()
            assert httpx.post(f"{url}review/waiting", json={}, headers=bearer(key), trust_env=False).is_success
        finally:
            server.terminate()
    os.close(ours)


def test_the_first_key_is_made_once_and_can_be_revoked():
    keys = KeyFile()
    keys.add("blog", "forum")
    assert keys.first_key() == keys.first_key() is not None
    keys.revoke("first")
    assert keys.first_key() is None


def test_named_keys_sign_labels_and_end_when_revoked(home, run):
    with running(home) as site:
        hanako, blog = (run("keys", "add", *more).stdout.strip() for more in (["花子"], ["blog", "--role", "forum"]))
        assert hanako not in (home / "keys.json").read_text()
        site.post("/v1/score", {"text": RUDE}, 401, keyless=True)

        for id, key in enumerate([hanako, blog, site.key]):
            site.post("/v1/labels", LABEL | {"id": id, "author": "太郎"}, headers=bearer(key))
        assert {id: post.labeller for id, post in site.stored().items()} == {"0": "花子", "1": "blog/太郎", "2": "太郎"}

        site.post("/v1/score", {"id": 3, "text": RUDE, "queue": True}, headers=bearer(blog))
        for path in REVIEW_ROUTES:
            assert site.post(path, {}, 403, headers=bearer(blog))["code"] == "forum_key"
        site.post("/review/waiting", {}, headers=bearer(hanako))

        for name, key in ("花子", hanako), ("blog", blog):
            run("keys", "revoke", name)
            site.post("/v1/score", {"text": RUDE}, 401, headers=bearer(key))
        listed = [json.loads(line) for line in run("keys", "list").stdout.splitlines()]
        assert [(key["name"], bool(key["revoked"])) for key in listed] == [
            ("first", False),
            ("花子", True),
            ("blog", True),
        ]

        (home / "keys.json").write_text("{")
        assert "keys.json" not in site.post("/v1/score", {"text": RUDE}, 503, headers=bearer(blog))["error"]
        assert "keys.json" in site.log


def test_a_forums_key_acts_for_its_own_site_alone(home, run):
    run("keys", "add", "hanako", "--site", "blog", status=2)
    blog, shop, hub = (
        {"headers": bearer(run("keys", "add", *more, "--role", "forum").stdout.strip())}
        for more in (["blog"], ["till", "--site", "shop"], ["hub", "--all-sites"])
    )
    post, comment = {"id": 1, "text": RUDE, "queue": True}, {"content": RUDE}
    with running(home) as site:
        site.post("/v1/score", post, **shop)
        for path, body in [
            ("/v1/score", post),
            ("/v1/labels", LABEL),
            ("/wordpress/check", {"comment": comment}),
            ("/wordpress/events", {"id": 1, "events": [{"id": "e", "kind": "written", "comment": comment}]}),
        ]:
            assert site.post(path, body | {"site": "shop"}, 403, **blog)["code"] == "other_site"
        site.post("/v1/labels", {"id": 1, "label": "harmless"}, 404, **blog)
        site.post("/v1alpha1/comments:suggestscore", SUGGESTION | {"communityId": "shop", "clientToken": "2"}, **blog)
        site.post("/v1/score", post | {"id": 3, "site": "blog"}, **blog)
        site.post("/v1/score", post | {"id": 4, "site": "any"}, **hub)
        assert {id: post.site for id, post in site.stored().items()} == {
            "1": "shop",
            "2": "blog",
            "3": "blog",
            "4": "any",
        }
        assert site.labels() == {"2": "harmful"}


def test_a_name_has_one_key_and_a_mistake_is_named():
    keys = KeyFile()
    keys.add("hanako", "moderator")
    for name, cause in ("hanako", "already"), ("a/b", "letters"), ("", "letters"), ("first", "not 'first'"):
        with pytest.raises(ModeratorError, match=cause):
            keys.add(name, "forum")
    with pytest.raises(ModeratorError, match="the keys are: hanako"):
        keys.revoke("hanaco")
    keys.revoke("hanako")
    assert keys.find(keys.add("hanako", "moderator").encode()).name == "hanako"


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_plain_proxy_pass_does_not_open_the_store(site, tmp_path, version):
    location = f"location / {{ proxy_pass {site.url}; proxy_http_version {version}; }}"
    with running_nginx(tmp_path, location) as nginx:
        site.post(f"{nginx.url}/review/list", {"kind": "flagged"}, 401, keyless=True)
        site.post(f"{nginx.url}/v1/labels", LABEL, 401, keyless=True)
        assert not site.stored()
        site.post(f"{nginx.url}/v1/labels", LABEL)


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in run("serve", "--port", port, status=2).stderr
