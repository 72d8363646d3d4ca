"""How far the last 14 days have moved from the person's own baseline."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from detectors.batch import RECENT_DAYS, Batch
from detectors.detector import Detector, Settings, Verdict
from detectors.measures import entropy, rises, windowed
from detectors.records.baseline import (
    COUNTS,
    DAYS,
    MIN_BASELINE_DAYS,
    SQUARES,
    SUMS,
    TRACKED,
    VOLUME_LOG_VOLUME,
)

_TRENDS = ("volume", "replies", "insomnia_index", "negative_affect")
MOVES = (*TRACKED, *(f"{name}_momentum" for name in _TRENDS), "volume_entropy")

WORRYING = {
    "volume": -1,
    "replies": -1,
    "insomnia_index": 1,
    "reciprocity": -1,
    "two_hop_size": -1,
    "positive_affect": -1,
    "negative_affect": 1,
    "activation": -1,
    "dominance": -1,
    "depression_terms": 1,
    "antidepressants": 1,
    "first_person": 1,
    "third_person": -1,
    "symptom_share": 1,
    "volume_momentum": -1,
    "replies_momentum": -1,
    "insomnia_index_momentum": 1,
    "negative_affect_momentum": 1,
    "volume_entropy": -1,
}
"""The direction in which a move counts toward risk."""

NOTABLE_DEVIATIONS = 2.0
_MAX_DEVIATIONS = 5.0
_MIN_USUAL_DAYS = 5
_MIN_RECENT_DAYS = 3
_ENTROPY_SPREAD = 0.15
_TREND_COLUMNS = [TRACKED.index(name) for name in _TRENDS]
_VOLUME = TRACKED.index("volume")


@dataclass(frozen=True)
class Moves:
    """Each is [b, MOVES]. `deviations` are in standard errors, and NaN with too few days."""

    usual: Tensor
    recent: Tensor
    deviations: Tensor


def moves(batch: Batch) -> Moves:
    baseline = batch.baseline
    usual_days = baseline[:, COUNTS]
    usual = baseline[:, SUMS] / usual_days
    series = windowed(batch, slice(None))
    latest = series[:, -RECENT_DAYS:]
    recent_days = (~latest.isnan()).sum(1, dtype=torch.float64)
    recent = latest.nansum(1) / recent_days

    # The spread is pooled over both periods and has a floor, so that a measure which never varied
    # does not make its first small move look enormous.
    squares = baseline[:, SQUARES] - usual_days * usual**2
    squares = squares + (latest - recent[:, None]).square().nansum(1)
    variance = squares / (usual_days + recent_days) + (0.05 * usual) ** 2 + 0.005**2
    enough = (usual_days >= _MIN_USUAL_DAYS) & (recent_days >= _MIN_RECENT_DAYS)
    variance = variance.where(enough & (baseline[:, DAYS, None] >= MIN_BASELINE_DAYS), torch.nan)
    error = (variance * (1 / usual_days + 1 / recent_days)).sqrt()

    # A steady habit has no momentum.
    momentum = rises(series[..., _TREND_COLUMNS]).nanmean(1)
    momentum_error = (variance / (2 * recent_days))[:, _TREND_COLUMNS].sqrt()

    # Over n days like the baseline's, entropy would be ln n less Theil's index of their volumes.
    volume = usual[:, _VOLUME, None]
    theil = (
        baseline[:, VOLUME_LOG_VOLUME, None] / baseline[:, SUMS][:, _VOLUME, None] - volume.log()
    )
    usual_entropy = (batch.inside.sum(1, keepdim=True).double().log() - theil).clamp(min=0)
    entropy_error = (_ENTROPY_SPREAD + theil / 4).where(~error[:, _VOLUME, None].isnan(), torch.nan)

    usual = torch.cat([usual, torch.zeros_like(momentum), usual_entropy], dim=1)
    recent = torch.cat([recent, momentum, entropy(series[..., _VOLUME, None])], dim=1)
    error = torch.cat([error, momentum_error, entropy_error], dim=1)
    return Moves(usual, recent, (recent - usual) / error)


class BaselineChange(Detector[Settings]):
    """Rises with each move in a worrying direction. It is NaN until there is a baseline.

    Nothing here is fitted: constructed timelines would only teach it the moves put into them.
    """

    direction: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        direction = torch.tensor([WORRYING.get(name, 0) for name in MOVES], dtype=torch.float64)
        self.register_buffer("direction", direction, persistent=False)

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        known = batch.baseline[:, DAYS] >= MIN_BASELINE_DAYS
        worry = (moves(batch).deviations * self.direction).nan_to_num()
        excess = (worry.clamp(1, _MAX_DEVIATIONS) - 1).sum(1)
        return Verdict((excess / (excess + 8)).where(known, torch.nan))
