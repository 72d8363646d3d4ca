"""The loss and the optimiser that teachers and student share."""

import logging
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from detectors.fitting.reader.examples import COLUMNS, WIDTH
from detectors.reader.pieces import Ints

_ONE_OF = ("sentiment", "emotion", "kind")
_TASK_WEIGHTS = {"affect": 3.0, "symptoms": 0.7, "kind": 0.4, "goemotions": 0.15}
_WARM_UP = 0.06
_SORTED_BATCHES = 3

log = logging.getLogger(__name__)


def _log_softmax_tasks(logits: Tensor) -> dict[str, Tensor]:
    return {task: logits[:, COLUMNS[task]].log_softmax(1) for task in _ONE_OF}


def predictions(logits: Tensor) -> Tensor:
    """Probabilities in the layout of the targets."""
    predicted = logits.sigmoid()
    for task, logs in _log_softmax_tasks(logits).items():
        predicted[:, COLUMNS[task]] = logs.exp()
    return predicted


def task_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy over the known targets, per example."""
    known, targets = ~targets.isnan(), targets.nan_to_num()
    losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
    for task, logs in _log_softmax_tasks(logits).items():
        losses[:, COLUMNS[task]] = -logs * targets[:, COLUMNS[task]]
    weights = torch.ones(WIDTH, device=logits.device)
    for task, weight in _TASK_WEIGHTS.items():
        weights[COLUMNS[task]] = weight
    return (losses * known * weights).sum(1).mean()


def optimise(
    encoder: nn.Module,
    heads: nn.Linear,
    losses: Callable[[], Iterable[Tensor]],
    *,
    steps: int,
    rate: float,
) -> None:
    """AdamW on each of `steps` losses, warming up and then decaying linearly to nothing."""
    tuned = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    groups = [{"params": tuned, "lr": rate}, {"params": list(heads.parameters()), "lr": 5e-4}]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
    )
    encoder.train()
    for step, loss in enumerate(losses()):
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_([*tuned, *heads.parameters()], 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % 250 == 0:
            log.info("step %d of %d: loss %.3f", step, steps, loss.item())
    encoder.eval()


def batches(lengths: Ints, size: int, chance: np.random.Generator) -> list[Ints]:
    """One pass over pieces of these lengths. A few batches are drawn at once and split by length,
    which pads less."""
    order = chance.permutation(len(lengths))
    draws = np.array_split(order, -(-len(order) // (size * _SORTED_BATCHES)))
    parts = (np.array_split(rows[lengths[rows].argsort()], _SORTED_BATCHES) for rows in draws)
    return [rows for part in parts for rows in part if len(rows)]


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16, unless the device would have to emulate it."""
    native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
