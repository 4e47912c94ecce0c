"""The time and memory of a whole command."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.data import Row

MODERATOR = [sys.executable, "-m", "moderator"]


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: Path

    def record(self) -> Row:
        return json.loads(self.output.read_bytes())


def measure(folder: Path, *arguments: object, statuses: tuple[int, ...] = (0,), stdin: Path | None = None) -> Measured:
    return run_measured([*MODERATOR, *arguments], folder, statuses, stdin)


def run_measured(
    command: list[object], folder: Path, statuses: tuple[int, ...] = (0,), stdin: Path | None = None
) -> Measured:
    """Memory is the peak of the command and its workers together; pages that they share count for each."""
    environment = os.environ | {"MODERATOR_HOME": str(folder), "MODERATOR_DB": str(folder / "store.sqlite")}
    output, peaks, ended = folder / "output", [0], threading.Event()

    def watch(process: psutil.Process) -> None:
        while not ended.wait(0.2):
            with suppress(psutil.Error):
                peaks.append(sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))

    with output.open("wb") as file, (stdin or Path(os.devnull)).open("rb") as source:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), env=environment, stdin=source, stdout=file)
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    ended.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        sys.exit(f"{command} ended with status {process.returncode}")
    return Measured(seconds, usage.ru_utime + usage.ru_stime, max(*peaks, usage.ru_maxrss * 1024) / 1e9, output)
