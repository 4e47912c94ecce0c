import numpy as np

from moderator.classifier.model_file import load_model
from moderator.classifier.recipes import load_recipe
from moderator.post import Example, Label
from moderator.resources import BUNDLED_MODEL
from moderator.training.corpus import Corpus
from moderator.training.train import train
from tests.posts import corpus, sentences


def learnt_by(model, texts):
    posts = Corpus.of([Example(text, Label.HARMLESS) for text in texts])
    return [texts[at] for at in posts.given_at[np.isin(posts.hashes, model.trained_on)]]


def test_the_bundled_model_was_trained_on_none_of_the_tests_posts():
    texts = sentences("harmful") + sentences("harmless")
    assert learnt_by(load_model(BUNDLED_MODEL)[0], texts) == []


def test_a_model_that_was_trained_on_them_is_found_out():
    model = train(corpus(), load_recipe("default")).model
    found = learnt_by(model, sentences("harmful") + sentences("harmless"))
    assert sorted(found) == sorted(example.text for example in corpus())
