"""Words that the classifier must not tell apart (the names of groups) or must not see (the user's exemptions)."""

import numpy as np
from ahocorasick_rs import AhoCorasick, MatchKind

from moderator.text.lexicon import Lexicon
from moderator.text.normalise import normalised, tidy_spaces
from moderator.text.passages import Passages

# Kanji too rare to be met, which MeCab takes for nouns.
PLACE, PEOPLE = "圀", "甿"


class Masks:
    def __init__(self, lexicon: Lexicon) -> None:
        exempt = [word for word in normalised(lexicon.exempt) if word]
        # What each word is read as; None leaves it. Exempting ちん must not hide the longer stop words that hold it.
        self._readings: dict[str, str | None] = {}
        if exempt:
            terms = normalised([term for topic in lexicon.topics for term in topic.terms])
            self._readings |= {term: None for term in terms if any(word in term for word in exempt)}
        self._readings |= dict.fromkeys(normalised(lexicon.places), PLACE)
        self._readings |= dict.fromkeys(normalised(lexicon.peoples), PEOPLE)
        self._readings |= dict.fromkeys(exempt, " ")
        self._automaton = AhoCorasick(self._readings, MatchKind.LeftmostLongest, store_patterns=False)

    def apply(self, passages: Passages) -> Passages:
        text = passages.text
        matches = self._automaton.find_matches_as_indexes(text)
        if not matches:
            return passages
        codes, kept, blanked = passages.codes.copy(), np.ones(len(text), bool), False
        for _, start, end in matches:
            reading = self._readings[text[start:end]]
            if reading == " " or (reading and _stands_alone(text, start, end)):
                codes[start], kept[start + 1 : end] = ord(reading), False
                if passages.origin is not None:
                    passages.origin[1, start] = passages.origin[1, end - 1]
                blanked |= reading == " "
        masked = Passages(codes, passages.post, passages.origin).keeping(kept)
        return tidy_spaces(masked) if blanked else masked


def _stands_alone(text: str, start: int, end: int) -> bool:
    """False for the ゲイ of ゲイン and the タイ of ネクタイ."""
    return not (_one_word(text[start - 1], text[start]) or _one_word(text[end - 1], text[end]))


def _one_word(left: str, right: str) -> bool:
    return all("ァ" <= letter <= "ー" and letter != "・" for letter in (left, right)) or (
        (left + right).isascii() and (left + right).isalpha()
    )
