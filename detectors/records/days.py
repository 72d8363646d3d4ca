"""Day rows and the windows made of them.

A post becomes a row of small integers, and a day is the sum of its posts' rows. Integer sums are
exact, so a day never depends on the order or batching of its posts, and a deletion is a
subtraction.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

WINDOW_DAYS = 28
MAX_POSTS_A_DAY = 65_536
"""So many rows of int16 always sum within int32."""

NETWORK_MEASURES = (
    "reciprocity",
    "prestige_ratio",
    "graph_density",
    "clustering_coefficient",
    "two_hop_size",
    "embeddedness",
    "ego_components",
)


@dataclass(frozen=True)
class PostRows:
    """What each post adds to its day. The columns are named in `detectors.records.tallies`."""

    tallies: NDArray[np.int16]
    """[n, TALLIES]"""
    embedding: NDArray[np.int8]
    """[n, width]; zero for a post that is not the person's own English words."""
    urgent: NDArray[np.bool_]
    """[n]"""


@dataclass(frozen=True)
class Days:
    """A row per day. Row 0 is the day on which nothing happened."""

    tallies: NDArray[np.int32]
    """[n, TALLIES]"""
    embedding: NDArray[np.int32]
    """[n, width]"""
    network: NDArray[np.float32]
    """[n, NETWORK_MEASURES]; NaN without a reply graph."""


@dataclass(frozen=True)
class Words:
    """The posts of one window that are the person's own English words, oldest first."""

    texts: Sequence[str] = field(repr=False)
    places: NDArray[np.int64]
    """[n]: each post's day in the window, from 0 to 27."""
    embedding: NDArray[np.int8]
    """[n, width]"""

    @classmethod
    def among(
        cls, texts: Sequence[str], places: NDArray[np.int64], embedding: NDArray[np.int8]
    ) -> "Words":
        """From any posts in time order: those outside the window, or never embedded, drop out."""
        kept = np.flatnonzero((places >= 0) & (places < WINDOW_DAYS) & embedding.any(axis=1))
        return cls([texts[n] for n in kept.tolist()], places[kept], embedding[kept])


@dataclass(frozen=True)
class Windows:
    """A batch of 28-day windows. They share `days`, so overlapping windows cost one row a day."""

    days: Days
    rows: NDArray[np.int64]
    """[b, 28]: the row of `days` for each day, oldest first; the last is the scored day."""
    length: NDArray[np.int64]
    """[b]: how many of the 28 days fall on or after the account's first post."""
    baseline: NDArray[np.float64]
    """[b, BASELINE_SIZE]: the person's running numbers, from days that left the window."""
    words: Sequence[Callable[[], Words]] | None = None
    """[b]: each fetches its window's posts, for the few detectors that read text."""

    def __len__(self) -> int:
        return len(self.rows)

    def pick(self, which: NDArray[np.intp] | slice) -> "Windows":
        """Some of the windows. They still share all of `days`, so no day row is copied."""
        words = self.words and [self.words[n] for n in np.arange(len(self))[which]]
        return Windows(self.days, self.rows[which], self.length[which], self.baseline[which], words)

    def take(self, which: NDArray[np.intp] | slice) -> "Windows":
        """Some of the windows, with only the days that they use."""
        picked = self.pick(which)
        used, rows = np.unique(np.append(0, picked.rows), return_inverse=True)
        days = Days(self.days.tallies[used], self.days.embedding[used], self.days.network[used])
        return replace(picked, days=days, rows=rows[1:].reshape(-1, WINDOW_DAYS))
