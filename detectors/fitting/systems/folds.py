"""Dividing accounts, with the same share of cases in each part."""

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.intp]


def stratified(labels: NDArray[np.int64], folds: int, seed: int) -> list[tuple[Indexes, Indexes]]:
    """The training and the test accounts of each fold.

    There are no more folds than the smaller class has accounts, and none if it has under two.
    """
    folds = min(folds, int(np.bincount(labels, minlength=2).min()))
    if folds < 2:
        return []
    fold_of = np.empty(len(labels), np.intp)
    fold_of[_dealt(labels, seed)] = np.arange(len(labels)) % folds
    return [(np.flatnonzero(fold_of != n), np.flatnonzero(fold_of == n)) for n in range(folds)]


def at_most(labels: NDArray[np.int64], limit: int, seed: int) -> Indexes:
    """No more than `limit` accounts, for a method whose cost grows faster than their number."""
    spaced = np.linspace(0, len(labels) - 1, min(limit, len(labels))).round().astype(np.intp)
    return np.sort(_dealt(labels, seed)[spaced])


def _dealt(labels: NDArray[np.int64], seed: int) -> Indexes:
    """Controls and then cases, each in a random order."""
    return np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
