"""Explanations: each clue's weight is spread over its characters, and runs of heavy words become phrases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from moderator.arrays import Flags, Floats, Ints, ranges, run_starts
from moderator.classifier.results import Clue, Explanation, Field
from moderator.clues.reader import Clues, Kind
from moderator.text.passages import Passages
from moderator.text.words import split_words

MAX_PHRASES = 8  # for each post: as many as a moderator takes in at a glance
_MAX_SPANS = 20  # for each phrase, so that a post which repeats one does not give a huge result
_LEAST_WEIGHT = 0.1  # log-odds that a word needs to be shown. A guess
_LEAST_SHARE = 0.2  # of the weight of its post's heaviest word, which it needs too. A guess


@dataclass
class Attribution:
    """The log-odds that each character of a batch accounts for."""

    passages: Passages
    weights: Floats  # (n_codes,)
    bound: Flags  # (n_codes,): whether it is in one stop word with the character before

    @classmethod
    def empty(cls, passages: Passages) -> "Attribution":
        return cls(passages, np.zeros(len(passages.codes)), np.zeros(len(passages.codes), bool))

    def part(self, passages: Passages, first: int) -> "Attribution":
        """A view of consecutive passages, from this batch's passage `first` on. Adding to it adds to this."""
        codes = slice(start := self.passages.starts[first], start + len(passages.codes))
        return Attribution(passages, self.weights[codes], self.bound[codes])

    def add(self, clues: Clues, weights: Floats, source: Passages, chosen: Ints) -> None:
        """Spread clues that were found in `source`, which is the batch's passages `chosen`."""
        assert clues.spans is not None
        used = weights.nonzero()[0]
        owner, spans = clues.owner[used], clues.spans[:, used]
        # A run of characters may take in the END on either side of its passage.
        spans[0::2] = np.maximum(spans[0::2], source.starts[owner])
        spans[1::2] -= source.codes[spans[1::2] - 1] == 0
        spans += (self.passages.starts[chosen] - source.starts)[owner]
        for starts, ends in (spans[:2], spans[2:]):
            lengths = np.maximum(ends - starts, 0)
            shares = (weights[used] / (2 * np.maximum(lengths, 1))).repeat(lengths)
            self.weights += np.bincount(ranges(starts, lengths), shares, len(self.weights))
        starts, ends = spans[:2, clues.key[used] & 3 == Kind.STOP_WORD]
        self.bound[ranges(starts + 1, ends - starts - 1)] = True


def explain_posts(texts: Sequence[str], attribution: Attribution, deciding: Ints | None) -> list[Explanation]:
    """`deciding` gives the one passage of each post that its score came from; without it, all of them count."""
    passages, weights, bound = attribution.passages, attribution.weights, attribution.bound
    results: list[Explanation] = [{"clues": []} for _ in texts]
    if deciding is not None and len(deciding) < len(passages):
        several = np.bincount(passages.post) > 1
        kept = ranges(passages.starts[deciding], (passages.ends - passages.starts)[deciding] + 1)
        passages, weights, bound = passages.select(deciding), weights[kept], bound[kept]
        spans = passages.original_spans(passages.starts[several], passages.ends[several])
        for post, span in zip(several.nonzero()[0].tolist(), spans.T.tolist(), strict=True):
            results[post]["passage"] = span

    posts, starts, ends, weights = _phrases(passages, weights, bound)
    order = np.lexsort((-np.abs(weights), posts))
    spans = passages.original_spans(starts[order], ends[order])
    by_text: dict[tuple[int, str], Clue] = {}
    for post, span, weight in zip(posts[order].tolist(), spans.T.tolist(), weights[order].tolist(), strict=True):
        text = texts[post][span[0] : span[1]]
        if clue := by_text.get((post, text)):
            clue["weight"] = round(clue["weight"] + weight, 3)
            if len(clue["spans"]) < _MAX_SPANS:
                clue["spans"] = sorted([*clue["spans"], span])
        elif len(results[post]["clues"]) < MAX_PHRASES:
            by_text[post, text] = {"text": text, "field": "text", "spans": [span], "weight": round(weight, 3)}
            results[post]["clues"].append(by_text[post, text])
    return results


def added_terms_clue(text: str, field: Field, spans: list[list[int]]) -> Clue:
    """The clue for terms that the operator added. It weighs nothing until a policy raises the score for them."""
    terms = ", ".join(dict.fromkeys(text[start:end] for start, end in spans[:_MAX_SPANS]))
    return {"text": terms, "field": field, "spans": spans[:_MAX_SPANS], "weight": 0.0, "added": True}


def _phrases(passages: Passages, weights: Floats, bound: Flags) -> tuple[Ints, Ints, Ints, Floats]:
    """Runs of heavy words of one sign: their posts, starts, ends and weights."""
    words = split_words(passages, "surface")
    opens = (~bound[words.starts]).nonzero()[0]
    starts, ends = words.starts[opens], words.ends[np.append(opens[1:], len(words.ends)) - 1]
    posts = passages.post[words.owner[opens]]
    weight = np.add.reduceat(weights, starts)
    heaviest = np.maximum.reduceat(np.abs(weight), run_starts(posts).nonzero()[0])
    sign = np.sign(weight) * (np.abs(weight) >= np.maximum(_LEAST_WEIGHT, _LEAST_SHARE * heaviest[posts]))
    # Each passage's END weighs nothing, so no phrase runs past it.
    first = run_starts(sign).nonzero()[0]
    last = np.append(first[1:], len(sign)) - 1
    shown = sign[first] != 0
    return posts[first][shown], starts[first][shown], ends[last][shown], np.add.reduceat(weight, first)[shown]
