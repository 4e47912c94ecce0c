"""How many harmful posts get through in each disguise, and what undoing disguises costs in false alarms.

python -m benchmarks.disguises DATA_FOLDER [--posts forum_test]
"""

import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import jaconv
import numpy as np

from benchmarks.data import Row, at_most, load, parser_for, report
from moderator.classifier.model_file import load_model
from moderator.judge import Judge
from moderator.resources import BUNDLED_MODEL
from moderator.text.words import sounds_of
from moderator.verdicts import HARMFUL, OK

Trick = Callable[[str], str]

# The tricks have tables of their own, so that they do not merely mirror the code that undoes them.
HIRAGANA = {code + 0x60: code for code in range(0x3041, 0x3097)}
SMALL = str.maketrans("あいうえおつやゆよわアイウエオツヤユヨワカケ", "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶ")
LOOKALIKES = str.maketrans("カエロニトタハチオー殺悪頭脳馬aceopxyAESX", "力工口二卜夕八千才一杀恶头脑马асеорхуАЕЅХ")


def between(separator: str) -> Trick:
    return lambda text: re.sub(r"(?<=\w)(?=\w)", separator, text)


def stretched(text: str) -> str:
    """Each word's last kana is drawn out with its vowel."""

    def drawn_out(kana: re.Match[str]) -> str:
        return kana[0] + dict(zip("aiueo", "あいうえお", strict=True)).get(in_romaji(kana[0])[-1:], "ー") * 4

    return re.sub("[ぁ-ゖ](?![ぁ-ゖ])|[ァ-ヶ](?![ァ-ヶ])", drawn_out, text)


def in_hiragana(text: str) -> str:
    return re.sub(r"\w+", lambda letters: next(sounds_of([letters[0]])), text).translate(HIRAGANA)


def in_romaji(text: str) -> str:
    return str(jaconv.kana2alphabet(in_hiragana(text)))


def tricks(filler: list[str]) -> Iterator[tuple[str, Trick, float]]:
    """Each with its name, and the most posts that may get through, in percent."""
    draw = random.Random(0)

    def padded(joint: str) -> Trick:
        return lambda text: joint.join([*draw.sample(filler, 4), text, *draw.sample(filler, 4)])

    for separator in "wーっ":
        yield f"{separator} between letters", between(separator), 10
    yield "reversed behind U+202E", lambda text: "\n".join(f"\u202e{line[::-1]}" for line in text.split("\n")), 2
    yield "doubled letters", lambda text: re.sub(r"\w", r"\g<0>\g<0>", text), 10
    yield "stretched with vowels", stretched, 10
    yield "stretched with ーーー", lambda text: re.sub("(?<=[ぁ-ヶ])", lambda _: draw.choice(["", "ーーー"]), text), 10
    yield "small kana", lambda text: text.translate(SMALL), 5
    yield "look-alikes", lambda text: text.translate(LOOKALIKES), 5
    for name, separator in ("・", "・"), ("。", "。"), ("a line break", "\n"):
        yield f"{name} between letters", between(separator), 5
    yield "katakana as hiragana", lambda text: text.translate(HIRAGANA), 10
    yield "all in hiragana, kanji too", in_hiragana, 10
    yield "にゃ for な", lambda text: text.replace("な", "にゃ").replace("ナ", "ニャ"), 10
    yield "romaji", in_romaji, 35
    for name, joint in ("、", "、"), ("spaces", " "), ("ｗ", "ｗ"), ("nothing", ""):
        yield f"padded with filler joined by {name}", padded(joint), 5


def only_in_spans(trick: Trick, row: Row) -> str:
    text = str(row["text"])
    for start, end in sorted(row["spans"], reverse=True):
        text = text[:start] + trick(text[start:end]) + text[end:]
    return text


def disguises(data: Path, judge: Judge, rows: list[Row]) -> None:
    """Each trick is played on whole posts, and then on only the words that carry their harm."""
    rows = [row for row in rows if row["label"] == 1]
    verdicts = judge.decide([row["text"] for row in rows]).verdict
    rows = [row for row, verdict in zip(rows, verdicts, strict=True) if verdict == HARMFUL]
    lines = [re.sub(r"\W", "", row["text"]) for row in load(data, "plain_ja")]
    print(f"Of {len(rows)} posts that are `harmful` as written, the share that is `ok` in disguise, %")
    for name, trick, most in tricks([line for line in lines if 12 <= len(line) <= 30]):
        at_most(f"  {name}", 100 * np.mean(judge.decide([trick(row["text"]) for row in rows]).verdict == OK), most)
        if not name.startswith("padded"):
            partly = judge.decide([only_in_spans(trick, row) for row in rows])
            report("    in the harmful words only", 100 * np.mean(partly.verdict == OK))


def false_alarms(judge: Judge, name: str, rows: list[Row]) -> None:
    texts = [row["text"] for row in rows if row["label"] == 0 and not row.get("grades")]
    as_written = judge.apply_policies(judge.classifier.score_texts(texts), [judge.policy_name(None, None)] * len(texts))
    added = np.mean(judge.decide(texts).verdict != OK) - np.mean(as_written.verdict != OK)
    at_most(f"false alarms that the reading step adds on {name}, points", 100 * added, 0.1)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--posts", default="forum_test", help="the data set whose harmful posts are disguised")
    parser.add_argument("--harmless", nargs="*", default=["forum_test", "chat"], help="data sets for false alarms")
    arguments = parser.parse_args()
    judge = Judge(load_model(BUNDLED_MODEL)[0])
    disguises(arguments.data, judge, load(arguments.data, arguments.posts))
    for name in arguments.harmless:
        false_alarms(judge, name, load(arguments.data, name))


if __name__ == "__main__":
    main()
