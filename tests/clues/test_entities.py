import pytest

from moderator import Moderator
from moderator.clues.entities import PLACEHOLDERS, fold_entities
from moderator.text.normalise import normalise


def kinds_in(text):
    folded = fold_entities(normalise(["お茶", text])).text
    return [kind for letter in folded for kind, placeholder in PLACEHOLDERS.items() if letter == placeholder]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("番号は090-0000-1234です", "phone"),
        ("０９０ ０ ０ ０ ０ １ ２ ３ ４", "phone"),
        ("03(0000)1234", "phone"),
        ("+81 90 0000 1234", "phone"),
        ("ぜろきゅうぜろ の ぜろぜろぜろぜろ の いちにさんよん", "phone"),
        ("ゼロハチゼロ0000ゴーロクナナハチ", "phone"),
        ("〇九〇〇〇〇〇一二三四", "phone"),
        ("楢崎町2丁目6番の家", "address"),
        ("藍染野3-7-15に住んでる", "address"),
        ("〒000-0021", "address"),
        ("詳しくは shop.example/a へ", "link"),
        ("hana@example.com まで", "email"),
        ("@hana_0000 見て", "handle"),
    ],
)
def test_an_entity_is_read_as_its_kind(text, kind):
    assert kinds_in(text) == [kind]


@pytest.mark.parametrize(
    "text", ["巨人3-2阪神", "2019-01-02", "10000000000円", "0.1234567890", "@死ね", "それな...www"]
)
def test_scores_dates_and_amounts_are_left(text):
    assert kinds_in(text) == []


def test_a_score_does_not_depend_on_the_digits_of_a_number_or_the_letters_of_a_link():
    template = "こいつの番号 {} と垢 https://{}.example/x 晒しとく"
    one, other = Moderator.load().score_many(
        [template.format("090-0000-1234", "abc"), template.format("0120 000 099", "zq9")], all_categories=True
    )
    assert one == other
    assert one["verdict"] == "review"
