"""De Choudhury et al. (2013): 172 statistics of behaviour, PCA and an RBF kernel machine."""

from collections.abc import Mapping
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor

from detectors.batch import Batch
from detectors.detector import Detector, RisingLogistic, Settings, Verdict
from detectors.measures import STATISTICS, statistics
from detectors.records.tallies import MEASURES

FEATURES = tuple((measure, statistic) for measure in MEASURES for statistic in STATISTICS[1:])
MAX_SUPPORT = 20_000
_MAX_DEVIATIONS = 4


class BehaviourSettings(Settings, frozen=True):
    components: Annotated[int, Meta(ge=1, le=len(FEATURES))]
    support: Annotated[int, Meta(ge=1, le=MAX_SUPPORT)]


def features(batch: Batch) -> Tensor:
    """[b, FEATURES]; NaN where there is no value."""
    return statistics(batch)[..., 1:].flatten(1)


def standardised(values: Tensor, mean: Tensor, inverse_spread: Tensor) -> Tensor:
    """A missing value is the mean, and no one outlier may set a distance by itself."""
    deviations = ((values - mean) * inverse_spread).nan_to_num()
    return deviations.clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


class BehaviourSvm(Detector[BehaviourSettings]):
    """It takes the asinh of each statistic, which tames counts and hardly changes ratios."""

    settings_type = BehaviourSettings
    mean: Tensor
    inverse_spread: Tensor
    projection: Tensor
    """The principal components, scaled so that the kernel is exp(-squared distance)."""
    support: Tensor
    dual: Tensor

    def __init__(self, settings: BehaviourSettings) -> None:
        super().__init__(settings)
        shapes = {
            "mean": (len(FEATURES),),
            "inverse_spread": (len(FEATURES),),
            "projection": (len(FEATURES), settings.components),
            "support": (settings.support, settings.components),
            "dual": (settings.support,),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))
        self.platt = RisingLogistic(1)

    def margin(self, batch: Batch) -> Tensor:
        """[b]: the machine's decision function, less its intercept."""
        points = standardised(features(batch).asinh(), self.mean, self.inverse_spread)
        return (-torch.cdist(points @ self.projection, self.support).square()).exp() @ self.dual

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        return Verdict(self.platt(self.margin(batch)[:, None]))
