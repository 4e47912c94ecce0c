"""Training posts in an order and in folds that depend on nothing but their content."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from xxhash import xxh3_64_intdigest

from moderator.arrays import Flags, Floats, Ints, run_starts
from moderator.categories import CATEGORIES
from moderator.classifier.counts import LABEL_ROW, label_rows
from moderator.clues.reader import ClueSettings, batches
from moderator.post import Example, Label
from moderator.text.normalise import normalised

FOLDS = 5  # of cross-validation
UNKNOWN, BORDERLINE, CLEAR = -1, 2, 3  # grades
MIN_POSTS = 10  # different posts of each label


@dataclass(frozen=True)
class Corpus:
    """Examples as columns, each of shape (n_posts,), in order of their texts' hashes."""

    texts: list[str]
    rows: Ints  # each label's row in Counts.holding
    hashes: Ints
    folds: Ints
    representative: Flags
    weights: Floats
    logit_offsets: Floats
    grades: NDArray[np.int8]  # (n_posts, len(CATEGORIES)): from 0 to CLEAR, or UNKNOWN
    given_at: Ints  # each post's position among the examples as they were given

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Corpus":
        hashes = text_hashes([example.text for example in examples])
        rows = label_rows([example.label for example in examples])
        representative = np.array([example.representative for example in examples], bool)
        weights = np.array([example.weight for example in examples], float)
        logit_offsets = np.array([example.logit_offset for example in examples], float)
        grades = _grades(examples, rows)
        folds = assign_folds(hashes, [example.group for example in examples], rows, grades=grades)
        order = np.lexsort((logit_offsets, weights, representative, rows, hashes))
        texts = [examples[position].text for position in order.tolist()]
        return cls(
            texts,
            rows[order],
            hashes[order],
            folds[order],
            representative[order],
            weights[order],
            logit_offsets[order],
            grades[order],
            order,
        )

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def harmful(self) -> Flags:
        return np.equal(self.rows, LABEL_ROW[Label.HARMFUL])

    @property
    def harmless(self) -> Flags:
        return np.equal(self.rows, LABEL_ROW[Label.HARMLESS])

    def judged(self, seen: Flags | None = None) -> Flags:
        """The posts that calibration and thresholds come from: representative ones, unless too few are."""
        certain = self.harmful | self.harmless
        if seen is not None:
            certain &= ~seen
        chosen = certain & self.representative
        return (
            chosen
            if min(self.distinct(chosen & self.harmful), self.distinct(chosen & self.harmless)) >= MIN_POSTS
            else certain
        )

    def distinct(self, chosen: Flags) -> int:
        return int(np.count_nonzero(run_starts(self.hashes[chosen])))  # they are sorted


def _grades(examples: Sequence[Example], rows: Ints) -> NDArray[np.int8]:
    """A harmless label rules out every category that it speaks of. Any other speaks only of those that it names."""
    grades = np.full((len(examples), len(CATEGORIES)), UNKNOWN, np.int8)
    grades[rows == LABEL_ROW[Label.HARMLESS]] = 0
    for row, example in zip(grades, examples, strict=True):
        if example.grades is not None:
            row[:] = [example.grades.get(name, 0) for name in CATEGORIES]
        for name in example.allowed:
            row[CATEGORIES.index(name)] = UNKNOWN
        for name in example.categories:
            row[CATEGORIES.index(name)] = CLEAR if example.label == Label.HARMFUL else BORDERLINE
    return grades


def text_hashes(texts: Sequence[str]) -> Ints:
    """Equal for texts that are the same once normalised."""
    plain = (text for _, batch, _ in batches(texts, ClueSettings()) for text in normalised(batch))
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, plain)), np.uint64, len(texts)).view(np.int64)


def assign_folds(
    hashes: Ints, groups: Sequence[str | None], rows: Ints, folds: int = FOLDS, grades: NDArray[np.int8] | None = None
) -> Ints:
    """Copies of a text, and posts of one group, share a fold. Each fold gets its share of each label and category."""
    distinct, text = np.unique(hashes, return_inverse=True)
    first_of_group: dict[str, int] = {}
    linked = [
        own if group is None else first_of_group.setdefault(group, own)
        for group, own in zip(groups, text.tolist(), strict=True)
    ]
    links = coo_array((np.ones(len(text), bool), (text, linked)), shape=(len(distinct),) * 2)
    count, family_of_text = connected_components(links, directed=False)
    family = family_of_text[text]
    least_hash, least_row = np.full(count, np.iinfo(np.int64).max), np.full(count, len(Label))
    np.minimum.at(least_hash, family, hashes)
    np.minimum.at(least_row, family, rows)
    dealt = np.empty(count, np.int64)
    kind = least_row
    if grades is not None and (clear := grades == CLEAR).any():
        held = np.array([np.bincount(family, column, count) for column in clear.T])
        kind = np.where(held.any(0), held.argmax(0) - len(CATEGORIES), least_row)  # a family's commonest category
    dealt[np.lexsort((least_hash, kind))] = np.arange(count) % folds
    assigned: Ints = dealt[family]
    return assigned
