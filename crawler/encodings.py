"""From bytes to Japanese text, for boards and for users' files alike."""

import codecs

# The name of an error handler: bytes that do not decode become INVALID, which no valid text holds.
MARK_INVALID = "crawler.mark_invalid"
INVALID = "\udcff"
# Python's codec for each name of a Japanese encoding. What people call Shift_JIS is Windows's extension of it.
JAPANESE_CODECS = {
    **dict.fromkeys(("shift_jis", "shift-jis", "sjis", "x-sjis", "windows-31j", "cp932"), "cp932"),
    "euc-jp": "euc_jp",
    "iso-2022-jp": "iso2022_jp_ext",
}


def detect_encoding(data: bytes, usual: str = "utf_8") -> str:
    """The codec for `data`: UTF-8 or a Japanese one, and `usual` where the bytes are too few or too damaged to tell."""
    if not data.isascii() and data.decode(errors="replace").encode() == data:
        return "utf_8"  # valid UTF-8 needs no guess, and the detector can miss a short run of it
    import cchardet

    name = (cchardet.detect(data)["encoding"] or "").lower()
    return "utf_8" if name.startswith("utf-8") else JAPANESE_CODECS.get(name, usual)


def decode(data: bytes, codec: str) -> str:
    return data.decode(codec, MARK_INVALID).replace(INVALID, "\ufffd")


def decode_lines(data: bytes, usual: str) -> str:
    """Each line by its own encoding, so that it gives the same text whichever lines are fetched with it."""
    lines = data.removeprefix(codecs.BOM_UTF8).split(b"\n")
    return "\n".join(decode(line, detect_encoding(line, usual)) for line in lines)


def _mark_invalid(error: UnicodeError) -> tuple[str, int]:
    """Windows adds characters to EUC-JP, such as ① and 髙: those are read from the same row and cell of CP932."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    if error.encoding != "euc_jp":
        return INVALID, error.end
    if len(pair) < 2 or not all(0xA1 <= byte <= 0xFE for byte in pair):
        return INVALID, error.start + 1
    row, cell = pair[0] - 0xA0, pair[1] - 0xA0
    lead = (row + 1) // 2 + (0x80 if row <= 62 else 0xC0)
    trail = cell + (0x9E if row % 2 == 0 else 0x3F if cell <= 63 else 0x40)
    return bytes([lead, trail]).decode("cp932", MARK_INVALID)[0], error.start + 2


codecs.register_error(MARK_INVALID, _mark_invalid)
