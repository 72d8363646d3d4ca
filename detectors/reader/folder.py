"""A reader at rest: `reader.json` and `reader.safetensors`. Nothing is unpickled."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor

from detectors.reader.heads import LOGITS
from detectors.records.errors import LowtideError

FORMAT = 1
_ENCODER = "encoder."


@dataclass(frozen=True)
class Spec:
    """The contents of `reader.json`."""

    base: str
    """The Hugging Face model, or a folder in its layout, that supplies all that is frozen."""
    revision: str = "main"
    compact: bool = False
    """The encoder is a stack of 8-bit BERT layers on the base's word embeddings. Otherwise it is
    the base itself, run by transformers, with any saved tensors in place of its own."""


@dataclass(frozen=True)
class Weights:
    """All that makes one reader differ from another."""

    spec: Spec
    encoder: dict[str, Tensor]
    head_weight: Tensor
    """[LOGITS, 2 * width]"""
    head_bias: Tensor

    @classmethod
    def load(cls, folder: Path) -> "Weights":
        try:
            settings = json.loads((folder / "reader.json").read_bytes())
            if settings.pop("format") != FORMAT:
                raise ValueError(f"this version of lowtide reads only format {FORMAT}")
            tensors = load((folder / "reader.safetensors").read_bytes())
            weight, bias = tensors.pop("heads.weight"), tensors.pop("heads.bias")
            if weight.dim() != 2 or len(weight) != LOGITS or bias.shape != (LOGITS,):
                raise ValueError(f"its heads do not give {LOGITS} values")
            if not all(tensor.isfinite().all() for tensor in (weight, bias, *tensors.values())):
                raise ValueError("some weights are not finite")
            encoder = {name.removeprefix(_ENCODER): tensor for name, tensor in tensors.items()}
            return cls(Spec(**settings), encoder, weight, bias)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
            raise LowtideError(
                f"{folder} does not hold a usable reader ({type(error).__name__}: {error}). "
                "Copy the model folder again, or train it again."
            ) from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "reader.json").write_text(self._settings(), encoding="utf-8")
        save_file(self._tensors(), folder / "reader.safetensors")

    def digest(self) -> str:
        """A short hash of the settings and of every tensor."""
        digest = hashlib.sha256(self._settings().encode())
        for name, tensor in sorted(self._tensors().items()):
            digest.update(f"{name}{tensor.dtype}{list(tensor.shape)}".encode())
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:12]

    def _settings(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self.spec)}, indent=2) + "\n"

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {_ENCODER + name: tensor for name, tensor in self.encoder.items()}
        tensors |= {"heads.weight": self.head_weight, "heads.bias": self.head_bias}
        return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
