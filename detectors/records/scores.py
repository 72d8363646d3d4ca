"""What a model says about windows."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray


class State(StrEnum):
    """Whether a window could be scored. Only `scored` has a risk that staff may see."""

    SCORED = "scored"
    TOO_LITTLE_DATA = "too_little_data"
    UNSUPPORTED_LANGUAGE = "unsupported_language"
    QUIET = "quiet"


@dataclass(frozen=True)
class Scores:
    """A row per window."""

    states: list[State]
    risk: NDArray[np.float32]
    """[b], in 0..1. It is finite whatever the state, so that an evaluation can rank everyone."""
    detectors: NDArray[np.float32]
    """[b, model.columns]; NaN where a detector has nothing to say."""
    spoke: NDArray[np.bool_]
    """[b]: the scored day itself has words of the person's own that the model could read."""


@dataclass(frozen=True)
class RiskDay:
    days_ago: int
    """0 is the scored day."""
    weight: float


@dataclass(frozen=True)
class Theme:
    """A PHQ-9 symptom, and on how many of the last 14 days it showed."""

    symptom: str
    days: int


@dataclass(frozen=True)
class Change:
    """A measure that has moved from the person's baseline."""

    measure: str
    usual: float
    recent: float
    deviations: float


@dataclass(frozen=True)
class Reasons:
    """Why a window scored as it did, strongest first, and how much evidence there was."""

    risk_days: tuple[RiskDay, ...]
    themes: tuple[Theme, ...]
    changes: tuple[Change, ...]
    posts: int
    active_days: int


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The levels of risk at which an episode opens, becomes high and resolves."""

    open: float
    high: float
    close: float
    hold_days: int = 3
    """Scored days in a row at or above `open`, or `high`, before that level counts."""
    resolve_days: int = 7
    """Days with new posts that must score under `close`, with no day at or above it between."""

    def __post_init__(self) -> None:
        if not 0 < self.close < self.open <= self.high <= 1:
            raise ValueError("thresholds must satisfy 0 < close < open <= high <= 1")
        if min(self.hold_days, self.resolve_days) < 1:
            raise ValueError("hold_days and resolve_days must be 1 or more")
