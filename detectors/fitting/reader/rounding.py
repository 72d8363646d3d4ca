"""Takes a stack to 8 bits while it is still learning, so that it can make up for the rounding."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from detectors.reader.int8 import WEIGHT_LIMIT, ZERO_POINTS
from detectors.reader.stack import Batch, Stack


class _Rounded(nn.Module):
    """Rounds a weight going forward, and lets the gradient straight through."""

    def __init__(self, input_step: Tensor) -> None:
        super().__init__()
        self.input_step = input_step

    def integers(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        scaled = weight.detach() * self.input_step
        step = scaled.abs().amax(1).clamp_min(1e-12) / WEIGHT_LIMIT
        return (scaled / step[:, None]).round(), step

    def forward(self, weight: Tensor) -> Tensor:
        integers, step = self.integers(weight)
        return weight + (integers * step[:, None] / self.input_step - weight).detach()


def _linears(stack: Stack) -> dict[str, nn.Linear]:
    return {name: part for name, part in stack.named_modules() if isinstance(part, nn.Linear)}


@torch.no_grad()
def start_rounding(stack: Stack, batches: Iterable[Batch]) -> None:
    """Fix each input's step to span what it takes in `batches`, and round weights from now on."""
    steps: dict[str, Tensor] = {}

    def widen(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        zero = ZERO_POINTS[name.rpartition(".")[2]]
        low, high = inputs[0].float().aminmax(dim=0)
        needed = torch.maximum(-low / zero, high / (255 - zero)).clamp_min(1e-3)
        steps[name] = torch.maximum(steps.get(name, needed), needed)

    linears = _linears(stack)
    hooks = [part.register_forward_pre_hook(partial(widen, name)) for name, part in linears.items()]
    for batch in batches:
        stack(batch)
    for hook in hooks:
        hook.remove()
    for name, part in linears.items():
        parametrize.register_parametrization(part, "weight", _Rounded(steps[name]))


def rounded_tensors(stack: Stack) -> dict[str, Tensor]:
    """The tensors of a compact reader, from a stack that `start_rounding` has prepared."""
    tensors = {
        name: tensor
        for name, tensor in stack.state_dict().items()
        if name != "words" and "parametrizations" not in name
    }
    for name, part in _linears(stack).items():
        rounded = part.get_submodule("parametrizations.weight.0")
        assert isinstance(rounded, _Rounded)
        integers, step = rounded.integers(part.get_parameter("parametrizations.weight.original"))
        tensors[f"{name}.weight"] = integers.to(torch.int8)
        tensors[f"{name}.weight_step"] = step
        tensors[f"{name}.input_step"] = rounded.input_step
    return {name: tensor.cpu() for name, tensor in tensors.items()}
