"""Whether a window holds enough of the person's own English words to be scored."""

import numpy as np
from numpy.typing import NDArray

from detectors.batch import RECENT_DAYS
from detectors.records.days import Windows
from detectors.records.scores import State
from detectors.records.tallies import COLUMN

QUIET_DAYS = 7
MIN_POSTS = 5
MIN_DAYS = 3
MIN_RECENT_POSTS = 2

_STATES = (State.QUIET, State.UNSUPPORTED_LANGUAGE, State.TOO_LITTLE_DATA, State.SCORED)


def counts(windows: Windows, tally: str) -> NDArray[np.int32]:
    """[b, 28]: one tally on each day, oldest first."""
    return windows.days.tallies[:, COLUMN[tally]][windows.rows]


def states_of(windows: Windows) -> list[State]:
    """Counts alone decide, so a state is the same under every model and on every device."""
    read = counts(windows, "read")
    total = read.sum(1)
    applies = [
        ~counts(windows, "posts")[:, -QUIET_DAYS:].any(1),
        counts(windows, "foreign").sum(1) > total,
        (total < MIN_POSTS)
        | (np.count_nonzero(read, axis=1) < MIN_DAYS)
        | (read[:, -RECENT_DAYS:].sum(1) < MIN_RECENT_POSTS),
        np.ones(len(windows), np.bool_),
    ]
    return [_STATES[first] for first in np.argmax(applies, axis=0).tolist()]
