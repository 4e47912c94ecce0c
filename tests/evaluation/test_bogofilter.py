"""Robinson-Fisher against an independent implementation, on the same tokens."""

import itertools
import random
import subprocess

import pytest

from moderator.classifier.recipes import load_recipe, overridden
from moderator.judge import Judge
from moderator.post import Example, Label
from moderator.training.train import train

# Both programs read a run of plain letters as one token.
WORDS = ["".join(letters) for letters in itertools.product("bdgkmnprst", "aeiou", "lmnr", "aeo")]


def document(chance, lean, length):
    return " ".join(chance.choices(WORDS, [1 + lean * n / len(WORDS) for n in range(len(WORDS))], k=length))


def bogofilter(folder, text, *options):
    command = ["bogofilter", "--no-config-file", "--no-header-tags", "-d", folder, *options]
    done = subprocess.run(command, input=f"\n{text}\n", capture_output=True, text=True, check=False)
    assert done.returncode < 3, done.stderr  # 0 to 2 are its verdicts
    return done.stdout


# bogofilter's p comes from b/B and g/G. Tanaka's b / n is the same only where B = G.
@pytest.mark.parametrize(
    ("probability", "harmless", "robs", "robx"),
    [("share", 20, 2.6, 0.7), ("rate", 33, 1.0, 0.45), ("rate", 33, 0.2, 0.6)],
)
def test_scores_agree_with_bogofilter(probability, harmless, robs, robx, tmp_path):
    chance = random.Random(0)
    examples = [Example(document(chance, 3, 40), Label.HARMFUL) for _ in range(20)]
    examples += [Example(document(chance, -0.75, 40), Label.HARMLESS) for _ in range(harmless)]
    for example in examples:
        bogofilter(tmp_path, example.text, "-s" if example.label == Label.HARMFUL else "-n")
    texts = [document(chance, lean, length) for lean in (3, 0, -0.75) for length in (1, 2, 5, 20, 100, 2000)]
    # It takes a min_dev of 0 for "not given".
    expected = [float(bogofilter(tmp_path, text, "-TT", "-m", f"1e-12,{robs},{robx}")) for text in texts]

    settings = {"probability": probability, "robinson": {"robs": robs, "robx": robx}}
    model = train(examples, overridden(load_recipe("robinson-fisher"), settings)).model
    assert sum(0.01 < score < 0.99 for score in expected) >= 10
    assert Judge(model).decide(texts).score == pytest.approx(expected, rel=0, abs=1e-9)
