"""Adding days to a person's baseline."""

import numpy as np
import torch
from numpy.typing import NDArray

from detectors.measures import daily
from detectors.records.baseline import (
    BASELINE_SIZE,
    COUNTS,
    DAYS,
    HOURS,
    SQUARES,
    SUMS,
    TRACKED,
    VOLUME_LOG_VOLUME,
)
from detectors.records.days import Days
from detectors.records.tallies import COLUMN, WORD_LISTS, posting_hours

_FROM_READING = np.isin(TRACKED, [*WORD_LISTS, "activation", "dominance", "symptom_share"])


def contributions(days: Days) -> NDArray[np.float64]:
    """[n, BASELINE_SIZE]: what each day adds to the baseline when it leaves the window."""
    values = daily(torch.tensor(days.tallies).double(), torch.tensor(days.network).double()).numpy()
    known = ~np.isnan(values)
    values[~known] = 0
    volume = days.tallies[:, COLUMN["posts"]]
    added = np.empty((len(values), BASELINE_SIZE))
    added[:, DAYS] = 1
    added[:, VOLUME_LOG_VOLUME] = volume * np.log(volume.clip(min=1))
    added[:, HOURS] = posting_hours(days.tallies)
    added[:, COUNTS], added[:, SUMS], added[:, SQUARES] = known, values, values**2
    return added


def forget_reader(baseline: NDArray[np.float64]) -> NDArray[np.float64]:
    """A copy without what an old reader or old lexicons measured. Habits of posting stay."""
    kept = baseline.copy()
    for part in (COUNTS, SUMS, SQUARES):
        kept[..., part][..., _FROM_READING] = 0
    return kept
