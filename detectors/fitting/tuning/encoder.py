"""Any Hugging Face encoder, in a form that can learn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor, nn

from detectors.fitting.optimising import mixed_precision
from detectors.reader.base import cached_file
from detectors.reader.folder import Spec
from detectors.reader.general import pretrained, with_tuned
from detectors.reader.pieces import PIECE_TOKENS, Cutter, Pieces
from detectors.reader.text import normalise
from detectors.records.errors import LowtideError

_PADDED_TOGETHER = {"cpu": 32, "cuda": 256}
_TARGET_TOKENS = 16


def spec_of(name: str) -> Spec:
    """A folder is named in full, so that what is saved loads from any directory."""
    return Spec(str(Path(name).resolve()) if Path(name).is_dir() else name)


class Tunable(nn.Module):
    """Gives the features that a reader on the same tensors would, with gradients.

    The word embeddings stay frozen: a cohort shows few of them, and they are much of the size.
    """

    def __init__(
        self, spec: Spec, device: torch.device, tuned: dict[str, Tensor] | None = None
    ) -> None:
        super().__init__()
        model, self._tokenizer = pretrained(spec)
        if model.config.is_encoder_decoder:
            raise LowtideError(
                f"{spec.base} is an encoder with a decoder. Name an encoder alone, such as a BERT."
            )
        model.get_input_embeddings().requires_grad_(False)
        if isinstance(pooler := getattr(model, "pooler", None), nn.Module):
            pooler.requires_grad_(False)
        # What is frozen is not saved, so the base must be the same one when it is next fetched.
        if not Path(spec.base).is_dir() and (config := cached_file(spec, "config.json")):
            spec = replace(spec, revision=config.parent.name)
        self.spec, self.device = spec, device
        self.width: int = model.config.hidden_size
        self._padding: int = model.config.pad_token_id or 0
        self._cutter = Cutter(self._tokenizer)
        self.model = nn.Module.to(with_tuned(model, tuned or {}), device)
        self.eval()

    def forward(self, texts: Sequence[str], targets: Sequence[str] | None = None) -> Tensor:
        """`[n, 2 * width]` for the first piece of each text.

        With `targets`, each text is paired with its target as a second segment (BERT-SPC).
        """
        pieces, segments = self._paired(texts, targets) if targets else self._alone(texts)
        order = pieces.lengths.argsort()
        parts = np.array_split(order, -(-len(order) // _PADDED_TOGETHER[self.device.type]))
        features = [self._encode(pieces.take(rows), segments.take(rows)) for rows in parts]
        return torch.cat(features)[torch.from_numpy(order.argsort()).to(self.device)]

    def tensors(self) -> dict[str, Tensor]:
        """A copy of all that can have changed."""
        return {
            name: parameter.detach().to("cpu", copy=True)
            for name, parameter in self.model.named_parameters()
            if parameter.requires_grad
        }

    def _alone(self, texts: Sequence[str]) -> tuple[Pieces, Pieces]:
        pieces = self._cutter.first_pieces(texts)
        return pieces, replace(pieces, ids=np.zeros_like(pieces.ids))

    def _paired(self, texts: Sequence[str], targets: Sequence[str]) -> tuple[Pieces, Pieces]:
        def tokens(text: str, most: int) -> Encoding:
            encoding: Encoding = self._tokenizer.encode(normalise(text), add_special_tokens=False)
            encoding.truncate(most)
            return encoding

        pairs = [
            self._tokenizer.post_process(
                tokens(text, 2 * PIECE_TOKENS), tokens(target, _TARGET_TOKENS)
            )
            for text, target in zip(texts, targets, strict=True)
        ]
        return Pieces.pack([p.ids for p in pairs]), Pieces.pack([p.type_ids for p in pairs])

    def _encode(self, pieces: Pieces, segments: Pieces) -> Tensor:
        real = np.arange(pieces.lengths.max()) < pieces.lengths[:, None]
        ids, kinds = np.full(real.shape, self._padding), np.zeros(real.shape, np.int64)
        ids[real], kinds[real] = pieces.ids, segments.ids
        given = {"input_ids": ids, "attention_mask": real.astype(np.int64)}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            given["token_type_ids"] = kinds
        inputs = {name: torch.from_numpy(array).to(self.device) for name, array in given.items()}
        with mixed_precision(self.device):
            states: Tensor = self.model(**inputs)[0].float()
        mask = inputs["attention_mask"][..., None]
        return torch.cat([(states * mask).sum(1) / mask.sum(1), states[:, 0]], dim=1)


@contextmanager
def tuning_on(device: torch.device, seed: int) -> Iterator[np.random.Generator]:
    """Seed PyTorch for the block alone, and name the fix if the device runs out of memory."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        try:
            yield np.random.default_rng(seed)
        except torch.OutOfMemoryError as error:
            raise LowtideError(
                f"{device} has too little free memory to tune this encoder. Free some, or name a "
                "smaller --encoder."
            ) from error
