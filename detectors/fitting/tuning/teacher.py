"""The mood encoder of Wu et al. (2023), tuned for sentiment, emotion or targeted sentiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from detectors.fitting.systems.folds import Indexes
from detectors.fitting.systems.system import Options
from detectors.fitting.tuning.encoder import Tunable, spec_of, tuning_on
from detectors.fitting.tuning.stopping import batches, descend, set_aside
from detectors.reader.folder import Spec
from detectors.records.errors import LowtideError

MANIFEST = "teacher.json"
WEIGHTS = "teacher.safetensors"
_BATCH = 32
_EPOCHS = 4
_LEAST_STEPS = 100
_HELD_OUT_ONE_IN = 10
_MOST_HELD_OUT = 5000


@dataclass(frozen=True)
class Lessons:
    """Each class has two texts or more."""

    task: str
    classes: tuple[str, ...]
    texts: Sequence[str] = field(repr=False)
    labels: NDArray[np.int64]
    targets: Sequence[str] | None = field(default=None, repr=False)
    """For targeted sentiment: what each text's feeling is about."""


class Manifest(msgspec.Struct, frozen=True):
    """The figures are of the held-out texts, which also chose when to stop."""

    encoder: Spec
    task: str
    classes: tuple[str, ...]
    texts: int
    held_out: int
    steps: int
    accuracy: float
    macro_f1: float
    commonest_share: float
    """The accuracy of always naming the commonest class."""


@dataclass(frozen=True)
class MoodTeacher:
    """Only the encoder teaches, so the classifier that tuned it is not kept."""

    manifest: Manifest
    encoder: Tunable

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "MoodTeacher":
        try:
            manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
            tensors = load((folder / WEIGHTS).read_bytes())
        except (OSError, msgspec.DecodeError, SafetensorError) as error:
            raise LowtideError(
                f"{folder} does not hold a teacher ({type(error).__name__}). Give a folder from "
                "`lowtide build teacher`."
            ) from None
        return cls(manifest, Tunable(manifest.encoder, device, tensors))

    def save(self, folder: Path) -> None:
        """The manifest goes last, so a folder left half written does not load."""
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.encoder.tensors(), folder / WEIGHTS)
        (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(self.manifest)))


def fit_teacher(lessons: Lessons, base: str, options: Options) -> MoodTeacher:
    """A linear classifier on the mean of the last states, as in the paper."""
    device, seed = options.device, options.seed
    one_in = max(_HELD_OUT_ONE_IN, len(lessons.labels) // _MOST_HELD_OUT)
    train, held_out = set_aside(lessons.labels, one_in, seed)
    labels = torch.from_numpy(lessons.labels).to(device)

    with tuning_on(device, seed) as chance:
        encoder = Tunable(spec_of(base), device)
        head = nn.Linear(encoder.width, len(lessons.classes), device=device)

        def logits(rows: Indexes) -> Tensor:
            targets = lessons.targets and [lessons.targets[row] for row in rows]
            features = encoder([lessons.texts[row] for row in rows], targets)
            found: Tensor = head(features[:, : encoder.width])
            return found

        descent = descend(
            encoder,
            head,
            (
                [cross_entropy(logits(rows), labels[rows])]
                for rows in batches(train, _BATCH, chance)
            ),
            lambda: cross_entropy(logits(held_out), labels[held_out]).item(),
            steps=options.steps or max(_LEAST_STEPS, _EPOCHS * len(train) // _BATCH),
            rate=options.rate,
        )
        with torch.no_grad():
            chosen, truth = logits(held_out).argmax(1).cpu().numpy(), lessons.labels[held_out]
    manifest = Manifest(
        encoder=encoder.spec,
        task=lessons.task,
        classes=lessons.classes,
        texts=len(labels),
        held_out=len(held_out),
        steps=descent.best,
        accuracy=float(np.mean(chosen == truth)),
        macro_f1=float(f1_score(truth, chosen, average="macro")),
        commonest_share=float(np.bincount(truth).max() / len(truth)),
    )
    return MoodTeacher(manifest, encoder)
