"""Japanese that some program decoded wrongly before it was saved. Scored as it stands, it would pass as harmless."""

import re
from contextlib import suppress

from moderator.files.rows import Rows

GARBLED = "its text is garbled (文字化け), having been saved in the wrong encoding; export it again"
# The first bytes of kana and kanji in UTF-8, as Latin-1 and CP932 show them.
_SIGNS = "ãäåæçèéï縺繧繝"
# Windows-1252 shows most of the bytes 0x80 to 0x9F as punctuation.
_FROM_WINDOWS = {ord(bytes([byte]).decode("cp1252", "ignore") or chr(byte)): byte for byte in range(0x80, 0xA0)}
_AS_LATIN = re.compile("[\xe3-\xe9\xef][\x80-\xbf]{2}")
_BEYOND_REPAIR = re.compile("(?:ã[\x81-\x83\ufffd?].?){2}|(?:[縺繧繝].{1,2}){2}")
_HIRAGANA = re.compile("[ぁ-ん]{2}")


def repair_mojibake(rows: Rows) -> None:
    """Restore UTF-8 that was read as Latin-1, as Meta's exports hold it. A row that has lost bytes fails."""
    everything = "".join(rows.texts)
    if not any(sign in everything for sign in _SIGNS):
        return
    for position, post in enumerate(rows.posts):
        post.text = _repaired(post.text)
        post.title, post.name = post.title and _repaired(post.title), post.name and _repaired(post.name)
        # A post with Japanese of its own is only quoting mojibake.
        if _BEYOND_REPAIR.search(post.text) and not _HIRAGANA.search(post.text):
            rows.fail(position, GARBLED)


def _repaired(text: str) -> str:
    if not _HIRAGANA.search(text) and _AS_LATIN.search(latin := text.translate(_FROM_WINDOWS)):
        with suppress(UnicodeError):
            return latin.encode("latin-1").decode()
    return text
