"""The 43 daily measures of De Choudhury et al. (2013), and their statistics over a window."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from detectors.batch import Batch, chunks
from detectors.records.baseline import TRACKED
from detectors.records.days import NETWORK_MEASURES, WINDOW_DAYS, Windows
from detectors.records.tallies import (
    COLUMN,
    HALF_BITS,
    HOUR_BINS,
    MEASURES,
    NIGHT_BINS,
    TALLIES,
    UNIT,
    WORD_LISTS,
)

__all__ = [
    "MEASURES",
    "STATISTICS",
    "daily",
    "describe",
    "entropy",
    "rises",
    "statistics",
    "windowed",
]

STATISTICS = ("value", "mean", "variance", "momentum", "entropy")
MOMENTUM_DAYS = 7

# Each ratio is one weighted sum of a day's tallies over another.
_RATIOS: dict[str, tuple[dict[str, int], dict[str, int]]] = {
    **{name: ({name: 1}, {"posts": 1}) for name in ("replies", "reposts", "links", "questions")},
    "insomnia_index": (
        {name: 1 if name in NIGHT_BINS else -1 for name in HOUR_BINS},
        dict.fromkeys(HOUR_BINS, 1),
    ),
    **{
        name: ({f"{name}_high": 2**HALF_BITS, f"{name}_low": 1}, {f"{name}_known": 1})
        for name in ("followers", "following")
    },
    **{name: ({name: 1}, {"words": 1}) for name in WORD_LISTS},
    **{name: ({name: 1}, {"rated": UNIT}) for name in ("activation", "dominance")},
    "symptom_share": ({"symptomatic": 1}, {"read": UNIT}),
}
_VOLUME = TRACKED.index("volume")
_INSOMNIA = TRACKED.index("insomnia_index")
_NETWORK = slice(TRACKED.index(NETWORK_MEASURES[0]), TRACKED.index(NETWORK_MEASURES[-1]) + 1)


@cache
def _ratio_weights(device: torch.device) -> Tensor:
    weights = np.zeros((2, len(TALLIES), len(TRACKED)))
    for measure, sides in _RATIOS.items():
        for side, terms in enumerate(sides):
            for tally, weight in terms.items():
                weights[side, COLUMN[tally], TRACKED.index(measure)] = weight
    return torch.tensor(weights, device=device)


def daily(tallies: Tensor, network: Tensor) -> Tensor:
    """[day rows, TRACKED]. A ratio with nothing under it is 0 / 0, which is NaN: no value."""
    over, under = _ratio_weights(tallies.device)
    values: Tensor = (tallies @ over) / (tallies @ under)
    values[:, _VOLUME] = tallies[:, COLUMN["posts"]]
    values[:, _NETWORK] = network
    return values


def windowed(batch: Batch, columns: slice | list[int]) -> Tensor:
    """[b, 28, columns of TRACKED], with no value before the account's first post."""
    values = daily(batch.tallies, batch.network)[:, columns]
    return values[batch.rows].masked_fill_(~batch.inside[..., None], torch.nan)


def rises(series: Tensor) -> Tensor:
    """[b, 28, m]: each day's value less the mean of the values in the 7 days before it."""
    day = torch.arange(WINDOW_DAYS, device=series.device)
    gap = day[:, None] - day
    before = ((gap > 0) & (gap <= MOMENTUM_DAYS)).to(series.dtype)
    return series - (before @ series.nan_to_num()) / (before @ (~series.isnan()).to(series.dtype))


def entropy(series: Tensor) -> Tensor:
    """[b, m]: of the days' shares of the total. It is 0 if the total is, and NaN with no value."""
    shares = (series / series.nansum(1, keepdim=True)).nan_to_num()
    return (0 - shares.xlogy(shares).sum(1)).masked_fill(series.isnan().all(1), torch.nan)


def statistics(batch: Batch) -> Tensor:
    """[b, MEASURES, STATISTICS]"""
    series = windowed(batch, slice(len(MEASURES)))
    mean = series.nanmean(1)
    variance = (series - mean[:, None]).square().nanmean(1)
    unsigned = series.clone()
    unsigned[..., _INSOMNIA] = (series[..., _INSOMNIA] + 1) / 2
    momentum = rises(series).nanmean(1)
    return torch.stack([series[:, -1], mean, variance, momentum, entropy(unsigned)], dim=-1)


def describe(windows: Windows, device: torch.device | str) -> NDArray[np.float64]:
    """[b, MEASURES, STATISTICS]; NaN where there is no value."""
    parts = [statistics(Batch(part, device)).cpu().numpy() for part in chunks(windows)]
    return np.concatenate(parts)
