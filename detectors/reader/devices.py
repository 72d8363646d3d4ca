"""Which device the models run on."""

import torch

from detectors.records.errors import LowtideError


def choose_device(name: str | None) -> torch.device:
    """The named device (`cpu`, `cuda` or `cuda:N`), or with no name the best one present."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    kind, colon, number = name.partition(":")
    if kind != "cuda" or (colon and not number.isdecimal()):
        raise LowtideError(f"Unknown device {name!r}. Set LOWTIDE_DEVICE to cpu, cuda or cuda:N.")
    index, present = int(number or 0), torch.cuda.device_count()
    if index >= present or not torch.cuda.is_available():
        raise LowtideError(
            f"Device {name!r} is not available: PyTorch sees {present} CUDA device(s). "
            "Check the driver, or set LOWTIDE_DEVICE=cpu."
        )
    return torch.device("cuda", index)
