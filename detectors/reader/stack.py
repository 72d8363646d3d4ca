"""A BERT encoder on packed tokens: the plain form on a CPU, and the fast one on CUDA."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from detectors.reader.pieces import Pieces

_FROM_BERT = {
    "out": "attention.output.dense",
    "attended_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "norm": "output.LayerNorm",
}


@dataclass(frozen=True)
class Batch:
    """Pieces on a device."""

    ids: Tensor
    positions: Tensor
    lengths: Tensor
    offsets: Tensor
    longest: int

    @classmethod
    def of(cls, pieces: Pieces, device: torch.device) -> "Batch":
        positions = np.arange(len(pieces.ids)) - pieces.offsets[:-1].repeat(pieces.lengths)
        ids, places, lengths, offsets = (
            torch.from_numpy(array.astype(np.int32)).to(device, non_blocking=True)
            for array in (pieces.ids, positions, pieces.lengths, pieces.offsets)
        )
        return cls(ids, places, lengths, offsets, int(pieces.lengths.max()))


def _attend(qkv: Tensor, batch: Batch) -> Tensor:
    """Attention within each piece, from `[tokens, 3, heads, size]` to `[tokens, heads, size]`."""
    half = qkv.is_cuda and qkv.dtype != torch.float32
    if half and torch.cuda.get_device_capability(qkv.device)[0] >= 8:  # as flash attention needs
        from torch.nn.attention.varlen import varlen_attn

        query, key, value = qkv.unbind(1)
        bounds, longest = batch.offsets, batch.longest
        packed = varlen_attn(query, key, value, bounds, bounds, longest, longest)
        assert isinstance(packed, Tensor)
        return packed
    real = torch.arange(batch.longest, device=qkv.device) < batch.lengths[:, None]
    padded = qkv.new_zeros(*real.shape, *qkv.shape[1:], dtype=torch.float32)
    padded[real] = qkv.float()
    query, key, value = padded.permute(2, 0, 3, 1, 4)
    with torch.autocast(qkv.device.type, enabled=False):  # bfloat16 attention is slow on a CPU
        attended = scaled_dot_product_attention(query, key, value, real[:, None, None])
    return attended.transpose(1, 2)[real].to(qkv.dtype)


class Layer(nn.Module):
    """A post-norm Transformer layer, with query, key and value in one product."""

    def __init__(self, width: int, inner: int, heads: int, epsilon: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.attended_norm = nn.LayerNorm(width, epsilon)
        self.up = nn.Linear(width, inner)
        self.down = nn.Linear(inner, width)
        self.norm = nn.LayerNorm(width, epsilon)
        self.dropout = nn.Dropout(0.05)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        attended = _attend(self.qkv(states).unflatten(1, (3, self.heads, -1)), batch).flatten(1)
        states = self.attended_norm(states + self.dropout(self.out(attended)))
        output: Tensor = self.norm(states + self.dropout(self.down(gelu(self.up(states)))))
        return output


class Stack(nn.Module):
    """Embeddings and layers, shaped by the tensors that it is given."""

    def __init__(self, tensors: dict[str, Tensor], *, heads: int, epsilon: float) -> None:
        super().__init__()
        self.words = nn.Parameter(tensors["words"], requires_grad=False)
        self.positions = nn.Parameter(tensors["positions"])
        self.width = self.words.shape[1]
        inner = [len(bias) for name, bias in tensors.items() if name.endswith(".up.bias")]
        with torch.device("meta"):
            self.norm = nn.LayerNorm(self.width, epsilon)
            self.layers = nn.ModuleList(Layer(self.width, size, heads, epsilon) for size in inner)
        self.load_state_dict(tensors, assign=True)

    def forward(self, batch: Batch) -> Tensor:
        """Each piece's mean state, then its first."""
        states = self.words.index_select(0, batch.ids)
        states = self.norm(states + nn.functional.embedding(batch.positions, self.positions))
        for layer in self.layers:
            states = layer(states, batch)
        states = states.float()
        mean = torch.segment_reduce(states, "mean", lengths=batch.lengths, unsafe=True)
        return torch.cat([mean, states.index_select(0, batch.offsets[:-1])], dim=1)


def from_bert(bert: dict[str, Tensor], layers: int, first_position: int) -> dict[str, Tensor]:
    """The tensors of a `Stack`, from those of a Hugging Face BERT or RoBERTa."""
    positions = bert["embeddings.position_embeddings.weight"][first_position:]
    tensors = {
        "words": bert["embeddings.word_embeddings.weight"],
        "positions": positions + bert["embeddings.token_type_embeddings.weight"][0],
    }
    for kind in ("weight", "bias"):
        tensors[f"norm.{kind}"] = bert[f"embeddings.LayerNorm.{kind}"]
        for number in range(layers):
            source = f"encoder.layer.{number}"
            tensors[f"layers.{number}.qkv.{kind}"] = torch.cat(
                [bert[f"{source}.attention.self.{of}.{kind}"] for of in ("query", "key", "value")]
            )
            for name, origin in _FROM_BERT.items():
                tensors[f"layers.{number}.{name}.{kind}"] = bert[f"{source}.{origin}.{kind}"]
    return tensors


class PackedEncoder:
    """Runs a stack with no padding: in half precision on CUDA, else in full."""

    def __init__(self, stack: Stack, device: torch.device) -> None:
        precision = torch.float16 if device.type == "cuda" else torch.float32
        self._stack = stack.eval().to(device, precision)
        self._device = device
        self.width = stack.width

    def encode(self, pieces: Pieces, max_tokens: int) -> Tensor:
        runs = pieces.in_order(max_tokens)
        return torch.cat([self._stack(Batch.of(run, self._device)) for run in runs])
