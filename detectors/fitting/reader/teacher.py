"""A larger encoder that learns the same tasks, then labels text for the reader to learn from.

It knows more English than the reader can hold, so its guesses at unlabelled posts show the reader
where the edges of each symptom lie. It is never shipped.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from detectors.fitting.optimising import Optimiser, mixed_precision
from detectors.fitting.reader.examples import WIDTH, Examples
from detectors.fitting.reader.losses import probabilities, task_loss
from detectors.reader.folder import Spec
from detectors.reader.general import pretrained
from detectors.reader.pieces import Cutter, Ints

_FROZEN_SHARE = 1 / 3
"""The lowest layers stay as they are, which saves a fifth of the time."""
_BATCH_TOKENS = 800
_RATE = 6e-5

log = logging.getLogger(__name__)


class Teacher(nn.Module):
    """Any Hugging Face encoder of the BERT family, with a head for every column of the examples."""

    def __init__(self, base: Spec, device: torch.device) -> None:
        super().__init__()
        self.encoder, tokenizer = pretrained(base)
        self.heads = nn.Linear(2 * self.encoder.config.hidden_size, WIDTH)
        self._cutter, self._device = Cutter(tokenizer), device
        self.to(device)

    def load(self, path: Path) -> None:
        load_model(self, path)

    def save(self, path: Path) -> None:
        save_model(self, str(path))

    def forward(self, ids: Ints) -> Tensor:
        with mixed_precision(self._device):
            states = self.encoder(torch.from_numpy(ids).to(self._device))[0].float()
        logits: Tensor = self.heads(torch.cat([states.mean(1), states[:, 0]], dim=1))
        return logits

    def learn(self, lessons: Examples, seed: int) -> None:
        """One pass over the lessons, in batches of equal length."""
        torch.manual_seed(seed)
        chance = np.random.default_rng(seed)
        lessons = lessons.take(chance.permutation(len(lessons.texts)))
        pieces, whole = self._cutter.whole_pieces(lessons.texts)
        targets = torch.from_numpy(lessons.targets[whole]).to(self._device)
        batches = list(pieces.by_length(_BATCH_TOKENS))
        usual = len(whole) / len(batches)

        layers = list(self.encoder.get_submodule("encoder.layer").children())
        self.encoder.requires_grad_(False)
        for layer in layers[int(_FROZEN_SHARE * len(layers)) :]:
            layer.requires_grad_(True)
        self.train()
        optimiser = Optimiser(self.encoder, self.heads, steps=len(batches), rate=_RATE)
        for step, at in enumerate(chance.permutation(len(batches))):
            rows, ids = batches[at]
            loss = task_loss(self(ids), targets[rows])
            torch.autograd.backward(loss * len(rows) / usual)
            optimiser.step()
            if step % 100 == 0:
                log.info("step %d of %d: loss %.3f", step, len(batches), loss.item())

    def label(self, texts: Sequence[str]) -> Examples:
        """Every target of each text that fits in one piece."""
        self.eval()
        pieces, whole = self._cutter.whole_pieces(texts)
        taught = Examples.of([texts[row] for row in whole])
        # Autocast keeps its copies of the weights only while the outermost context lasts.
        with torch.no_grad(), mixed_precision(self._device):
            for rows, ids in pieces.by_length(2 * _BATCH_TOKENS):
                taught.targets[rows] = probabilities(self(ids).float()).cpu().numpy()
        return taught
