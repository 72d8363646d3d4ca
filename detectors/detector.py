"""What every detector is, and the kinds that a model folder may name."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import ClassVar, Generic, TypeVar

import msgspec
import torch
from torch import Tensor, nn

from detectors.batch import Batch

KINDS = {
    "behaviour_svm": "detectors.systems.behaviour:BehaviourSvm",
    "change": "detectors.change:BaselineChange",
    "depressionnet": "detectors.systems.depressionnet:DepressionNet",
    "fusion": "detectors.fusion:Fusion",
    "mood2content": "detectors.mood2content:Mood2Content",
    "mood_and_content": "detectors.systems.mood_and_content:MoodAndContent",
    "symptom_picture": "detectors.symptoms:SymptomPicture",
    "symptom_ratios": "detectors.systems.phq9:SymptomRatios",
    "word_regression": "detectors.systems.words:WordRegression",
}
"""A folder names a kind and never a module, so loading one runs only this package's code."""


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The JSON from which a detector is built, before its weights are loaded."""


@dataclass(frozen=True)
class Verdict:
    score: Tensor
    """[b], in 0..1; NaN where the detector has nothing to say."""
    attention: Tensor | None = None
    """[b, 28]: the weight given to each day."""


SettingsT = TypeVar("SettingsT", bound=Settings, covariant=True)


class Detector(nn.Module, Generic[SettingsT]):
    """Scores windows, each by itself. Whatever it has learnt is in its `state_dict`."""

    settings_type: ClassVar[type[Settings]] = Settings
    reads_words: ClassVar[bool] = False
    """It needs `Windows.words`, and is too slow to score a day that is still open."""

    def __init__(self, settings: SettingsT) -> None:
        super().__init__()
        self.settings = settings

    @property
    def inputs(self) -> tuple[str, ...]:
        """The detectors whose scores it reads. They must come before it in the model."""
        return ()

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        raise NotImplementedError


AnyDetector = Detector[Settings]


def class_of(kind: str) -> type[AnyDetector]:
    found: type[AnyDetector] = resolve_name(KINDS[kind])
    return found


def kind_of(detector: AnyDetector) -> str:
    path = f"{type(detector).__module__}:{type(detector).__name__}"
    return {place: kind for kind, place in KINDS.items()}[path]


def judge(detectors: Mapping[str, AnyDetector], batch: Batch) -> dict[str, Verdict]:
    """Every detector's verdict, in order."""
    verdicts: dict[str, Verdict] = {}
    with torch.no_grad():
        for name, detector in detectors.items():
            verdicts[name] = detector(batch, verdicts)
    return verdicts


class RisingLogistic(nn.Module):
    """A logistic regression that never falls when a feature rises, whatever weights are loaded."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(features, dtype=torch.float64))
        self.bias = nn.Parameter(torch.zeros((), dtype=torch.float64))

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(features @ self.weight.clamp(min=0) + self.bias)
