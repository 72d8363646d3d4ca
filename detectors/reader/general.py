"""Any Hugging Face encoder, run by transformers."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoModel, AutoTokenizer, PreTrainedModel
from transformers.utils import logging

from detectors.reader.base import cached_file, unavailable
from detectors.reader.folder import Spec
from detectors.reader.pieces import Pieces
from detectors.reader.stack import PackedEncoder, Stack, from_bert
from detectors.records.errors import LowtideError

_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json")


def pretrained(spec: Spec) -> tuple[PreTrainedModel, Tokenizer]:
    """The base and its tokenizer, from the cache with no request if they are there."""

    def fetch(source: str | Path, **options: Any) -> tuple[PreTrainedModel, Tokenizer]:
        options["trust_remote_code"] = False
        model = AutoModel.from_pretrained(
            source, use_safetensors=True, dtype=torch.float32, **options
        )
        return model, AutoTokenizer.from_pretrained(source, **options).backend_tokenizer

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        # Given a name, transformers asks the hub about adapters even when told to stay local.
        weights = cached_file(spec, "model.safetensors")
        if weights and any(cached_file(spec, name) for name in _VOCABULARIES):
            return fetch(weights.parent)
        return fetch(spec.base, revision=spec.revision)
    except (OSError, ValueError) as error:
        raise unavailable(spec, error) from error


def with_tuned(model: PreTrainedModel, tuned: dict[str, Tensor]) -> PreTrainedModel:
    """Put the tuned tensors in place of the base's own."""
    own = model.state_dict()
    for name, tensor in tuned.items():
        if name not in own or own[name].shape != tensor.shape:
            raise LowtideError(f"The reader's {name} does not fit its base. Train the model again.")
    model.load_state_dict(tuned, strict=False)
    return model


class GeneralEncoder:
    """Runs pieces of equal length together, so that nothing is padded."""

    def __init__(self, model: PreTrainedModel, device: torch.device) -> None:
        module: torch.nn.Module = model
        self._model = module.eval().to(device)
        self._device = device
        self.width: int = model.config.hidden_size

    def encode(self, pieces: Pieces, max_tokens: int) -> Tensor:
        features = torch.empty(len(pieces.lengths), 2 * self.width, device=self._device)
        with torch.autocast("cuda", torch.float16, enabled=self._device.type == "cuda"):
            for rows, ids in pieces.by_length(max_tokens):
                states = self._model(torch.from_numpy(ids).to(self._device))[0].float()
                features[rows] = torch.cat([states.mean(1), states[:, 0]], dim=1)
        return features


def as_stack(model: PreTrainedModel) -> Stack:
    """A BERT or a RoBERTa as a stack that shares its tensors."""
    config = model.config
    first_position = 0 if config.model_type == "bert" else config.pad_token_id + 1
    return Stack(
        from_bert(model.state_dict(), config.num_hidden_layers, first_position),
        heads=config.num_attention_heads,
        epsilon=config.layer_norm_eps,
    )


def encoder_of(model: PreTrainedModel, device: torch.device) -> GeneralEncoder | PackedEncoder:
    """On CUDA the BERT family takes the packed path."""
    config = model.config
    if (
        device.type == "cuda"
        and config.model_type in ("bert", "roberta", "xlm-roberta")
        and config.hidden_act == "gelu"
        and not config.is_decoder
    ):
        return PackedEncoder(as_stack(model), device)
    return GeneralEncoder(model, device)
