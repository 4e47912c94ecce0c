"""The clues that a stop-word hit gives: what it is, and what stands around it."""

from functools import cache
from itertools import chain

import numpy as np
from xxhash import xxh3_64_intdigest

from moderator.arrays import Ints, leading, ranges
from moderator.clues.lexicon import OFFENSIVE_FAMILY, Lexicon
from moderator.clues.stop_words import Hit, MatchQuality, Term
from moderator.text.words import Words, word_hashes

LOW_BITS = 0b111
HIT = 0b011  # the low bits of a key that describes a hit itself
CONTEXT = 0b111  # and of one that joins a hit with a word near it

_LENGTHS = 8, 14, 24, 40  # a word decides a short post more than a long one
_MOST_HITS = 4  # the number of hits in a passage is a clue, up to this many
_MOST_PAIRED = 6  # hits in a passage; more would add little, and a flood of them is quadratic


def hit_key(*names: str | int) -> int:
    return (xxh3_64_intdigest(" ".join(map(str, names)).encode()) - 2**63) & ~LOW_BITS | HIT


# Positions in what `_own_keys` returns. All but the first group are dropped for a hit that may be an accident.
_IDENTITY = slice(0, 5)  # which term it is
_WITHIN = slice(5, 9)  # that it is in a passage of at most each of _LENGTHS
_NEIGHBOURS = slice(9, 14)  # bases, to which the hashes of the words beside it are added
_KIND = 14  # the base for pairs with the passage's other words; its place then holds the number of hits
_COUNT_KEYS = np.array([hit_key("hits", count) for count in range(_MOST_HITS + 1)])
_LIMITS = np.array(_LENGTHS)[:, None]


def _own_keys(term: Term, quality: MatchQuality) -> bytes:
    """As int64, which is quick to join."""
    category, topic, strength = term.topic.category, term.topic.name, term.topic.strength
    # The lists of offensive words share some weights. A term of another list says nothing about offence.
    offensive = term.topic.family == OFFENSIVE_FAMILY
    shared = () if offensive else (category,)
    keys = [
        # A hit counts for its topic, category and strength too, so a term never met in training has a weight.
        hit_key("term", term.letters),
        hit_key("term", term.letters, quality),
        hit_key("topic", category, topic, strength, quality),
        hit_key("category", category, strength, quality),
        hit_key("strength", strength, quality, *shared),
        *(hit_key("within", strength, length, *shared) for length in _LENGTHS),
        *(hit_key(place, category) for place in ("word before", "word after", "two words after")),
        *(hit_key(place, *shared) for place in ("grammar before", "grammar after")),
        hit_key("hostile" if offensive and category != "sexual" else category),
        hit_key("topic", category, topic),
        offensive,  # these last two are no clues themselves
    ]
    return np.array(keys, np.int64).tobytes()


class HitClues:
    def __init__(self, lexicon: Lexicon) -> None:
        self._own_keys = cache(_own_keys)
        hashes = word_hashes([word for word, _ in lexicon.word_classes])
        order = hashes.argsort(kind="stable")
        classes = word_hashes([name for _, name in lexicon.word_classes])
        # The largest possible hash is added at the end, so that no search runs past it.
        self._classed_words = np.append(hashes[order], np.iinfo(np.int64).max)
        self._classes = np.append(classes[order], 0)

    def of(self, hits: list[Hit], words: Words, spans: bool) -> tuple[Ints, Ints, Ints | None]:
        """Owners, keys and spans, as in Clues."""
        passages, hashes = words.passages, words.hashes
        terms, *columns = zip(*hits, strict=True)
        quality, starts, ends, first, last = np.fromiter(chain(*columns), np.int64).reshape(len(columns), -1)
        keys = np.frombuffer(b"".join(map(self._own_keys, terms, columns[0])), np.int64)
        keys = keys.reshape(len(hits), -1).T.copy()
        keys, topic, offensive = keys[:-2], keys[-2], keys[-1]
        kind, firm, owner = keys[_KIND].copy(), quality <= MatchQuality.PART.value, passages.owner[starts]
        left, right = passages.starts[owner], passages.ends[owner]

        keys[_WITHIN] *= right - left <= _LIMITS
        # For the batch's first word `before` is −1, its last word: an END, like the one before any other passage.
        before, after = first - 1, last + 1
        closing = words.ends.searchsorted(right, "right")
        next_two = hashes[after] * 3 + hashes[np.minimum(after + 1, closing)]
        keys[_NEIGHBOURS] += [hashes[before], hashes[after], next_two, words.grammar(before), words.grammar(after)]
        keys[_NEIGHBOURS] |= CONTEXT
        keys[_KIND] = _COUNT_KEYS.take(np.bincount(owner, firm * offensive)[owner].astype(int), mode="clip") * offensive
        keys[_IDENTITY.stop :] *= firm

        # Each other word of the passage, and its class, paired with the kind of hit: 俺 excuses what お前 does not.
        opening = words.ends.searchsorted(left, "right")
        sizes = (closing - opening) * (firm & leading(owner, _MOST_PAIRED))
        partner, paired = ranges(opening, sizes), np.arange(len(hits)).repeat(sizes)
        apart = (partner < first[paired]) | (partner > last[paired])
        partner, paired = partner[apart], paired[apart]
        row = self._classed_words.searchsorted(hashes[partner])
        classed = (self._classed_words[row] == hashes[partner]).nonzero()[0]
        with_words = (hashes[partner] + kind[paired]) | CONTEXT
        with_classes = (self._classes[row[classed]] + kind[paired[classed]]) & ~LOW_BITS | HIT

        # Each pair of topics in the passage: a weapon and a school say more together than apart.
        later = (owner.searchsorted(owner, "right") - np.arange(len(hits)) - 1).clip(max=_MOST_PAIRED) * firm
        one, other = np.arange(len(hits)).repeat(later), ranges(np.arange(len(hits)) + 1, later)
        with_topics = ((topic[one] + topic[other]) & ~LOW_BITS | HIT) * firm[other]

        alone = np.arange(keys.size) % len(hits)
        source = np.concatenate([alone, paired, paired[classed], one])
        bounds = None
        if spans:
            partner = np.append(partner, partner[classed])
            second = [
                np.concatenate([edges[alone], of_words[partner], edges[other]])
                for edges, of_words in ((starts, words.starts), (ends, words.ends))
            ]
            bounds = np.array([starts[source], ends[source], *second])
        return owner[source], np.concatenate([keys.ravel(), with_words, with_classes, with_topics]), bounds
