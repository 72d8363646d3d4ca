"""Rows as a CSV file."""

import csv
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from lowtide.reports.cells import text_cell


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """The first row's keys are the header. Numbers keep every digit."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, row in enumerate(rows):
            if number == 0:
                writer.writerow(row)
            writer.writerow(map(_cell, row.values()))


def _cell(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return ""
    return text_cell(value) if isinstance(value, str) else value
