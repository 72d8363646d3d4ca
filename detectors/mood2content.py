"""Mood2Content (Wu et al. 2023): days, their gaps, a Transformer and attention pooling."""

from collections.abc import Mapping
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from detectors.batch import Batch
from detectors.detector import Detector, Settings, Verdict
from detectors.records.days import WINDOW_DAYS
from detectors.records.readings import SYMPTOMS
from detectors.records.tallies import COLUMN, MOODS, UNIT, span
from detectors.symptoms import presence
from detectors.tallying import EMBEDDING_STEPS

_Size = Annotated[int, Meta(ge=1, le=8192)]
_SYMPTOM_INPUTS = len(SYMPTOMS) + 3


class Mood2ContentSettings(Settings, frozen=True):
    width: _Size
    """Of the reader's embedding."""
    size: _Size = 32
    heads: _Size = 2
    layers: Annotated[int, Meta(ge=0, le=24)] = 1
    positions: bool = True
    attention: bool = True
    """Without it, days are pooled by their mean."""
    symptoms: bool = False
    """Give the content encoder the day's symptom readings beside its embedding."""
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.1

    def __post_init__(self) -> None:
        if self.size % self.heads:
            raise ValueError("size must be a multiple of heads")


def mood_features(batch: Batch) -> Tensor:
    """[day rows, MOODS]: the frozen mood heads' mean over each day, in -1..1."""
    read = batch.tallies[:, COLUMN["read"], None].clamp(min=1)
    return (2 * batch.tallies[:, span(MOODS)] / (read * UNIT) - 1).float()


class Mood2Content(Detector[Mood2ContentSettings]):
    """The content encoder is a small projection of the day's pooled embedding."""

    settings_type = Mood2ContentSettings

    def __init__(self, settings: Mood2ContentSettings) -> None:
        super().__init__(settings)
        size = settings.size
        self.embedding = nn.Linear(settings.width, size)
        self.symptoms = nn.Linear(_SYMPTOM_INPUTS, size, bias=False) if settings.symptoms else None
        self.content = nn.Sequential(nn.GELU(), nn.Linear(size, size))
        self.mood = nn.Linear(size, len(MOODS))
        """Carries content into the space of the mood features, for the distillation loss."""
        self.gaps = nn.Parameter(0.02 * torch.randn(WINDOW_DAYS, size))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                size, settings.heads, 2 * size, settings.dropout, batch_first=True, norm_first=True
            )
            for _ in range(settings.layers)
        )
        self.pool = nn.Linear(size, 1, bias=False)
        self.classifier = nn.Linear(size, 1)

    def encode_days(self, batch: Batch) -> Tensor:
        """[day rows, size]: each day's content."""
        read = batch.tallies[:, COLUMN["read"], None].float()
        # The mean embedding is projected as a sum and divided after, which is the cheaper order.
        hidden = nn.functional.linear(batch.embedding, self.embedding.weight)
        hidden = hidden / (read.clamp(min=1) * EMBEDDING_STEPS) + self.embedding.bias
        if self.symptoms is not None:
            share = batch.tallies[:, COLUMN["symptomatic"], None] / (UNIT * (read + 1))
            inputs = torch.cat([presence(batch), share, read.log1p() / 10], dim=1)
            hidden = hidden + self.symptoms(4 * inputs.float())
        content: Tensor = self.content(hidden)
        return content

    def encode_user(self, content: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The logit [b] and attention [b, 28], from content [b, 28, size] on the days present."""
        absent = ~present
        # Attention over no day is undefined, so an empty window attends to its empty last day.
        absent[:, -1] &= present.any(1)
        states = content + self.gaps if self.settings.positions else content
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=absent)
        salience = self.pool(states)[..., 0] * self.settings.attention
        weights = salience.masked_fill(absent, -torch.inf).softmax(1)
        return self.classifier((weights[..., None] * states).sum(1))[:, 0], weights

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        content = self.encode_days(batch)[batch.rows]
        logit, weights = self.encode_user(content, batch.series("read") > 0)
        return Verdict(logit.double().sigmoid(), weights if self.settings.attention else None)
