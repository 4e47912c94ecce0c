"""The screen: a quick look at a passage's letters, which spares plainly harmless ones MeCab and the full model."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moderator.arrays import Flags, Floats, Ints, run_starts
from moderator.categories import CATEGORIES
from moderator.classifier.categories import length_scale
from moderator.classifier.decisions import GridDecision
from moderator.classifier.fitted import FittedScorer
from moderator.classifier.formulas import Evidence, sigmoid
from moderator.classifier.recipes import Recipe
from moderator.clues.reader import ClueReader, Clues, joined
from moderator.clues.stop_words import NO_MATCHES, Matches
from moderator.text.passages import Passages

# A HashedScreen's table. Its columns are the overall score's two log-odds, then Graham's for each category.
GRAHAM, ROBINSON = 0, 1
COLUMN_OF = {name: column for column, name in enumerate(CATEGORIES, 2)}
WIDTH = 16  # columns: numpy copies rows of 16 bytes much faster than rows of 13
SLOT_BITS = 17
STEP = 1 / 32  # the log-odds that one unit stands for

_POSITION_BITS = 25  # enough for the longest post, however normalising lengthens it


class Screened(NamedTuple):
    evidence: Evidence  # which stands for the passages that are cleared
    unclear: Flags  # (n_passages,)
    clues: Clues | None  # for explanations: those that `evidence.weights` belong to


class Slots(NamedTuple):
    """The rows of a HashedScreen's table that a batch holds. Slot 0 stands for none."""

    runs: Ints  # (longest run, n_codes): of the runs of characters at each position
    matches: Ints  # (n,): of the clues that the stop words' letters give
    match_owner: Ints  # (n,), ascending

    @classmethod
    def of(cls, passages: Passages, runs: list[Clues], matched: Clues) -> "Slots":
        """The full model counts a clue once in a passage. So does this, nearly, or repeats could hide anything."""
        keys = np.zeros((len(runs), len(passages.codes)), np.int64)
        for row, part in zip(keys, runs, strict=True):
            row[: len(part.key)] = part.key
        by_position, by_match = slots_of(keys), slots_of(matched.key)
        by_position[:, _repeats(passages.owner, by_position[:2][-1])] = 0  # wherever two letters come again
        if len(by_match):
            by_match[_repeats(matched.owner, by_match)] = 0
        return cls(by_position, by_match, matched.owner)


@dataclass(frozen=True)
class HashedScreen:
    """Linear estimates of the full model's log-odds. Keys are not checked, so several clues share each row."""

    table: NDArray[np.int8]  # (2**SLOT_BITS, WIDTH), in STEPs
    intercepts: Floats  # (WIDTH,)
    cutoffs: Floats  # (WIDTH,): it clears a passage that is under all of them, and holds no telling stop word
    characters: int  # the longest run of characters that it reads

    def run(self, reader: ClueReader, passages: Passages, matches: Matches, recipe: Recipe, explain: bool) -> Screened:
        runs = reader.runs(passages, self.characters, NO_MATCHES, explain)  # innocent words too, as MeCab reads them
        matched, unclear = reader.match_clues(passages, matches, explain)
        slots = Slots.of(passages, runs, matched)
        log_odds: Floats = np.multiply(self._sums(passages, slots), STEP)
        log_odds[:, ROBINSON + 1 :] *= length_scale(passages.lengths, recipe)[:, None]
        log_odds += self.intercepts
        unclear[(log_odds >= self.cutoffs).ravel().nonzero()[0] // WIDTH] = True
        evidence = Evidence(log_odds[:, GRAHAM], sigmoid(log_odds[:, ROBINSON]))
        if not explain:
            return Screened(evidence, unclear, None)
        held = np.concatenate(
            [*(row[: len(part.key)] for row, part in zip(slots.runs, runs, strict=True)), slots.matches]
        )
        return Screened(evidence._replace(weights=self.table[held, GRAHAM] * STEP), unclear, joined([*runs, matched]))

    def lowered(self, column: int, decision: GridDecision, old: float, new: float) -> "HashedScreen":
        """For a `review` threshold that moves from `old` to `new`. If it falls, the cutoff falls as far."""
        if new >= old:
            return self
        cutoffs, robinson = self.cutoffs.copy(), sigmoid(self.cutoffs)[ROBINSON] if column == GRAHAM else 0.5
        under_new, under_old = decision.graham_under(new, robinson), decision.graham_under(old, robinson)
        cutoffs[column] = under_new - max(under_old - cutoffs[column], 0) if under_new > -np.inf else under_new
        return replace(self, cutoffs=cutoffs)

    def _sums(self, passages: Passages, slots: Slots) -> NDArray[np.int16]:
        """Shape (n_passages, WIDTH)."""
        # Adding four columns at once, as one 64-bit number, is five times quicker. The offset keeps every term
        # positive, so that no column borrows from the next.
        offset = 128 * len(slots.runs)
        rows = np.add(self.table.take(slots.runs[0], 0), offset, dtype=np.int16)
        for more in slots.runs[1:]:
            rows += self.table.take(more, 0)
        sums: NDArray[np.int16] = np.add.reduceat(rows.view(np.uint64), passages.starts).view(np.int16)
        sums -= ((passages.lengths + 1) * offset).astype(np.int16)[:, None]
        if len(slots.matches):
            first = run_starts(slots.match_owner).nonzero()[0]
            sums[slots.match_owner[first]] += np.add.reduceat(self.table.take(slots.matches, 0), first, dtype=np.int16)
        return sums


@dataclass(frozen=True)
class Screen:
    """The kind that model files of format 1 hold: a small model of the overall score, on runs of characters."""

    scorer: FittedScorer
    characters: int
    cutoff: float  # it clears a passage that holds no stop word's letters and has Graham log-odds under this

    def run(self, reader: ClueReader, passages: Passages, matches: Matches, recipe: Recipe, explain: bool) -> Screened:
        clues = joined(reader.runs(passages, self.characters, matches, explain))
        evidence = self.scorer.evidence(clues, len(passages), recipe, explain)
        unclear = evidence.graham >= self.cutoff
        unclear[matches.owners(passages)] = True
        return Screened(evidence, unclear, clues)


def slots_of(keys: Ints) -> Ints:
    return (keys.view(np.uint64) >> np.uint64(64 - SLOT_BITS)).view(np.int64)


def _repeats(owner: Ints, slots: Ints) -> Ints:
    """The positions whose passage has had the same slot before."""
    packed = owner << SLOT_BITS
    packed |= slots
    packed <<= _POSITION_BITS
    packed |= np.arange(len(packed))
    packed.sort()
    repeats: Ints = packed[1:].compress(packed[1:] ^ packed[:-1] < 1 << _POSITION_BITS) & (1 << _POSITION_BITS) - 1
    return repeats
