"""The filters that an operator would otherwise write. Run as a script, each scores JSON Lines to JSON Lines.

python -m benchmarks.peers train fasttext|svm DATA_FOLDER MODEL
python -m benchmarks.peers fasttext|svm MODEL INPUT OUTPUT
"""

import pickle
import random
import shlex
import subprocess
import sys
import unicodedata
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.data import certain, load

Scorer = Callable[[list[str]], list[float]]

Tagged = list[tuple[str, list[str]]]  # each text, with its categories

_FASTTEXT = {"dim": 20, "epoch": 15, "lr": 0.5, "wordNgrams": 2, "minn": 1, "maxn": 3, "bucket": 500_000}
_TF_IDF = {"analyzer": "char", "ngram_range": (1, 3), "min_df": 2, "sublinear_tf": True}


def _splitter() -> Callable[[str], str]:
    import MeCab
    import unidic_lite

    folder = unidic_lite.DICDIR
    parse = MeCab.Tagger(shlex.join(["-r", f"{folder}/mecabrc", "-d", folder, "-Owakati"])).parse
    return lambda text: str(parse(unicodedata.normalize("NFKC", text)))


def train_fasttext(rows: list[dict[str, Any]], path: Path) -> None:
    import fasttext

    split, lines = _splitter(), path.with_suffix(".txt")
    lines.write_text("".join(f"__label__{row['label']} {split(row['text'])}" for row in rows), "utf-8")
    fasttext.train_supervised(str(lines), thread=1, seed=1, verbose=0, **_FASTTEXT).save_model(str(path))


def load_fasttext(path: Path) -> Scorer:
    import fasttext

    model, split = fasttext.load_model(str(path)), _splitter()

    def score(texts: list[str]) -> list[float]:
        labels, chances = model.f.multilinePredict(list(map(split, texts)), 1, 0.0, "strict")
        return [float(p[0] if label[0] == "__label__1" else 1 - p[0]) for label, p in zip(labels, chances, strict=True)]

    return score


def train_svm(rows: list[dict[str, Any]], path: Path) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    pipeline = make_pipeline(TfidfVectorizer(**_TF_IDF), LinearSVC(C=0.5, random_state=0))
    pipeline.fit(_normalised([row["text"] for row in rows]), [row["label"] for row in rows])
    path.write_bytes(pickle.dumps(pipeline))


def load_svm(path: Path) -> Scorer:
    pipeline = pickle.loads(path.read_bytes())
    return lambda texts: list(pipeline.decision_function(_normalised(texts)).tolist())


def _normalised(texts: list[str]) -> list[str]:
    return [unicodedata.normalize("NFKC", text) for text in texts]


def fasttext_by_category(posts: Tagged, names: tuple[str, ...], texts: list[str], work: Path) -> list[list[float]]:
    import fasttext

    split = _splitter()
    lines = [" ".join([*(f"__label__{name}" for name in own or ["none"]), split(text)]) for text, own in posts]
    random.Random(0).shuffle(lines)
    (work / "posts.txt").write_text("".join(lines), "utf-8")
    model = fasttext.train_supervised(str(work / "posts.txt"), loss="ova", thread=1, seed=1, verbose=0, **_FASTTEXT)
    # Its own probabilities come from a coarse table, which would tie many posts, so the log-odds are worked out here.
    weights = model.get_output_matrix()[[model.labels.index(f"__label__{name}") for name in names]]
    return [(weights @ model.get_sentence_vector(split(text).strip())).tolist() for text in texts]


def svm_by_category(posts: Tagged, names: tuple[str, ...], texts: list[str], _work: Path) -> list[list[float]]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    pipeline = make_pipeline(TfidfVectorizer(**_TF_IDF), OneVsRestClassifier(LinearSVC(C=0.5, random_state=0)))
    pipeline.fit(_normalised([text for text, _ in posts]), [[name in own for name in names] for _, own in posts])
    return list(pipeline.decision_function(_normalised(texts)).tolist())


CATEGORY_PEERS = {"fasttext": fasttext_by_category, "svm": svm_by_category}
PEERS = {"fasttext": (train_fasttext, load_fasttext), "svm": (train_svm, load_svm)}


def train_apart(peer: str, data: Path, model: Path) -> None:
    """In a new process: on one thread, fastText leaves most of its matrix as it finds the memory."""
    subprocess.run([sys.executable, "-m", "benchmarks.peers", "train", peer, data, model], check=True)


def main(peer: str, model: str, source: str, target: str) -> None:
    score, decode, encode = PEERS[peer][1](Path(model)), msgspec.json.decode, msgspec.json.Encoder().encode_lines
    with Path(source).open("rb") as lines, Path(target).open("wb") as output:
        while posts := list(map(decode, islice(lines, 2000))):
            scores = score([post["text"] for post in posts])
            output.write(
                encode([{"id": post["id"], "score": value} for post, value in zip(posts, scores, strict=True)])
            )


if __name__ == "__main__":
    if sys.argv[1] == "train":
        PEERS[sys.argv[2]][0](certain(load(Path(sys.argv[3]), "forum_train")), Path(sys.argv[4]))
    else:
        main(*sys.argv[1:])
