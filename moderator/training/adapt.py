"""Adapting a trained model, the prior, to a forum's labels.

Labels change what they speak about and nothing else. Each score that they show to be wrong gets a correction to its
clues' fitted log-odds. The prior's counted log-odds, SVMs and thresholds stay, except that a true random sample of the
forum's posts refits the overall score's thresholds.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from moderator.arrays import Flags, Floats, Ints, run_starts, sorted_distinct
from moderator.categories import OVERALL
from moderator.classifier.categories import length_scale
from moderator.classifier.counts import LABEL_ROW, label_rows
from moderator.classifier.decisions import GridDecision, Thresholds
from moderator.classifier.fitted import ClueWeights, FittedScorer
from moderator.classifier.formulas import logit, sigmoid
from moderator.classifier.heads import Head, category_heads, joined_heads
from moderator.classifier.model import Model
from moderator.classifier.recipes import Recipe
from moderator.classifier.scoring import Classifier, worst_passages
from moderator.classifier.screen import COLUMN_OF, GRAHAM, HashedScreen
from moderator.classifier.table import KeyTable
from moderator.clues.reader import reader_for
from moderator.config import DEFAULT_POLICY
from moderator.judge import Judge
from moderator.parallel.workers import usable_cores
from moderator.post import Example, Label
from moderator.training.corpus import FOLDS, Corpus, text_hashes
from moderator.training.correction import NO_STRATUM, Change, Correction
from moderator.training.design import read_design
from moderator.training.lessons import SCORE, lessons
from moderator.training.screen import adapted_screen
from moderator.training.svm import cautious_thresholds
from moderator.training.trained import Trained
from moderator.training.weights import kind_scale
from moderator.training.written import written_sample
from moderator.verdicts import OK

SAMPLED_TO_RECALIBRATE = 50  # harmful posts in a random sample, and harmless ones; fewer give thresholds by luck

_MOST_AGREED = 100_000  # harmless posts that the prior passes; each takes about 15 KB to learn from

# These were chosen on the lopsided sets of benchmarks/adapting.py, on forum_train.
_WRITTEN_ANCHORS = 3000  # some 200 of each category; more would take longer than the forum's own posts do
_FORUM_ANCHORS = 10_000
_WRITTEN_WEIGHT = 0.5
_FORUM_WEIGHT = 0.3
_UNSURE_WEIGHT = 0.5
_OVERALL_FREEDOM = 0.6  # times the recipe's c: the prior knows more than a forum's labels do
_CATEGORY_FREEDOM = 0.15
_LEAST_CHANGE = 0.003  # a smaller change to a clue's log-odds is left out
_OTHER_INTERCEPT = -5.0  # `other` starts by giving every post under 1%
_NEAR_THRESHOLD = 1.25  # log-odds: how far from a threshold a post still shows the drift there
_SCATTER = 0.1  # more posts lie under a threshold than over it, so scatter acts as a rise of this times its square
_MOST_DRIFT = 0.3  # log-odds. More is no drift, but the same abuse over and over, which has rightly been learnt
_STEADY_POSTS = 30  # a drift is measured as if this many more posts had shown none
_SAMPLE_TRUST = 0.5  # thresholds move this far towards a sample's own, which are uncertain. A guess


def adapt(
    examples: Sequence[Example],
    recipe: Recipe,
    prior: Model,
    background: Sequence[str],
    progress: Callable[[str], None],
) -> Trained:
    """`background` is a sample of the forum's unlabelled posts. Only the overall score is cross-fitted.

    Harmless posts that the prior passes only hold it in place, so of very many, a sample is enough.
    """
    if len(examples) <= _MOST_AGREED:
        return _adapt(examples, recipe, prior, background, progress)
    progress("Scoring the posts with the bundled model")
    texts, rows = [example.text for example in examples], label_rows([example.label for example in examples])
    judge, hashes = Judge(prior), text_hashes(texts)
    verdicts = (judge.decide(texts[start : start + _MOST_AGREED]) for start in range(0, len(texts), _MOST_AGREED))
    verdict, *scores = np.hstack([[own.verdict, own.score, own.graham, own.robinson] for own in verdicts])
    agreed = ((verdict == OK) & (rows == LABEL_ROW[Label.HARMLESS])).nonzero()[0]
    kept = np.setdiff1d(np.arange(len(texts)), agreed[hashes[agreed].argsort(kind="stable")[_MOST_AGREED:]])
    trained = _adapt([examples[position] for position in kept.tolist()], recipe, prior, background, progress)
    for whole, own in zip(scores, (trained.score, trained.graham, trained.robinson), strict=True):
        whole[kept] = own  # the others keep the prior's
    trained_on, posts = np.union1d(hashes, prior.trained_on), np.bincount(rows, minlength=len(Label))
    return Trained(replace(trained.model, trained_on=trained_on, posts=posts), scores[0], scores[1], scores[2], {})


def _adapt(
    examples: Sequence[Example],
    recipe: Recipe,
    prior: Model,
    background: Sequence[str],
    progress: Callable[[str], None],
) -> Trained:
    assert isinstance(prior.scorer, FittedScorer) and isinstance(prior.decision, GridDecision)
    # So that the order of the examples cannot change the model, not even among copies of a text.
    order = sorted(range(len(examples)), key=lambda position: repr(examples[position]))
    posts = _Posts([examples[position] for position in order], background, recipe, prior, progress)
    overall, learnt = prior.scorer.weights(), category_heads(prior)
    heads = dict(learnt)
    if (posts.targets["other"] > 0).any():
        heads.setdefault("other", _empty_head(recipe))
    every = {SCORE: (overall, prior.thresholds)} | {name: (own.weights, own.thresholds) for name, own in heads.items()}
    corrections = {name: posts.correction(name, *own) for name, own in every.items() if posts.errs(name, own[1])}

    progress("Fitting the clues' weights")
    with ThreadPoolExecutor(usable_cores()) as threads:  # SciPy releases the GIL
        changes = dict(zip(corrections, threads.map(Correction.fit, corrections.values()), strict=True))
        if SCORE in changes:
            overall, graham = posts.without_drift(corrections[SCORE], overall, changes.pop(SCORE), threads)
        else:
            graham = logit(posts.scores.graham.clip(1e-15, 1 - 1e-15))
    for name, change in changes.items():
        heads[name] = heads[name]._replace(weights=_added(heads[name].weights, posts.design.keys, change.total))
    scorer, categories = joined_heads(overall, heads)
    score = prior.decision.score(graham, posts.scores.robinson)
    model = replace(
        prior,
        recipe=recipe,
        scorer=scorer,
        categories=categories,
        thresholds=posts.sampled_thresholds(score) or prior.thresholds,
        screen=None,
        trained_on=np.union1d(posts.corpus.hashes[posts.labelled], prior.trained_on),
        posts=np.bincount(posts.corpus.rows[posts.labelled], minlength=len(Label)),
    )
    if isinstance(prior.screen, HashedScreen) and recipe.fit.screen:
        progress("Fitting the screen")
        changed = {COLUMN_OF[name]: (learnt.get(name), heads[name]) for name in changes}
        before = Head(every[SCORE][0], prior.decision, prior.thresholds)
        changed[GRAHAM] = before, Head(overall, prior.decision, model.thresholds)
        reader = reader_for(recipe.clues, prior.lexicon)
        model = replace(model, screen=adapted_screen(prior.screen, posts.design, posts.corpus, reader, recipe, changed))
    given = posts.corpus.given_at.argsort()[np.argsort(order)]
    return Trained(model, score[given], sigmoid(graham[given]), posts.scores.robinson[given], {})


class _Posts:
    """The labelled posts and the anchors, read once. Each array has shape (n_posts,), in the corpus's order."""

    def __init__(
        self,
        examples: Sequence[Example],
        background: Sequence[str],
        recipe: Recipe,
        prior: Model,
        progress: Callable[[str], None],
    ) -> None:
        assert isinstance(prior.scorer, FittedScorer)
        self._recipe, self._prior = recipe, prior
        known = text_hashes([example.text for example in examples])
        forum, written = _unlabelled(background, known)[:_FORUM_ANCHORS], written_sample(_WRITTEN_ANCHORS)
        given = [*examples, *(Example(text, Label.HARMLESS) for text in (*forum, *_unlabelled(written, known)))]
        self.corpus = corpus = Corpus.of(given)
        self.labelled: Flags = corpus.given_at < len(examples)
        self._written: Flags = corpus.given_at >= len(examples) + len(forum)
        self._examples = ordered = [given[position] for position in corpus.given_at.tolist()]
        self._sampled = np.array([example.sampled and example.representative for example in ordered], bool)

        progress("Scoring the posts with the bundled model")
        self.scores = Classifier(prior).score(corpus.texts)
        self._flagged = Judge(prior).apply_policies(self.scores, [DEFAULT_POLICY] * len(corpus)).verdict != OK
        self.targets = lessons(ordered, self.scores, prior, recipe.fit.unsure)
        for targets in self.targets.values():
            targets[~self.labelled] = np.nan
        self.design = read_design(corpus, recipe.clues, prior.lexicon, None, prior.scorer.table.keys[:-1], progress)
        self._matrix = self.design.matrix.by_column()
        self._familiar = np.zeros(len(self.design.keys), bool)
        self._familiar[prior.scorer.table.find(self.design.keys)[0]] = True

    def correction(self, name: str, weights: ClueWeights, thresholds: Thresholds) -> Correction:
        """The problem of correcting SCORE or one category."""
        design, recipe, targets = self.design, self._recipe, self.targets[name]
        fitted, counted = np.zeros((2, len(design.keys)))
        found, rows = KeyTable.of(weights.keys).find(design.keys)
        fitted[found], counted[found] = weights.fitted[rows], weights.counted[rows]
        passage_scale = np.ones(len(design.post)) if name == SCORE else length_scale(design.lengths, recipe)
        score = self._prior_score(name)
        verdict = (score >= thresholds.review).astype(np.int64) + (score >= thresholds.harmful)
        stratum = verdict
        if name == SCORE:  # labels may be all about one category, too
            cause = np.argmax([self._prior_score(category) for category in OVERALL], axis=0)
            stratum = np.where(verdict, verdict + 2 * cause, 0)
        # `other` has no scores to keep.
        no_offset = self._written | (name not in (SCORE, *self.scores.category_names))
        return Correction(
            self._matrix,
            design.post,
            passage_scale,
            weights.intercept + passage_scale * (self._matrix @ fitted.astype(np.float32)),
            design.keys,
            fitted,
            counted,
            kind_scale(design.keys, recipe.fit),
            self._familiar,
            targets,
            self._weights(targets),
            self._written,
            np.where(no_offset, NO_STRATUM, stratum),
            missed=self._missed(name, thresholds),
            false_alarm=(targets == 0) & self._flagged,
            ordinary=~self._written & ~self._flagged,
            c=_OVERALL_FREEDOM * recipe.fit.c if name == SCORE else _CATEGORY_FREEDOM * recipe.categories.c,
        )

    def errs(self, name: str, thresholds: Thresholds) -> bool:
        """Whether any label shows this score to be on the wrong side of a threshold."""
        return bool(
            self._missed(name, thresholds).any()
            or (self._prior_score(name)[self.targets[name] == 0] >= thresholds.review).any()
        )

    def _missed(self, name: str, thresholds: Thresholds) -> Flags:
        wanted = thresholds.harmful if name == SCORE else thresholds.review
        missed: Flags = (self.targets[name] == 1) & (self._prior_score(name) < wanted)
        return missed

    def _prior_score(self, name: str) -> Floats:
        names = self.scores.category_names
        if name in names:
            return self.scores.category_scores[:, names.index(name)]
        return self.scores.score if name == SCORE else np.zeros(len(self.corpus))

    def _weights(self, targets: Floats) -> Floats:
        """Copies of a text share one post's weight, so that a flood teaches no more than one post does."""
        weights = self.corpus.weights * np.where((targets > 0) & (targets < 1), _UNSURE_WEIGHT, 1)
        weights = np.where(np.isnan(targets), np.where(self._written, _WRITTEN_WEIGHT, _FORUM_WEIGHT), weights)
        lesson = np.nan_to_num(targets, nan=-1)
        order = np.lexsort((lesson, self.corpus.hashes))
        weights[order[~(run_starts(self.corpus.hashes[order]) | run_starts(lesson[order]))]] = 0
        return weights

    def without_drift(
        self, correction: Correction, prior: ClueWeights, change: Change, threads: ThreadPoolExecutor
    ) -> tuple[ClueWeights, Floats]:
        """The overall score's new weights, and each post's cross-fitted Graham log-odds.

        Lopsided labels can still raise or lower all posts near a threshold together, which is as bad as moving it.
        That drift is measured at each threshold, on the forum's posts in cross-validation, and taken out by a shift
        and a stretch of the prior's log-odds. What new words do is meant, and is no part of it.
        """
        post, folds = self.design.post, self.corpus.folds
        parts = [replace(correction, weights=correction.weights * (folds != fold)) for fold in range(FOLDS)]
        by_fold = list(threads.map(Correction.fit, parts))

        def by_post(changes: list[Floats]) -> Floats:
            log_odds = np.array([correction.corrected(own) for own in changes])[folds[post], np.arange(len(post))]
            return worst_passages(log_odds, post, self._recipe.length_allowance)[1]

        before = worst_passages(correction.log_odds, post, self._recipe.length_allowance)[1]
        with_words, after = by_post([own.new_words for own in by_fold]), by_post([own.total for own in by_fold])
        counted = ~self._written & (correction.weights > 0) & (with_words == before)
        thresholds = np.array([self._prior.thresholds.review, self._prior.thresholds.harmful])
        distance = logit(self.scores.score.clip(1e-9, 1 - 1e-9)) - logit(thresholds)[:, None]  # (2, n_posts)
        nearness = np.exp(-0.5 * (distance / _NEAR_THRESHOLD) ** 2)
        at = (nearness * before).sum(1) / nearness.sum(1)  # each threshold, in Graham log-odds
        moved = after - before + _SCATTER * (after - before) ** 2
        drift = (nearness * counted * moved).sum(1) / ((nearness * counted).sum(1) + _STEADY_POSTS)
        drift = drift.clip(-_MOST_DRIFT, _MOST_DRIFT)
        stretch = float((drift[0] - drift[1]) / max(at[1] - at[0], _NEAR_THRESHOLD))
        shift = float(-drift[0] - stretch * at[0])
        prior = prior._replace(fitted=(1 + stretch) * prior.fitted, intercept=(1 + stretch) * prior.intercept + shift)
        return _added(prior, self.design.keys, change.total), after + shift + stretch * before

    def sampled_thresholds(self, score: Floats) -> Thresholds | None:
        """The overall score's, if the forum's random sample is large enough."""
        corpus, targets = self.corpus, self.targets
        # A harmful post that fits no category may be one that the score missed, so it counts against the score.
        unnamed = np.array([not example.categories for example in self._examples], bool)
        harmful = (targets[SCORE] == 1) | (unnamed & (targets["other"] == 1))
        harmless = targets[SCORE] == 0
        sample = self._sampled & (harmful | harmless) & ~np.isin(corpus.hashes, self._prior.trained_on)
        if min(corpus.distinct(sample & harmful), corpus.distinct(sample & harmless)) < SAMPLED_TO_RECALIBRATE:
            return None
        old, own = self._prior.thresholds, cautious_thresholds(score[sample], harmful[sample])
        # `review` may rise only while it lets through no more of the sample's harmful posts than the prior's did.
        let_through = np.mean(self.scores.score[sample & harmful] < old.review)
        review = min(own.review, float(np.quantile(score[sample & harmful], let_through)))
        start, end = logit(np.array([[old.review, old.harmful], [review, own.harmful]]).clip(1e-9, 1 - 1e-9))
        return Thresholds(*sigmoid(start + _SAMPLE_TRUST * (end - start)).tolist())


def _unlabelled(texts: Sequence[str], labelled: Ints) -> list[str]:
    """One copy of each text that is not among the `labelled` hashes, in an order that depends on the texts alone."""
    hashes, first = np.unique(text_hashes(texts := sorted(texts)), return_index=True)
    return [texts[position] for position in first[~np.isin(hashes, labelled)].tolist()]


def _added(weights: ClueWeights, keys: Ints, change: Floats) -> ClueWeights:
    changed = np.abs(change) >= _LEAST_CHANGE
    joined = sorted_distinct(np.append(weights.keys, keys[changed]))
    fitted, counted = np.zeros((2, len(joined)))
    rows = joined.searchsorted(weights.keys)
    fitted[rows], counted[rows] = weights.fitted, weights.counted
    fitted[joined.searchsorted(keys[changed])] += change[changed]
    return ClueWeights(joined, fitted, counted, weights.intercept)


def _empty_head(recipe: Recipe) -> Head:
    """For `other`. It has no sample to train an SVM on, so its score is Graham's."""
    weights = ClueWeights(np.empty(0, np.int64), np.empty(0), np.empty(0), _OTHER_INTERCEPT)
    graham = np.linspace(-16, 16, 33)
    decision = GridDecision(graham, np.array([-1.0, 1.0]), graham.repeat(2).reshape(-1, 2))
    return Head(weights, decision, Thresholds(recipe.categories.review, recipe.categories.harmful))
