"""Picks the fastest way to run a reader's encoder on a device."""

import json
from typing import Protocol

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor

from detectors.reader.base import base_file
from detectors.reader.folder import Weights
from detectors.reader.int8 import Int8Encoder, dequantised
from detectors.reader.pieces import Pieces
from detectors.reader.stack import PackedEncoder, Stack
from detectors.records.errors import LowtideError


class Encoder(Protocol):
    """One way to run an encoder."""

    width: int

    def encode(self, pieces: Pieces, max_tokens: int) -> Tensor:
        """`[pieces, 2 * width]` features in fp32, taking about `max_tokens` tokens at a time."""


def open_encoder(weights: Weights, device: torch.device) -> tuple[Encoder, Tokenizer]:
    """The encoder and its tokenizer. A compact reader does without transformers' slow import."""
    spec = weights.spec
    if not spec.compact:
        from detectors.reader import general

        model, tokenizer = general.pretrained(spec)
        return general.encoder_of(general.with_tuned(model, weights.encoder), device), tokenizer

    config = json.loads(base_file(spec, "config.json").read_bytes())
    heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
    tokenizer = Tokenizer.from_file(str(base_file(spec, "tokenizer.json")))
    with safe_open(base_file(spec, "model.safetensors"), "pt") as base:
        tensors = weights.encoder | {"words": base.get_tensor("embeddings.word_embeddings.weight")}
    try:
        stack = Stack(dequantised(tensors), heads=heads, epsilon=epsilon)
    except (KeyError, RuntimeError) as error:
        raise LowtideError(
            "The reader's layers are incomplete or do not fit its base. Copy the model again."
        ) from error
    if device.type == "cpu":
        return Int8Encoder(tensors, heads=heads, epsilon=epsilon), tokenizer
    return PackedEncoder(stack, device), tokenizer
