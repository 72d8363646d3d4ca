"""Mood&Content, the ablation of Wu et al. (2023): mood is concatenated, not distilled."""

import torch
from torch import Tensor, nn

from detectors.batch import Batch
from detectors.mood2content import Mood2Content, Mood2ContentSettings, mood_features
from detectors.records.tallies import MOODS


class MoodAndContent(Mood2Content):
    def __init__(self, settings: Mood2ContentSettings) -> None:
        super().__init__(settings)
        self.joined = nn.Linear(settings.size + len(MOODS), settings.size)

    def encode_days(self, batch: Batch) -> Tensor:
        both = torch.cat([super().encode_days(batch), mood_features(batch)], dim=1)
        days: Tensor = self.joined(both)
        return days
