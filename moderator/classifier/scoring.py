"""The one function that turns posts into scores."""

from collections.abc import Sequence

import numpy as np

from moderator.arrays import Floats, Ints, run_starts
from moderator.classifier.explain import Heat, explain_posts, put_first
from moderator.classifier.formulas import Evidence
from moderator.classifier.model import Model
from moderator.classifier.results import Explanation, Scores
from moderator.clues.reader import ClueReader, batches, character_clues, joined
from moderator.clues.term_search import AddedTerms
from moderator.config import StopWordSettings
from moderator.post import Post
from moderator.text.passages import Passages

_HEAP_BYTES = 24_000_000
_MOST_ALLOWED_FOR = 40  # passages; with no limit, enough padding would hide anything


class Classifier:
    """A model, with the operator's stop words."""

    def __init__(self, model: Model, stop_words: StopWordSettings | None = None) -> None:
        self.model = model
        stop_words = stop_words or StopWordSettings()
        # Once glibc has seen a block this large freed, it stops returning each batch's arrays to the system.
        np.empty(_HEAP_BYTES, np.uint8)
        self._reader = ClueReader(model.recipe.clues, model.lexicon.exempting(stop_words.exempt))
        self._added = AddedTerms(stop_words, model.lexicon.innocent) if stop_words.add else None

    def score(self, posts: Sequence[Post | str], explain: bool = False) -> Scores:
        texts = [post if isinstance(post, str) else post.text for post in posts]
        score, graham, robinson = np.empty(len(texts)), np.empty(len(texts)), np.empty(len(texts))
        errors: dict[int, str] = {}
        added: dict[int, set[str | None]] = {}
        explanations: list[Explanation] = []
        for start, batch, too_long in batches(texts, self.model.recipe.clues):
            part = slice(start, start + len(batch))
            score[part], (graham[part], robinson[part]), unread, explained = self._score_batch(batch, explain)
            for position, message in (too_long | unread).items():
                errors[start + position] = message
            for position, hits in self._added.find(batch).items() if self._added else ():
                added[start + position] = {hit.term.category for hit in hits}
                if explain:
                    put_first(explained[position], batch[position], [[hit.start, hit.end] for hit in hits])
            explanations += explained
        no_categories = np.empty((len(texts), 0))
        return Scores(score, graham, robinson, (), no_categories, added, errors, explanations if explain else None)

    def _score_batch(
        self, texts: list[str], explain: bool
    ) -> tuple[Floats, tuple[Floats, Floats], dict[int, str], list[Explanation]]:
        model = self.model
        passages = self._reader.passages(texts, keep_origin=explain)
        heat = Heat(passages) if explain else None
        evidence, errors = self._evidence(passages, heat)
        best, graham, robinson = deciding_passages(evidence, passages.post, model.recipe.length_allowance)
        score = model.decision.score(graham, robinson) * (np.bincount(passages.owner).take(best) > 1)
        explanations = explain_posts(texts, heat, best if model.recipe.clues.passage else None) if heat else []
        return score, model.probabilities(graham, robinson), errors, explanations

    def _evidence(self, passages: Passages, heat: Heat | None) -> tuple[Evidence, dict[int, str]]:
        model, explain = self.model, heat is not None
        matches = self._reader.matches(passages)
        size, has_stop_word = len(passages), matches.found.size > 0
        if model.screen and not (size == 1 and has_stop_word):
            clues = joined(character_clues(passages, model.screen.characters, matches, explain))
            graham, robinson, weights = model.screen.scorer.evidence(clues, size, model.recipe, explain)
            suspect = graham >= model.screen.cutoff
            if has_stop_word:
                suspect[matches.owners(passages)] = True
            unclear = suspect.nonzero()[0]
            if heat and weights is not None:
                heat.add(clues, weights * ~suspect[clues.owner], passages, np.arange(size))
        else:
            graham, robinson = np.empty(size), np.empty(size)
            unclear = np.arange(size)
        if not len(unclear):
            return Evidence(graham, robinson), {}
        rest = passages.select(unclear)
        clues, errors = self._reader.clues(rest, explain, matches.moved(passages, rest, unclear))
        evidence = model.scorer.evidence(clues, len(rest), model.recipe, explain)
        graham[unclear], robinson[unclear] = evidence.graham, evidence.robinson
        if heat and evidence.weights is not None:
            heat.add(clues, evidence.weights, rest, unclear)
        return Evidence(graham, robinson), errors


def deciding_passages(evidence: Evidence, post: Ints, allowance: float | None) -> tuple[Ints, Floats, Floats]:
    """Each post's worst passage, and its two scores. More passages give more chances, which the allowance offsets.

    With no allowance, posts are not read in passages, and the first holds all the clues.
    """
    if post[-1] == len(post) - 1:
        return post, evidence.graham, evidence.robinson
    first = run_starts(post).nonzero()[0]
    if allowance is None:
        return first, evidence.graham[first], evidence.robinson[first]
    worst = np.maximum.reduceat(evidence.graham, first)
    tied = (evidence.graham == worst[post]).nonzero()[0]
    best = tied[run_starts(post[tied])]
    return best, worst - allowance * np.log(np.minimum(np.bincount(post), _MOST_ALLOWED_FOR)), evidence.robinson[best]
