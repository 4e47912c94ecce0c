from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderator.classifier.model_file import load_model
from moderator.classifier.screen import GRAHAM, STEP, WIDTH, Slots
from moderator.clues.reader import reader_for
from moderator.clues.stop_words import NO_MATCHES
from moderator.config import ScoringSettings
from moderator.judge import Judge
from moderator.resources import BUNDLED_MODEL
from moderator.training.written import written_sample
from moderator.verdicts import OK
from tests.posts import sentences

MODEL = load_model(BUNDLED_MODEL)[0]
UNSCREENED = replace(MODEL, screen=None)
READER = reader_for(MODEL.recipe.clues, MODEL.lexicon)


def screened(texts, screen=MODEL.screen):
    passages = READER.passages(texts)
    return screen.run(READER, passages, READER.matches(passages), MODEL.recipe, explain=False)


def test_it_clears_plain_posts_but_never_one_with_a_strong_stop_word():
    texts = ["この機械はキチガイです", "今日は晴れです"]
    assert screened(texts, replace(MODEL.screen, cutoffs=np.full(WIDTH, np.inf))).unclear.tolist() == [True, False]
    with_screen, without = Judge(MODEL).decide(texts).results(), Judge(UNSCREENED).decide(texts).results()
    assert with_screen[0] == without[0]
    assert with_screen[1] != without[1]


@given(st.lists(st.text("あいう死ねカスゴミa 。", max_size=64), min_size=1, max_size=5), st.integers(0, 9))
def test_its_packed_sums_are_the_plain_ones_even_for_extreme_weights(texts, seed):
    table = np.random.default_rng(seed).choice(np.array([-127, -1, 0, 127], np.int8), MODEL.screen.table.shape)
    screen, passages = replace(MODEL.screen, table=table), READER.passages(texts)
    matched, _ = READER.match_clues(passages, READER.matches(passages))
    slots = Slots.of(passages, READER.runs(passages, screen.characters, NO_MATCHES), matched)
    owner, slot = np.append(np.tile(passages.owner, 3), slots.match_owner), np.append(slots.runs, slots.matches)
    expected = np.bincount(owner, table[slot, GRAHAM]) * STEP + screen.intercepts[GRAHAM]
    assert screened(texts, screen).evidence.graham == pytest.approx(expected)


def test_repeating_a_harmless_word_lowers_its_estimate_no_further():
    twice, often = screened(["ありがとう" * 2, "ありがとう" * 12]).evidence.graham
    assert often == twice


@pytest.mark.parametrize(
    "settings",
    [{}, {"thresholds": {"review": 0.01}}, {"policies": {"default": {"spam": {"review": 0.02}}}}],
    ids=["the model's thresholds", "a lower one", "a category's"],
)
def test_it_loses_next_to_nothing_and_flags_nothing_itself(settings):
    texts, chosen = [*sentences("harmless"), *written_sample(2000)], ScoringSettings.of(settings, "test")
    with_screen, without = (Judge(model, chosen).decide(texts) for model in (MODEL, UNSCREENED))
    flagged = with_screen.verdict != OK
    assert flagged.sum() >= 0.99 * np.count_nonzero(without.verdict != OK)
    assert with_screen.category_scores[flagged].any(1).all()  # a cleared post has none
