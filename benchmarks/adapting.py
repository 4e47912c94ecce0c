"""What a forum's own labels do to the model that they build on.

python -m benchmarks.adapting DATA_FOLDER

The bundled model has seen all of forum_train, so a base is built as it is, but from a fifth of those posts. Two more
fifths play the forum, and the last two judge. The made-up slang is taught to the bundled model itself.
"""

import random

import numpy as np

from benchmarks.data import at_least, at_most, parser_for, report
from moderator.classifier.model import Model
from moderator.classifier.recipes import load_recipe
from moderator.judge import Judge
from moderator.post import Example, Label
from moderator.training.metrics import average_precision
from moderator.training.train import bundled_prior, train
from moderator.verdicts import HARMFUL, OK
from scripts.build_model import forum_examples, supporting_examples, train_bundled

SLANG = "ぬぽぽ", "ゲロンチョ", "苔兵", "もげら", "zorp"
SEEDS = range(5)


def judge(model: Model, posts: list[Example]) -> tuple[float, float, float]:
    """Average precision, and the shares of posts that are `harmful` and that are not `ok`."""
    scores = Judge(model).decide([post.text for post in posts])
    sure = np.array([post.label != Label.UNSURE for post in posts])
    harmful = np.array([post.label == Label.HARMFUL for post in posts])
    precision = average_precision(scores.score[sure], harmful[sure])
    return precision, (scores.verdict == HARMFUL).mean(), (scores.verdict != OK).mean()


def with_word(text: str, word: str, draw: random.Random) -> str:
    return draw.choice([f"{word}{text}", f"{text}{word}", f"{text} {word}やな", f"この{word}が、{text}"])


def main() -> None:
    data, recipe = parser_for(__doc__).parse_args().data, load_recipe("default")
    posts = forum_examples(data)
    random.Random(0).shuffle(posts)
    fifth = len(posts) // 5
    forum, held_out = posts[fifth : 3 * fifth], posts[3 * fifth :]
    base = train_bundled([*posts[:fifth], *supporting_examples(data)]).model
    before = judge(base, held_out)
    report("the base: average precision", before[0])

    def change(examples: list[Example], background: list[str]) -> tuple[float, float, float]:
        after = judge(train(examples, recipe, base, background=background).model, held_out)
        return after[0] - before[0], after[1] / before[1], after[2] / before[2]

    samples = [random.Random(seed).sample(forum, 300) for seed in range(20)]
    changes = [change(sample, [])[0] for sample in samples]
    at_least("300 posts: change in average precision, worst of 20 samples", min(changes), -0.01)
    report("  mean", float(np.mean(changes)))
    report(f"{len(forum):,} posts: change in average precision", change(forum, [])[0])

    removed = [post for post in forum if post.label == Label.HARMFUL]
    ordinary = [post.text for post in forum[:5000]]
    gain, harmful, flagged = change([post for post in removed if post.text not in ordinary], ordinary)
    at_least("removed posts, and 5,000 as background: change in average precision", gain, 0)
    at_most("  times as many `harmful`", harmful, 1.25)
    at_most("  times as many not `ok`", flagged, 1.25)

    harmless, caught, others = [post.text for post in forum if post.label == Label.HARMLESS], [], []
    for seed, word in zip(SEEDS, SLANG, strict=True):
        draw = random.Random(seed)
        texts = draw.sample(harmless, 420)
        taught = [Example(with_word(text, word, draw), Label.HARMFUL) for text in texts[:20]]
        taught += [Example(text, Label.HARMLESS) for text in texts[20:220]]
        classifier = Judge(train(taught, recipe, bundled_prior(recipe)).model)
        caught.append(classifier.decide([with_word(text, word, draw) for text in texts[220:]]).verdict)
        others.append(classifier.decide(["死ね"]).verdict[0] == HARMFUL)
    at_least(
        "new slang from 20 posts: new sentences flagged, worst of 5 words", (np.array(caught) != OK).mean(1).min(), 0.9
    )
    report("  `harmful`, mean", (np.array(caught) == HARMFUL).mean())
    at_least("  models that still call 死ね harmful", sum(others), len(others))


if __name__ == "__main__":
    main()
