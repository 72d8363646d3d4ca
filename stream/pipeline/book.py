"""The day rows of a round's accounts, held in memory while the round changes and scores them."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from detectors import network
from detectors.records.days import MAX_POSTS_A_DAY, WINDOW_DAYS, PostRows
from detectors.records.errors import LowtideError
from detectors.records.tallies import TALLIES
from store import days
from store.database import Connection

DayKey = tuple[int, int]
"""An account's id and a day's ordinal."""

_DAY_BITS = 22  # every ordinal is under 2**22
_TALLY_BYTES = 2 * len(TALLIES)


def pack_readings(rows: PostRows) -> NDArray[np.uint8]:
    """Each post's reading as it is stored, so that a deletion can subtract exactly that."""
    tallies = np.ascontiguousarray(rows.tallies, "<i2").view(np.uint8)
    return np.concatenate([tallies, rows.embedding.view(np.uint8)], axis=1)


def tallies_of(readings: NDArray[np.uint8]) -> NDArray[np.int16]:
    return readings[:, :_TALLY_BYTES].view("<i2")


def embedding_of(readings: NDArray[np.uint8]) -> NDArray[np.int8]:
    return readings[:, _TALLY_BYTES:].view(np.int8)


def stack_readings(stored: Sequence[bytes], width: int) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(stored), np.uint8).reshape(len(stored), _TALLY_BYTES + width)


class Book:
    def __init__(
        self,
        connection: Connection,
        account_ids: Collection[int],
        changing: Collection[DayKey],
        width: int,
    ) -> None:
        """Load the accounts' rows, and make an empty one for each of `changing` that is new."""
        self._changing = sorted(changing)
        stored_keys, stored = days.load(connection, account_ids)
        stored_codes = _codes(stored_keys)
        # Sorted by account and day, after the empty day's code of 0.
        self._codes = np.unique(np.concatenate([[0], stored_codes, _codes(self._changing)]))
        self._packed = days.blank(len(self._codes), width)
        if stored_keys:
            self._packed[np.searchsorted(self._codes, stored_codes)] = stored
        self.days = days.unpack(self._packed)

    def add(self, keys: Sequence[DayKey], readings: NDArray[np.uint8], sign: int) -> None:
        """Add posts' readings to their days or, with a `sign` of -1, take them away."""
        if not keys:
            return
        rows = self._rows(keys)
        order = np.argsort(rows, kind="stable")
        targets, starts = np.unique(rows[order], return_index=True)
        readings = readings[order]
        for sums, part in (
            (self.days.tallies, tallies_of(readings)),
            (self.days.embedding, embedding_of(readings)),
        ):
            sums[targets] += sign * np.add.reduceat(part, starts, axis=0, dtype=np.int32)
        if self.days.tallies[targets, 0].max() > MAX_POSTS_A_DAY:
            raise LowtideError(f"An account has more than {MAX_POSTS_A_DAY:,} posts in one day.")

    def set_graphs(self, keys: Sequence[DayKey], graphs: dict[DayKey, list[DayKey]]) -> None:
        """Measure these days' reply graphs afresh. A day that has none has no measures."""
        for key, row in zip(keys, self._rows(keys), strict=True):
            self.days.network[row] = network.measure(graphs[key]) if key in graphs else np.nan

    def save(self, connection: Connection, first_kept: dict[int, int]) -> None:
        """Write the rows that changed, but for those that have already left their window."""
        if keys := [key for key in self._changing if key[1] >= first_kept.get(key[0], 0)]:
            days.save(connection, keys, self._packed[self._rows(keys)])

    def window_rows(self, keys: Sequence[DayKey]) -> NDArray[np.int64]:
        """[keys, 28]: the rows of the window that ends on each day."""
        wanted = _codes(keys)[:, None] + np.arange(1 - WINDOW_DAYS, 1)
        rows = np.searchsorted(self._codes, wanted).clip(max=len(self._codes) - 1)
        return np.where(self._codes[rows] == wanted, rows, 0)

    def _rows(self, keys: Sequence[DayKey]) -> NDArray[np.intp]:
        return np.searchsorted(self._codes, _codes(keys))


def _codes(keys: Sequence[DayKey]) -> NDArray[np.int64]:
    return np.array([account_id << _DAY_BITS | day for account_id, day in keys], np.int64)
