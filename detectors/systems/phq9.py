"""The depression classifier of the PHQ-9 sentence method: a regression on symptom ratios."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from detectors.batch import RECENT_DAYS, Batch
from detectors.detector import Detector, Settings, Verdict
from detectors.records.readings import SYMPTOMS
from detectors.records.tallies import COLUMN, UNIT

VARIABLES = ("log_posts", "related", *SYMPTOMS)


def ratios(batch: Batch) -> Tensor:
    """[b, VARIABLES]: how many posts were read in 14 days, and the share that tell of each."""
    columns = [COLUMN[name] for name in ("read", *VARIABLES[1:])]
    sums = batch.tallies[:, columns][batch.rows[:, -RECENT_DAYS:]].sum(1)
    read = sums[:, :1]
    return torch.cat([read.log1p(), sums[:, 1:] / (UNIT * read.clamp(min=1))], dim=1)


class SymptomRatios(Detector[Settings]):
    """A variable that was not selected has a weight of 0."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.regression = nn.Linear(len(VARIABLES), 1, dtype=torch.float64)

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        return Verdict(self.regression(ratios(batch))[:, 0].sigmoid())
