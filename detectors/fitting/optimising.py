"""How an encoder is tuned: AdamW with a warm-up, in mixed precision."""

import torch
from torch import nn

_WARM_UP_SHARE = 0.06
_HEADS_RATE = 5e-4


class Optimiser:
    """The rate rises, then falls linearly to nothing at `steps`. New heads have their own."""

    def __init__(self, encoder: nn.Module, heads: nn.Module, *, steps: int, rate: float) -> None:
        tuned = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
        new = list(heads.parameters())
        self.parameters = [*tuned, *new]
        groups = [{"params": tuned, "lr": rate}, {"params": new, "lr": _HEADS_RATE}]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._adam, lambda step: min((step + 1) / (_WARM_UP_SHARE * steps), 1 - step / steps)
        )

    def step(self) -> None:
        """Follow the gradients that have built up, and clear them."""
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self._adam.step()
        self._adam.zero_grad()
        self._schedule.step()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16, unless the CPU would have to emulate it."""
    native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
