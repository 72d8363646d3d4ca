"""What every trainable system is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from detectors.batch import Batch, chunks
from detectors.detector import AnyDetector
from detectors.fitting.systems.folds import Indexes, stratified
from detectors.folder import Design
from detectors.model import score_windows
from detectors.reader import Reader
from detectors.records.days import PostRows, Windows
from detectors.records.errors import LowtideError
from detectors.records.events import Post
from detectors.records.scores import Thresholds

MIN_STEPS = 5
MIN_ACCOUNTS_A_WORD = 3
"""A rarer word could point to one person, and a model folder lists the words that it uses."""

Table = Sequence[Mapping[str, str | float]]


@dataclass(frozen=True)
class WindowPosts:
    """The posts of one window, oldest first, reposts and other languages included."""

    posts: Sequence[Post]
    places: NDArray[np.int64]
    """[n]: each post's day in the window, from 0 to 27."""
    rows: PostRows


class Source(Protocol):
    """Where a sample's posts are. They are fetched when asked for, to keep memory bounded."""

    def window_posts(self, id_: int, reader: Reader) -> WindowPosts: ...

    def windows(self, ids: Indexes, reader: Reader) -> Windows: ...


@dataclass(frozen=True)
class Sample:
    """One labelled window for each account.

    The day rows are mapped from disk and shared between samples, so go through
    `detectors.batch.chunks` or `Windows.take` and never put all of `windows` in one `Batch`.
    """

    windows: Windows
    labels: NDArray[np.int64]
    ids: Indexes
    """Each account's place in the cohort. It is the same in every fold."""
    reader: Reader
    source: Source

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, which: Indexes) -> "Sample":
        windows = self.windows.pick(which)
        return replace(self, windows=windows, labels=self.labels[which], ids=self.ids[which])

    def table(self, of: Callable[[Batch], Tensor], device: torch.device) -> Tensor:
        """What `of` gives for each window, on the CPU."""
        with torch.no_grad():
            return torch.cat([of(Batch(part, device)).cpu() for part in chunks(self.windows)])

    @property
    def targets(self) -> NDArray[np.float64]:
        """The labels as Platt (1999) softens them, so that a small sample never gives certainty."""
        controls, cases = np.bincount(self.labels, minlength=2)
        return np.array([1 / (controls + 2), (cases + 1) / (cases + 2)])[self.labels]

    def posts(self, index: int) -> WindowPosts:
        return self.source.window_posts(int(self.ids[index]), self.reader)

    def read_by(self, reader: Reader) -> "Sample":
        """The same windows as another reader sees them."""
        if reader.id == self.reader.id:
            return self
        return replace(self, windows=self.source.windows(self.ids, reader), reader=reader)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each system takes what concerns it."""

    device: torch.device
    seed: int = 0
    steps: int | None = None
    """Of gradient descent. By default it follows the size of the sample."""
    members: tuple[str, ...] = ("behaviour", "phq9", "mood2content")
    """The systems of an ensemble."""
    summariser: str = "facebook/bart-large-cnn"
    """DepressionNet's: a Hugging Face name, or a folder."""
    encoder: str | None = None
    """For Mood2Content to tune: a Hugging Face name, or a folder."""
    teacher: Path | None = None
    """The folder of the mood encoder that it is tuned against."""
    rate: float = 5e-5
    """The peak learning rate of an encoder that is tuned."""

    @property
    def tunes(self) -> bool:
        return bool(self.encoder or self.teacher)

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**31:
            raise LowtideError(f"The seed must be from 0 to {2**31 - 1}.")
        if self.steps is not None and self.steps < MIN_STEPS:
            raise LowtideError(f"The number of steps must be {MIN_STEPS} or more.")
        if not 0 < self.rate < 1:
            raise LowtideError("The rate must be above 0 and below 1, such as 5e-5.")


@dataclass(frozen=True, kw_only=True)
class Fitted:
    detectors: Mapping[str, AnyDetector]
    """By name. The last one's score is the risk, as a probability."""
    reader: Reader
    """The sample's, unless the system tuned its own."""
    about: str
    """What was fitted, as Markdown for the model card. It never quotes a post."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """Each is saved in the model folder as NAME.csv."""

    def design(self, name: str, thresholds: Thresholds, card: str = "") -> Design:
        return Design(
            name=name,
            detectors=self.detectors,
            risk=list(self.detectors)[-1],
            thresholds=thresholds,
            fitted_on=self.reader.id,
            card=card,
        )

    def score(self, sample: Sample, device: torch.device) -> NDArray[np.float32]:
        design = self.design("", thresholds_for(0.5))
        for detector in self.detectors.values():
            detector.to(device).eval()
        return score_windows(design, device, sample.read_by(self.reader).windows).risk


@dataclass(frozen=True, kw_only=True)
class System:
    fit: Callable[[Sample, Options, str | None], Fitted]
    """Given the variant, or None for the system itself. It must look at no other account."""
    variants: tuple[str, ...] = ()
    """Its ablations."""
    costly: Callable[[Options], bool] = lambda _: False
    """Whether a fit takes so long that `train` cross-validates only when asked."""


def held_out_scores(
    system: System, variant: str | None, sample: Sample, options: Options, folds: int
) -> NDArray[np.float64]:
    """Each account's score from a fit that never saw it; NaN if there are too few to divide."""
    scores = np.full(len(sample), np.nan)
    for train, test in stratified(sample.labels, folds, options.seed):
        fitted = system.fit(sample.take(train), options, variant)
        scores[test] = fitted.score(sample.take(test), options.device)
    return scores


def thresholds_for(prevalence: float) -> Thresholds:
    """Open at the share of cases in training.

    For a calibrated score that is where sensitivity plus specificity is greatest, and it takes no
    held-out account to find.
    """
    level = round(min(max(prevalence, 0.02), 0.9), 3)
    return Thresholds(open=level, high=round((1 + level) / 2, 4), close=level / 2)
