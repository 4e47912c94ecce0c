import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_works_outside_the_checkout(run, tmp_path):
    def python(*arguments, **options):
        return subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True, text=True, **options
        ).stdout

    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)  # by way of the source archive
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl"))
    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = python("-c", "from moderator.resources import SQL, MODELS; print(SQL.parent, MODELS.parent)", **installed)
    assert where.split() == [str(site / "moderator")] * 2

    labelled = ROOT / "examples" / "labelled.csv"
    assert json.loads(run("score", stdin="死ね\n", **installed).stdout)["verdict"] == "harmful"
    assert json.loads(run("train", labelled, "-o", "model", **installed).stdout)["harmful"] == 15
    assert json.loads(run("import", labelled, **installed).stdout)["added"] == 80

    sources = {path.relative_to(ROOT) for path in (ROOT / "moderator").rglob("*.*") if path.suffix != ".pyc"}
    assert [path for path in sources if not (site / path).exists()] == []
