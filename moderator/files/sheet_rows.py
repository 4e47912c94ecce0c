"""Spreadsheets, read in a process of their own with a limit on its memory.

calamine gives every cell up to the farthest one a place, and each cell its own copy of a shared string. So a small
file can ask for gigabytes, and where they cannot be had, the library aborts its process.
"""

import gc
import os
import pickle
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

from moderator.errors import ModeratorError
from moderator.files.rows import Note, ReadOptions, Unreadable
from moderator.files.tables import TableBlock

_BASE_BYTES = 300_000_000  # room for about seven million empty cells
_BYTES_PER_FILE_BYTE = 100  # several times what a sheet of posts takes
_MAX_BYTES = 4_000_000_000


def sheet_blocks(source: str, content: bytes, options: ReadOptions) -> Iterator[TableBlock | Note]:
    limit = min(_BASE_BYTES + _BYTES_PER_FILE_BYTE * len(content), _MAX_BYTES)
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment) as reader:
        assert reader.stdin and reader.stdout
        try:
            with reader.stdin:
                pickle.dump((source, content, options, limit), reader.stdin)
            while (item := pickle.load(reader.stdout)) is not None:
                if isinstance(item, ModeratorError):
                    raise item
                yield item
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise Unreadable(
                f"it needs more than {limit // 1_000_000:,} MB of memory, the limit for a spreadsheet of its size, or "
                "is damaged; delete any cell far from the posts, or save the sheet as CSV"
            ) from None
        finally:
            reader.kill()


def _read_for_parent() -> None:
    """Writes each block or note as a pickle, and then None or an error."""
    from moderator.files.sheet_cells import read_sheet

    gc.disable()  # rows hold no cycles, and there are very many
    source, content, options, limit = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    try:
        for item in read_sheet(source, content, options):
            pickle.dump(item, sys.stdout.buffer)
        pickle.dump(None, sys.stdout.buffer)
    except ModeratorError as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    _read_for_parent()
