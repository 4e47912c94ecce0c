import csv
import json
import os
import pty
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import openpyxl
import pytest

from moderator import Moderator

EXAMPLES = Path(__file__).parents[2] / "examples"
SCORE = [sys.executable, "-m", "moderator", "score"]
ABUSE, GREETING = "黙れクズ、お前みたいなゴミは消えろ", "おはようございます"


def results(text):
    return [json.loads(line) for line in text.split("\n") if line]


def many_posts(count):
    return "".join(f'{{"id":{n},"text":"{(ABUSE, GREETING)[n % 2]} {n}"}}\n' for n in range(count)).encode()


def running_in_group(group):
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True).stdout
    return sum(pgid == str(group) and state[0] != "Z" for pgid, state in map(str.split, listing.splitlines()))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def started(*arguments, **streams):
    """The command in a process group of its own, which its workers share."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    with subprocess.Popen([*SCORE, *map(str, arguments)], bufsize=0, start_new_session=True, **streams) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def feed_until_workers_run(process):
    """Gives the number of posts written."""
    posts, written = many_posts(20_000), 0
    while running_in_group(process.pid) < 3:
        assert written < 2_000_000
        process.stdin.write(posts)
        written += 20_000
    return written


@pytest.mark.parametrize("explain", [False, True])
def test_the_command_gives_the_librarys_results(run, explain):
    posts = (EXAMPLES / "posts.txt").read_text("utf-8").splitlines()
    expected = Moderator.load().score_many(posts, explain)
    scored = results(run("score", EXAMPLES / "posts.txt", *["--explain"] * explain).stdout)
    assert scored == [{"id": line, **result} for line, result in enumerate(expected, 1)]
    assert {"ok", "harmful"} <= {result["verdict"] for result in scored}


def test_bad_rows_get_errors_and_the_rest_are_scored(run):
    texts = ["", f"\0{ABUSE}", f"\ud800{ABUSE}", "a" * 1_000_001]
    lines = [json.dumps({"id": 2**70 + n, "text": text}) for n, text in enumerate(texts)]
    done = run("score", stdin="\n".join([*lines, "{broken"]), status=1)
    empty, nul, surrogate, large, broken = results(done.stdout)
    assert (empty["id"], empty["verdict"]) == (2**70, "ok")
    assert nul["score"] == surrogate["score"] == Moderator.load().score(ABUSE)["score"]
    assert large.keys() == broken.keys() == {"id", "error"}
    assert "line 4" in large["error"] and "line 5" in broken["error"]
    assert "2 of 5 rows could not be scored" in done.stderr


def test_nothing_is_written_when_nothing_can_be_read(run, tmp_path):
    assert "no such file" in run("score", EXAMPLES, tmp_path / "missing.csv", status=2).stderr
    run("score", EXAMPLES / "posts.csv", "--text-column", "nope", "-o", tmp_path / "out.csv", status=2)
    assert not list(tmp_path.iterdir())


def test_several_files_into_one_csv(run, tmp_path):
    output = tmp_path / "out.csv"
    run("score", EXAMPLES / "posts.csv", EXAMPLES / "posts.txt", "-o", output)
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert ",".join(rows[0]) == "番号,名前,本文,id,text,verdict,score,graham,robinson,error,categories,file"
    assert (len(rows), rows[2]["本文"], rows[2]["verdict"]) == (12, ABUSE, "harmful")
    assert rows[-1]["file"].endswith("posts.txt")


def test_a_spreadsheet_is_replaced_only_by_force(run, tmp_path):
    output = tmp_path / "out.xlsx"
    output.write_text("notes")
    run("score", "-o", output, stdin=ABUSE, status=2)
    assert output.read_text() == "notes"
    run("score", "-o", output, "--force", "--explain", stdin=ABUSE)
    row = dict(zip(*openpyxl.load_workbook(output).active.values, strict=True))
    assert (row["text"], row["verdict"]) == (ABUSE, "harmful") and row["clues"]


def test_a_redirected_input_is_not_overwritten(tmp_path):
    path = tmp_path / "posts.jsonl"
    path.write_bytes(many_posts(2))
    with path.open() as file, started("-o", path, stdin=file) as process:
        assert process.wait() == 2
    assert path.read_bytes() == many_posts(2)


def test_small_input_imports_nothing_heavy(run):
    done = run("score", stdin='{"text": "あ"}', env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"rich", "cchardet", "python_calamine", "xlsxwriter", "concurrent.futures.process"}


@pytest.mark.parametrize("first", [f"{GREETING}\n", f"id,text\n1,{GREETING}\n", '{"text": "a"}\n'])
def test_a_result_does_not_wait_for_the_next_line(first):
    with started() as process:
        process.stdin.write(first.encode())
        assert select.select([process.stdout], [], [], 60)[0]
        assert json.loads(process.stdout.readline())["verdict"] == "ok"


def test_a_pause_on_a_non_blocking_pipe_is_not_the_end():
    source, sink = os.pipe()
    os.set_blocking(source, False)
    with started(stdin=source) as process, os.fdopen(sink, "wb", buffering=0) as pipe:
        for line in (1, 2):
            pipe.write(b"hello\n")
            assert json.loads(process.stdout.readline())["id"] == line
            time.sleep(0.1)
    os.close(source)


def test_workers_give_the_same_results_and_hold_none_back(tmp_path):
    output = tmp_path / "out"
    with output.open("wb") as file, started("--jobs", 2, stdout=file) as process:
        written = feed_until_workers_run(process)
        process.stdin.write(many_posts(20_000) + b'{"id": "last",')
        wait_until(lambda: output.read_bytes().count(b"\n") == written + 20_000)
        process.stdin.write(b'"text": ""}')
        process.stdin.close()
        assert process.wait() == 0
    scored = results(output.read_text())
    assert [result["id"] for result in scored[:20_000]] == list(range(20_000))
    assert scored[:20_000] == scored[-20_001:-1]


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGTERM, 143), (os.kill, signal.SIGKILL, -9)],
)
def test_stopping_leaves_no_process_and_no_half_file(tmp_path, send, number, status):
    with started("--jobs", 2, "-o", tmp_path / "out.jsonl") as process:
        feed_until_workers_run(process)
        send(process.pid, number)
        assert process.wait() == status
        wait_until(lambda: not running_in_group(process.pid))
        assert process.stderr.read() == b""
    left = [path.suffix for path in tmp_path.iterdir()]
    assert left == ([".partial"] if number == signal.SIGKILL else [])


def test_a_closed_pipe_ends_quietly(tmp_path):
    path = tmp_path / "posts.jsonl"
    path.write_bytes(many_posts(200_000))
    with started(path, "--jobs", 2) as process:
        while running_in_group(process.pid) < 3:
            for _ in range(8):
                assert process.stdout.read(65536)
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")
        assert not running_in_group(process.pid)


def test_a_terminal_shows_a_safe_table_with_the_clues_marked(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    path = tmp_path / "posts.txt"
    path.write_text(f"{ABUSE}\n[red]{GREETING}\x1b[2J\n", "utf-8")
    screen, terminal = pty.openpty()
    shown = b""
    with started(path, stdout=terminal), suppress(OSError):
        os.close(terminal)
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    text = shown.decode()
    assert "harmful" in text and "\x1b[1;4;31m" in text
    assert f"[red]{GREETING}\ufffd[2J" in text
