"""Finding many keys at once among a model's sorted keys."""

from dataclasses import dataclass

import numpy as np

from moderator.arrays import Int32s, Ints

_LAST_KEY = np.iinfo(np.int64).max
_FEW_KEYS = 600  # below this, the directory's extra steps cost more than they save
_MAX_DIRECTORY_BITS = 26  # holds the directory to 256 MB


@dataclass(frozen=True)
class KeyTable:
    keys: Ints  # (n_rows + 1,): sorted, with _LAST_KEY at the end so that no search runs past it
    directory: Int32s  # (2**bits,): for each value of the top bits, the first row whose key is not below it

    @classmethod
    def of(cls, keys: Ints) -> "KeyTable":
        bits = min(len(keys).bit_length() + 1, _MAX_DIRECTORY_BITS)
        firsts = np.arange(2**bits, dtype=np.uint64) << np.uint64(64 - bits)
        return cls(np.append(keys, _LAST_KEY), keys.searchsorted(firsts.view(np.int64)).astype(np.int32))

    def __len__(self) -> int:
        return len(self.keys) - 1

    def find(self, wanted: Ints) -> tuple[Ints, Ints]:
        """The positions in `wanted` of the keys that are here, and their rows."""
        if len(wanted) < _FEW_KEYS:
            rows = self.keys.searchsorted(wanted)
            met = self.keys.take(rows)
        else:
            # Start at the directory's row, and step on while the key there is smaller: under one step on average.
            slots = wanted.view(np.uint64) >> np.uint64(65 - len(self.directory).bit_length())
            rows = self.directory.take(slots.view(np.int64)).astype(np.int64)
            met = self.keys.take(rows)
            behind = (met < wanted).nonzero()[0]
            while len(behind):
                rows[behind] = ahead = rows.take(behind) + 1
                met[behind] = next_keys = self.keys.take(ahead)
                behind = behind.compress(next_keys < wanted.take(behind))
        found = (met == wanted).nonzero()[0]
        return found, rows.take(found)
