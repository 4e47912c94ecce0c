"""Words that the classifier must not tell apart (the names of groups) or must not see (the user's exemptions)."""

import re

from moderator.clues.lexicon import Lexicon
from moderator.text.finder import Finder
from moderator.text.normalise import normalised, tidy_spaces
from moderator.text.passages import Passages

# Placeholders for any place's and any people's name: kanji that posts never use, and that MeCab takes for nouns.
PLACE, PEOPLE = "圀", "甿"
# Matches between two letters of one katakana or Latin word: the ゲイ of ゲイン and the タイ of ネクタイ are no names.
_MID_WORD = re.compile("(?<=[ァ-ヺー])[ァ-ヺー]|(?<=[a-z])[a-z]").match


class Masks:
    """Replaces groups' names by placeholders, and exempt words by a space."""

    def __init__(self, lexicon: Lexicon) -> None:
        exempt = [word for word in normalised(lexicon.exempt) if word]
        # None leaves a word as it is: exempting ちん must not hide the longer stop words that hold it.
        self._replacements: dict[str, str | None] = {}
        if exempt:
            terms = normalised([term for topic in lexicon.topics for term in topic.terms])
            self._replacements |= {term: None for term in terms if any(word in term for word in exempt)}
        self._replacements |= dict.fromkeys(normalised(lexicon.places), PLACE)
        self._replacements |= dict.fromkeys(normalised(lexicon.peoples), PEOPLE)
        self._replacements |= dict.fromkeys(exempt, " ")
        self._finder = Finder(self._replacements)

    def apply(self, passages: Passages) -> Passages:
        found = self._finder.find(passages.codes)
        if not found.size:
            return passages
        text, edits, done_to = passages.text, [], 0
        for _, start, end in found.T.tolist():
            if start >= done_to:
                done_to, replacement = end, self._replacements.get(text[start:end])
                if replacement == " " or (replacement and not (_MID_WORD(text, start) or _MID_WORD(text, end))):
                    edits.append((start, end, replacement))
        masked = passages.replacing(edits)
        return tidy_spaces(masked) if any(edit[2] == " " for edit in edits) else masked
