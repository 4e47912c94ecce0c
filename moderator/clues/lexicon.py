"""The word lists in models/: stop words, the innocent words that contain them, groups' names, word classes."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Literal, Self, get_args

import msgspec
from msgspec.structs import replace

from moderator.clues.entities import PLACEHOLDERS
from moderator.config import read_toml
from moderator.resources import MODELS

Strength = Literal["always", "often", "context"]
STRENGTHS: tuple[Strength, ...] = get_args(Strength)

# The lists of words that offend in themselves. The others hold words that hint at a threat, a scam and so on.
_OFFENSIVE_LISTS = "abuse", "discrimination", "sexual", "violence"
OFFENSIVE_FAMILY = "offensive"


class Topic(msgspec.Struct, frozen=True, cache_hash=True):
    """Stop words that share a meaning and a strength, and so a weight."""

    category: str
    name: str
    strength: Strength
    terms: tuple[str, ...]

    @property
    def family(self) -> str:
        """A term counts once in each family of lists, and hides only the shorter terms of that family."""
        return OFFENSIVE_FAMILY if self.category in _OFFENSIVE_LISTS else self.category


class Lexicon(msgspec.Struct, frozen=True, cache_hash=True):
    topics: tuple[Topic, ...] = ()
    innocent: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    peoples: tuple[str, ...] = ()
    word_classes: tuple[tuple[str, str], ...] = ()  # each word with its class
    exempt: tuple[str, ...] = ()  # the user's: read as if they were not there

    @classmethod
    @cache
    def bundled(cls) -> Self:
        topics = [Topic("entity", name, "often", (placeholder,)) for name, placeholder in PLACEHOLDERS.items()]
        innocent: set[str] = set()
        for path in sorted((MODELS / "stop_words").glob("*.toml")):
            for name, lists in read_toml(path).items():
                topics += [Topic(path.stem, name, key, tuple(lists[key].split())) for key in STRENGTHS if key in lists]
                innocent.update(lists.get("innocent", "").split())
        groups = read_toml(MODELS / "groups.toml")
        places = groups["places"].split()
        peoples = groups["peoples"].split() + [place + suffix for place in places for suffix in "人系籍民"]
        classes = read_toml(MODELS / "word_classes.toml")
        classed = tuple((word, name) for name, words in classes.items() for word in words.split())
        return cls(tuple(topics), tuple(sorted(innocent)), tuple(places), tuple(peoples), classed)

    def without(self, terms: Collection[str]) -> Self:
        topics = [
            replace(topic, terms=tuple(term for term in topic.terms if term not in terms)) for topic in self.topics
        ]
        return replace(self, topics=tuple(topics))

    def exempting(self, words: Iterable[str]) -> Self:
        return replace(self, exempt=(*self.exempt, *words))
