"""What an evaluation compares, and how."""

from dataclasses import dataclass
from pathlib import Path

from detectors.records.errors import LowtideError

ALL = "all"
_LIMITS = {"folds": (2, 100), "repeats": (1, 1000), "resamples": (10, 100_000)}


@dataclass(frozen=True, kw_only=True)
class Trial:
    """With no model, system or score file, the bundled model is evaluated."""

    models: tuple[Path, ...] = ()
    """Folders that are scored as they are."""
    systems: tuple[str, ...] = ()
    """Fitted afresh in each fold: `SYSTEM`, `SYSTEM:VARIANT` or `all`."""
    ablations: bool = False
    """Also every variant of `systems`."""
    scores: tuple[Path, ...] = ()
    """CSV files from outside detectors."""
    reader: Path | None = None
    """The model folder whose reader the systems are fitted on."""
    folds: int = 5
    repeats: int = 3
    resamples: int = 1000
    prevalence: float = 0.05
    by: tuple[str, ...] = ()
    last_window: bool = False
    """Score no earlier day, and so measure no alerts."""
    shuffle_labels: bool = False
    allow_overlap: bool = False

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise LowtideError(f"The number of {name} must be from {least} to {most:,}.")
        if not 0 < self.prevalence < 1:
            raise LowtideError("The prevalence is a share between 0 and 1, such as 0.05.")
        if self.ablations and not self.systems:
            raise LowtideError("Ablations are of the systems that are fitted: add --system all.")
