"""A label that was given for an abusive name does not teach the text beside it."""

import json

from moderator import Moderator, Post
from moderator.classifier.recipes import load_recipe
from moderator.nightly.candidate import train_candidate
from moderator.post import Label, LabelSource
from moderator.store import Batch, Store
from moderator.training.from_files import train

ABUSE = "さっさと死ねゴミクズ"
POSTS = [
    (Post("おはようございます", name=ABUSE), Label.HARMFUL),
    (Post("黙れクズ、二度と来るな", name=ABUSE), Label.HARMFUL),
    (Post("このズモッペが", name="太郎"), Label.HARMFUL),
    (Post("ありがとう", name=ABUSE), Label.HARMLESS),
]


def test_from_a_file(tmp_path):
    rows = [{"text": post.text, "name": post.name, "label": label} for post, label in POSTS]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    train(tmp_path / "a.json", tmp_path / "a.model")
    assert Moderator.load(tmp_path / "a.model").judge.model.posts.tolist() == [2, 1, 0]


def test_from_the_store():
    recipe = load_recipe("default")
    posts, labels = ({str(n): pair[part] for n, pair in enumerate(POSTS)} for part in (0, 1))
    with Store.open() as store:
        store.posts.save("forum", posts, labels=labels, batch=Batch.start(LabelSource.IMPORT, "operator"))
        candidate = train_candidate(store, store.dictionary.update(recipe.clues), recipe, False, lambda _: None)
    assert candidate.model.posts.tolist() == [2, 1, 0]
