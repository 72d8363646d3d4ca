"""Windows from posts held in memory, for fitting and for tests."""

from collections.abc import Sequence
from datetime import UTC, tzinfo

import numpy as np
from numpy.typing import NDArray

from detectors.baseline import contributions
from detectors.records.baseline import BASELINE_SIZE
from detectors.records.days import NETWORK_MEASURES, WINDOW_DAYS, Days, PostRows, Windows
from detectors.records.events import Post


def local_times(
    posts: Sequence[Post], zone: tzinfo | None
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Each post's local day as an ordinal, and its seconds since midnight (-1 with no zone)."""
    times = [post.created_at.astimezone(zone or UTC) for post in posts]
    seconds = [t.hour * 3600 + t.minute * 60 + t.second if zone else -1 for t in times]
    return np.array([t.toordinal() for t in times], np.int64), np.array(seconds, np.int32)


def daily_windows(
    rows: PostRows,
    days: NDArray[np.int64],
    ends: Sequence[int] | NDArray[np.int64] | None = None,
    network: dict[int, NDArray[np.float32]] | None = None,
) -> Windows:
    """One person's windows that end on each of `ends`; by default, every day from first to last.

    `days` numbers the day of each of `rows`, and `network` holds the days that have a reply graph.
    Every day that has left a window is in its baseline, as if no alert had been open.
    """
    known, row_of_post = np.unique(np.append(days, list(network or ())), return_inverse=True)
    known = known.astype(np.int64)
    if ends is None:
        ends = np.arange(known[0], known[-1] + 1) if len(known) else []
    last = np.asarray(ends, np.int64)
    table = Days(
        np.zeros((len(known) + 1, rows.tallies.shape[1]), np.int32),
        np.zeros((len(known) + 1, rows.embedding.shape[1]), np.int32),
        np.full((len(known) + 1, len(NETWORK_MEASURES)), np.nan, np.float32),
    )
    order = np.argsort(days, kind="stable")
    filled, starts = np.unique(row_of_post[order] + 1, return_index=True)
    table.tallies[filled] = np.add.reduceat(rows.tallies[order], starts, dtype=np.int32)
    table.embedding[filled] = np.add.reduceat(rows.embedding[order], starts, dtype=np.int32)
    for day, measures in (network or {}).items():
        table.network[np.searchsorted(known, day) + 1] = measures

    calendar = last[:, None] + np.arange(1 - WINDOW_DAYS, 1)
    window_rows = np.where(np.isin(calendar, known), np.searchsorted(known, calendar) + 1, 0)
    first = days.min() if len(days) else last.max(initial=0) + 1
    age = (last - first + 1).clip(min=0)

    added = contributions(table)
    joins = known >= first
    running = np.vstack([np.zeros(BASELINE_SIZE), added[1:][joins].cumsum(0)])
    active = np.searchsorted(known[joins], calendar[:, 0])
    silent = (age - WINDOW_DAYS).clip(min=0) - active
    baseline = running[active] + silent[:, None] * added[0]
    return Windows(table, window_rows, age.clip(max=WINDOW_DAYS), baseline)


def join(parts: Sequence[Windows]) -> Windows:
    """Several people's windows as one batch."""
    offsets = np.cumsum([0, *(len(part.days.tallies) for part in parts)])
    days = Days(
        np.concatenate([part.days.tallies for part in parts]),
        np.concatenate([part.days.embedding for part in parts]),
        np.concatenate([part.days.network for part in parts]),
    )
    rows = [np.where(p.rows, p.rows + at, 0) for p, at in zip(parts, offsets[:-1], strict=True)]
    return Windows(
        days,
        np.concatenate(rows),
        np.concatenate([part.length for part in parts]),
        np.concatenate([part.baseline for part in parts]),
    )
