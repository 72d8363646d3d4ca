"""Reads any number of texts in bounded memory."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from detectors.reader.encoders import open_encoder
from detectors.reader.folder import Weights
from detectors.reader.heads import combine
from detectors.reader.pieces import Cutter, Ints, Pieces
from detectors.records.errors import LowtideError
from detectors.records.readings import Readings

CHUNK_TEXTS = 4096
CHUNK_CHARACTERS = 400_000
BATCH_TOKENS = {"cpu": 256, "cuda": 131_072}
"""A CPU is fastest when a batch stays in its cache, a GPU when it is full."""
_FEWEST_BATCH_TOKENS = 128


class Reader:
    """An encoder and its heads. A text's reading does not depend on the texts read with it."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.weights = weights
        self.id = weights.digest()
        self._device = device
        self._encoder, tokenizer = open_encoder(weights, device)
        self._cutter = Cutter(tokenizer)
        self.width = self._encoder.width
        if weights.head_weight.shape[1] != 2 * self.width:
            raise LowtideError("The reader's heads do not fit its encoder. Train the model again.")
        self._heads = weights.head_weight.float().to(device), weights.head_bias.float().to(device)
        self._batch_tokens = BATCH_TOKENS[device.type]

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Reader":
        return cls(Weights.load(folder), device)

    def save(self, folder: Path) -> None:
        self.weights.save(folder)

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> Readings:
        """A row for each text, in order. The GIL is released while the encoder works."""
        parts = []
        for pieces, counts in self._cut(texts or [""]):
            features = self._encode(pieces)
            logits = torch.nn.functional.linear(features, *self._heads)
            sizes = (torch.from_numpy(size).to(self._device) for size in (pieces.lengths, counts))
            parts.append(combine(features, logits, *sizes))
        return Readings(
            **{
                name: np.concatenate([getattr(part, name) for part in parts])[: len(texts)]
                for name in (field.name for field in fields(Readings))
            }
        )

    @torch.no_grad()
    def features(self, sentences: Sequence[str]) -> Tensor:
        """What the heads see of each sentence, `[n, 2 * width]` on the CPU, to fit new ones on.

        Only the first piece of an overlong sentence is taken.
        """
        firsts = map(self._cutter.first_pieces, _chunks(sentences))
        return torch.cat([self._encode(pieces).cpu() for pieces in firsts])

    def _cut(self, texts: Sequence[str]) -> Iterator[tuple[Pieces, Ints]]:
        """Each chunk's pieces. The next chunk is cut while the caller encodes this one."""
        first, *rest = _chunks(texts)
        ready = self._cutter.cut(first)
        with ThreadPoolExecutor(1, "cutter") as ahead:
            for chunk in rest:
                coming = ahead.submit(self._cutter.cut, chunk)
                yield ready
                ready = coming.result()
        yield ready

    def _encode(self, pieces: Pieces) -> Tensor:
        while True:
            try:
                return self._encoder.encode(pieces, self._batch_tokens)
            except torch.OutOfMemoryError as error:
                if self._batch_tokens <= _FEWEST_BATCH_TOKENS:
                    raise LowtideError(
                        f"{self._device} has too little free memory to read posts. "
                        "Free some, or set LOWTIDE_DEVICE=cpu."
                    ) from error
                self._batch_tokens //= 2


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = 0
    while start < len(texts):
        sizes = np.cumsum([len(text) for text in texts[start : start + CHUNK_TEXTS]])
        end = start + max(1, int(np.searchsorted(sizes, CHUNK_CHARACTERS, "right")))
        yield texts[start:end]
        start = end
