"""Gradient descent that stops when held-out examples no longer gain from it."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from detectors.fitting.optimising import Optimiser
from detectors.fitting.systems.folds import Indexes, at_most
from detectors.records.errors import LowtideError

CHECKS = 10
PATIENCE = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Descent:
    """The held-out loss at each check, by step."""

    losses: dict[int, float]

    @property
    def best(self) -> int:
        return min(self.losses, key=self.losses.__getitem__)

    def __str__(self) -> str:
        return f"It ran {max(self.losses):,} steps, and kept the weights of step {self.best:,}."


def set_aside(labels: NDArray[np.int64], one_in: int, seed: int) -> tuple[Indexes, Indexes]:
    """The rows to learn from, and the rest, which have the same shares of each class."""
    held_out = at_most(labels, max(2, len(labels) // one_in), seed)
    return np.setdiff1d(np.arange(len(labels)), held_out), held_out


def batches(rows: Indexes, size: int, chance: np.random.Generator) -> Iterator[Indexes]:
    """Pass after pass over `rows`, each in a new order."""
    while True:
        yield from np.array_split(chance.permutation(rows), -(-len(rows) // size))


def descend(
    encoder: nn.Module,
    heads: nn.Module,
    step_losses: Iterable[Iterable[Tensor]],
    held_out_loss: Callable[[], float],
    *,
    steps: int,
    rate: float,
) -> Descent:
    """Leave `encoder` and `heads` as they were at the best of up to `CHECKS` checks.

    A step's loss comes in parts. Each is propagated and freed before the next is made, so memory
    follows the largest part and not the batch.
    """
    both = nn.ModuleList([encoder, heads])
    optimiser = Optimiser(encoder, heads, steps=steps, rate=rate)
    checks = {math.ceil(steps * (n + 1) / CHECKS) for n in range(CHECKS)}
    descent, kept = Descent({}), []
    both.train()
    for step, parts in enumerate(islice(step_losses, steps), 1):
        for part in parts:
            torch.autograd.backward(part)
        optimiser.step()
        if step not in checks:
            continue
        both.eval()
        with torch.no_grad():
            loss = descent.losses[step] = held_out_loss()
        both.train()
        log.info("Step %d of %d: held-out loss %.3f", step, steps, loss)
        if not math.isfinite(loss):
            raise LowtideError(f"Tuning had diverged by step {step:,}. Give a lower --rate.")
        if descent.best == step:
            kept = [parameter.detach().to("cpu", copy=True) for parameter in optimiser.parameters]
        elif sum(at > descent.best for at in descent.losses) >= PATIENCE:
            break
    for parameter, best in zip(optimiser.parameters, kept, strict=True):
        parameter.detach().copy_(best)
    both.eval()
    return descent
