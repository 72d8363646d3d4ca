"""One calibrated risk from several detectors, which never falls when one of them rises."""

from collections.abc import Mapping

import torch
from torch import Tensor

from detectors.batch import Batch
from detectors.detector import Detector, RisingLogistic, Settings, Verdict


class FusionSettings(Settings, frozen=True):
    evidence: tuple[str, ...]
    """Detectors whose log odds are weighed and added."""
    support: tuple[str, ...] = ()
    """Detectors that count only as far as every one of `evidence` already finds something."""

    def __post_init__(self) -> None:
        if not self.evidence:
            raise ValueError("a fusion needs evidence")


class Fusion(Detector[FusionSettings]):
    """A detector with nothing to say adds nothing."""

    settings_type = FusionSettings

    def __init__(self, settings: FusionSettings) -> None:
        super().__init__(settings)
        self.regression = RisingLogistic(len(self.inputs))

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.settings.evidence + self.settings.support

    def features(self, earlier: Mapping[str, Verdict]) -> Tensor:
        """[b, inputs]"""
        scores = torch.stack([earlier[name].score.double() for name in self.inputs], dim=1)
        count = len(self.settings.evidence)
        evidence = scores[:, :count].nan_to_num(0.5)
        support = scores[:, count:].nan_to_num(0) * evidence.amin(1, keepdim=True)
        return torch.cat([evidence.logit(1e-6), support], dim=1)

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        attended = [w for name in self.inputs if (w := earlier[name].attention) is not None]
        attention = torch.stack(attended).mean(0) if attended else None
        return Verdict(self.regression(self.features(earlier)), attention)
