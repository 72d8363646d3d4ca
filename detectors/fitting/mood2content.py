"""Fitting Mood2Content with the paper's joint loss."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from detectors.batch import Batch
from detectors.mood2content import Mood2Content, Mood2ContentSettings, mood_features
from detectors.records.days import Windows


def joint_loss(model: Mood2Content, batch: Batch, targets: Tensor, alpha: float) -> Tensor:
    """`alpha` times the log loss, plus the rest times the distance of content from mood."""
    # Plain indexing would add up its gradients in whatever order the CPU's threads finish.
    content = model.encode_days(batch).index_select(0, batch.rows.flatten())
    content = content.view(*batch.rows.shape, -1)
    present = batch.series("read") > 0
    logit, _ = model.encode_user(content, present)
    loss = alpha * binary_cross_entropy_with_logits(logit, targets)
    if present.any():
        mood = mood_features(batch)[batch.rows[present]]
        loss = loss + (1 - alpha) * mse_loss(model.mood(content[present]), mood)
    return loss


def fit_mood2content(
    windows: Windows,
    targets: NDArray[np.float64],
    settings: Mood2ContentSettings,
    *,
    kind: Callable[[Mood2ContentSettings], Mood2Content] = Mood2Content,
    alpha: float = 0.5,
    steps: int = 1500,
    batch_size: int = 64,
    rate: float = 2e-3,
    weight_decay: float = 0.1,
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> Mood2Content:
    """A model fitted to a target in 0..1 for each window. An `alpha` of 1 ignores mood."""
    random = np.random.default_rng(seed)
    device = torch.device(device)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        model = kind(settings).to(device)
        optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=weight_decay)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
        for _ in range(steps):
            which = random.choice(len(windows), min(batch_size, len(windows)), replace=False)
            wanted = torch.tensor(targets[which], dtype=torch.float32, device=device)
            loss = joint_loss(model, Batch(windows.take(which), device), wanted, alpha)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
    return model.eval()
