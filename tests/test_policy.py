import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderator import Moderator, ModeratorError, Post
from moderator.categories import CATEGORIES, OVERALL
from moderator.classifier.decisions import Thresholds
from moderator.config import ScoringSettings
from moderator.policy import UNNAMED, Policy
from moderator.verdicts import VERDICTS

LEARNT = {name: Thresholds(0.5, 0.95) for name in CATEGORIES if name != "other"}
SPAM = "誰でも簡単に月収100万円！今すぐLINE登録で無料プレゼント https://fukugyo.example/line"
SEXUAL, ABUSE = "今夜も嫁とセックスしまくるわ", "黙れクズ、お前みたいなゴミは二度と書き込むな"


def decide(score, by_category, learnt=LEARNT, added=(), **policy):
    settings = ScoringSettings.of({"policies": {"default": policy}}, "test").policies["default"]
    scores = np.array([[by_category.get(name, 0.0) for name in learnt]])
    [verdict], [named] = Policy(Thresholds(0.1, 0.6), learnt, settings).decide(np.array([score]), scores, {0: added})
    return VERDICTS[verdict], [name for name, own in zip(CATEGORIES, named, strict=True) if own != UNNAMED]


@pytest.mark.parametrize(
    ("score", "by_category", "policy", "expected"),
    [
        (0.01, {}, {}, ("ok", [])),
        # The overall score decides for its four categories, which only name the cause.
        (0.9, {"sexual": 0.3, "hate": 0.01}, {}, ("harmful", ["sexual"])),
        (0.2, {"hate": 0.01, "violence": 0.008}, {}, ("review", ["hate"])),
        (0.2, {"hate": 0.99}, {}, ("review", ["hate"])),
        (0.01, {"violence": 0.99}, {}, ("review", ["violence"])),
        (0.01, {"violence": 0.99}, {"violence": {"harmful": 0.98}}, ("harmful", ["violence"])),
        (0.9, {"sexual": 0.7}, {"sexual": {"harmful": 0.98}}, ("review", ["sexual"])),
        (0.9, {"sexual": 0.7}, {"sexual": "review"}, ("review", ["sexual"])),
        (0.9, {"sexual": 0.9}, {"sexual": "allow"}, ("ok", [])),
        (0.9, {"sexual": 0.9, "harassment": 0.1}, {"sexual": "allow"}, ("review", ["harassment"])),
        (0.9, {"sexual": 0.9, "harassment": 0.8}, {"sexual": "allow"}, ("harmful", ["harassment"])),
        (0.01, {"spam": 0.99, "self_harm": 0.6}, {}, ("review", ["self_harm", "spam"])),
        (0.01, {"spam": 0.3}, {"spam": {"review": 0.2, "harmful": 0.9}}, ("review", ["spam"])),
        (0.01, {"spam": 0.91}, {"spam": {"review": 0.2, "harmful": 0.9}}, ("harmful", ["spam"])),
        (0.01, {"spam": 0.99}, {"spam": "harmful"}, ("harmful", ["spam"])),
        (0.01, {"profanity": 0.99}, {}, ("ok", [])),
        (0.01, {"profanity": 0.99}, {"profanity": "review"}, ("review", ["profanity"])),
        # Harsh words about oneself are not hidden.
        (0.9, {"self_harm": 0.95, "violence": 0.3}, {}, ("review", ["violence", "self_harm"])),
        (0.9, {"self_harm": 0.8, "violence": 0.99}, {}, ("review", ["violence", "self_harm"])),
        (0.9, {"self_harm": 0.3, "violence": 0.99}, {}, ("harmful", ["violence"])),
    ],
)
def test_scores_become_a_verdict_and_its_causes(score, by_category, policy, expected):
    assert decide(score, by_category, **policy) == expected


def test_a_model_without_categories_is_lowered_only_with_all_four():
    assert decide(0.9, {}, learnt={}, sexual="allow") == ("harmful", [])
    assert decide(0.9, {}, learnt={}, **dict.fromkeys(OVERALL, "review")) == ("review", [])


def test_an_added_term_flags_its_category_unless_that_is_allowed():
    assert decide(0.0, {}, added={"spam"}) == ("review", ["spam"])
    assert decide(0.0, {}, added={"spam"}, spam="allow") == ("ok", [])
    assert decide(0.0, {}, added={None}) == ("review", [])


@given(st.floats(0, 1), st.fixed_dictionaries({name: st.floats(0, 1) for name in LEARNT}), st.sampled_from(CATEGORIES))
def test_a_flagged_post_names_a_cause_and_allowing_never_raises_a_verdict(score, by_category, allowed):
    verdict, named = decide(score, by_category)
    lowered, still_named = decide(score, by_category, **{allowed: "allow"})
    assert bool(named) == (verdict != "ok")
    assert VERDICTS.index(lowered) <= VERDICTS.index(verdict)
    assert allowed not in still_named


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policies": {"default": {"span": "allow"}}}, "no category 'span'; the categories are violence, self_harm"),
        ({"policies": {"default": {"spam": "block"}}}, 'policies.default.spam must be "allow", "review"'),
        ({"policies": {"strict": {"self_harm": "harmful"}}}, "self_harm cannot be harmful"),
        ({"policies": {"strict": {"self_harm": {"harmful": 0.99}}}}, "self_harm cannot be harmful"),
        ({"policy_rules": [{"policy": "adlut"}], "policies": {"adult": {}}}, "the policies are default, adult"),
        ({"stop_words": {"add": [{"term": "ぬぽぽ", "category": "abuse"}]}}, "no category 'abuse'"),
    ],
)
def test_a_misspelt_name_is_an_error_that_lists_the_valid_ones(settings, message):
    with pytest.raises(ModeratorError, match=message):
        Moderator.load(settings=settings)


def test_a_board_gets_its_policy_which_starts_from_the_default_one():
    policies = {"default": {"spam": "allow"}, "adult": {"sexual": "allow"}}
    moderator = Moderator.load(settings={"policies": policies, "policy_rules": [{"policy": "adult", "board": "pink*"}]})
    posts = [Post(text, board=board) for board in ("news", "pink2") for text in (SEXUAL, ABUSE, SPAM)]
    verdicts = [result["verdict"] for result in moderator.score_many(posts)]
    assert verdicts == ["harmful", "harmful", "ok", "ok", "harmful", "ok"]
    assert moderator.score(posts[3], policy="default")["verdict"] == "harmful"
    with pytest.raises(ModeratorError, match="no policy 'kids'; the policies are default, adult"):
        moderator.score("お茶", policy="kids")


def test_settings_of_its_own_stand_in_for_the_home_folders(home, tmp_path):
    (home / "config.toml").write_text('[stop_words]\nadd = ["ぬぽぽ"]\n', "utf-8")
    (tmp_path / "own.toml").write_text('[stop_words]\nadd = ["もげら"]\n', "utf-8")
    for settings, expected in (None, ["review", "ok"]), (tmp_path / "own.toml", ["ok", "review"]), ({}, ["ok", "ok"]):
        results = Moderator.load(settings=settings).score_many(["ぬぽぽ", "もげら"])
        assert [result["verdict"] for result in results] == expected


def test_all_categories_gives_ten_scores_and_explaining_gives_each_cause_its_clues():
    result = Moderator.load().score(SPAM, explain=True, all_categories=True)
    assert list(result["categories"]) == list(LEARNT)
    assert np.argmax(list(result["categories"].values())) == list(LEARNT).index("spam")
    clues = result["category_clues"]["spam"]
    assert clues[0]["weight"] > 0
    assert all(SPAM[start:end] == clue["text"] for clue in clues for start, end in clue["spans"])
