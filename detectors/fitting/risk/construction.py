"""Constructed timelines, in which nothing but the added symptom posts tells a case from a control.

Cases and controls draw their backgrounds from the same accounts, so that season, topic and dialect
carry no label.
"""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from detectors.fitting.risk.material import Material, Timeline
from detectors.fitting.risk.twins import paced, with_added, withdrawn
from detectors.records.days import Windows
from detectors.records.scores import State
from detectors.states import states_of
from detectors.timelines import join

DAYS = 84
POSTS_A_DAY = (0.6, 30)
SHARES = (0.08, 0.45)
STRAY_SHARES = (0.005, 0.035)
"""Well people write a symptom post now and then, and the reader sometimes errs."""
ESTABLISHED_DAYS = 10
"""A case's windows count as positive from so long after onset, and are unused before."""
RECOVERED_DAYS = 18
"""They count as negative again from so long after the last symptom."""

_ADDED = {
    "symptoms": 0.42,
    "decoys": 0.26,
    "everyday": 0.08,
    "holiday": 0.04,
    "dialect": 0.04,
    "reposts": 0.02,
    "bad day": 0.06,
    "nothing": 0.08,
}
_WITHDRAWING = {True: 0.5, False: 0.2}
_WINDOWS_A_TIMELINE = 6


def _log_uniform(limits: tuple[float, float], random: Generator) -> float:
    return float(np.exp(random.uniform(*np.log(limits))))


def _timeline(
    source: Timeline, additions: Mapping[str, Timeline], random: Generator
) -> tuple[Timeline, NDArray[np.float64]]:
    """A timeline and each day's label, which is NaN where it would be unfair to ask."""
    timeline = paced(source, DAYS, _log_uniform(POSTS_A_DAY, random), random)
    if random.random() < 0.5:
        stray = _log_uniform(STRAY_SHARES, random)
        timeline = with_added(timeline, additions["symptoms"], stray, range(DAYS), random)
    added = str(random.choice(list(_ADDED), p=list(_ADDED.values())))
    onset = max(0, int(random.integers(-10, 56)))
    stop = onset + int(random.integers(14, 35)) if random.random() < 0.3 else DAYS
    during = range(onset, stop)
    if random.random() < _WITHDRAWING[added == "symptoms"]:
        timeline = withdrawn(timeline, during, random)
    if added == "bad day":
        timeline = with_added(timeline, additions["symptoms"], 0.5, during[:1], random)
    elif added != "nothing":
        share = _log_uniform(SHARES, random)
        timeline = with_added(timeline, additions[added], share, during, random)
    labels = np.zeros(DAYS)
    if added == "symptoms":
        labels[onset : stop + RECOVERED_DAYS] = np.nan
        labels[onset + ESTABLISHED_DAYS : stop] = 1
    labels[: max(0, onset - 7)] = np.nan
    return timeline, labels


def construct(
    material: Material, count: int, random: Generator
) -> tuple[Windows, NDArray[np.float64]]:
    """A few scored windows from each of `count` timelines, and their labels."""
    parts, targets = [], []
    for _ in range(count):
        timeline, labels = _timeline(*material.draw(random), random)
        ends = random.permutation(np.flatnonzero(~np.isnan(labels)))[:_WINDOWS_A_TIMELINE]
        windows = timeline.windows(ends)
        scored = np.flatnonzero([state is State.SCORED for state in states_of(windows)])
        parts.append(windows.take(scored))
        targets.append(labels[ends[scored]])
    return join(parts), np.concatenate(targets)
