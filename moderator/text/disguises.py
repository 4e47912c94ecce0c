"""Signs that normalised text is disguised, and a rule to undo each disguise.

Signs are found for a whole batch at once, from the kinds of each three characters in a row. They are loose and cheap;
a rule runs only on the few posts that show its sign, and then checks properly.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from enum import IntFlag, auto
from functools import cache

import numpy as np

from crawler.markup import Edit
from moderator.arrays import Ints
from moderator.text.characters import END, CharacterTable
from moderator.text.kana import (
    FOREIGN_LOOKALIKES,
    KANA_BY_VOWEL,
    KATAKANA_LIKE,
    LARGE_OF,
    LENGTH_MARKS,
    ROMAJI_VOWELS,
    both_scripts,
    romaji_edits,
)
from moderator.text.passages import Passages
from moderator.text.traced import Traced


class Sign(IntFlag):
    SPACED = auto()  # 死・ね・よ, 死wねwよ
    INTERLEAVED = auto()  # 死草ね草よ草
    DOUBLED = auto()  # 死死ねねよよ
    STRETCHED = auto()  # しねええええ
    SMALL_KANA = auto()  # ぉまぇ
    LOOKALIKE = auto()  # 力ス, ぶっ杀す
    CAT_SPEECH = auto()  # Misskey shows each な of some members as にゃ
    ROMAJI = auto()
    # These two are no signs of disguise, but tell what a post is written in.
    HIRAGANA = auto()
    KANJI_OR_KATAKANA = auto()


# A character's kind is the first of these that it matches.
_KINDS = {
    "end": chr(END),
    "foreign": f"[{''.join(FOREIGN_LOOKALIKES)}]",
    "kana-like": f"[{''.join(KATAKANA_LIKE)}]",
    "mark-long": "[ー~]",
    "mark-clipped": "[っッ]",
    "w": "w",
    "latin-vowel": f"[{ROMAJI_VOWELS}]",
    "latin": "[a-z]",
    "digit": r"\d",
    "ni": "[にニ]",
    "loan": "[フテデウシチジヴトドツクイ]",  # starts a foreign syllable such as ファ or ティ
    "small-y": "[ゃゅょャュョ]",
    "small-rare": "[ゎヮゕゖヵㇰ-ㇿ]",
    # い is left out: いい is too common to be a sign of stretching.
    **{f"vowel-{vowel}": f"[{both_scripts(kana)}]" for vowel, kana in zip("aueo", "あうえお", strict=True)},
    **{f"small-{vowel}": f"[{both_scripts(kana)}]" for vowel, kana in zip("aiueo", "ぁぃぅぇぉ", strict=True)},
    **{
        f"{script}-{vowel}": f"(?=[{letters}])[{KANA_BY_VOWEL[vowel]}]"
        for script, letters in (("hiragana", "ぁ-ゖ"), ("katakana", "ァ-ヶ"))
        for vowel in "aiueo"
    },
    "hiragana-n": "ん",
    "katakana-n": "[ンヶ]",
    "kanji": r"[^\W\0-\u2fff]",
    "gap": "(?s:.)",
    "repeat": "(?!)",  # given to a letter that is the same as the one before it
}
_KIND_OF = re.compile("|".join(f"({pattern})" for pattern in _KINDS.values())).match
_kinds = CharacterTable(lambda character: _KIND_OF(character).lastindex - 1)  # type: ignore[union-attr, operator]


def _named(names: str) -> list[int]:
    """The kinds whose names match this regular expression."""
    return [number for number, name in enumerate(_KINDS) if re.fullmatch(names, name)]


_KATAKANA = "katakana.*|loan"
_JAPANESE = f"{_KATAKANA}|hiragana.*|ni|vowel.*|small.*|kanji|kana-like"
_SEPARATOR = "gap|mark.*|w"
# Each sign, with the kinds of the character before, the character itself and the one after.
_TRIGRAMS = [
    (Sign.SPACED, f"{_SEPARATOR}|end", f"{_JAPANESE}|latin.*", f"{_SEPARATOR}|end"),
    (Sign.DOUBLED, "repeat", f"{_JAPANESE}|mark.*|latin.*", "repeat"),
    (Sign.STRETCHED, ".*", "repeat", "repeat"),
    *((Sign.STRETCHED, _JAPANESE, mark, mark) for mark in ("mark-long", "mark-clipped")),
    *((Sign.STRETCHED, f".*-{vowel}|loan|ni", f"(vowel|small)-{vowel}", "repeat") for vowel in "aiueo"),
    (Sign.STRETCHED, _JAPANESE, "w", _JAPANESE),
    *((Sign.SMALL_KANA, f"(?!.*-{vowel}$|loan|ni|repeat|mark).*", f"small-{vowel}", ".*") for vowel in "aiueo"),
    (Sign.SMALL_KANA, "(?!.*ana-i$|loan|ni).*", "small-y", ".*"),
    (Sign.SMALL_KANA, "(?!digit).*", "small-rare", ".*"),
    (Sign.LOOKALIKE, ".*", "foreign", ".*"),
    (Sign.LOOKALIKE, "(?!kanji).*", "kana-like", _KATAKANA),
    (Sign.LOOKALIKE, _KATAKANA, "kana-like", "(?!kanji).*"),
    (Sign.CAT_SPEECH, "ni", "small-y", ".*"),
    (Sign.ROMAJI, "latin-vowel", "latin|w", "latin-vowel|repeat"),
    (Sign.HIRAGANA, ".*", "hiragana.*", "hiragana.*"),
    (Sign.KANJI_OR_KATAKANA, ".*", f"{_KATAKANA}|kanji|kana-like", ".*"),
]
_SIGNS = np.zeros((len(_KINDS),) * 3, np.uint16)  # by those three kinds
for _sign, *_names in _TRIGRAMS:
    _SIGNS[np.ix_(*map(_named, _names))] |= _sign.value
_CAN_REPEAT = np.isin(np.arange(len(_KINDS)), _named(f"{_JAPANESE}|latin.*"))
_REPEAT = len(_KINDS) - 1
_SPACED_REACH = 8  # characters from one letter to the next but one, which allows separators of three


def find_signs(plain: Passages) -> Ints:
    """Shape (n_passages,): the signs that each shows, as bits."""
    kinds = np.zeros(len(plain.codes) + 2, np.uint32)  # with an END on either side
    kinds[1:-1] = _kinds(plain.codes)
    repeats = (plain.codes[1:] == plain.codes[:-1]).nonzero()[0] + 2
    kinds[repeats[_CAN_REPEAT[kinds[repeats]]]] = _REPEAT
    signs = _SIGNS.take((kinds[:-2] * len(_KINDS) + kinds[1:-1]) * len(_KINDS) + kinds[2:])
    by_passage = np.bitwise_or.reduceat(signs, plain.starts).astype(np.int64) & ~Sign.SPACED.value

    codes = plain.codes
    # Whether each letter comes again after one other.
    alternates = (codes[2:] == codes[:-2]) & (codes[1:-1] != END) & (codes[1:-1] != codes[2:]) & (codes[2:] >= ord("a"))
    if len(thrice := (alternates[2:] & alternates[:-2]).nonzero()[0]):
        by_passage[plain.ends.searchsorted(thrice[codes[thrice + 1] >= ord("ぁ")])] |= Sign.INTERLEAVED.value

    # One letter between separators is common, so it counts only with two more soon after.
    if len(lone := (signs & Sign.SPACED.value != 0).nonzero()[0]) > 2:
        owners = plain.ends.searchsorted(lone)
        is_third = (lone[2:] - lone[:-2] <= _SPACED_REACH) & (owners[2:] == owners[:-2])
        by_passage[owners[2:][is_third]] |= Sign.SPACED.value
    return by_passage


_LETTER = rf"[^\W_w{LENGTH_MARKS}]"
_SEPARATORS = re.compile(rf"[\W_w{LENGTH_MARKS}]++")
# Three lone letters or more; five where the separators could be those of a word like コーヒーメーカー.
_SPACED_RUN = re.compile(
    rf"(?<!{_LETTER}){_LETTER}(?:(?:{_SEPARATORS.pattern}{_LETTER}(?!{_LETTER})){{4,}}+"
    rf"|(?:[\W_w]++[{LENGTH_MARKS}]?[\W_w]*+{_LETTER}(?!{_LETTER})){{2,}}+)"
)


def _close_up(text: str) -> Iterator[Edit]:
    for run in _SPACED_RUN.finditer(text):
        if not any(map(str.isalpha, run[0])):  # a list of numbers
            continue
        gaps = list(_SEPARATORS.finditer(text, *run.span()))
        usual = Counter(gap[0] for gap in gaps).most_common(1)[0][0]
        for gap in gaps:  # a longer gap holds the text's own punctuation, ー or ッ
            yield *gap.span(), gap[0][1::2] if len(usual) == 1 else gap[0].replace(usual, "")


# One letter after each of three Japanese letters or more; four if it is hiragana, which grammar repeats by chance.
_INTERLEAVED = re.compile(
    rf"([ぁ-鿿])([^\W{LENGTH_MARKS}])(?!\1|\2)[ぁ-鿿]\2(?:(?!\2)\w\2(?<![ぁ-ゖ])|(?:(?!\2)\w\2){{2}})(?:(?!\2)\w\2)*+"
)


def _drop_filler_letter(text: str) -> Iterator[Edit]:
    for run in _INTERLEAVED.finditer(text):
        yield from ((filler, filler + 1, "") for filler in range(run.start() + 1, run.end(), 2))


_THREE_DOUBLED = re.compile(r"([^\W\dw])\1{1,3}+(?!\1)([^\W\dw])\2{1,3}+(?!\2)([^\W\dw])\3").search
_RUN = re.compile(r"(.)\1++")


def _undouble(text: str) -> Iterator[Edit]:
    if _THREE_DOUBLED(text):
        runs = list(_RUN.finditer(text))
        copies = Counter(len(run[0]) for run in runs).most_common(1)[0][0]
        yield from ((*run.span(), run[1] * max(len(run[0]) // copies, 1)) for run in runs)


# A kana's own vowel twice or more, doubled length marks, a lone w inside Japanese, or any letter three times.
_STRETCH = re.compile(
    rf"(?=[{both_scripts('あぁいぃうぅえぇおぉっ')}ー~w]|(.)\1)(?:"  # saves trying every alternative at every character
    + "|".join(
        f"(?<=[{KANA_BY_VOWEL[vowel]}])[{both_scripts(kana)}ー~]{{2,}}+"
        for vowel, kana in zip("aiueo", ("あぁ", "いぃ", "うぅ", "えぇ", "おぉ"), strict=True)
    )
    + r"|(?<=[ぁ-鿿])(?:[ー~]{2,}+|w(?=[ぁ-鿿]))|(?<=[っッ])[っッ]++|(?<=([^\W\dw]))\2{2,}+)"
)
_DOES_NOT = re.compile("(?:気[がもは]?|[やゃ])しね$").search  # 気がしねええ is しない drawn out, not 死ね


def _unstretch(text: str) -> Iterator[Edit]:
    for stretch in _STRETCH.finditer(text):
        if not _DOES_NOT(text, max(stretch.start() - 4, 0), stretch.start()):
            yield *stretch.span(), ""


# Small kana where ordinary spelling has none.
_ODD_SMALL = re.compile(
    "(?<![フテデウシチジヴトドツ])[ァィゥェォ]|(?<![きぎしじちぢにひびぴみりキギシジチヂニヒビピミリテデフ])[ゃゅょャュョ]"
    r"|[ぁぃぅぇぉゎヮゕゖㇰ-ㇿ]|(?<![\d一-鿿])[ヵヶ]|ヵ(?=[ァ-ー])"
)


def _enlarge(text: str) -> Iterator[Edit]:
    return ((*small.span(), LARGE_OF[small[0]]) for small in _ODD_SMALL.finditer(text))


_KANA_LIKE = f"[{''.join(KATAKANA_LIKE)}]"
# Beside katakana and not part of a word in kanji; or, for Cyrillic and Greek, not alone as in a face.
_LOOKALIKE = re.compile(
    rf"(?<![一-鿿]){_KANA_LIKE}++(?=[ァ-ー])|(?<=[ァ-ー]){_KANA_LIKE}++(?![一-鿿])"
    rf"|(?<=\w){_KINDS['foreign']}++|{_KINDS['foreign']}++(?=\w)|{_KINDS['foreign']}{{2,}}+"
)
_MEANT = str.maketrans(KATAKANA_LIKE | FOREIGN_LOOKALIKES)


def _replace_lookalikes(text: str) -> Iterator[Edit]:
    return ((*found.span(), found[0].translate(_MEANT)) for found in _LOOKALIKE.finditer(text))


def _undo_cat_speech(text: str) -> Iterator[Edit]:
    return ((*found.span(), "な" if found[0] == "にゃ" else "ナ") for found in re.finditer("にゃ|ニャ", text))


_LATIN_WORD = re.compile("[a-z]+")
# Letters that romaji has no place for, such as a consonant at the end of a word. The w of laughter is neither.
_NOT_ROMAJI = re.compile(
    rf"[lqvx]|c(?![ch])|([bdfghjkmprstz])(?![y{ROMAJI_VOWELS}]|\1|(?<=s)h|(?<=t)[cs]|(?<=m)[bp])"
).findall
_SAMPLE = 80  # characters: enough to tell English from romaji, at little cost to a long text
_LEAST_ROMAJI = 4  # letters
_MOST_NOT_ROMAJI = 0.12  # of the letters. English has about 0.3; a name or an abbreviation amid romaji adds a few


def read_romaji(text: str) -> Iterator[Edit]:
    """Only a guess, as short English can pass for romaji: "shine"."""
    start = first.start() if (first := _LATIN_WORD.search(text)) else 0
    letters = sum(map(len, _LATIN_WORD.findall(text, start, start + _SAMPLE)))
    if letters >= _LEAST_ROMAJI and len(_NOT_ROMAJI(text, start, start + _SAMPLE)) <= _MOST_NOT_ROMAJI * letters:
        yield from romaji_edits(text)


# In the order in which they are applied.
_RULES: dict[int, Callable[[str], Iterator[Edit]]] = {
    Sign.SPACED.value: _close_up,
    Sign.DOUBLED.value: _undouble,
    Sign.INTERLEAVED.value: _drop_filler_letter,
    Sign.STRETCHED.value: _unstretch,
    Sign.LOOKALIKE.value: _replace_lookalikes,
    Sign.CAT_SPEECH.value: _undo_cat_speech,
    Sign.SMALL_KANA.value: _enlarge,
}
_GUESSES = (Sign.STRETCHED | Sign.INTERLEAVED).value  # ordinary posts have these too, and can lose their meaning
DISGUISES = sum(_RULES) | Sign.ROMAJI.value


@cache
def _rules_for(signs: int) -> list[tuple[int, Callable[[str], Iterator[Edit]]]]:
    return [(sign, rule) for sign, rule in _RULES.items() if signs & sign]


def undisguised(plain: Traced, signs: int) -> tuple[Traced, bool]:
    """The text with these disguises undone, and whether that took a guess."""
    is_guess = False
    for sign, rule in _rules_for(signs):
        if (undone := plain.edited(rule(plain.text))) is not plain:
            plain, is_guess = undone, is_guess or bool(sign & _GUESSES)
    return plain, is_guess
