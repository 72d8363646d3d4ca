"""The PHQ-9 picture of the last 14 days: how much, how often and how many symptoms."""

from collections.abc import Mapping

import torch
from torch import Tensor

from detectors.batch import RECENT_DAYS, Batch
from detectors.detector import Detector, RisingLogistic, Settings, Verdict
from detectors.records.readings import SYMPTOMS
from detectors.records.tallies import COLUMN, UNIT, span

FEATURES = ("share", "days", "breadth")

_PRIOR_POSTS = 5
"""Symptom-free posts added to everyone, so that one post in two is not yet a share of a half."""
_BUSY_POSTS = 10
"""On a day with so many posts, a symptom post counts half."""


def presence(batch: Batch) -> Tensor:
    """[day rows, 1 + SYMPTOMS], in 0..1: how clearly any symptom, then each, showed on the day."""
    strengths = batch.tallies[:, span(("symptomatic", *SYMPTOMS))] / UNIT
    return -torch.expm1(-strengths / (1 + batch.tallies[:, COLUMN["read"], None] / _BUSY_POSTS))


def picture(batch: Batch) -> Tensor:
    """[b, FEATURES], on a log scale.

    The share keeps a heavy poster's stray readings from adding up. Days and breadth leave out the
    strongest day, because one bad day is not a sustained symptom.
    """
    symptomatic = batch.series("symptomatic")[:, -RECENT_DAYS:].sum(1) / UNIT
    share = symptomatic / (batch.series("read")[:, -RECENT_DAYS:].sum(1) + _PRIOR_POSTS)
    shown = presence(batch)[batch.rows[:, -RECENT_DAYS:]]
    days = shown[..., 0].sum(1) - shown[..., 0].amax(1)
    breadth = -torch.expm1(-shown[..., 1:].sum(1)).sum(1)
    return torch.stack([share + 0.005, days + 0.1, breadth + 0.2], dim=1).log()


class SymptomPicture(Detector[Settings]):
    """Rises with every symptom post of the last 14 days."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.regression = RisingLogistic(len(FEATURES))

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        return Verdict(self.regression(picture(batch)))
