"""The screen's clues from stop words: what a match of their letters tells before MeCab has confirmed it."""

from functools import cache

import numpy as np

from moderator.arrays import Flags, Ints
from moderator.clues.hit_clues import hit_key
from moderator.clues.lexicon import OFFENSIVE_FAMILY, Topic
from moderator.clues.stop_words import Matches, StopWords
from moderator.text.passages import Passages


class MatchClues:
    def __init__(self, stop_words: StopWords) -> None:
        self._stop_words = stop_words
        self._keys = cache(self._own_keys)

    def of(self, passages: Passages, matches: Matches) -> tuple[Ints, Ints, Flags]:
        """Each clue's match and its key; and for each match, whether it is of a telling term."""
        pattern, starts, ends = matches.found
        # Grammar is written in hiragana, and spells short stop words by chance.
        in_hiragana = (
            passages.codes[np.array([starts, ends - 1])] - np.uint32(ord("ぁ")) <= ord("ゖ") - ord("ぁ")
        ).sum(0)
        keys, sizes, telling = zip(
            *map(self._keys, pattern.tolist(), (ends - starts).tolist(), in_hiragana.tolist()), strict=True
        )
        return np.arange(len(sizes)).repeat(sizes), np.frombuffer(b"".join(keys), np.int64), np.array(telling)

    def _own_keys(self, pattern: int, length: int, in_hiragana: int) -> tuple[bytes, int, bool]:
        """The keys as int64, which is quick to join; their number; and whether any term is telling."""
        keys, terms = [], [term for _, _, term in self._stop_words.terms_of(pattern)]
        for _, letters, topic in terms:
            look = in_hiragana, length > len(letters)
            keys += [
                hit_key("match", letters, topic.family),
                hit_key("match", letters, topic.family, *look),
                # These two give a weight to a term that was never met in training.
                hit_key("match", topic.category, topic.name, topic.strength),
                hit_key("match", topic.category, topic.strength, min(len(letters), 4), *look),
            ]
        return np.array(keys, np.int64).tobytes(), len(keys), any(_is_telling(term.topic) for term in terms)


def _is_telling(topic: Topic) -> bool:
    """Whether a passage that holds one of its terms always gets the full model."""
    return topic.strength == "always" or (topic.strength == "often" and topic.family == OFFENSIVE_FAMILY)
