"""Telling whether posts are near-copies of each other, even with random characters added.

A post is reduced to a sketch: one byte for each letter of the writer's own words. Many letters share each byte.
Sketches are compared by their longest common subsequence, which added characters leave whole.
"""

import re
import unicodedata
from collections.abc import Sequence

from rapidfuzz import process
from rapidfuzz.distance import Indel
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from moderator.text.links import LINK_PATTERNS, without_links
from moderator.text.markup import rendered, split_quotes, with_markup
from moderator.text.traced import Traced

_READ_CHARACTERS = 2000  # of each post, which bounds the work
_SKETCH_LETTERS = 200  # enough to tell copies
# Twice the letters in common, over the letters in both. Copies pass with 0.8 random letters added for each real one.
_LEAST_SIMILARITY = 0.55
_LEAST_SHARE_OF_CORE = 0.8  # so a copy may lose or change one letter in five. A guess
# Many people type the same few words by chance. What copies share must have this many different letters, with kanji
# and katakana counting double. Three forum posts in four have so many.
_LEAST_WEIGHT = 14
_LIGHT_BYTES = 112  # the bytes below this stand for hiragana and Latin letters

# What many people say at once on an ordinary day, or at New Year.
_SET_PHRASES = re.compile(
    "[あ明]けまして|あけおめ|ことよろ|おめでと[うー]?|メリークリスマス|ハッピー(?:バースデー|ニューイヤー)|お?誕生日|新年"
    "|(?:今年|ことし|本年|来年|今日|本日|これから|今後と?)も|(?:昨年|旧年)中?は|[良よ]いお年を(?:お迎え)?|お世話にな[りっ]て?"
    "|どうぞ|(?:よろ|宜)しく|お(?:願|ねが)い|申し上げ|(?:ありがと|有り?難)う?|(?:ござ|御座)い|(?:いた|致)し|こちらこそ"
    "|お(?:疲|つか)れ(?:様|さま)?|おはよう?|こんにち[はわ]|こんばん[はわ]|おやすみ(?:なさい)?|(?:はじ|初)めまして|失礼"
    "|[ご御]冥福を?|お祈り|お悔やみ|お大事に|スレ立て|し?ま(?:す|した|しょう)|で(?:す|した)|(?:くだ|下)さい"
    "|thanks?(?:you)?(?:so|very)?(?:much)?(?:for)?|happy(?:newyear|birthday)|merrychristmas|congratulations"
)
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_LATIN = re.compile("[a-z]+")
_RUN = re.compile(r"(.)\1+")
_LINK = re.compile(LINK_PATTERNS["link"], re.ASCII | re.IGNORECASE)


class _Bytes(dict[int, int]):
    """Each letter's byte, for `str.translate`."""

    def __missing__(self, code: int) -> int:
        is_light = code < 0x80 or ord("ぁ") <= code <= ord("ゖ")
        scattered = xxh3_64_intdigest(code.to_bytes(3))
        self[code] = code % _LIGHT_BYTES if is_light else _LIGHT_BYTES + scattered % (256 - _LIGHT_BYTES)
        return self[code]


_BYTES = _Bytes()
_LIGHT = bytes(range(_LIGHT_BYTES))


def is_distinctive(sketch: bytes) -> bool:
    """Whether it says too much for many people to have written it by chance."""
    different = set(sketch)
    return len(different) + len(different.difference(_LIGHT)) >= _LEAST_WEIGHT


def sketches(texts: Sequence[str]) -> list[bytes]:
    texts = [text[:_READ_CHARACTERS] for text in texts]
    marked = set(with_markup(texts))
    return [_marked_sketch(text) if position in marked else _sketch(text) for position, text in enumerate(texts)]


def _marked_sketch(text: str) -> bytes:
    """Replies that quote one post are not copies of it. A link with few words beside it stands for itself."""
    shown = rendered(Traced(text))
    parts = split_quotes(shown)
    own = parts[0].text if parts and parts[0].text.strip() else shown.text
    sketch = _sketch(without_links(own))
    if not is_distinctive(sketch) and _LINK.search(own):
        return xxh3_128_digest(" ".join(_LINK.findall(text)).encode(errors="replace"))
    return sketch


def _sketch(text: str) -> bytes:
    letters = _SET_PHRASES.sub("", _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).lower()))
    # Random Latin letters are the commonest padding, so they count only where there is little else.
    sketch = _encoded(without_latin := _LATIN.sub("", letters))
    return sketch if without_latin == letters or is_distinctive(sketch) else _encoded(letters)


def _encoded(letters: str) -> bytes:
    return _RUN.sub(r"\1", letters)[:_SKETCH_LETTERS].translate(_BYTES).encode("latin-1")


def similar(sketch: bytes, others: Sequence[bytes]) -> list[int]:
    """The positions of the others that are like it, the likest first."""
    found = process.extract(
        sketch, others, scorer=Indel.normalized_similarity, score_cutoff=_LEAST_SIMILARITY, limit=None
    )
    return [position for _, _, position in found]


def common_core(one: bytes, other: bytes) -> bytes:
    """What two copies share, without the random letters of either."""
    return b"".join(one[block.a : block.a + block.size] for block in Indel.editops(one, other).as_matching_blocks())


def is_copy(sketch: bytes, core: bytes) -> bool:
    shared = Indel.similarity(sketch, core) / 2
    return shared >= _LEAST_SHARE_OF_CORE * len(core) and 2 * shared >= _LEAST_SIMILARITY * (len(sketch) + len(core))
