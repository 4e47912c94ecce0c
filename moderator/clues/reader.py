"""Hashed clues: words, pairs of words, runs of characters, and stop-word hits.

A clue is a signed 64-bit key whose two lowest bits give its kind.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from moderator.arrays import Codes, Flags, Ints, ranges, run_starts
from moderator.clues.entities import digits_as_zero, fold_entities, fold_names
from moderator.clues.hit_clues import HitClues
from moderator.clues.lexicon import Lexicon
from moderator.clues.masks import Masks
from moderator.clues.match_clues import MatchClues
from moderator.clues.stop_words import NO_MATCHES, Matches, stop_words_of
from moderator.errors import ModeratorError
from moderator.post import MAX_POST_BYTES
from moderator.text import normalise as normaliser
from moderator.text.characters import END
from moderator.text.markup import rendered_texts
from moderator.text.passages import Passages
from moderator.text.words import DICTIONARY, Form, split_words

HASH_VERSION = 1  # part of every fingerprint: raise it with any change to how keys are made
MAX_WORDS_FOR_ALL_PAIRS = 2000  # two million pairs
NO_CLUE = 0  # a key to be passed over; blanking keys is quicker than removing them

_MECAB_LIMIT = 1000  # MeCab's time is quadratic in a run of one kind of character
BATCH_CHARACTERS = 60_000  # keeps the arrays of all its clues in the processor's cache
_MULTIPLIER = np.int64(0x5851F42D4C957F21)  # ≡ 1 (mod 32), so a run's low five bits keep its kind and length


class Kind(IntEnum):
    CHARACTERS = 0
    WORD = 1
    PAIR = 2  # the sum of two words' keys, so their order does not matter
    STOP_WORD = 3


class ClueSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    form: Form = "lemma"
    function_words: bool = True  # whether 助詞 and 助動詞 are words
    words: bool = True
    all_pairs: bool = False
    pair_window: Annotated[int, msgspec.Meta(ge=0, le=16)] = 0  # pairs of words up to this far apart
    characters: Annotated[int, msgspec.Meta(ge=0, le=7)] = 0  # runs of up to this many characters
    stop_words: bool = False  # also passes over innocent words' characters, and reads all groups' names as one
    passage: Annotated[int, msgspec.Meta(ge=16, le=_MECAB_LIMIT)] | None = None  # longer posts are read in passages
    # Whether each link, handle, phone number, address, personal name, place name or number is read as its kind.
    entities: bool = False
    rendered: bool = False  # whether labelled posts are counted as their markup renders

    @property
    def repeats_none(self) -> bool:
        """Whether a post's clues come out distinct, as all pairs alone do."""
        return self.all_pairs and not (self.words or self.pair_window or self.characters or self.stop_words)

    def lexicon(self) -> Lexicon:
        return Lexicon.bundled() if self.stop_words else Lexicon()

    def fingerprint(self, lexicon: Lexicon | None = None) -> str:
        """Equal only where the same posts give the same clues."""
        made_by = HASH_VERSION, normaliser.VERSION, DICTIONARY, _identity(self, "passage")
        return xxh3_64_hexdigest(msgspec.json.encode((*made_by, _identity(lexicon or self.lexicon(), "exempt"))))


def _identity(settings: msgspec.Struct, last_of_format_1: str) -> dict[str, object]:
    """A struct's fields, less any later one that has its default: so adding a field changes no saved fingerprint."""
    fields = msgspec.structs.fields(settings)
    original = settings.__struct_fields__.index(last_of_format_1)
    return {
        field.name: value
        for position, field in enumerate(fields)
        if (value := getattr(settings, field.name)) != field.default or position <= original
    }


class Clues(NamedTuple):
    """The occurrences of clues in a batch, in no order and with repeats."""

    owner: Ints  # (n,): the passage, or post, that each occurs in
    key: Ints  # (n,)
    # For explanations, (4, n): the start and end of a pair's first word, then of its second. Other clues repeat theirs.
    spans: Ints | None = None


class ClueReader:
    def __init__(self, settings: ClueSettings, lexicon: Lexicon) -> None:
        self.settings = settings
        self._masks = Masks(lexicon)
        self._stop_words = stop_words_of(lexicon)
        self._hit_clues, self._match_clues = HitClues(lexicon), MatchClues(self._stop_words)

    def passages(self, texts: Sequence[str], keep_origin: bool = False) -> Passages:
        whole = normaliser.normalise(texts, keep_origin)
        whole = self._masks.apply(fold_entities(whole) if self.settings.entities else whole)
        return whole.cut(self.settings.passage or _MECAB_LIMIT)

    def labelled_passages(self, texts: Sequence[str]) -> Passages:
        """The passages that are counted and learnt from."""
        return self.passages(rendered_texts(texts) if self.settings.rendered else texts)

    def matches(self, passages: Passages) -> Matches:
        return self._stop_words.find(passages) if self.settings.stop_words else NO_MATCHES

    def match_clues(self, passages: Passages, matches: Matches, spans: bool = False) -> tuple[Clues, Flags]:
        """What the stop words' letters tell without MeCab; and which passages hold a telling one."""
        owner, telling = matches.owners(passages), np.zeros(len(passages), bool)
        if not len(owner):
            return Clues(owner, owner, np.empty((4, 0), np.int64) if spans else None), telling
        match, keys, is_telling = self._match_clues.of(passages, matches)
        telling[owner[is_telling]] = True
        return Clues(owner[match], keys, matches.found[[1, 2, 1, 2]][:, match] if spans else None), telling

    def runs(self, passages: Passages, longest: int, matches: Matches, spans: bool = False) -> list[Clues]:
        letters = digits_as_zero(passages.letters) if self.settings.entities else passages.letters
        return character_clues(passages, letters, longest, matches, spans)

    def clues(
        self, passages: Passages, spans: bool = False, matches: Matches | None = None
    ) -> tuple[Clues, dict[int, str]]:
        """The clues of each passage, and why any post could not be read.

        Where the settings ask for no passages, all of a post's clues belong to its first one.
        """
        settings, errors = self.settings, {}
        words = split_words(passages, settings.form)
        if settings.entities:
            fold_names(words)
        matches = matches or self.matches(passages)
        chosen = words.positions(settings.function_words)
        unit = np.arange(len(passages)) if settings.passage else passages.post.searchsorted(passages.post)
        bounds = np.array([words.starts[chosen], words.ends[chosen]] * 2) if spans else None
        singles = Clues(unit[words.owner[chosen]], words.hashes[chosen] & ~3 | Kind.WORD.value, bounds)

        parts = [singles if settings.words else _take(singles, chosen[:0])]
        parts += [_near_pairs(singles, distance) for distance in range(1, settings.pair_window + 1)]
        if settings.all_pairs:
            pairs, refused = _all_pairs(singles)
            parts.append(pairs)
            message = f"the post has over {MAX_WORDS_FOR_ALL_PAIRS:,} different words, too many to pair them all"
            errors = dict.fromkeys(passages.post[refused].tolist(), message)
        lettered = self.runs(passages, settings.characters, matches, spans)
        if hits := self._stop_words.confirm(matches, words):
            lettered.append(Clues(*self._hit_clues.of(hits, words, spans)))
        parts += lettered if settings.passage else [part._replace(owner=unit[part.owner]) for part in lettered]
        return joined(parts), errors


@lru_cache(maxsize=4)
def reader_for(settings: ClueSettings, lexicon: Lexicon | None = None) -> ClueReader:
    return ClueReader(settings, lexicon or settings.lexicon())


def character_clues(
    passages: Passages, letters: Codes, longest: int, matches: Matches, spans: bool = False
) -> list[Clues]:
    """Runs of 1 to `longest` letters, kana folded. A run may begin or end with a passage's edge, not cross it."""
    if not longest:
        return []
    # A rolling hash. Position 0 stands for the END before the first passage, which the codes lack.
    codes = np.zeros(len(passages.codes) + 1, np.int64)
    codes[1:] = letters
    usable = codes != END
    edge = None  # if there are innocent words: the positions outside them, where a run may begin or end
    if matches.innocent.size:
        edge = np.ones(len(codes), bool)
        edge[ranges(matches.innocent[0] + 1, matches.innocent[1] - matches.innocent[0])] = False
        usable &= edge
    codes <<= 5
    codes += 4  # counts the run's length, above the bits of its kind
    keys = codes * _MULTIPLIER
    parts = [Clues(passages.owner, (keys * usable)[1:], _run_spans(1, len(codes) - 1, 0) if spans else None)]
    inside = None  # whether each run's inner letters are usable
    for length in range(2, longest + 1):
        keys = keys[:-1] + codes[length - 1 :]
        keys *= _MULTIPLIER
        count = len(keys)
        if length > 2:
            inside = usable[1:-1] if inside is None else inside[:-1] & usable[length - 2 : -1]
        valid = keys if inside is None else keys * inside
        if edge is not None:
            valid = valid * (edge[:count] & edge[length - 1 :])
        parts.append(Clues(passages.owner[:count], valid, _run_spans(length, count, -1) if spans else None))
    return parts


def is_run(keys: Ints, longest: int) -> Flags:
    """Which keys are runs of at most `longest` characters."""
    runs: Flags = (keys & 3 == Kind.CHARACTERS) & (keys & 31 <= 4 * longest)
    return runs


def _run_spans(length: int, count: int, offset: int) -> Ints:
    starts = np.arange(offset, count + offset)
    return np.array([starts, starts + length] * 2)


def _near_pairs(words: Clues, distance: int) -> Clues:
    keys = words.key[:-distance] + words.key[distance:]
    keys *= words.owner[:-distance] == words.owner[distance:]
    spans = None if words.spans is None else np.vstack([words.spans[:2, :-distance], words.spans[2:, distance:]])
    return Clues(words.owner[distance:], keys, spans)


def _all_pairs(words: Clues) -> tuple[Clues, Ints]:
    """Each unordered pair of distinct words once, and the owners that have too many."""
    words = _take(words, np.lexsort((words.key, words.owner)))
    words = _take(words, (run_starts(words.owner) | run_starts(words.key)).nonzero()[0])
    sizes = np.bincount(words.owner)
    positions = np.arange(len(words.key))
    later = sizes.cumsum()[words.owner] - positions - 1
    later[sizes[words.owner] > MAX_WORDS_FOR_ALL_PAIRS] = 0
    second = ranges(positions + 1, later)
    spans = None if words.spans is None else np.vstack([words.spans[:2].repeat(later, 1), words.spans[2:, second]])
    pairs = Clues(words.owner.repeat(later), words.key.repeat(later) + words.key[second], spans)
    return pairs, (sizes > MAX_WORDS_FOR_ALL_PAIRS).nonzero()[0]


def _take(clues: Clues, chosen: Ints) -> Clues:
    return Clues(clues.owner[chosen], clues.key[chosen], None if clues.spans is None else clues.spans[:, chosen])


def joined(parts: Sequence[Clues]) -> Clues:
    owners, keys, spans = zip(*parts, strict=True)
    return Clues(np.concatenate(owners), np.concatenate(keys), None if spans[0] is None else np.hstack(spans))


def batches(
    texts: Sequence[str], settings: ClueSettings, limited: bool = True, times: int = 1
) -> Iterator[tuple[int, list[str], dict[int, str]]]:
    """Cut texts into batches of bounded cost: where each starts, its texts, and which were too long and blanked.

    A batch has about `times` times BATCH_CHARACTERS.
    """
    costs = list(map(len, texts))
    if len(costs) == 1 and costs[0] <= MAX_POST_BYTES // 4:
        yield 0, list(texts), {}
        return
    too_long = [
        position
        for position in (range(len(costs)) if limited and max(costs, default=0) > MAX_POST_BYTES // 4 else ())
        if costs[position] > MAX_POST_BYTES or len(texts[position].encode(errors="surrogatepass")) > MAX_POST_BYTES
    ]
    if settings.all_pairs:
        costs = [cost + min(cost, MAX_WORDS_FOR_ALL_PAIRS) ** 2 // 100 for cost in costs]
    spent, start, size = list(accumulate(costs, initial=0)), 0, times * BATCH_CHARACTERS
    while start < len(costs):
        end = min(bisect_left(spent, spent[start] + size), start + size, len(costs))
        batch, errors = list(texts[start:end]), {}
        for position in too_long[bisect_left(too_long, start) : bisect_left(too_long, end)]:
            batch[position - start] = ""
            errors[position - start] = f"the post is over the limit of {MAX_POST_BYTES:,} bytes"
        yield start, batch, errors
        start = end


def post_clues(texts: Sequence[str], settings: ClueSettings) -> Iterator[tuple[int, int, Clues]]:
    """For each batch: where it starts, its size, and its clues, owned by its posts rather than their passages."""
    reader = reader_for(settings)
    for start, batch, _ in batches(texts, settings):
        passages = reader.labelled_passages(batch)
        clues, _ = reader.clues(passages)
        yield start, len(batch), Clues(passages.post[clues.owner], clues.key)


def clue_key(typed: Sequence[str], settings: ClueSettings) -> int:
    """The key of one word, or of a pair. A short word that MeCab splits is looked up as a run of letters."""
    reader, total = reader_for(settings), np.zeros(1, np.int64)
    for text in typed:
        words = split_words(reader.passages([text]), settings.form)
        if settings.entities:
            fold_names(words)
        chosen = words.positions(settings.function_words)
        length = len(words.passages.codes) - 1
        is_a_run = len(chosen) > 1 and len(typed) == 1 and length <= settings.characters
        if is_a_run and (key := reader.runs(words.passages, length, reader.matches(words.passages))[-1].key[1]):
            return int(key)
        if len(chosen) != 1:
            parts = ", ".join(words.passages.text[words.starts[word] : words.ends[word]] for word in chosen)
            raise ModeratorError(f"{text!r} is not one word to MeCab, which finds {parts or 'none that is counted'}")
        total += words.hashes[chosen] & ~3 | Kind.WORD.value
    return int(total[0])
