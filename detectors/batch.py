"""Windows as tensors on a device."""

from functools import cached_property

import torch
from torch import Tensor

from detectors.records.days import WINDOW_DAYS, Windows
from detectors.records.tallies import COLUMN

RECENT_DAYS = 14
"""The PHQ-9 asks about the last two weeks."""


class Batch:
    """Work that depends on one day alone is done on the day rows, then spread over the windows.

    Sums are float64, so that neither the device nor the size of a batch shows in a result.
    """

    def __init__(self, windows: Windows, device: torch.device | str) -> None:
        self.windows = windows
        self.device = torch.device(device)
        self.tallies = torch.tensor(windows.days.tallies, device=device).double()
        """[day rows, TALLIES]"""
        length = torch.tensor(windows.length, device=device)
        self.inside = torch.arange(WINDOW_DAYS, 0, -1, device=device) <= length[:, None]
        """[b, 28]: the day is on or after the account's first post."""
        self.rows = torch.tensor(windows.rows, device=device) * self.inside
        """[b, 28]: index a tensor of day rows with this to get windows."""

    def __len__(self) -> int:
        return len(self.windows)

    def series(self, tally: str) -> Tensor:
        """[b, 28]: one tally on each day, oldest first."""
        return self.tallies[:, COLUMN[tally]][self.rows]

    @cached_property
    def embedding(self) -> Tensor:
        """[day rows, width]: the sum of the posts' embeddings, in steps of int8."""
        return torch.tensor(self.windows.days.embedding, dtype=torch.float32, device=self.device)

    @cached_property
    def network(self) -> Tensor:
        """[day rows, NETWORK_MEASURES]"""
        return torch.tensor(self.windows.days.network, device=self.device).double()

    @cached_property
    def baseline(self) -> Tensor:
        """[b, BASELINE_SIZE]"""
        return torch.tensor(self.windows.baseline, device=self.device)


def chunks(windows: Windows, size: int = 512) -> list[Windows]:
    """Pieces small enough that memory does not grow with the batch."""
    if len(windows) <= size and len(windows.days.tallies) <= size * WINDOW_DAYS + 1:
        return [windows]
    return [windows.take(slice(start, start + size)) for start in range(0, len(windows) or 1, size)]
