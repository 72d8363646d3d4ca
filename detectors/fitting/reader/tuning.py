"""Tunes the layers of a BERT on every task at once, keeping its embedding, and ends in 8 bits."""

import copy
import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from detectors.fitting.optimising import Optimiser, mixed_precision
from detectors.fitting.reader import rounding
from detectors.fitting.reader.examples import WIDTH, Examples
from detectors.fitting.reader.losses import task_loss
from detectors.reader.folder import Spec, Weights
from detectors.reader.general import as_stack, pretrained
from detectors.reader.heads import LOGITS
from detectors.reader.int8 import dequantised
from detectors.reader.pieces import PIECE_TOKENS, Cutter, Ints, Pieces
from detectors.reader.stack import Batch, Stack

_CONTENT_WEIGHT = 2.0
"""On the cosine distance from the base's embedding, against the tasks' cross-entropy."""
_ANCHOR_SHARE = 0.15
"""Of the lessons, those on which that distance is taken; each costs a pass of the base."""
_ROUNDED_SHARE = 0.15
_RANGE_PIECES = 10_000
_SORTED_BATCHES = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    layers: int = 6
    """How many of the base's layers to keep, from the first."""
    batch: int = 40
    rate: float = 1.5e-4
    seed: int = 0


def tune(start: Spec | Weights, lessons: Examples, plan: Plan, device: torch.device) -> Weights:
    """One pass over the lessons, from a base or from the weights of an earlier pass."""
    torch.manual_seed(plan.seed)
    chance = np.random.default_rng(plan.seed)
    spec = start if isinstance(start, Spec) else start.spec
    model, tokenizer = pretrained(spec)
    pieces, whole = Cutter(tokenizer).whole_pieces(lessons.texts)
    targets = torch.from_numpy(lessons.targets[whole]).to(device)

    base = as_stack(model).to(device).eval()
    content = _anchors(base, pieces, plan.batch, chance)
    stack = copy.deepcopy(base).train()
    stack.layers = stack.layers[: plan.layers]
    stack.positions = nn.Parameter(stack.positions[: PIECE_TOKENS + 2].detach().clone())
    heads = nn.Linear(2 * stack.width, WIDTH, device=device)
    if isinstance(start, Weights):
        stack.load_state_dict(dequantised(start.encoder) | {"words": stack.words})
        heads.weight.data[:LOGITS], heads.bias.data[:LOGITS] = start.head_weight, start.head_bias

    batches = _batches(pieces.lengths, plan.batch, chance)
    steps = len(batches)
    optimiser = Optimiser(stack, heads, steps=steps, rate=plan.rate)
    for step, rows in enumerate(batches):
        with mixed_precision(device):
            if step == int(steps * (1 - _ROUNDED_SHARE)):
                sample = map(pieces.take, batches[: _RANGE_PIECES // plan.batch])
                rounding.start_rounding(stack, (Batch.of(some, device) for some in sample))
            features = stack(Batch.of(pieces.take(rows), device))
        loss = task_loss(heads(features), targets[rows])
        kept = cosine_similarity(features[:, : stack.width], content[rows]).mean() / _ANCHOR_SHARE
        torch.autograd.backward(loss - _CONTENT_WEIGHT * kept)
        optimiser.step()
        if step % 250 == 0:
            log.info("step %d of %d: loss %.3f", step, steps, loss.item())

    weight, bias = (part[:LOGITS].detach().cpu().clone() for part in (heads.weight, heads.bias))
    return Weights(replace(spec, compact=True), rounding.rounded_tensors(stack), weight, bias)


@torch.no_grad()
def _anchors(base: Stack, pieces: Pieces, batch: int, chance: np.random.Generator) -> Tensor:
    """The base's embedding of a share of the pieces. The rest have zeros, which pull on nothing."""
    device = base.words.device
    content = torch.zeros(len(pieces.lengths), base.width, device=device)
    chosen = np.flatnonzero(chance.random(len(content)) < _ANCHOR_SHARE)
    chosen = chosen[pieces.lengths[chosen].argsort()]
    with mixed_precision(device):
        for start in range(0, len(chosen), batch):
            rows = chosen[start : start + batch]
            content[rows] = base(Batch.of(pieces.take(rows), device))[:, : base.width]
    return content


def _batches(lengths: Ints, size: int, chance: np.random.Generator) -> list[Ints]:
    """A few batches are drawn at once and split by length, so that attention pads less."""
    order = chance.permutation(len(lengths))
    draws = np.array_split(order, -(-len(order) // (size * _SORTED_BATCHES)))
    parts = (np.array_split(rows[lengths[rows].argsort()], _SORTED_BATCHES) for rows in draws)
    return [rows for part in parts for rows in part if len(rows)]
