import subprocess
import sys

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

pytest_plugins = ["tests.databases"]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test has its own MODERATOR_HOME, so that none sees the developer's store or settings."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MODERATOR_HOME", str(folder))
    monkeypatch.delenv("MODERATOR_DB", raising=False)
    return folder


@pytest.fixture
def run():
    """Run the command in a process of its own, and check its exit status unless `status` is None."""

    def run_command(*arguments, stdin="", status=0, **options):
        command = [sys.executable, "-m", "moderator", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), done.stderr
        return done

    return run_command
