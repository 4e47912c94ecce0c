"""The clues that a stop-word hit gives: what it is, and what stands around it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
from xxhash import xxh3_64_intdigest

from moderator.text.arrays import Ints, ranges
from moderator.text.lexicon import Topic
from moderator.text.stop_words import Fit, Hit
from moderator.text.words import Words

# The low bits of these keys.
HIT, CONTEXT, LOW_BITS = 0b011, 0b111, 0b111

_LENGTHS = 8, 14, 24, 40  # a word decides a short post more than a long one
_MOST_HITS = 4


def hit_clues(hits: list[Hit], words: Words, word_classes: Mapping[str, str]) -> tuple[Ints, Ints, Ints]:
    """Owners, keys and spans, as in Clues."""
    passages = words.passages
    starts, ends, first, last = np.array([(*hit.match[:2], hit.first_word, hit.last_word) for hit in hits]).T
    owner = passages.owner[starts]
    opening = words.ends.searchsorted(passages.starts[owner], "right")
    closing = words.ends.searchsorted(passages.ends[owner], "right")
    lengths = (passages.ends - passages.starts)[owner]
    firm = np.array([hit.fit <= Fit.PART for hit in hits])
    crowd = Counter(owner[firm].tolist())

    keys: list[int] = []
    sizes, kinds = [], []
    for hit, passage, length, left, right in zip(
        hits, *(a.tolist() for a in (owner, lengths, opening, closing)), strict=True
    ):
        before, topic = len(keys), hit.match.term.topic
        keys += _identity(hit.match.term.letters, topic, hit.fit)
        if hit.fit <= Fit.PART:
            others = words.forms[left : hit.first_word] + words.forms[hit.last_word + 1 : right]
            keys += [_key("with", name, _kind(topic)) for name in map(word_classes.get, others) if name]
            keys += [_key("within", topic.strength, limit) for limit in _LENGTHS if length <= limit]
            keys.append(_key("hits", min(crowd[passage], _MOST_HITS)))
            keys += _neighbours(hit, words)
        sizes.append(len(keys) - before)
        kinds.append(_key(_kind(topic)))
    source = np.arange(len(hits)).repeat(sizes)

    # Each other word of the passage, paired with the kind of hit.
    partners = (closing - opening) * firm
    partner, paired = ranges(opening, partners), np.arange(len(hits)).repeat(partners)
    apart = (partner < first[paired]) | (partner > last[paired])
    partner, paired = partner[apart], paired[apart]
    pair_keys = (words.hashes[partner] + np.array(kinds)[paired]) | CONTEXT

    every = np.concatenate([source, paired])
    second = (
        np.concatenate([starts[source], words.starts[partner]]),
        np.concatenate([ends[source], words.ends[partner]]),
    )
    return owner[every], np.concatenate([keys, pair_keys]), np.array([starts[every], ends[every], *second])


def _kind(topic: Topic) -> str:
    return "sexual" if topic.category == "sexual" else "hostile"


def _identity(letters: str, topic: Topic, fit: Fit) -> tuple[int, ...]:
    """A hit counts for its topic, category and strength too, so a term never met in training has a weight."""
    return (
        _key("term", letters),
        _key("term", letters, fit),
        _key("topic", topic.category, topic.name, topic.strength, fit),
        _key("category", topic.category, topic.strength, fit),
        _key("strength", topic.strength, fit),
    )


def _neighbours(hit: Hit, words: Words) -> Iterator[int]:
    # Before the batch's first word comes its last, which is an END like that before any other passage.
    before, after, category = hit.first_word - 1, hit.last_word + 1, hit.match.term.topic.category
    following = words.forms[after] and f"{words.forms[after]} {words.forms[after + 1]}"
    for name in (
        f"{category} before {words.forms[before]}",
        f"{category} after {words.forms[after]}",
        f"{category} following {following}",
        f"class before {words.context_ids[before]}",
        f"class after {words.context_ids[after]}",
    ):
        yield _hash(name) | CONTEXT


@cache
def _key(*names: str | int) -> int:
    return _hash(" ".join(map(str, names))) & ~LOW_BITS | HIT


def _hash(name: str) -> int:
    return xxh3_64_intdigest(name.encode()) - 2**63
