import socket

import httpx
import pytest

from moderator.errors import ModeratorError
from moderator.server.settings import ServerSettings
from tests.crawler.forums import running_nginx
from tests.server.serving import KEY, RUDE

LABEL = {"id": 1, "text": RUDE, "label": "harmless"}
BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "0"])
def test_an_address_beyond_loopback_needs_a_key(host):
    with pytest.raises(ModeratorError, match="needs a key"):
        ServerSettings(host).address()
    assert ServerSettings(host, key=KEY).address()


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


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8080"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": "https://other.example", "X-Requested-With": "moderator"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_pages_can_neither_read_nor_label(site, headers):
    site.post("/v1/labels", LABEL, 403, headers=headers)
    site.post("/review/list", {"kind": "labelled"}, 403, headers=headers)
    assert "access-control-allow-origin" not in site.http.options("/v1/labels", headers=headers).headers
    assert not site.stored()


@pytest.mark.parametrize("host", ["localhost:9999", "LOCALHOST", "[::1]:8080", "127.0.0.1"])
def test_loopback_names_work_on_any_port(site, host):
    site.post("/v1/labels", LABEL, headers={"Host": host, "Origin": f"http://{host}"})


def test_the_page_can_be_linked_to_but_not_framed(site):
    response = site.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("headers", [{}, {"Authorization": f"Bearer {KEY}x"}, {"Authorization": KEY}])
def test_with_a_key_everything_but_health_needs_it(locked_site, headers):
    for path in "/", "/metrics", "/openapi.json", f"/metrics?key={KEY}":
        assert locked_site.http.get(path, headers=headers).status_code == 401
        assert locked_site.http.get(path, headers=BEARER).status_code == 200
    for route in "next", "list", "waiting", "label", "undo", "try", "models":
        locked_site.post(f"/review/{route}", {}, 401, headers=headers)
    locked_site.post("/v1/score", {"text": RUDE}, 401, headers=headers)
    locked_site.post("/v1/labels", LABEL, 401, headers=headers)
    assert locked_site.http.get("/healthz").json()["status"] == "ok"
    assert not locked_site.stored()


def test_perspectives_key_errors_and_a_log_without_keys_or_posts(locked_site):
    path, body = "/v1alpha1/comments:analyze", {"comment": {"text": RUDE}, "requestedAttributes": {"TOXICITY": {}}}
    assert locked_site.post(path, body, 403)["error"]["status"] == "PERMISSION_DENIED"
    assert "API key not valid" in locked_site.post(path, body, 400, params={"key": "間違い"})["error"]["message"]
    locked_site.post(path, body, params={"key": KEY})
    locked_site.post(path, body, headers={"X-Goog-Api-Key": KEY})
    locked_site.post(path, {"comment": RUDE}, 400, params={"key": KEY})
    assert locked_site.log == f"Serving on {locked_site.url}/ (it needs the key)\n"


def test_behind_nginx_a_key_is_needed_and_discovery_names_the_proxy(site, locked_site, tmp_path):
    locations = f"""
        location /open/ {{ proxy_pass {site.url}/; proxy_http_version 1.0; }}
        location /mod/ {{
            proxy_pass {locked_site.url}/; proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Prefix /mod;
        }}"""
    with running_nginx(tmp_path, locations) as nginx, httpx.Client(base_url=nginx.url, trust_env=False) as client:
        assert "needs a key" in client.post("/open/review/list", json={"kind": "flagged"}).json()["error"]
        assert client.get("/mod/$discovery/rest", params={"key": KEY}).json()["rootUrl"] == f"{nginx.url}/mod/"


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in run("serve", "--port", port, status=2).stderr
