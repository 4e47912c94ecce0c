import pytest

from moderator.text.lexicon import Lexicon, Topic
from moderator.text.term_search import AddedTerms, always_harmful_terms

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
    lexicon = LEXICON.customised(add=["ぬるぽ"], exempt=["ハゲ"])
    assert always_harmful_terms(["ぬるぽ", "ハゲ"], lexicon) == [["ぬるぽ"], []]


def test_added_terms_may_be_signs_or_parts_of_words():
    added = AddedTerms(["🍆", "のこ", "💩野郎", "ng"], innocent=["きのこ"], exempt=[])
    posts = ["茄子🍆", "たけのこ", "きのこ", "この野郎", "💩野郎め", "song", "ＮＧです"]
    assert added.find(posts) == {0: [[2, 3]], 1: [[2, 4]], 4: [[0, 3]], 6: [[0, 2]]}


def test_the_bundled_list_is_large_and_has_every_category_and_strength():
    topics = Lexicon.bundled().topics
    assert sum(len(topic.terms) for topic in topics) > 1000
    assert len({(topic.category, topic.strength) for topic in topics}) == 4 * 3
