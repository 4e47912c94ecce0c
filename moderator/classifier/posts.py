"""Scoring whole posts: every reading of each one's text, title and name is scored, and the worst counts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from moderator.arrays import Flags, Ints, run_starts
from moderator.classifier.explain import added_terms_clue
from moderator.classifier.model import Model
from moderator.classifier.results import Clue, Explanation, Field, ReadingScores, Scores
from moderator.clues.reader import batches
from moderator.clues.term_search import AddedHit, AddedTerms, respeller_of
from moderator.config import StopWordSettings
from moderator.post import Post
from moderator.text.markup import has_words, is_all_quoted
from moderator.text.readings import Reading, Readings, read

# Nicknames are short and odd, and a false alarm on one would fall on all of its owner's posts. Both are guesses.
_LEAST_NAME_SCORE = 0.5  # under this, a name is passed over
_SURE_NAME_SCORE = 0.9  # under this, it is doubtful. A category's own score must reach this to count at all


class _FieldTexts(NamedTuple):
    """A batch's strings: each post's text, then the titles, then each distinct name once."""

    texts: list[str]
    titled: list[int]  # the post of each title
    names_from: int

    @classmethod
    def of(cls, posts: Sequence[Post | str]) -> "_FieldTexts":
        texts = [post if isinstance(post, str) else post.text for post in posts]
        fuller = [(n, post) for n, post in enumerate(posts) if not isinstance(post, str) and (post.title or post.name)]
        titles = {position: post.title for position, post in fuller if post.title}
        names = dict.fromkeys([post.name for _, post in fuller if post.name])
        return cls([*texts, *titles.values(), *names], list(titles), len(texts) + len(titles))

    def field(self, position: int) -> Field:
        if position >= self.names_from:
            return "name"
        return "title" if position >= self.names_from - len(self.titled) else "text"


class _Pairs(NamedTuple):
    """The readings that count for each post that has anything but its plain text. All have shape (n_pairs,)."""

    post: Ints  # ascending
    reading: Ints  # a post's highest-scoring reading comes first
    doubtful: Flags


class TextScorer(Protocol):
    def score_texts(self, texts: Sequence[str], explain: bool = False) -> Scores: ...

    def category_clues(self, texts: Sequence[str], name: str) -> list[list[Clue]]: ...


class PostScorer:
    def __init__(self, model: Model, stop_words: StopWordSettings, scorer: TextScorer) -> None:
        self._model, self._scorer = model, scorer
        self._added = AddedTerms(stop_words, model.lexicon.innocent) if stop_words.add else None
        self._respeller = respeller_of(model.lexicon, stop_words, model.sounds)

    def score(self, posts: Sequence[Post | str], explain: bool) -> Scores:
        fields, count = _FieldTexts.of(posts), len(posts)
        readings, errors, hits = self._read(fields.texts, explain)
        scores = self._scorer.score_texts(readings.texts, explain)
        errors |= scores.errors
        if len(readings.texts) == count and not (hits or errors or (explain and readings.changed)):
            return scores

        pairs = _pair(posts, fields, readings, scores, [*hits, *errors])
        first = run_starts(pairs.post).nonzero()[0]
        worst = np.arange(count)
        worst[pairs.post[first]] = pairs.reading[first]
        by_reading = ReadingScores(
            pairs.post, scores.score[pairs.reading], scores.category_scores[pairs.reading], pairs.doubtful
        )
        category_scores = scores.category_scores[:count].copy()
        np.maximum.at(category_scores, pairs.post, by_reading.category_scores)

        added: dict[int, set[str | None]] = defaultdict(set)
        post_errors = {}
        noted = np.isin(pairs.reading, [*hits, *errors]) if hits or errors else slice(0)
        for post, reading in zip(pairs.post[noted].tolist(), pairs.reading[noted].tolist(), strict=True):
            if reading in hits:
                added[post].update(hit.term.category for hit in hits[reading])
            if reading in errors:
                post_errors[post] = errors[reading]
        explanations = None
        if scores.explanations is not None:
            explainer = _Explainer(fields, readings, hits)
            explanations = scores.explanations[:count]
            for post, own in zip(pairs.post[first].tolist(), np.split(pairs.reading, first[1:]), strict=False):
                explanations[post] = explainer.merged(own.tolist(), scores, self._model.thresholds.review)
        return Scores(
            scores.score[worst],
            scores.graham[worst],
            scores.robinson[worst],
            scores.category_names,
            category_scores,
            dict(added),
            post_errors,
            explanations,
            readings=by_reading,
        )

    def explain_categories(
        self, posts: Sequence[Post | str], wanted: Sequence[Sequence[str]]
    ) -> list[dict[str, list[Clue]]]:
        """For each post, the clues behind its `wanted` categories, each from the reading that scores highest in it."""
        fields = _FieldTexts.of(posts)
        readings, _, hits = self._read(fields.texts, explain=True)
        own, explainer = [[post] for post in range(len(posts))], _Explainer(fields, readings, hits)
        by_category = np.zeros((len(posts), len(self._model.category_names)))
        if len(readings.texts) > len(posts):
            scores = self._scorer.score_texts(readings.texts)
            pairs, by_category = _pair(posts, fields, readings, scores, [*hits]), scores.category_scores
            for post, reading in zip(pairs.post.tolist(), pairs.reading.tolist(), strict=True):
                own[post].append(reading)
        explained = [
            {name: explainer.added_clues(positions, name) for name in names}
            for positions, names in zip(own, wanted, strict=True)
        ]
        for column, name in enumerate(self._model.category_names):
            score_of = by_category[:, column].item
            worst = {post: max(own[post], key=score_of) for post, names in enumerate(wanted) if name in names}
            found = self._scorer.category_clues([readings.texts[position] for position in worst.values()], name)
            for (post, position), clues in zip(worst.items(), found, strict=True):
                explained[post][name] += explainer.traced(position, clues)
        return explained

    def _read(self, texts: list[str], explain: bool) -> tuple[Readings, dict[int, str], dict[int, list[AddedHit]]]:
        """The readings; and by their positions, why any could not be read, and the added terms in them."""
        settings = self._model.recipe.clues
        whole = Readings(list(texts), {})
        errors: dict[int, str] = {}
        hits: dict[int, list[AddedHit]] = {}
        for start, batch, too_long in batches(texts, settings, times=self._model.batches_at_once(explain)):
            if self._model.recipe.probability == "fitted":
                part = read(batch, self._respeller, settings.passage, explain)
            else:  # the papers' methods are kept exact, so they take each text as it is typed
                part = Readings(list(batch), {})
            further = len(whole.texts) - len(batch)  # the shift for readings past the batch's main ones
            whole.texts[start : start + len(batch)] = part.texts[: len(batch)]
            whole.texts.extend(part.texts[len(batch) :])
            for position, (source, traced, doubtful) in part.changed.items():
                place = position + (start if position < len(batch) else further)
                whole.changed[place] = Reading(source + start, traced, doubtful)
            errors |= {start + position: message for position, message in too_long.items()}
            for position, found in self._added.find(batch, part).items() if self._added else ():
                hits[position + (start if position < len(batch) else further)] = found
        return whole, errors, hits


def _pair(
    posts: Sequence[Post | str], fields: _FieldTexts, readings: Readings, scores: Scores, noted: list[int]
) -> _Pairs:
    """`noted` are the readings that hold an added term or could not be read, which count whatever they score."""
    count, texts = len(posts), fields.texts
    source, doubtful = np.arange(len(readings.texts)), np.zeros(len(readings.texts), bool)
    changed = list(readings.changed)
    source[changed] = [reading.source for reading in readings.changed.values()]
    doubtful[changed] = [reading.doubtful for reading in readings.changed.values()]

    # A title is words of the writer's own, beside a text that only quotes.
    with_markup = [(title, own) for title, own in enumerate(fields.titled, count) if own in readings.changed]
    if quoting := [own for title, own in with_markup if has_words(texts[title]) and is_all_quoted(texts[own])]:
        doubtful |= np.isin(source, quoting)

    is_name = source >= fields.names_from
    reading = np.flatnonzero(~is_name[count:]) + count
    post = np.append(np.arange(count), np.array(fields.titled, np.int64))[source[reading]]
    if is_name.any():
        if "self_harm" in scores.category_names:  # a gloomy nickname is no emergency at each of its owner's posts
            scores.category_scores[is_name, scores.category_names.index("self_harm")] = 0
        counts = (scores.score >= _LEAST_NAME_SCORE) | (scores.category_scores >= _SURE_NAME_SCORE).any(1)
        counts &= ~doubtful
        counts[noted] = True
        doubtful |= is_name & (scores.score < _SURE_NAME_SCORE)
        by_name = defaultdict[str | None, list[int]](list)
        for position in np.flatnonzero(is_name & counts).tolist():
            by_name[texts[source[position]]].append(position)
        if by_name:
            named = [(n, one) for n, own in enumerate(posts) for one in by_name.get(getattr(own, "name", None), ())]
            post, reading = np.hstack([[post, reading], np.array(named).T])

    main = np.unique(np.append(post, np.array([one for one in (*changed, *noted) if one < count], np.int64)))
    post, reading = np.append(main, post), np.append(main, reading)
    order = np.lexsort((-scores.score[reading], post))
    return _Pairs(post[order], reading[order], doubtful[reading[order]])


class _Explainer(NamedTuple):
    """Turns explanations of readings into explanations of posts, with spans in the fields as they were typed."""

    fields: _FieldTexts
    readings: Readings
    hits: dict[int, list[AddedHit]]

    def merged(self, positions: list[int], scores: Scores, least_shown: float) -> Explanation:
        """`positions` are one post's readings, highest score first. Other fields need `least_shown` to be explained."""
        explanations = scores.explanations
        assert explanations is not None
        worst: dict[Field, int] = {}
        for position in positions:
            if not worst or scores.score[position] >= least_shown:
                worst.setdefault(self._field(position), position)
        clues = [clue for position in worst.values() for clue in self.traced(position, explanations[position]["clues"])]
        result: Explanation = {"clues": self.added_clues(positions) + clues}
        if self._field(positions[0]) == "text" and (passage := explanations[positions[0]].get("passage")):
            result["passage"] = list(self.readings.at(positions[0]).traced.original_span(*passage))
        return result

    def added_clues(self, positions: list[int], category: str | None = None) -> list[Clue]:
        """A clue for each field in which these readings hold added terms: any, or only those of one category."""
        spans: dict[int, set[tuple[int, int]]] = defaultdict(set)
        for position in sorted(self.hits.keys() & positions):
            for hit in self.hits[position]:
                if category in (None, hit.term.category):
                    spans[self.readings.at(position).source].add((hit.start, hit.end))
        return [
            added_terms_clue(self.fields.texts[source], self.fields.field(source), list(map(list, sorted(own))))
            for source, own in spans.items()
        ]

    def _field(self, position: int) -> Field:
        return self.fields.field(self.readings.at(position).source)

    def traced(self, position: int, clues: list[Clue]) -> list[Clue]:
        source, traced, _ = self.readings.at(position)
        text, field = self.fields.texts[source], self.fields.field(source)
        moved: list[Clue] = []
        for clue in clues:
            # A clue's spans all hold one text, which they may not do as typed.
            by_text = defaultdict(list)
            for start, end in sorted(traced.original_span(*span) for span in clue["spans"]):
                by_text[text[start:end]].append([start, end])
            for typed, spans in by_text.items():
                weight = round(clue["weight"] * len(spans) / len(clue["spans"]), 3)
                moved.append({"text": typed, "field": field, "spans": spans, "weight": weight})
        return moved
