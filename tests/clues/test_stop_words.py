from itertools import product

import pytest

from moderator.arrays import to_codes
from moderator.clues.lexicon import STRENGTHS, Lexicon, Topic
from moderator.clues.term_search import AddedTerms, always_harmful_terms
from moderator.config import StopWordSettings
from moderator.text.finder import Finder
from moderator.text.readings import Readings

LEXICON = Lexicon(
    topics=(
        Topic("violence", "wishes", "always", ("死ね", "氏ね", "しね", "kill")),
        Topic("abuse", "names", "always", ("ボケナス", "ハゲ")),
        Topic("abuse", "names", "context", ("ゴミ",)),
    ),
    innocent=("ハゲタカ",),
)


@pytest.mark.parametrize(
    ("post", "term"),
    [
        ("お前は死ね", "死ね"),
        ("死　ね", "死ね"),
        ("死・ね", "死ね"),
        ("死\nね", "死ね"),
        ("死○ね", "死ね"),
        ("このﾎﾞｹﾅｽが", "ボケナス"),
        ("ボ●ナス", "ボケナス"),
        ("ぼ け な す", "ボケナス"),
        ("KILL you", "kill"),
    ],
)
def test_a_term_is_found_however_it_is_written(post, term):
    assert always_harmful_terms(["", post, "お茶"], LEXICON) == [[], [term], []]


@pytest.mark.parametrize(
    "post", ["安いし\nねらい目", "楽しいしね", "田中氏ね", "ハゲタカの群れ", "skill", "ゴミの日", "必死 ねる"]
)
def test_accidents_innocent_words_and_context_terms_are_not_found(post):
    assert always_harmful_terms([post], LEXICON) == [[]]


def test_users_add_and_exempt_terms():
    settings = StopWordSettings(add=("ぬるぽ", "🍆"), exempt=("ハゲ",))
    assert always_harmful_terms(["ぬるぽ", "ハゲ", "今夜🍆"], LEXICON, settings) == [["ぬるぽ"], [], ["🍆"]]


def test_a_rare_kanji_is_not_taken_for_the_one_that_shares_its_low_bits():
    twin = chr(0x20000 + ord("死"))
    assert Finder(["死ね", f"{twin}ぬ"]).find(to_codes(f"{twin}ね死ぬ死ね{twin}ぬ")).T.tolist() == [
        [0, 4, 6],
        [1, 6, 8],
    ]


def test_added_terms_may_be_signs_or_parts_of_words():
    added = AddedTerms(StopWordSettings(add=("🍆", "のこ", "💩野郎", "ng")), innocent=["きのこ"])
    posts = ["茄子🍆", "たけのこ", "きのこ", "この野郎", "💩野郎め", "song", "ＮＧです"]
    as_is = Readings(posts, {})
    spans = {post: [[hit.start, hit.end] for hit in hits] for post, hits in added.find(posts, as_is).items()}
    assert spans == {0: [[2, 3]], 1: [[2, 4]], 4: [[0, 3]], 6: [[0, 2]]}


def test_an_innocent_name_protects_only_as_it_is_listed():
    lexicon = Lexicon((Topic("sexual", "acts", "always", ("セックス",)),), innocent=("セックス・ピストルズ",))
    posts = ["セックス・ピストルズ", "セックスピストルズ", "セックス。ピストルズ"]
    assert always_harmful_terms(posts, lexicon) == [[], [], ["セックス"]]


def test_the_bundled_list_is_large_and_has_every_category_and_strength():
    topics = Lexicon.bundled().topics
    assert sum(len(topic.terms) for topic in topics) > 1000
    kinds = {(topic.category, topic.strength) for topic in topics}
    assert kinds >= set(product(("abuse", "discrimination", "sexual", "violence"), STRENGTHS))
