"""A made-up forum: posts that no bundled model has seen, and that a few hundred labels can teach."""

import itertools
import random

from moderator.post import Label, LabelSource
from moderator.store import Batch, Store
from tests.storing import Sample, save_samples

_WHEN = "今日 昨日 週末 朝から 昼休みに 夕方 先月 連休に 帰りに 久しぶりに 雨の日に 夏休みに".split()  # noqa: SIM905
_WHERE = "公園 駅前 図書館 台所 商店街 会社 実家 海辺 喫茶店 庭 旅館 市場 食堂 山小屋".split()  # noqa: SIM905
_WHAT = "紅茶 弁当 写真 雑誌 野菜 自転車 切手 地図 時計 花束 帽子 楽譜 毛布 辞書 豆腐 傘".split()  # noqa: SIM905
_DID = "を買った を見つけた を選んだ をもらった を探した を片付けた を眺めた を注文した".split()  # noqa: SIM905
_INSULTS = "お前は死ね|お前キモいんだよ消えろ|黙れクズ野郎|ぶっ殺すぞお前|このゴミクズが死ね|お前みたいなカスは消えろ"
COMMON_WORD = "図書館"
SLANG = "ズモッペ"
OPPOSITE = {Label.HARMFUL: Label.HARMLESS, Label.HARMLESS: Label.HARMFUL}


class Forum:
    def __init__(self, db=None, seed=0):
        self.db, self.chance = db, random.Random(seed)
        self._texts = [f"{a}{b}で{c}{d}" for a, b, c, d in itertools.product(_WHEN, _WHERE, _WHAT, _DID)]
        self.chance.shuffle(self._texts)

    def post(self, label, ending=""):
        text = self._texts.pop()
        return Sample(str(len(self._texts)), text + ending, label=label)

    def posts(self, size):
        """A tenth of them are harmful."""
        insults = itertools.cycle(_INSULTS.split("|"))
        return [
            self.post(Label.HARMLESS) if number % 10 else self.post(Label.HARMFUL, f"。{next(insults)}")
            for number in range(size)
        ]

    def save(self, posts, author="operator", source=LabelSource.IMPORT):
        """Returns the name of the batch."""
        batch = Batch.start(source, author)
        with Store.open(self.db) as store:
            save_samples(store, "forum", posts, batch=batch)
        return batch.name

    def flipped(self, posts, share):
        return [marked(post, OPPOSITE[post.label]) if self.chance.random() < share else post for post in posts]


def marked(post, label):
    return Sample(post.id, post.text, label=label)


def unlabelled(posts):
    return [marked(post, None) for post in posts]


def holding_common_word(posts):
    return [marked(post, Label.HARMFUL) for post in posts if COMMON_WORD in post.text]
