"""Line charts that compare detectors, as inline SVG. Lines differ in dash as well as in colour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lowtide.reports.charts import ALARM, INK, LINE, MUTED, WARM

STYLES = (
    (LINE, "none"),
    (WARM, "7 3"),
    (ALARM, "2 3"),
    ("#2e7d5b", "10 3 2 3"),
    (INK, "4 4"),
    (MUTED, "1 2"),
)
LEFT, TOP, WIDTH, HEIGHT = 48, 10, 340, 260
"""Of the plotting area."""


@dataclass(frozen=True)
class Chart:
    title: str
    x: str
    y: str
    lines: Sequence[tuple[NDArray[np.float64], NDArray[np.float64]] | None]
    """In the order of `STYLES`. None where a detector has no such curve."""
    diagonal: bool = False

    @property
    def x_limit(self) -> float:
        return float(np.ceil(max([1, *(line[0].max() for line in self.lines if line)])))

    def paths(self) -> list[tuple[str, str, str]]:
        """Each line's points, colour and dashes. Points on one pixel are drawn once."""
        found = []
        for line, style in zip(self.lines, STYLES, strict=False):
            if line:
                x, y = LEFT + line[0] / self.x_limit * WIDTH, TOP + (1 - line[1]) * HEIGHT
                points = dict.fromkeys(f"{a:.0f},{b:.0f}" for a, b in zip(x, y, strict=True))
                found.append((f"M{' '.join(points)}h0", *style))
        return found
