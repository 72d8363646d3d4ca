"""Distils labelled text into a few 8-bit layers of a BERT, keeping the base's embedding."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from detectors.fitting.reader import rounding, training
from detectors.fitting.reader.examples import WIDTH, Examples
from detectors.reader.folder import Spec, Weights
from detectors.reader.general import as_stack, pretrained
from detectors.reader.heads import LOGITS
from detectors.reader.pieces import PIECE_TOKENS, Cutter, Ints
from detectors.reader.stack import Batch

_ROUNDED_SHARE = 0.15
_CALIBRATION_PIECES = 10_000


@dataclass(frozen=True)
class Plan:
    """How to distil."""

    layers: tuple[int, ...] = (0, 1, 2, 3)
    """The layers of the base that the student starts from."""
    steps: int = 6000
    batch: int = 768
    rate: float = 4e-4
    content_weight: float = 4.0
    """On the cosine distance from the base's embedding, against the tasks' cross-entropy."""
    content_share: float = 1.0
    """The share of the lessons that this distance is taken on; each costs a pass of the base."""


def distil(
    base: Spec, lessons: Examples, plan: Plan, chance: np.random.Generator, device: torch.device
) -> Weights:
    model, tokenizer = pretrained(base)
    pieces, counts = Cutter(tokenizer).cut(lessons.texts)
    whole = np.flatnonzero(counts == 1)  # a target says nothing of which piece earned it
    pieces = pieces.take(counts.cumsum()[whole] - 1)
    targets = torch.from_numpy(lessons.targets[whole]).to(device)

    stack = copy.deepcopy(as_stack(model, list(plan.layers)))
    stack.positions = nn.Parameter(stack.positions[: PIECE_TOKENS + 2].detach().clone())
    stack.to(device)
    heads = nn.Linear(2 * stack.width, WIDTH, device=device)
    original = as_stack(model, list(range(model.config.num_hidden_layers))).to(device).eval()
    content = torch.zeros(len(whole), stack.width, device=device)
    anchors = np.flatnonzero(chance.random(len(whole)) < plan.content_share)
    anchors = anchors[pieces.lengths[anchors].argsort()]
    with torch.no_grad(), training.mixed_precision(device):
        for rows in np.array_split(anchors, -(-len(anchors) // plan.batch)):
            content[rows] = original(Batch.of(pieces.take(rows), device))[:, : stack.width]

    batches: list[Ints] = []
    while len(batches) < plan.steps:
        batches += training.batches(pieces.lengths, plan.batch, chance)
    del batches[plan.steps :]

    def losses() -> Iterator[Tensor]:
        for step, rows in enumerate(batches):
            if step == int(plan.steps * (1 - _ROUNDED_SHARE)):
                sample = (
                    pieces.take(some) for some in batches[: _CALIBRATION_PIECES // plan.batch]
                )
                rounding.start_rounding(stack, (Batch.of(some, device) for some in sample))
            with training.mixed_precision(device):
                features = stack(Batch.of(pieces.take(rows), device))
            at = torch.from_numpy(rows).to(device, non_blocking=True)
            # A lesson that is no anchor has a zero for content, and so adds a constant.
            kept = cosine_similarity(features[:, : stack.width], content[at]).mean()
            drift = 1 - kept / plan.content_share
            yield training.task_loss(heads(features), targets[at]) + plan.content_weight * drift

    training.optimise(stack, heads, losses, steps=plan.steps, rate=plan.rate)
    weight, bias = (part[:LOGITS].detach().cpu().clone() for part in (heads.weight, heads.bias))
    return Weights(replace(base, compact=True), rounding.rounded_tensors(stack), weight, bias)
