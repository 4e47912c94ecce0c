import random
import string

import numpy as np
import pytest

from moderator.classifier.recipes import load_recipe, recipe_names
from moderator.errors import ModeratorError
from moderator.evaluation.comparing import Comparison
from moderator.evaluation.measures import summary
from moderator.evaluation.outcomes import LabelledCorpus, outcome_of
from moderator.evaluation.splits import ReadPosts
from moderator.evaluation.tanaka import learning_curves, selected_words, tanaka_recipes
from moderator.evaluation.trials import trial_for
from moderator.evaluation.tuning import tune
from moderator.judge import Judge
from moderator.post import Example, Label
from moderator.training.metrics import average_precision
from moderator.training.train import train
from tests.evaluation.posts import KIND, RUDE, made_up


def unlearnable(grouped):
    """Random words with random labels, four times each: only a leak between folds could score well."""
    chance, examples = random.Random(0), []
    for family in range(100):
        text = " ".join("".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(4))
        label = chance.choice([Label.HARMFUL, Label.HARMLESS])
        examples += [Example(f"{text} {n}", label, str(family)) if grouped else Example(text, label) for n in range(4)]
    return examples


@pytest.mark.parametrize("name", ["default", "paper", "robinson-fisher", "joachims"])
@pytest.mark.parametrize("grouped", [False, True])
def test_copies_and_groups_stay_in_one_fold(name, grouped):
    outcome = Comparison(LabelledCorpus.of(unlearnable(grouped))).run(load_recipe(name))
    assert len(outcome.score) == 400
    assert average_precision(outcome.score, outcome.harmful) < 0.7


def test_without_their_groups_the_same_posts_leak():
    posts = LabelledCorpus.of([example._replace(group=None) for example in unlearnable(grouped=True)])
    outcome = Comparison(posts).run(load_recipe("robinson-fisher"))
    assert average_precision(outcome.score, outcome.harmful) > 0.95


@pytest.mark.parametrize("name", ["graham", "robinson-fisher-chi2", "paper"])
def test_shared_counts_give_what_training_and_scoring_give(name):
    posts, recipe = LabelledCorpus.of(made_up()), load_recipe(name)
    held = posts.folds()[0]
    model = train(posts.chosen((~held).nonzero()[0]), recipe).model
    expected = Judge(model).decide([example.text for example in posts.chosen(held.nonzero()[0])])
    outcome = Comparison(posts).run(recipe)
    assert outcome.score[: held.sum()].tolist() == expected.score.tolist()
    assert outcome.verdict[: held.sum()].tolist() == expected.verdict.tolist()
    trial = trial_for(posts, recipe)
    assert trial(recipe, "graham")[0][held].tolist() == expected.graham.tolist()
    assert trial(recipe, "robinson")[0][held].tolist() == expected.robinson.tolist()


def test_the_order_of_rows_changes_nothing():
    records = [summary(Comparison(LabelledCorpus.of(made_up()[::step])).run(load_recipe("paper"))) for step in (1, -1)]
    untimed = [{key: value for key, value in record.items() if "seconds" not in key} for record in records]
    assert untimed[0] == untimed[1]


def test_posts_that_are_left_out_are_counted():
    known = made_up(100)
    classifier = Judge(train(known, load_recipe("paper")).model)
    others = [
        known[0]._replace(text=f" {known[0].text}\u200b"),
        Example("たぶん", Label.UNSURE),
        Example("自動", Label.HARMFUL, representative=False),
        Example(" ".join(map(str, range(2100))), Label.HARMFUL),
    ]
    outcome = outcome_of("model", classifier, LabelledCorpus.of(made_up(60, seed=1) + others))
    assert len(outcome.score) == 60
    assert outcome.left_out == {
        "trained_on": 1,
        "unsure": 1,
        "automatic_label": 1,
        "other_category": 0,
        "unreadable": 1,
    }


def test_a_wrong_label_is_among_the_worst_mistakes_once():
    mislabelled = Example("と".join(RUDE), Label.HARMLESS)
    outcome = Comparison(LabelledCorpus.of([*made_up(), mislabelled, mislabelled])).run(load_recipe("robinson-fisher"))
    assert [mistake.text == mislabelled.text for mistake in outcome.mistakes[:2]] == [True, False]


def test_one_group_cannot_be_cross_validated():
    with pytest.raises(ModeratorError, match="more groups"):
        Comparison(LabelledCorpus.of([example._replace(group="thread") for example in made_up()]))


def test_tanakas_studies():
    recipes = tanaka_recipes()
    chance = random.Random(0)
    examples = [e._replace(text=f"{e.text} {chance.randrange(400)}") for e in made_up(600)]
    read = ReadPosts.of(LabelledCorpus.of(examples), recipes[0].clues)
    curves = learning_curves(read, recipes)
    assert curves.sizes[:3] == [50, 100, 200]
    assert curves.unseen == sorted(set(curves.unseen), reverse=True)
    assert curves.errors["graham"][-1] < curves.errors["graham"][0]
    words = selected_words(read, recipes[0].clues, 2, 12)
    assert {word.text for word in words} == {*RUDE, *KIND}
    assert all((word.harmful_share > 0.5) == (word.text in RUDE) for word in words)


@pytest.mark.parametrize("name", recipe_names())
def test_each_sweep_takes_its_best_point(name):
    tuned = tune(LabelledCorpus.of(made_up(120)), load_recipe(name), "average-precision")
    assert tuned.after >= tuned.before > 0.5
    assert all(swept.results[swept.chosen] == max(swept.results.values()) for swept in tuned.sweeps)
    assert any(len(np.unique(list(swept.results.values()))) > 1 for swept in tuned.sweeps)
