import numpy as np
import pytest
from libsvm.svmutil import svm_predict, svm_train
from scipy.stats import chi2_contingency

from moderator.classifier.chi2 import chi2, chi2_selected
from moderator.classifier.model_file import load_model, save_model
from moderator.classifier.recipes import load_recipe, overridden, recipe_names
from moderator.clues.reader import clue_key
from moderator.errors import ModeratorError
from moderator.judge import Judge
from moderator.post import Example, Label
from moderator.training.corpus import Corpus
from moderator.training.counted import post_clues
from moderator.training.tf_idf import WordSample
from moderator.training.train import train
from tests.evaluation.posts import made_up


@pytest.mark.parametrize("name", recipe_names())
def test_each_recipe_learns_and_scores_alike_from_a_file_in_any_batch(name, tmp_path):
    model = train(made_up(300), load_recipe(name)).model
    save_model(model, tmp_path / "model")
    texts = [example.text for example in made_up(90, seed=1)]
    scores = Judge(model).decide(texts).score
    assert scores[::3].mean() > scores[1::3].mean() + 0.15
    loaded = Judge(load_model(tmp_path / "model")[0])
    assert [loaded.decide([text], explain=True).score[0] for text in texts[:10]] == scores[:10].tolist()


def test_a_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('base = "graham"\n[graham]\nfeatures = 4\n', "utf-8-sig")
    recipe = load_recipe(str(path))
    assert (recipe.name, recipe.graham.features, recipe.graham.bias) == ("mine.toml", 4, 1)
    assert recipe.clues == load_recipe("graham").clues


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('base = "bayes"', "base must be one of default, graham"),
        ("version = 2", "upgrade moderator"),
        ("[svm]\ngama = 1", "unknown field `gama`"),
        ("[svm]\ngamma = inf", "svm.gamma"),
        ("svm = 3", "Expected `object`"),
        ("[svm", "mine.toml"),
        ('decision = "graham"', 'only with decision = "svm"'),
        ('probability = "rate"', "cannot use stop_words or passage"),
        ('[robinson]\ncombine = "fisher"', "cannot use combine"),
        ("[chi2]\nfeatures = 4", "chi2 has no effect"),
        ("[robinson]\nrobx = 0.4", "robinson.robx has no effect"),
        ('base = "graham"\n[svm]\nc = 4', "svm has no effect"),
        ('base = "graham"\n[clues]\nwords = false', "no clues"),
    ],
)
def test_a_file_that_cannot_work_is_refused(content, message, tmp_path):
    (tmp_path / "mine.toml").write_text(content)
    with pytest.raises(ModeratorError, match=message):
        load_recipe(str(tmp_path / "mine.toml"))


def test_an_unknown_name_gets_the_list():
    with pytest.raises(ModeratorError, match="joachims, paper"):
        load_recipe("grahm")


def test_chi2_is_pearsons():
    expected = chi2_contingency([[30, 70], [12, 388]], correction=False).statistic
    values = chi2(np.array([30.0, 0, 100]), np.array([12.0, 0, 400]), (100, 400))
    assert values.tolist() == pytest.approx([expected, 0, 0])


def test_chi2_keeps_each_documents_best_words():
    b, g = np.array([0.0, 9, 5, 1]), np.array([0.0, 0, 5, 7])
    owners, clues = chi2_selected(np.array([0, 0, 0, 0, 1]), np.array([0, 2, 3, 1, 2], np.int32), b, g, (10, 10), 2)
    assert (owners.tolist(), clues.tolist()) == ([0, 0, 1], [1, 3, 2])


def test_one_chi2_word_gives_that_words_probability():
    examples = [Example(f"tumour cell x{'y' * n}", Label.HARMFUL) for n in range(12)]
    examples += [Example(f"cell z{'y' * n}", Label.HARMLESS) for n in range(12)]
    model = train(examples, overridden(load_recipe("robinson-fisher-chi2"), {"chi2": {"features": 1}})).model
    assert Judge(model).decide(["a cell of a tumour"]).score[0] == pytest.approx((2.6 * 0.7 + 12) / (2.6 + 12))


def test_tf_idf_weights_words_seen_three_times():
    texts = ["猫が猫と犬", "猫と鳥", "犬は魚", "犬"]
    recipe = load_recipe("joachims")
    corpus = Corpus.of([Example(text, Label.HARMLESS) for text in texts])
    vocabulary = WordSample.of(corpus, recipe).vocabulary
    _, rows = vocabulary.table.find(np.array([clue_key([word], recipe.clues) for word in "猫犬"]))
    [(_, size, clues)] = post_clues(texts[:1], recipe.clues)
    expected = np.array([2 * np.log(4 / 2), np.log(4 / 3)])
    assert len(vocabulary.idf) == 2
    assert vocabulary.vectors(clues, size).toarray()[0, rows] == pytest.approx(expected / np.linalg.norm(expected))


def test_joachims_margins_are_libsvms_own():
    recipe = load_recipe("joachims")
    sample = WordSample.of(Corpus.of(made_up()), recipe)
    rows, labels = sample.vectors.toarray(), np.where(sample.harmful, 1.0, -1.0)
    model = svm_train(labels[:150], rows[:150], f"-q -g {recipe.svm.gamma} -c {recipe.svm.c}")
    expected = np.ravel(svm_predict(labels[150:], rows[150:], model, "-q")[2])
    assert sample.fit(np.arange(150), recipe.svm).margins(sample.vectors[150:]) == pytest.approx(expected, abs=1e-9)


def test_joachims_explains_by_its_words_and_claims_no_bayesian_score():
    trained = train(made_up(), load_recipe("joachims"))
    [result] = Judge(trained.model).decide(["馬鹿と感謝"], explain=True).results()
    assert {clue["text"]: clue["weight"] > 0 for clue in result["clues"]} == {"馬鹿": True, "感謝": False}
    assert set(trained.graham) == set(trained.robinson) == {0.5}
