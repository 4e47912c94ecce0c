"""Posts read into clues once, so that a counted recipe can be tried with many settings and training sets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moderator.arrays import Flags, Floats, Int32s, Ints
from moderator.classifier.counted import ClassScores, count_classes
from moderator.classifier.counts import Holdings
from moderator.classifier.formulas import Evidence
from moderator.classifier.recipes import Recipe
from moderator.clues.reader import ClueSettings, joined, post_clues
from moderator.evaluation.outcomes import LabelledCorpus


class Split(NamedTuple):
    """Held-out posts' clues, by their counts among the training posts: all that `ClassScores` needs."""

    posts: Ints  # (n_held_out,), their positions in the corpus
    owner: Ints  # (n_entries,), one entry for each clue of each held-out post: the post's position in `posts`
    classes: Int32s  # (n_entries,), the position of the clue's pair of counts in `b` and `g`; 0 for an unseen clue
    b: Floats  # (n_pairs,), harmful training posts that hold such a clue
    g: Floats  # (n_pairs,), harmless ones
    totals: tuple[int, int]  # all harmful and harmless training posts

    def evidence(self, recipe: Recipe) -> Evidence:
        return ClassScores(self.b, self.g, self.totals, recipe).evidence(self.owner, self.classes, len(self.posts))[0]

    @property
    def unseen_share(self) -> float:
        return float(np.count_nonzero(self.classes == 0) / max(len(self.classes), 1))


@dataclass(frozen=True)
class ReadPosts:
    posts: LabelledCorpus
    held: Holdings

    @classmethod
    def of(cls, posts: LabelledCorpus, settings: ClueSettings) -> "ReadPosts":
        parts = [
            clues._replace(owner=clues.owner + start) for start, _, clues in post_clues(posts.corpus.texts, settings)
        ]
        return cls(posts, Holdings.of(joined(parts)))

    def counts(self, training: Flags) -> tuple[Ints, Ints, tuple[int, int]]:
        """b and g of every clue, and B and G."""
        labels = self.posts.corpus.harmful & training, self.posts.corpus.harmless & training
        b, g = (np.bincount(self.held.clue[label[self.held.owner]], minlength=len(self.held.keys)) for label in labels)
        return b, g, (int(labels[0].sum()), int(labels[1].sum()))

    def split(self, training: Flags, held_out: Flags) -> Split:
        held_out = held_out & self.posts.judged
        b, g, totals = self.counts(training)
        entries = held_out[self.held.owner]
        clue, owner = self.held.clue[entries], (held_out.cumsum() - 1)[self.held.owner[entries]]
        classes, b, g = count_classes(b[clue], g[clue])
        return Split(held_out.nonzero()[0], owner, classes, b.astype(float), g.astype(float), totals)
