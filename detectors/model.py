"""A reader and the detectors fitted on it: posts in, risk and reasons out."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from detectors import folder as folders
from detectors import reasons
from detectors.batch import Batch, chunks
from detectors.detector import Verdict, judge
from detectors.folder import Design, ModelError
from detectors.reader import Reader, choose_device
from detectors.records.days import PostRows, Windows
from detectors.records.events import Post
from detectors.records.scores import Reasons, Scores
from detectors.states import counts, states_of
from detectors.tallying import Tallier
from detectors.words.lexicons import Lexicons

BUNDLED = Path(__file__).parent / "bundled"


def score_windows(design: Design, device: torch.device, windows: Windows) -> Scores:
    """Scoring needs no reader, so fitting can call it before there is a model."""
    names = (design.risk, *design.columns)
    parts = [np.empty((0, len(names)), np.float32)]
    for part in filter(len, chunks(windows)):
        verdicts = judge(design.detectors, Batch(part, device))
        scores = torch.stack([verdicts[name].score.float() for name in names], dim=1)
        parts.append(scores.cpu().numpy())
    table = np.concatenate(parts)
    spoke = counts(windows, "read")[:, -1] > 0
    return Scores(states_of(windows), np.nan_to_num(table[:, 0]), table[:, 1:], spoke)


class Model:
    """A result for one post or one window never depends on the others in its batch."""

    def __init__(
        self, design: Design, reader: Reader, device: torch.device, lexicons: Lexicons | None = None
    ) -> None:
        self.design = design
        self.reader = reader
        self.device = device
        self.name = design.name
        self.thresholds = design.thresholds
        self.columns = design.columns
        self.reads_words = any(detector.reads_words for detector in design.detectors.values())
        """Its windows must come with their posts, which is too slow for every post."""
        self._tallier = Tallier(reader, lexicons or Lexicons())
        self.reading_id = self._tallier.id
        """Changes whenever the stored rows of posts would."""
        content = b"".join([self.reading_id.encode(), *folders.encode(design)])
        self.id = hashlib.sha256(content).hexdigest()[:16]
        """Changes whenever a score or a threshold would."""
        for detector in design.detectors.values():
            detector.to(device).eval()

    @classmethod
    def load(
        cls, folder: Path | None = None, device: str | None = None, *, lexicons: Path | None = None
    ) -> "Model":
        """The model in `folder`, or the bundled one.

        `lexicons` is a LIWC `.dic`, a table of affective norms, or a folder with one of each.
        """
        folder = folder or BUNDLED
        design = folders.read(folder)
        words = Lexicons(lexicons)
        chosen = choose_device(device)
        reader = Reader.load(folder / folders.READER, chosen)
        if reader.id != design.fitted_on:
            raise ModelError(
                f"The reader in {folder} is not the one that its detectors were fitted on, so "
                "their scores would mean nothing. Restore the folder, or train the model again."
            )
        return cls(design, reader, chosen, words)

    def save(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.reader.save(folder / folders.READER)
            folders.write(self.design, folder)
        except OSError as error:
            raise ModelError(f"Cannot save the model in {folder}: {error.strerror}.") from None

    def read(self, posts: Sequence[Post], local_seconds: NDArray[np.int32]) -> PostRows:
        """One pass of the encoder. `local_seconds` count from local midnight; -1 is no zone.

        Reposts are never encoded. A post in another language is checked for urgency and no more.
        """
        return self._tallier.read(posts, local_seconds)

    def score(self, windows: Windows) -> Scores:
        return score_windows(self.design, self.device, windows)

    def explain(self, windows: Windows) -> list[Reasons]:
        """Costs 29 scores a window, so it is for the windows that alert."""
        return reasons.explain(windows, self.device, self._risk)

    def _risk(self, batch: Batch) -> Verdict:
        return judge(self.design.detectors, batch)[self.design.risk]
