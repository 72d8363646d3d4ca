"""The layout of a person's baseline: running sums over the days that have left the window.

It starts as zeros and only ever has days added to it, so it outlives the posts it came from.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.records.tallies import HOUR_BINS, MEASURES

MIN_BASELINE_DAYS = 14
"""Until so many days have joined, nothing is usual."""

TRACKED = (*MEASURES, "symptom_share")

DAYS = 0
VOLUME_LOG_VOLUME = 1
"""The sum of v ln v over daily volumes, from which their usual entropy follows."""
HOURS = slice(2, 2 + len(HOUR_BINS))
COUNTS = slice(HOURS.stop, HOURS.stop + len(TRACKED))
"""For each tracked measure, the days on which it had a value."""
SUMS = slice(COUNTS.stop, COUNTS.stop + len(TRACKED))
SQUARES = slice(SUMS.stop, SUMS.stop + len(TRACKED))
BASELINE_SIZE = SQUARES.stop


def baseline_days(baseline: NDArray[np.float64]) -> int:
    """How many days have joined, silent ones included."""
    return int(baseline[DAYS])


def usual_hours(baseline: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """[HOUR_BINS]: the usual share of posts in each three local hours, if that is known yet."""
    total = float(baseline[HOURS].sum())
    if baseline_days(baseline) < MIN_BASELINE_DAYS or total == 0:
        return None
    return baseline[HOURS] / total
