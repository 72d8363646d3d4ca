"""How a cohort is labelled and cut into windows."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from detectors.records.errors import LowtideError

if TYPE_CHECKING:
    from stream.tables import AccountRow

MAX_GAP_DAYS = 3650


class Protocol(StrEnum):
    DAILY = "daily"
    """As the monitor runs: a score as each day closes, and the episode policy."""
    ERISK = "erisk"
    """A score after each post, and the first alert is final."""
    DEPCOV = "depcov"
    """A window is the last 28 days that have posts, however far back they lie."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    gap: int = 0
    """Days taken off the end of every account, case or control."""
    protocol: Protocol = Protocol.DAILY
    total: str | None = None
    """The column of questionnaire totals that gives the labels, with `cutoff`."""
    cutoff: float | None = None
    without_season: bool = False
    """Leave out the posts that name a month, a season, a holiday or a year."""

    def __post_init__(self) -> None:
        if not 0 <= self.gap <= MAX_GAP_DAYS:
            raise LowtideError(f"The gap must be from 0 to {MAX_GAP_DAYS} days.")
        if (self.total is None) != (self.cutoff is None):
            raise LowtideError(
                "Give a column of totals with its cut-off: --total phq9 --cutoff 10."
            )

    def label(self, row: "AccountRow") -> int | None:
        if self.total is None or self.cutoff is None:
            return row.label
        if not (cell := column(row, self.total)):
            return None
        try:
            total = float(cell)
        except ValueError:
            total = math.nan
        if not 0 <= total < math.inf:
            raise LowtideError(
                f"Line {row.line} of the accounts table: {self.total} must be a number from 0 up, "
                "or empty."
            )
        return int(total >= self.cutoff)


def column(row: "AccountRow", name: str) -> str:
    """A cell of the accounts table, by its header in any case and with any punctuation."""
    from stream.fields import is_blank, key

    cells = row.extra | {
        "timezone": row.timezone or "",
        "label": "" if row.label is None else str(row.label),
    }
    for header, cell in cells.items():
        if key(header) == key(name):
            return "" if is_blank(cell) else cell
    raise LowtideError(f"The accounts table has no column {name}. It has {', '.join(cells)}.")
