import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
COMMON = {"atomic", "config", "errors", "post", "resources", "workers"}
CORE = COMMON | {"text", "classifier"}
BELOW_JOBS = CORE | {"api", "training", "evaluation", "files", "store", "crawler"}
MAY_IMPORT = {
    **dict.fromkeys(COMMON, COMMON),
    "crawler": set(),
    "text": COMMON,
    "classifier": CORE,
    "api": CORE,
    "training": CORE,
    "evaluation": CORE | {"training"},
    "files": COMMON | {"crawler"},
    "store": CORE,
    "jobs": BELOW_JOBS,
    "server": BELOW_JOBS | {"jobs"},
    "cli": BELOW_JOBS | {"jobs", "server"},
    "__init__": {"api", "errors"},
    "__main__": {"cli"},
}


def part_of(module):
    package, _, rest = module.partition(".")
    return {"crawler": "crawler", "moderator": rest.partition(".")[0]}.get(package)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    wrong = []
    for path in [*ROOT.glob("moderator/**/*.py"), *ROOT.glob("crawler/**/*.py")]:
        own = part_of(".".join(path.relative_to(ROOT).with_suffix("").parts))
        wrong += [(str(path), name) for name in imports(path) if part_of(name) not in MAY_IMPORT[own] | {own, None}]
    assert wrong == []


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
