"""Words that the classifier must not tell apart (the names of groups) or must not see (the user's exemptions)."""

import re

import numpy as np

from moderator.clues.finder import Finder
from moderator.clues.lexicon import Lexicon
from moderator.text.normalise import normalised, tidy_spaces
from moderator.text.passages import Passages

# Kanji too rare to be met, which MeCab takes for nouns.
PLACE, PEOPLE = "圀", "甿"
# The ゲイ of ゲイン and the タイ of ネクタイ are no names.
_RUNS_ON = re.compile("(?<=[ァ-ヺー])[ァ-ヺー]|(?<=[a-z])[a-z]").match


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
        self._finder = Finder(self._readings)

    def apply(self, passages: Passages) -> Passages:
        found = self._finder.find(passages.codes)
        if not found.size:
            return passages
        text, codes, kept = passages.text, passages.codes.copy(), np.ones(len(passages.codes), bool)
        reach, blanked = 0, False
        for _, start, end in found.T.tolist():
            if start < reach:
                continue
            reach, reading = end, self._readings.get(text[start:end])
            if reading == " " or (reading and not (_RUNS_ON(text, start) or _RUNS_ON(text, end))):
                codes[start], kept[start + 1 : end] = ord(reading), False
                if passages.origin is not None:
                    passages.origin[1, start] = passages.origin[1, end - 1]
                blanked |= reading == " "
        masked = Passages(codes, passages.post, passages.origin).keeping(kept)
        return tidy_spaces(masked) if blanked else masked
