import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [(["--help"], {"numpy", "rich", "MeCab"}), (["score"], {"scipy", "libsvm", "rich", "mysql", "httpx", "sqlite3"})],
)
def test_a_command_loads_only_what_it_needs(arguments, unneeded):
    command = [sys.executable, "-X", "importtime", "-m", "moderator", *arguments]
    log = subprocess.run(command, input="お茶\n", capture_output=True, encoding="utf-8", check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in loaded
    assert loaded & unneeded == set()
