"""Fitting a small correction to one score's clue weights, so that it learns its labels and keeps all else.

Four things keep a correction small:

- Only the clues of posts that the score got wrong may change.
- Posts that no label speaks about are anchors: their target is the score that they have already.
- People choose what to label by what the model said, so their labels are no fair sample: a review queue is all flagged
  posts, and a removal log all harmful ones. Posts that the model judged alike therefore share an offset, which takes
  up that bias during the fit and is then thrown away. Only what tells such posts apart is learnt.
- The average post of each such stratum is an anchor too, so that the stratum as a whole stays where it was.

Anchors and offsets would also hold back a new word, such as slang, so those are found and fitted first, without them.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_array, csc_array, csr_array

from moderator.arrays import Flags, Floats, Ints, run_starts
from moderator.classifier.formulas import sigmoid
from moderator.clues.reader import Kind
from moderator.training.logistic import LogisticProblem, fit_logistic
from moderator.training.matrix import Matrix

NO_STRATUM = -1

# These were chosen on the lopsided sets of benchmarks/adapting.py, on forum_train.
_LEAST_ERROR = 0.1  # a post whose probability is this far from its target is one that the score got wrong
_ANCHOR_LOG_ODDS = -5.0, 2.0  # anchors are moved into this range, as one that the model is sure of would hold nothing
_BASE_SCALE = 0.25  # a clue's scale in the fit is this,
_SURPRISE_SCALE = 0.5  # plus this times the log odds ratio of its targets to its present scores,
_COUNTED_SCALE = 0.25  # plus this times its counted log-odds in the prior
_OFFSET_SCALE = 6.0  # nearly free, yet a handful of labels still teach their clues
_AVERAGE_WEIGHT = 1.0  # of a stratum's average passage, for each of its passages
_NEW_WORD_SCALE = 4.0
# Log-odds by which new words must settle their posts, since a later post may hold the word without its neighbours.
_FLAGGING_MARGIN = 7.0
_CLEARING_MARGIN = 3.0  # less, as a real insult beside a cleared word must still count
# A word or run of characters is a new word if, of the posts that the model got wrong in one direction, it is in
_LEAST_POSTS = 5
_CHANCE_POSTS = 0.6  # and in this times the square root of their number, since more posts have more coincidences,
_FAMILIAR_TIMES = 1.5  # and in this many times that, if the prior has met it before,
_FAMILIAR_SHARE = 0.4  # or in this share of them, if the forum's ordinary posts are not known either;
_LEAST_AGREEMENT = 4  # if it is in this many of them for each post that is labelled the other way;
_LEAST_LIFT = 8  # and if it is this many times commoner in them than in the anchors,
_TELLING_SHARE = 0.9  # or else is in this share of them.
_NEGLIGIBLE_WEIGHT = 0.02  # a clue that weighs more is spared where a lighter one stands in nearly all the same posts
_NEARLY_ALL = 0.8
_MANY_POSTS = 1000  # enough to show any word that one post in a hundred uses


class Change(NamedTuple):
    """What to add to each clue's log-odds, in two parts of shape (n_clues,)."""

    new_words: Floats
    other_clues: Floats

    @property
    def total(self) -> Floats:
        return self.new_words + self.other_clues


@dataclass(frozen=True)
class Correction:
    """One score's posts and clues."""

    matrix: Any  # csc_array of ones, (n_passages, n_clues)
    post: Ints  # (n_passages,), ascending from 0
    passage_scale: Floats  # (n_passages,), as in `LogisticProblem`
    log_odds: Floats  # (n_passages,), the prior's Graham log-odds
    # Each of shape (n_clues,).
    keys: Ints
    fitted: Floats  # the prior's log-odds; 0 where it has none
    counted: Floats
    kind_scale: Floats
    familiar: Flags  # those that any of the prior's scores uses
    # Each of shape (n_posts,).
    targets: Floats  # NaN for an anchor
    weights: Floats
    written: Flags  # the package's anchors, as against the forum's own posts
    stratum: Ints  # posts of one stratum share an offset
    missed: Flags  # labelled harmful, and given too low a verdict
    false_alarm: Flags  # labelled harmless, and flagged by this score or another
    ordinary: Flags  # the forum's own posts that the prior does not flag
    c: float

    def fit(self) -> "Change":
        change, rest = np.zeros(len(self.keys)), self
        if len(words := self._new_words()):
            holds = np.bincount(self.post, self.matrix[:, words].sum(1)) > 0
            # The forum's unlabelled posts use the word too, and the prior is just as wrong about them.
            weights = self.weights * ~(holds & np.isnan(self.targets) & ~self.written)
            margin = np.select([self.targets == 0, self.targets == 1], [_CLEARING_MARGIN, -_FLAGGING_MARGIN])[self.post]
            first = replace(self, weights=weights * holds, log_odds=self.log_odds + margin)
            change[words] = first._solve(self.matrix[:, words], np.full(len(words), _NEW_WORD_SCALE), np.empty(0))
            log_odds, stratum = self.corrected(change), np.where(holds, NO_STRATUM, self.stratum)
            rest = replace(self, log_odds=log_odds, weights=weights, stratum=stratum)
        return Change(change, rest._fit_other_clues())

    def corrected(self, change: Floats) -> Floats:
        """Each passage's Graham log-odds after the change."""
        log_odds: Floats = self.log_odds + self.passage_scale * (self.matrix @ change.astype(np.float32))
        return log_odds

    def _new_words(self) -> Ints:
        used, anchor, found = self.weights > 0, np.isnan(self.targets), [np.empty(0, np.int64)]
        # Labels of ordinary posts show which words are ordinary. Unlabelled posts only hint at it, as a new word is in
        # them too.
        well_labelled = np.count_nonzero(self.ordinary & (self.targets == 0)) >= _MANY_POSTS
        for wrong, contrary in (self.missed, self.targets < 1), (self.false_alarm, self.targets > 0):
            wrong = wrong & used
            least = max(_LEAST_POSTS, _CHANCE_POSTS * np.sqrt(wrong.sum()))
            in_wrong = self.matrix.T @ wrong[self.post].astype(np.float32)
            columns = ((self.keys & 3 <= Kind.WORD) & (in_wrong >= least)).nonzero()[0]
            held = self._by_post(self.matrix[:, columns])
            posts = held @ wrong.astype(float)
            is_new = (posts >= least) & (posts >= _LEAST_AGREEMENT * (held @ (contrary & used).astype(float)))
            # Without the forum's ordinary posts to compare with, its dialect would pass for new words.
            least_familiar = (
                _FAMILIAR_TIMES * least if self.ordinary.sum() >= _MANY_POSTS else _FAMILIAR_SHARE * wrong.sum()
            )
            is_new &= posts >= least_familiar * self.familiar[columns]
            is_new &= 2 * posts >= held @ (~anchor & used).astype(float)  # most of its labelled posts were wrong
            is_new &= posts >= held @ self.written.astype(float)
            for anchors in [self.written] if well_labelled else [self.written, anchor & ~self.written]:
                usual = held @ anchors.astype(float) / max(anchors.sum(), 1)
                is_new &= posts >= np.minimum(_LEAST_LIFT * usual, _TELLING_SHARE) * wrong.sum()
            # Clearing 死ね死ね団 must not clear 死ね.
            light = np.abs(self.fitted[columns]) <= _NEGLIGIBLE_WEIGHT
            heavy, of_wrong = (is_new & ~light).nonzero()[0], held.tocsr()[:, wrong.nonzero()[0]]
            shared = (of_wrong[heavy] @ of_wrong[(is_new & light).nonzero()[0]].T).toarray().max(1, initial=0)
            is_new[heavy] = shared < _NEARLY_ALL * posts[heavy]
            found.append(columns[is_new])
        return np.unique(np.concatenate(found))

    def _fit_other_clues(self) -> Floats:
        _, expected, targets = self._anchored()
        wrong = (np.abs(targets - expected) > _LEAST_ERROR) & (self.weights > 0)
        columns = (self.matrix.T @ wrong[self.post].astype(np.float32)).nonzero()[0]
        change, matrix = np.zeros(len(self.keys)), self.matrix[:, columns]
        if not len(columns):
            return change

        def log_odds_by_clue(matrix: Any, harm: Floats) -> Floats:
            harmful, harmless = (matrix.T @ (self.weights * p)[self.post].astype(np.float32) for p in (harm, 1 - harm))
            log_odds: Floats = np.log((harmful + 1) / (harmless + 1))
            return log_odds

        surprise = np.abs(log_odds_by_clue(matrix, targets) - log_odds_by_clue(matrix, expected))
        scale = _BASE_SCALE + _SURPRISE_SCALE * surprise + _COUNTED_SCALE * np.abs(self.counted[columns])
        passages = ((self.stratum != NO_STRATUM) & (self.weights > 0))[self.post].nonzero()[0]
        cells, strata = (passages, self.stratum[self.post[passages]]), int(self.stratum.max()) + 1
        members = csc_array((np.ones(len(passages), np.float32), cells), (len(self.post), strata))
        # Each stratum's average passage is one more anchor. Each clue is counted once less, as a new passage would
        # not share the clues that only one passage here has.
        sizes, average = members.sum(0), (members.T @ matrix).tocsr()
        average.data = (average.data - 1) / sizes.repeat(np.diff(average.indptr))
        scale = np.append(scale * self.kind_scale[columns], np.full(strata, _OFFSET_SCALE))
        # With every block in columns and of one index type, SciPy joins them without listing each entry's place.
        blocks = [[matrix, members], [average, csc_array((strata, strata))]]
        whole = block_array([[_compact(block) for block in row] for row in blocks], format="csc")
        del matrix, blocks
        change[columns] = self._solve(whole, scale, _AVERAGE_WEIGHT * sizes)[: len(columns)]
        return change

    def _anchored(self) -> tuple[Floats, Floats, Floats]:
        """The log-odds that each passage starts from, and each post's probability there and its target."""
        by_post = np.logaddexp.reduceat(self.log_odds, run_starts(self.post).nonzero()[0])
        anchor = np.isnan(self.targets)
        start = np.where(anchor, by_post.clip(*_ANCHOR_LOG_ODDS), by_post)
        expected = sigmoid(start)
        return self.log_odds + (start - by_post)[self.post], expected, np.where(anchor, expected, self.targets)

    def _solve(self, matrix: Any, scale: Floats, extra: Floats) -> Floats:
        """`extra` are the weights of the rows that `matrix` has after the passages. Those are held at even odds."""
        offsets, _, targets = self._anchored()
        problem = LogisticProblem(
            Matrix.of_columns(matrix),
            np.append(self.post, len(targets) + np.arange(len(extra))),
            np.append(targets, np.full(len(extra), 0.5)),
            np.append(self.weights, extra),
            np.append(offsets, np.zeros(len(extra))),
            np.append(self.passage_scale, np.ones(len(extra))),
        )
        return fit_logistic(problem, scale, self.c, with_intercept=False)[0]

    def _by_post(self, matrix: Any) -> Any:
        """From passages × clues to clues × posts, of ones."""
        posts = csr_array((np.ones(len(self.post), np.float32), self.post, np.arange(len(self.post) + 1)))
        return (matrix.T @ posts).sign()


def _compact(matrix: Any) -> Any:
    """As a csc_array of 32-bit numbers and indices."""
    own = csc_array(matrix, dtype=np.float32)
    index = np.int32 if own.nnz < 2**31 else np.int64
    return csc_array((own.data, np.asarray(own.indices, index), np.asarray(own.indptr, index)), own.shape)
