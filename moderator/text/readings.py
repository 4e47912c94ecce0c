"""The shared reading step: from a batch of texts to all the ways in which readers may see them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moderator.text import markup
from moderator.text.clauses import clause_edits, run_ons
from moderator.text.disguises import DISGUISES, Sign, find_signs, read_romaji, undisguised
from moderator.text.normalise import normalise
from moderator.text.passages import Passages
from moderator.text.respelling import Respeller
from moderator.text.traced import Traced

_SCRIPTS = (Sign.HIRAGANA | Sign.KANJI_OR_KATAKANA).value
_ROMAJI = Sign.ROMAJI.value
_LEAST_HIRAGANA = 7  # letters in a row. Shorter posts are often all in hiragana with nothing to hide
_LONG_HIRAGANA = re.compile(f"[ぁ-ゖー]{{{_LEAST_HIRAGANA}}}").search
_KANJI_OR_KATAKANA = re.compile("[ァ-ヺ一-鿿]").search


class Reading(NamedTuple):
    """One way to read a text."""

    source: int  # the text's position in the batch
    traced: Traced
    # Whether a person must confirm any harm in it: it holds quoted words, or is only a guess at what was meant.
    doubtful: bool = False


class Readings(NamedTuple):
    """Each text's main reading, in the batch's order, and then the further readings that a few texts have."""

    texts: list[str]
    changed: dict[int, Reading]  # by position in `texts`: all readings that are not simply the text at that position

    def at(self, position: int) -> Reading:
        return self.changed.get(position) or Reading(position, Traced(self.texts[position]))

    def add(self, reading: Reading) -> None:
        self.changed[len(self.texts)] = reading
        self.texts.append(reading.traced.text)


def read(texts: Sequence[str], respeller: Respeller, passage_limit: int | None, keep_origin: bool = False) -> Readings:
    """`passage_limit` is the length at which the model cuts posts into sentences, if it does."""
    readings = Readings(list(texts), {})
    for position in markup.with_markup(texts):
        main, *others = _markup_readings(position, Traced.of(texts[position], keep_origin))
        readings.texts[position], readings.changed[position] = main.traced.text, main
        for reading in others:
            readings.add(reading)
    for reading in _restored(readings, respeller, passage_limit, keep_origin) if texts else ():
        readings.add(reading)
    return readings


def _markup_readings(position: int, source: Traced) -> list[Reading]:
    shown, typed = markup.rendered(source), markup.as_typed(source)
    # Whether the writer has words of their own is judged as rendered: a tag's attributes are not a comment on a quote.
    parts = markup.split_quotes(shown)
    has_comment = parts is not None and markup.has_words(parts[0].text)
    readings = []
    for whole in [shown] if typed.text == shown.text else [shown, typed]:
        parts = markup.split_quotes(whole) if has_comment else None
        readings.append(Reading(position, whole, doubtful=parts is not None))
        if parts:
            readings += Reading(position, parts[0]), Reading(position, parts[1], doubtful=True)
    return readings


def _restored(readings: Readings, respeller: Respeller, limit: int | None, keep_origin: bool) -> Iterator[Reading]:
    """Those of the readings that show a disguise, with it undone."""
    plain = normalise(readings.texts, keep_origin)
    signs, sightings = find_signs(plain), respeller.sightings(plain)

    def normalised(position: int) -> Traced:
        return _passage(plain, position, readings.changed.get(position))

    def reading(position: int, traced: Traced, is_guess: bool) -> Reading:
        source, _, doubtful = readings.at(position)
        return Reading(source, traced, doubtful or is_guess)

    for position, edits in respeller.edits(plain, sightings).items():
        yield reading(position, normalised(position).edited(edits), is_guess=True)

    in_hiragana: dict[int, Traced] = {}
    may_be_hiragana = (signs & _SCRIPTS == Sign.HIRAGANA.value) & (plain.ends - plain.starts >= _LEAST_HIRAGANA)
    for position in ((signs & DISGUISES != 0) | may_be_hiragana).nonzero()[0].tolist():
        written = normalised(position)
        restored, is_guess = undisguised(written, signs.item(position))
        if restored is not written:
            yield reading(position, restored, is_guess)
        if signs.item(position) & _ROMAJI and (in_kana := restored.edited(read_romaji(restored.text))) is not restored:
            yield reading(position, restored := in_kana, is_guess=True)
        if not restored.text.isascii() and _LONG_HIRAGANA(restored.text) and not _KANJI_OR_KATAKANA(restored.text):
            in_hiragana[position] = restored
    if in_hiragana:
        by_sound = respeller.sound_edits([traced.text for traced in in_hiragana.values()])
        for (position, traced), edits in zip(in_hiragana.items(), by_sound, strict=True):
            if edits:
                yield reading(position, traced.edited(edits), is_guess=True)

    if limit and (signs & _SCRIPTS).any():
        for position, sentences in run_ons(plain, limit, sightings.starts[sightings.is_strong]).items():
            written = normalised(position)
            if signs[position] & _SCRIPTS:
                clauses = written.edited(clause_edits(written.text, sentences, limit))
                if clauses is not written:
                    yield reading(position, clauses, is_guess=True)


def _passage(plain: Passages, position: int, source: Reading | None) -> Traced:
    """One text of a normalised batch. `source` is the reading that it was made from, unless that was the original."""
    start, end = plain.starts.item(position), plain.ends.item(position)
    if plain.origin is None:
        return Traced(plain.text[start:end])
    origin = plain.origin[:, start:end]
    if source is None:
        return Traced(plain.text[start:end], origin)
    return source.traced.rewritten(plain.text[start:end], origin[0], origin[1] - 1)
