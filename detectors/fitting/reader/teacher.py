"""A large encoder, tuned on every label we have, that labels text for the student."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from detectors.fitting.reader import training
from detectors.fitting.reader.examples import WIDTH, Examples
from detectors.reader.folder import Spec
from detectors.reader.general import pretrained
from detectors.reader.pieces import Cutter, Ints, Pieces
from detectors.records.readings import Floats

_LABELLING_BATCH = {"cpu": 64, "cuda": 2048}
_PIECE_TOKENS = 96


class Teacher:
    def __init__(self, base: str, device: torch.device) -> None:
        model, tokenizer = pretrained(Spec(base))
        model.get_input_embeddings().requires_grad_(False)  # as the student's are
        self._padding: int = model.config.pad_token_id
        self._heads = nn.Linear(model.config.hidden_size, WIDTH, device=device)
        self._model = nn.Module.to(model, device)
        self._cutter = Cutter(tokenizer, _PIECE_TOKENS)
        self._device = device

    def fit(
        self, lessons: Examples, chance: np.random.Generator, *, batch: int, rate: float
    ) -> None:
        pieces = self._pieces(lessons.texts)
        batches = training.batches(pieces.lengths, batch, chance)

        def losses() -> Iterator[Tensor]:
            for rows in batches:
                targets = self._put(lessons.targets[rows])
                yield training.task_loss(self._logits(pieces.take(rows)), targets)

        training.optimise(self._model, self._heads, losses, steps=len(batches), rate=rate)

    @torch.no_grad()
    def predict(self, texts: Sequence[str]) -> Floats:
        """`[n, WIDTH]` probabilities."""
        pieces = self._pieces(texts)
        order = pieces.lengths.argsort()
        batches = np.array_split(order, -(-len(order) // _LABELLING_BATCH[self._device.type]))
        logits = torch.cat([self._logits(pieces.take(rows)) for rows in batches])
        return training.predictions(logits).cpu().numpy()[order.argsort()]

    def _pieces(self, texts: Sequence[str]) -> Pieces:
        # The student cannot see case, so the teacher must not rely on it.
        return self._cutter.first_pieces([text.lower() for text in texts])

    def _logits(self, pieces: Pieces) -> Tensor:
        real = np.arange(pieces.lengths.max()) < pieces.lengths[:, None]
        ids = np.full(real.shape, self._padding)
        ids[real] = pieces.ids
        mask = self._put(real.astype(np.int64))
        with training.mixed_precision(self._device):
            states = self._model(self._put(ids), attention_mask=mask)[0]
        logits: Tensor = self._heads((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return logits

    def _put(self, array: Ints | Floats) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)
