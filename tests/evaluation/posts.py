"""Made-up labelled posts, with enough noise that no recipe is perfect."""

import json
import random

from moderator.post import Example, Label

RUDE = ["馬鹿", "阿呆", "屑", "無能", "邪魔", "最低"]
KIND = ["感謝", "親切", "笑顔", "応援", "素敵", "安心"]
PLAIN = ["天気", "電車", "野球", "学校", "料理", "映画", "仕事", "旅行", "音楽", "公園", "新聞", "時計"]


def made_up(count=200, seed=0):
    chance, examples = random.Random(seed), []
    for number in range(count):
        harmful = number % 3 == 0
        words = chance.sample(PLAIN, 3)
        words += [chance.choice(RUDE if harmful == (chance.random() < 0.88) else KIND) for _ in range(3)]
        chance.shuffle(words)
        examples.append(Example("と".join(words), Label.HARMFUL if harmful else Label.HARMLESS))
    return examples


def write_posts(path, examples):
    rows = [{"text": example.text, "label": example.label, "group": example.group} for example in examples]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
