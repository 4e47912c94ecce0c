import shutil
import subprocess
import sys
from pathlib import Path

from tests.crawler.forums import running_nginx
from tests.server.serving import KIND, RUDE

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_systemd_accepts_the_units_and_their_commands_exist(tmp_path, run):
    assert shutil.which("systemd-analyze"), "systemd is not installed"
    for unit in DEPLOY.glob("moderator*"):
        text = unit.read_text().replace("/opt/moderator/bin", str(Path(sys.executable).parent))
        (tmp_path / unit.name).write_text(text)
        for line in text.splitlines():
            if line.startswith("ExecStart="):
                run(*line.split()[1:], "--help")
    units = sorted(tmp_path.iterdir())
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    # A misspelt setting is only a warning, with status 0.
    assert (len(units), done.returncode) == (3, 0) and "moderator" not in done.stderr, done.stderr


def test_the_nginx_block_serves_everything_but_only_with_a_key(site, tmp_path):
    block = (DEPLOY / "nginx.conf").read_text().replace("http://127.0.0.1:8080", site.url)
    with running_nginx(tmp_path, block) as nginx:
        base = f"{nginx.url}/moderator"
        assert "static/" in site.keyless.get(f"{base}/").text
        site.post(f"{base}/v1/score", {"text": RUDE}, 401, keyless=True)
        assert site.post(f"{base}/v1/score", {"text": RUDE})["verdict"] == "harmful"
        site.post(f"{base}/v1/score", {"posts": [{"text": KIND, "padding": "x" * 9_900_000}]})
        site.post(f"{base}/review/waiting", {}, headers={"Origin": nginx.url})
        assert site.keyless.get(f"{base}/$discovery/rest", params={"key": site.key}).json()["rootUrl"] == f"{base}/"
    assert site.key not in "".join(log.read_text() for log in tmp_path.glob("*.log"))
