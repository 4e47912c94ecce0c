"""Runs a few tests against the lowest version of each dependency that pyproject.toml allows.

python -m tests.lowest

Those versions go into a temporary folder, ahead of the environment's own.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
TOO_SLOW_TO_BUILD = "libsvm-official", "unidic-lite"
TESTS = ["tests/test_main_paths.py", "tests/moderation/test_editing_stop_words.py"]


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["server"]
    return [line for line in required if not line.startswith(TOO_SLOW_TO_BUILD)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        install = ["uv", "pip", "install", "--quiet", "--resolution", "lowest-direct", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, *requirements()], check=True)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([folder, str(ROOT)])}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # newer versions have plugins that the lowest lack
        sys.exit(subprocess.run([sys.executable, "-m", "pytest", "-q", *TESTS], cwd=ROOT, env=environment).returncode)
