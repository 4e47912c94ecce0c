import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moderator.classifier import formulas
from moderator.classifier.counted import CountedScorer
from moderator.classifier.counts import count_posts
from moderator.classifier.recipes import Graham, Robinson, load_recipe
from moderator.classifier.table import KeyTable
from moderator.clues.reader import Clues, clue_key, reader_for
from moderator.post import Label

PAPER = load_recipe("paper")


def combined(probabilities):
    f, owner = np.array(probabilities, float), np.zeros(len(probabilities), np.int64)
    logs = owner, np.log(f), np.log1p(-f), 1
    graham = formulas.sigmoid(formulas.totals_of(owner, formulas.logit(f), 1))
    return graham[0], formulas.geometric(*logs)[0], formulas.fisher(*logs)[0]


def test_four_clues_combine_to_the_known_values():
    expected = 0.9985057900635039, 0.6902598841648762, 0.9125511260043258
    assert combined([0.9, 0.2, 0.75, 0.99]) == pytest.approx(expected, abs=1e-12)


def test_no_clue_gives_a_half():
    assert combined([]) == (0.5, 0.5, 0.5)


def test_fisher_does_not_underflow_on_a_long_document():
    assert combined([0.9] * 5000)[2] == pytest.approx(1)


def test_grahams_probability():
    b, g = np.array([[4, 2, 3, 10, 0, 1], [0, 1, 1, 15, 9, 3]], float)
    # Too rare twice; .3 / (.3 + .1); both rates capped at 1; the cut-off; .1 / (.1 + .3).
    expected = [0.4, 0.4, 0.75, 0.5, 0.01, 0.25]
    assert formulas.graham_probability(b, g, (10, 20), Graham()) == pytest.approx(expected)


def test_robinsons_probability():
    b, g = np.array([[0, 1, 3], [0, 0, 2]], float)
    # Unseen; (.5 + 1) / 2; p = .3 / (.3 + .1), and (.5 + 5p) / 6.
    assert formulas.robinson_probability(b, g, (10, 20), Robinson()) == pytest.approx([0.5, 0.75, 4.25 / 6])


def test_the_paper_recipe_on_a_corpus_worked_out_on_paper():
    texts = ["犬が走った"] * 5 + ["犬と猫"] + ["猫は走る"] * 3 + ["犬と猫と犬"]
    counts = count_posts(texts, [Label.HARMFUL] * 6 + [Label.HARMLESS] * 4, PAPER.clues)
    table = dict(zip(counts.keys.tolist(), counts.holding[:2].T.tolist(), strict=True))
    pairs = {("犬", "走る"): [5, 0], ("猫", "犬"): [1, 1], ("猫", "走る"): [0, 3]}
    assert table == {clue_key(pair, PAPER.clues): held for pair, held in pairs.items()}

    reader = reader_for(PAPER.clues)
    clues, _ = reader.clues(reader.passages(["犬も猫も走る"]))
    evidence = CountedScorer.of(counts.keys, *counts.holding[:2], (6, 4)).evidence(clues, 1, PAPER)
    # Graham: 0.99, the assumed 0.4, and 0.01. Robinson: 5.5/6, (.5 + 2·.4)/3, and .5/4.
    assert formulas.sigmoid(evidence.graham)[0] == pytest.approx(0.4)
    f = 5.5 / 6, 1.3 / 3, 0.125
    p, q = 1 - math.prod(1 - x for x in f) ** (1 / 3), 1 - math.prod(f) ** (1 / 3)
    assert evidence.robinson[0] == pytest.approx((1 + (p - q) / (p + q)) / 2)


def test_graham_breaks_ties_by_the_larger_count_and_then_the_smaller_probability():
    def graham(harmful, harmless):
        keys = np.arange(1, 17) * 4 + 2
        scorer = CountedScorer.of(keys, np.array(harmful), np.array(harmless), (100, 100))
        return scorer.evidence(Clues(np.zeros(16, np.int64), keys), 1, PAPER).graham[0] / math.log(99)

    # Sixteen clues at the cut-offs, of which fifteen are taken.
    assert graham([9] * 8 + [0] * 8, [0] * 8 + [8] * 8) == pytest.approx(8 - 7)
    assert graham([9] * 8 + [0] * 8, [0] * 8 + [9] * 8) == pytest.approx(7 - 8)


@given(st.integers(0, 3000), st.integers(0, 2000), st.integers(0, 100))
def test_the_key_table_finds_what_is_there_and_nothing_else(size, asked, seed):
    draw = np.random.default_rng(seed)
    pool = draw.integers(-(2**63), 2**63 - 1, 2 * size + 1)
    keys, wanted = np.unique(pool[:size]), draw.choice(pool, asked)
    found, rows = KeyTable.of(keys).find(wanted)
    assert found.tolist() == np.isin(wanted, keys).nonzero()[0].tolist()
    assert (keys[rows] == wanted[found]).all()
