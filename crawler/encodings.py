"""The Japanese encodings as boards write them, with Windows' extra characters."""

import codecs
from collections.abc import Callable


def decode_cp932(data: bytes) -> str:
    return data.decode("cp932", "replace")


def decode_euc_jp(data: bytes) -> str:
    return data.decode("euc_jp", "crawler.windows_extras")


def decode_lines(data: bytes, usual: Callable[[bytes], str]) -> str:
    """Each line as UTF-8 if it is that, or else in the board's `usual` encoding, which would accept nearly anything."""
    lines = []
    for line in data.removeprefix(codecs.BOM_UTF8).split(b"\n"):
        text = line.decode("utf-8", "replace")
        # Boards cut long fields in mid-character, so a stray byte among many good ones is still UTF-8.
        lines.append(text if 8 * text.count("\ufffd") <= len(line) - len(text) else usual(line))
    return "\n".join(lines)


def _windows_extra(error: UnicodeError) -> tuple[str, int]:
    """Read a pair that EUC-JP lacks, such as ①, from the same row and cell of CP932."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    if len(pair) < 2 or not all(0xA1 <= byte <= 0xFE for byte in pair):
        return "\ufffd", error.start + 1
    row, cell = pair[0] - 0xA0, pair[1] - 0xA0
    lead = (row + 1) // 2 + (0x80 if row <= 62 else 0xC0)
    trail = cell + (0x9E if row % 2 == 0 else 0x3F if cell <= 63 else 0x40)
    return decode_cp932(bytes([lead, trail]))[0], error.start + 2


codecs.register_error("crawler.windows_extras", _windows_extra)
