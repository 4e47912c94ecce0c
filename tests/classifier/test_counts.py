from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from moderator.classifier import counts as counting
from moderator.classifier.counts import Counts, add_counts, count_posts
from moderator.classifier.recipes import load_recipe
from moderator.clues import reader as clues
from moderator.parallel import counting as jobs_counting
from moderator.parallel import workers
from moderator.post import Label
from tests.posts import corpus

SETTINGS = load_recipe("default").clues


def as_dictionary(counts):
    return dict(zip(counts.keys.tolist(), counts.holding.T.tolist(), strict=True))


@given(st.lists(st.dictionaries(st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1), st.integers(-2, 2)), max_size=4))
def test_adding_counts_is_adding_dictionaries(tables):
    parts, total = [], Counter()
    for table in tables:
        keys = sorted(table)
        holding = np.array([[table[key] for key in keys]] * 3, np.int32)
        parts.append(Counts(np.array(keys, np.int64), holding, np.ones(3, np.int64)))
        total.update(table)
    added = add_counts(parts)
    assert list(as_dictionary(added).items()) == [(key, [total[key]] * 3) for key in sorted(total) if total[key]]
    assert added.posts.tolist() == [len(tables)] * 3


def test_a_post_counts_once_however_often_it_holds_a_clue():
    counts = count_posts(["猫と犬。" * 50, "猫"], [Label.HARMFUL, Label.UNSURE], SETTINGS)
    assert as_dictionary(counts)[clues.clue_key(["猫"], SETTINGS)] == [1, 0, 1]
    assert counts.holding.max() == 1


def test_counting_in_pieces_through_the_disk_changes_nothing(monkeypatch):
    texts, labels = [e.text for e in corpus()], [e.label for e in corpus()]
    whole = count_posts(texts, labels, SETTINGS)
    spills, on_disk = [], counting._on_disk
    monkeypatch.setattr(counting, "_on_disk", lambda counts: spills.append(1) or on_disk(counts))
    monkeypatch.setattr(counting, "_ROWS_IN_MEMORY", 3000)
    monkeypatch.setattr(counting, "_ROWS_PER_RANGE", 500)
    monkeypatch.setattr(clues, "BATCH_CHARACTERS", 200)
    assert as_dictionary(count_posts(texts, labels, SETTINGS)) == as_dictionary(whole)
    assert len(spills) > 2


def test_slang_that_mecab_splits_is_found_by_its_letters():
    counts = count_posts(["またモゲラか", "もげら", "ゲラ"], [Label.HARMFUL] * 3, SETTINGS)
    assert as_dictionary(counts)[clues.clue_key(["モゲラ"], SETTINGS)] == [2, 0, 0]


def test_counting_on_workers_changes_nothing(monkeypatch):
    texts, labels = [e.text for e in corpus()], [e.label for e in corpus()]
    monkeypatch.setattr(workers, "_CHARACTERS_WORTH_SPAWNING", 0)
    monkeypatch.setattr(jobs_counting, "_POSTS_A_BLOCK", 50)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_A_POOL", 0)
    with jobs_counting.counter_for(None) as count:
        assert as_dictionary(count(texts, labels, SETTINGS)) == as_dictionary(count_posts(texts, labels, SETTINGS))
