import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reference import PAGE, reference

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md"), *ROOT.glob("examples/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_commands(page, folder):
    """Run a page's `moderator` commands, and return each one's records. test_package.py covers installing."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / ".venv").symlink_to(Path(sys.executable).parent.parent)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    outputs = []
    for command in re.split(r"\n| && ", "".join(blocks(page, "sh"))):
        if "moderator " in command:
            done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{command}\n{done.stderr}"
            outputs.append([json.loads(line) for line in done.stdout.splitlines()])
    return outputs


@pytest.mark.parametrize("page", ["README.md", "README.ja.md"])
def test_the_readmes_commands_give_its_sample_output(page, tmp_path):
    examples, *_, explained = run_commands(page, tmp_path)
    assert {result["verdict"] for result in examples} == {"ok", "harmful"}
    (shown,) = map(json.loads, blocks(page, "json"))
    assert json.loads(json.dumps(explained[0]), parse_float=lambda text: round(float(text), 2)) == shown
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_tutorial_teaches_its_slang_both_ways(tmp_path):
    outputs = run_commands("docs/training.md", tmp_path)
    before, from_file, from_store = (
        records[0]["verdict"] for records in outputs if records and "verdict" in records[0]
    )
    assert before == "ok"
    assert "ok" not in (from_file, from_store)


def test_the_command_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "run: python -m tests.reference"


def test_the_readmes_list_every_page():
    for readme in "README.md", "README.ja.md":
        text = (ROOT / readme).read_text("utf-8")
        assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
