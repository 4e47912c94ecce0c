"""From posts to scores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from moderator.arrays import Floats, Ints, run_starts
from moderator.classifier.categories import length_scale
from moderator.classifier.explain import Attribution, explain_posts
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import Evidence, totals_of
from moderator.classifier.model import Model
from moderator.classifier.posts import PostScorer
from moderator.classifier.results import Clue, Explanation, Scores
from moderator.clues.reader import BATCH_CHARACTERS, ClueReader, batches
from moderator.clues.stop_words import Matches
from moderator.config import StopWordSettings
from moderator.post import Post
from moderator.text.passages import Passages

_HEAP_BYTES = 24_000_000  # more than any one array of a batch
_PART_CODES = 20_000  # text that is all stop words takes about 5 KB a character to explain
_MOST_ALLOWED_FOR = 40  # passages; with no limit, enough padding would hide anything
_CLEARED = -30.0  # Graham log-odds, in every category, of a passage that the screen has cleared


class _BatchScores(NamedTuple):
    score: Floats
    graham: Floats
    robinson: Floats
    categories: Floats
    errors: dict[int, str]
    explanations: list[Explanation]


class Classifier:
    """A model, with the operator's stop words."""

    def __init__(self, model: Model, stop_words: StopWordSettings | None = None) -> None:
        self.model = model
        stop_words = stop_words or StopWordSettings()
        # Once glibc has seen a block this large freed, it stops returning each batch's arrays to the system.
        np.empty(_HEAP_BYTES, np.uint8)
        self._reader = ClueReader(model.recipe.clues, model.lexicon.exempting(stop_words.exempt))
        self._posts = PostScorer(model, stop_words, self)

    def score(self, posts: Sequence[Post | str], explain: bool = False) -> Scores:
        return self._posts.score(posts, explain)

    def explain_categories(
        self, posts: Sequence[Post | str], wanted: Mapping[int, Sequence[str]]
    ) -> dict[int, dict[str, list[Clue]]]:
        """The clues behind the `wanted` categories of some posts, by position. It reads those posts again."""
        explained = self._posts.explain_categories([posts[post] for post in wanted], list(wanted.values()))
        return dict(zip(wanted, explained, strict=True))

    def score_texts(self, texts: Sequence[str], explain: bool = False) -> Scores:
        """Each text just as it stands: without the reading step, its limit of size, or the operator's added terms."""
        names = self.model.category_names
        score, graham, robinson = np.empty(len(texts)), np.empty(len(texts)), np.empty(len(texts))
        scores = Scores(
            score, graham, robinson, names, np.empty((len(texts), len(names))), {}, {}, [] if explain else None
        )
        for start, batch, _ in batches(texts, self.model.recipe.clues, False, self.model.batches_at_once(explain)):
            part, own = slice(start, start + len(batch)), self._score_batch(batch, explain)
            score[part], graham[part], robinson[part], scores.category_scores[part] = own[:4]
            for position, message in own.errors.items():
                scores.errors[start + position] = message
            if scores.explanations is not None:
                scores.explanations.extend(own.explanations)
        return scores

    def category_clues(self, texts: Sequence[str], name: str) -> list[list[Clue]]:
        """For each text, just as it stands, the clues behind its score in one category."""
        explained = (
            self._explain_category(batch, name)
            for _, batch, _ in batches(texts, self.model.recipe.clues, limited=False)
        )
        return [explanation["clues"] for batch in explained for explanation in batch]

    def _explain_category(self, texts: list[str], name: str) -> list[Explanation]:
        model, scorer, categories = self.model, self.model.scorer, self.model.categories
        assert categories and isinstance(scorer, FittedScorer)
        passages = self._reader.passages(texts, keep_origin=True)
        attribution, totals = Attribution.empty(passages), np.empty(len(passages))
        for chosen in self._parts(passages):
            part = passages.select(chosen)
            clues, _ = self._reader.clues(part, spans=True)
            ranks, shares = scorer.occurrences(clues)
            weights = categories.log_odds(ranks, name) * shares * length_scale(part.lengths, model.recipe)[clues.owner]
            attribution.part(part, chosen[0]).add(clues, weights, part, np.arange(len(part)))
            totals[chosen] = totals_of(clues.owner, weights, len(part))
        return explain_posts(texts, attribution, worst_passages(totals, passages.post, 0)[0])

    def _parts(self, passages: Passages) -> list[Ints]:
        """A very long post is scored a part at a time, which bounds memory, if its passages stand on their own."""
        return passages.parts(_PART_CODES) if self.model.recipe.clues.passage else [np.arange(len(passages))]

    def _score_batch(self, texts: list[str], explain: bool) -> _BatchScores:
        model = self.model
        passages = self._reader.passages(texts, keep_origin=explain)
        attribution = Attribution.empty(passages) if explain else None
        errors: dict[int, str] = {}
        by_category = np.zeros((len(texts), len(model.category_names)))
        by_passage = Evidence(np.empty(len(passages)), np.empty(len(passages)))
        for chosen in self._parts(passages):
            part = passages.select(chosen)
            own = attribution and attribution.part(part, chosen[0])
            matches = self._reader.matches(part)
            screened, left = self._screen(part, matches, own)
            for unclear in _in_batches(part, left):
                rest = part.select(unclear)
                clues, unread = self._reader.clues(rest, explain, matches.moved(part, rest, unclear))
                errors |= unread
                evidence = model.scorer.evidence(clues, len(rest), model.recipe, explain)
                screened.graham[unclear], screened.robinson[unclear] = evidence.graham, evidence.robinson
                if own and evidence.weights is not None:
                    own.add(clues, evidence.weights, rest, unclear)
                if model.categories and evidence.held:
                    scores = self._category_scores(passages, chosen[unclear], *evidence.held)
                    np.maximum(by_category, scores, out=by_category)
            by_passage.graham[chosen], by_passage.robinson[chosen] = screened.graham, screened.robinson
        deciding, graham = worst_passages(by_passage.graham, passages.post, model.recipe.length_allowance)
        robinson = by_passage.robinson[deciding]
        score = model.decision.score(graham, robinson) * (passages.lengths.take(deciding) > 0)
        explanations = []
        if attribution:
            explanations = explain_posts(texts, attribution, deciding if model.recipe.clues.passage else None)
        return _BatchScores(score, *model.probabilities(graham, robinson), by_category, errors, explanations)

    def _screen(self, passages: Passages, matches: Matches, attribution: Attribution | None) -> tuple[Evidence, Ints]:
        """The screen's scores of all passages, and the passages that it does not clear, which need the full model."""
        screen, size = self.model.screen, len(passages)
        if not screen:
            return Evidence(np.empty(size), np.empty(size)), np.arange(size)
        evidence, unclear, clues = screen.run(self._reader, passages, matches, self.model.recipe, bool(attribution))
        if attribution and clues and evidence.weights is not None:
            attribution.add(clues, evidence.weights * ~unclear[clues.owner], passages, np.arange(size))
        return evidence, unclear.nonzero()[0]

    def _category_scores(self, passages: Passages, unclear: Ints, owner: Ints, rank: Ints) -> Floats:
        """Shape (n_posts, n_categories). `owner` counts among the `unclear` passages; the others score 0."""
        categories, recipe = self.model.categories, self.model.recipe
        assert categories
        post, lengths = passages.post[unclear], passages.lengths[unclear]
        graham = categories.graham(owner, rank, lengths, recipe)
        graham[lengths == 0] = _CLEARED
        first = run_starts(post)
        posts = post[first]
        deciding, worst = worst_passages(graham, first.cumsum() - 1, 0)
        if len(passages) > passages.post[-1] + 1:
            worst = worst - _allowance(np.bincount(passages.post)[posts], recipe.categories.length_allowance)[:, None]
        scores = np.zeros((passages.post[-1] + 1, len(categories.models)))
        scores[posts] = categories.scores(worst, deciding, owner, rank, recipe)
        return scores


def _in_batches(passages: Passages, chosen: Ints) -> list[Ints]:
    """Cuts the chosen passages, between posts, into batches whose clues take bounded memory."""
    if len(passages.codes) <= BATCH_CHARACTERS or not len(chosen):
        return [chosen] if len(chosen) else []
    post = passages.post[chosen]
    batch = (passages.lengths[chosen].cumsum() // BATCH_CHARACTERS)[post.searchsorted(post)]
    return np.split(chosen, run_starts(batch).nonzero()[0][1:])


def _allowance(passages: Ints, factor: float) -> Floats:
    """A post of more passages has more chances of a high score, so this much is taken off its log-odds."""
    allowance: Floats = factor * np.log(np.minimum(passages, _MOST_ALLOWED_FOR))
    return allowance


def worst_passages(graham: Floats, post: Ints, allowance: float | None) -> tuple[Ints, Floats]:
    """Each post's passage of highest Graham log-odds, and those log-odds less the allowance for its length.

    `graham` has shape (n_passages,) or, with no allowance, (n_passages, n_categories). An allowance of None says that
    posts are not read in passages, so that the first holds all the clues.
    """
    if post[-1] == len(post) - 1:
        return post if graham.ndim == 1 else np.broadcast_to(post[:, None], graham.shape), graham
    first = run_starts(post).nonzero()[0]
    if allowance is None:
        return first, graham[first]
    worst = np.maximum.reduceat(graham, first)
    positions = np.where((graham == worst[post]).T, np.arange(len(post)), len(post)).T
    if allowance:
        worst -= _allowance(np.bincount(post), allowance)
    return np.minimum.reduceat(positions, first), worst
