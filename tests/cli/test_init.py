import re
import stat

from moderator.config import Config
from moderator.forums.sites import load_sites
from moderator.moderation.settings import ModerationSettings
from moderator.server.settings import ServerSettings


def test_init_writes_a_private_file_once(run, home, monkeypatch):
    monkeypatch.setenv("MODERATOR_HOME", str(home / "new"))
    path = home / "new" / "config.toml"
    assert str(path) in run("init").stderr
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert load_sites(Config.load()) == []
    path.write_text("version = 1")
    assert "already" in run("init", status=2).stderr
    assert path.read_text() == "version = 1"


def test_every_commented_setting_is_valid(run, home):
    run("init")
    path = home / "config.toml"
    path.write_text(re.sub(r"(?m)^#(?=\S)", "", path.read_text()).replace("whsec_SECRET", "whsec_" + "A" * 44))
    config = Config.load()
    assert ModerationSettings.of(config).actions.keys() <= {site.name for site in load_sites(config)} == {"bbs", "blog"}
    assert ServerSettings.load().port == 8080
