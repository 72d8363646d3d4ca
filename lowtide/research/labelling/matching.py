"""Choosing cases, and controls who posted as much as they did, at the same time."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from detectors.records.days import WINDOW_DAYS
from lowtide.research.labelling.statements import IndexEvent
from lowtide.research.labelling.tracks import Track
from lowtide.research.spool import Spool

LEAST_ENGLISH = 0.75
LEAST_DAYS_AFTER_EVENT = 14
MOST_TIMES_THE_VOLUME = 2
MOST_DAYS_BETWEEN_EVENTS = 60
_DAYS = 2**22
"""More than any ordinal, so that an account's number and a day make one key."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The defaults are the paper's."""

    event: IndexEvent | None = None
    reports: int = 4
    posts: int = 26
    controls: int = 5
    seed: int = 0


@dataclass(frozen=True)
class Member:
    account: str
    index: int | None
    reports: int = 0


@dataclass(frozen=True)
class MatchedSet:
    """A case and its controls. All are scored on the posts before `onset`."""

    case: Member
    onset: int
    volume: tuple[int, int]
    """The case's posts before the onset: all of them, and those of the last window."""
    controls: list[Member] = field(default_factory=list)


def select(
    tracks: Iterable[Track], rules: Rules, scratch: Path
) -> tuple[list[MatchedSet], Counter[str]]:
    """The matched sets, and how many accounts were left out for each reason.

    Memory holds a few numbers for each account. The candidates' days are mapped from disk.
    """
    left_out: Counter[str] = Counter()
    sets: list[MatchedSet] = []
    candidates: list[Member] = []
    keys, running = Spool(scratch, np.int64), Spool(scratch, np.int64)
    running.add(np.zeros(1))
    total = 0
    for track in tracks:
        if why := _why_not(track, rules):
            left_out[why] += 1
        elif track.reports:
            onset = min(track.reports)
            before = _before(track, onset)
            volume = before, before - _before(track, onset - WINDOW_DAYS)
            case = Member(track.account, track.index, track.reports.total())
            sets.append(MatchedSet(case, onset, volume))
        else:
            days, counts = np.array(sorted(track.posts.items())).T
            keys.add(len(candidates) * _DAYS + days)
            running.add(total + counts.cumsum())
            total += counts.sum()
            candidates.append(Member(track.account, track.index))
    sets.sort(key=lambda one: one.onset)
    _match(sets, candidates, keys.finish(), running.finish(), rules)
    matched = [one for one in sets if one.controls]
    left_out["no_matching_control"] = len(sets) - len(matched)
    left_out["not_needed_as_control"] = len(candidates) - sum(len(one.controls) for one in sets)
    return matched, +left_out


def _before(track: Track, day: int) -> int:
    return sum(count for at, count in track.posts.items() if at < day)


def _why_not(track: Track, rules: Rules) -> str | None:
    """Why the account is neither a case nor a possible control."""
    onset, total = min(track.reports, default=None), track.posts.total()
    if track.english < LEAST_ENGLISH * total:
        return "not_english"
    if rules.event and track.index is None:
        return "no_index_event"
    if onset is None and track.mentions:
        return "mentions_depression"
    if onset and track.reports.total() < rules.reports:
        return "too_few_reports"
    if onset and track.index and onset < track.index + LEAST_DAYS_AFTER_EVENT:
        return "reported_too_early"
    if track.index:
        before = _before(track, track.index)
        fewest = min(before, total - before)
    else:
        fewest = _before(track, onset) if onset else total
    return "too_few_posts" if fewest < rules.posts else None


def _match(
    sets: Sequence[MatchedSet],
    candidates: Sequence[Member],
    keys: NDArray[np.int64],
    running: NDArray[np.int64],
    rules: Rules,
) -> None:
    """Nearest neighbours, each used once. Every case has one control before any has two."""
    if not candidates:
        return
    starts = np.arange(len(candidates)) * _DAYS
    indexes = np.array([one.index or 0 for one in candidates])
    last_days = keys[np.searchsorted(keys, starts + _DAYS) - 1] - starts
    earlier = running[np.searchsorted(keys, starts)]
    ties = np.random.default_rng(rules.seed).random(len(candidates)) * 1e-9
    free = np.ones(len(candidates), np.bool_)
    for _ in range(rules.controls):
        for onset, same_day in groupby(sets, lambda one: one.onset):
            near = np.flatnonzero(
                free
                & (indexes + LEAST_DAYS_AFTER_EVENT <= onset)
                & (last_days >= onset - WINDOW_DAYS)
            )
            if not len(near):
                continue
            ends = np.array([[onset], [onset - WINDOW_DAYS]])
            until = running[np.searchsorted(keys, starts[near] + ends)]
            volumes = np.log1p([until[0] - earlier[near], until[0] - until[1]])
            for one in same_day:
                # Each difference is a share of the most that is allowed.
                volume = abs(volumes - np.log1p(one.volume)[:, None])
                period = abs(indexes[near] - (one.case.index or 0)) / MOST_DAYS_BETWEEN_EVENTS
                apart = np.vstack([volume / math.log(MOST_TIMES_THE_VOLUME), period])
                allowed = free[near] & (apart <= 1).all(0)
                if allowed.any():
                    best = near[np.where(allowed, apart.sum(0) + ties[near], np.inf).argmin()]
                    free[best] = False
                    one.controls.append(candidates[best])
