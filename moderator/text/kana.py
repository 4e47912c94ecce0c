"""Facts about kana, the characters that pass for them, and romaji. All are for normalised text."""

import re
from collections.abc import Iterator

from crawler.markup import Edit

TO_HIRAGANA = {code + 0x60: code for code in range(ord("ぁ"), ord("ゖ") + 1)}


def both_scripts(hiragana: str) -> str:
    return hiragana + "".join(chr(ord(kana) + 0x60) for kana in hiragana)


KANA_BY_VOWEL = {
    "a": both_scripts("あぁかがさざただなはばぱまやゃらわゎ"),
    "i": both_scripts("いぃきぎしじちぢにひびぴみり"),
    "u": both_scripts("うぅくぐすずつづぬふぶぷむゆゅるゔ"),
    "e": both_scripts("えぇけげせぜてでねへべぺめれ"),
    "o": both_scripts("おぉこごそぞとどのほぼぽもよょろを"),
}
SMALL_VOWELS = "ぁぃぅぇぉァィゥェォ"
LARGE_OF = dict(
    zip(
        f"{SMALL_VOWELS}ゃゅょャュョゎヮゕゖヵヶㇰㇱㇲㇳㇴㇵㇶㇷㇸㇹㇺㇻㇼㇽㇾㇿ",
        "あいうえおアイウエオやゆよヤユヨわワかけカケクシストヌハヒフヘホムラリルレロ",
        strict=True,
    )
)
# Marks that lengthen or clip a sound.
LENGTH_MARKS = "ー~っッ"


def _pairs(listed: str) -> dict[str, str]:
    return {pair[0]: pair[1] for pair in listed.split()}


# Kanji that are used in ordinary Japanese too, so only their neighbours tell whether they stand for katakana.
KATAKANA_LIKE = _pairs("力カ 工エ 口ロ 二ニ 卜ト 夕タ 八ハ 千チ 才オ 三ミ 一ー")
# Characters that Japanese does not use, and what each passes for.
FOREIGN_LOOKALIKES = _pairs(
    # Cyrillic and Greek, which are in lower case by now, although some pass for Latin only as capitals.
    "аa вb сc ԁd еe һh нh іi јj кk ӏl мm оo рp ԛq ѕs тt ѵv ԝw хx уy үy αa βb εe ηh ιi κk μm νn οo ρp τt υu χx ζz "
    # Rare kanji, Bopomofo and Hangul that pass for kana.
    "囗ロ 匚コ 厶ム 匕ヒ 乂メ 丿ノ 亻イ 卩ア 乇モ 勹ク 礻ネ 衤ネ 卞ト 丅ト "
    "ㄘち ㄑく ㄟへ ㄝせ ㄌカ ㄙム ㄈコ ㄎち ᄆロ ᄏヲ ᄌス "
    # Simplified and old forms of kanji that are common in harmful words.
    "杀殺 马馬 脑脳 腦脳 头頭 恶悪 惡悪 气気 氣気 变変 變変 态態 强強 杂雑 雜雑 鱼魚 粪糞 贱賤 秃禿 "
    "烧焼 燒焼 灭滅 击撃 擊撃 枪銃 铳銃 弹弾 彈弾 发発 發発 药薬 藥薬 卖売 賣売 买買 阴陰 处処 處処 爱愛 无無 "
    "殘残 废廃 廢廃 员員 贼賊 鲜鮮 韩韓 默黙 绞絞 摄撮 诈詐 汉漢 癡痴 妇婦 隶隷 贫貧 穷窮 "
    "亂乱 體体 髮髪 兒児 儿児 风風 亚亜 鸡鶏 蟲虫 驱駆 驅駆"
)

_ROMAJI_ROWS = (
    "-あいうえお kかきくけこ gがぎぐげご sさしすせそ zざじずぜぞ tたちつてと dだぢづでど nなにぬねの hはひふへほ "
    "bばびぶべぼ pぱぴぷぺぽ mまみむめも rらりるれろ"
)
_KANA_OF_ROMAJI = {
    row[0].strip("-") + vowel: kana
    for row in _ROMAJI_ROWS.split()
    for vowel, kana in zip("aiueo", row[1:], strict=True)
}
_KANA_OF_ROMAJI |= {
    start + vowel: kana + small
    for start, kana in (
        *((f"{row[0]}y", row[2]) for row in _ROMAJI_ROWS.split()[1:]),
        *{"sh": "し", "ch": "ち", "j": "じ", "jy": "じ"}.items(),
    )
    for vowel, small in zip("aiueo", ("ゃ", "", "ゅ", "ぇ", "ょ"), strict=True)
}
_KANA_OF_ROMAJI |= {
    "f" + vowel: "ふ" + small for vowel, small in zip("aiueo", ("ぁ", "ぃ", "", "ぇ", "ぉ"), strict=True)
}
_KANA_OF_ROMAJI |= {"ya": "や", "yu": "ゆ", "yo": "よ", "wa": "わ", "wo": "を", "wi": "うぃ", "we": "うぇ", "tsu": "つ"}
ROMAJI_VOWELS = "aiueoāīūēōâîûêô"
_LONG_VOWELS = str.maketrans(ROMAJI_VOWELS, "aiueo" * 3)
_SYLLABLE = re.compile(
    rf"(?P<syllable>(?:[kgsztdnhbpmrj]y|[sc]h|ts|[kgsztdnhbpmrjfyw])?[{ROMAJI_VOWELS}])"
    r"|(?P<n>nn(?![aiueoy])|n'?|m(?=[bp]))|(?P<doubled>([kgsztdhbpcjf])(?=\4)|t(?=ch)|[xl]ts?u)|(?P<long>(?<=[aiueo])-)"
    r"|(?<=[a-z]) (?=[a-z])"
)


def romaji_edits(text: str) -> Iterator[Edit]:
    """Hepburn, Kunrei or keyboard romaji as hiragana, with no spaces between its words."""
    for found in _SYLLABLE.finditer(text):
        if found.lastgroup == "syllable":
            plain = found[0].translate(_LONG_VOWELS)
            lengthening = "" if plain == found[0] else "う" if plain[-1] in "uo" else "ー"
            yield *found.span(), _KANA_OF_ROMAJI.get(plain, found[0]) + lengthening
        else:
            yield *found.span(), {"n": "ん", "doubled": "っ", "long": "ー", None: ""}[found.lastgroup]
