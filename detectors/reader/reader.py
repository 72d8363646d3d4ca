"""Reads any number of texts in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from detectors.reader.folder import Weights
from detectors.reader.heads import combine
from detectors.reader.pieces import Cutter, Pieces
from detectors.records.errors import LowtideError
from detectors.records.readings import Readings

CHUNK_TEXTS = 4096
CHUNK_CHARACTERS = 1_000_000
BATCH_TOKENS = {"cpu": 512, "cuda": 131_072}
"""A CPU is fastest when a batch stays in its cache, a GPU when it is full."""
_FEWEST_BATCH_TOKENS = 128


class Encoder(Protocol):
    """One way to run an encoder."""

    width: int

    def encode(self, pieces: Pieces, max_tokens: int) -> Tensor:
        """`[pieces, 2 * width]` features in fp32, taking about `max_tokens` tokens at a time."""


class Reader:
    """An encoder and its heads. A text's reading does not depend on the texts read with it."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.weights = weights
        self.id = weights.digest()
        self._device = device
        self._encoder, tokenizer = _open(weights, device)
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
        parts = [self._read_chunk(chunk) for chunk in _chunks(texts or [""])]
        return Readings(
            **{
                name: np.concatenate([getattr(part, name) for part in parts])[: len(texts)]
                for name in (field.name for field in fields(Readings))
            }
        )

    def _read_chunk(self, texts: Sequence[str]) -> Readings:
        pieces, counts = self._cutter.cut(texts)
        features = self._encoder.encode(pieces, self._batch_tokens)
        logits = torch.nn.functional.linear(features, *self._heads)
        lengths = torch.from_numpy(pieces.lengths).to(self._device)
        return combine(features, logits, lengths, torch.from_numpy(counts).to(self._device))


def _open(weights: Weights, device: torch.device) -> tuple[Encoder, Tokenizer]:
    from detectors.reader import general

    model, tokenizer = general.pretrained(weights.spec)
    return general.GeneralEncoder(general.with_tuned(model, weights.encoder), device), tokenizer


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = 0
    while start < len(texts):
        sizes = np.cumsum([len(text) for text in texts[start : start + CHUNK_TEXTS]])
        end = start + max(1, int(np.searchsorted(sizes, CHUNK_CHARACTERS, "right")))
        yield texts[start:end]
        start = end
