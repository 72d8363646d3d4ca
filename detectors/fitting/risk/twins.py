"""Twin timelines: one background, with and without something added from day 28."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from detectors.fitting.risk.material import Timeline
from detectors.records.days import WINDOW_DAYS, Windows
from detectors.records.scores import Reasons, Scores, State
from detectors.records.tallies import COLUMN, HOUR_BINS, span
from detectors.timelines import join

ONSET = 28
DAYS = 56
DEADLINE_DAYS = 21
SHARE = 0.2

Score = Callable[[Windows], Scores]


def looped(source: Timeline, days: int, random: Generator) -> Timeline:
    """The account's own days, over and over from a random one, so that it keeps its rhythm."""
    period = int(source.days.max()) + 1
    first = (source.days + random.integers(period)) % period
    moved = (first + np.arange(0, days, period)[:, None]).ravel()
    kept = np.flatnonzero(moved < days)
    return source.take(kept % len(source), moved[kept])


def paced(source: Timeline, days: int, posts_a_day: float, random: Generator) -> Timeline:
    """Posts drawn from the account at a given mean pace of its own words, in uneven bursts."""
    mean = posts_a_day / max(source.has("read").mean(), 0.2)
    on = np.repeat(np.arange(days), random.poisson(random.gamma(2, mean / 2, days)))
    return source.take(random.choice(len(source), len(on), replace=len(on) > len(source)), on)


def with_added(
    background: Timeline, pool: Timeline, share: float, during: range, random: Generator
) -> Timeline:
    """Add posts from `pool` on days when the person wrote, until they are `share` of their own."""
    hosts = np.flatnonzero(background.has("read") & np.isin(background.days, during))
    hosts = hosts[np.argsort(background.days[hosts], kind="stable")]
    due = np.floor(np.arange(len(hosts) + 1) * share / (1 - share) + random.random())
    hosts = np.repeat(hosts, np.diff(due).astype(np.intp))
    drawn = random.choice(len(pool), len(hosts), replace=len(hosts) > len(pool))
    added = pool.take(drawn, background.days[hosts])
    added.rows.tallies[:, span(HOUR_BINS)] = background.rows.tallies[hosts, span(HOUR_BINS)]
    return background + added


def withdrawn(timeline: Timeline, during: range, random: Generator) -> Timeline:
    """The same words, but fewer of them, mostly at night and with few replies."""
    timeline = timeline.take(~np.isin(timeline.days, during) | (random.random(len(timeline)) < 0.7))
    tallies = timeline.rows.tallies
    moved = np.isin(timeline.days, during) & (random.random(len(timeline)) < 0.8)
    tallies[moved, COLUMN["replies"]] = 0
    moved &= tallies[:, span(HOUR_BINS)].any(1)
    tallies[moved, span(HOUR_BINS)] = 0
    tallies[moved, COLUMN["hours_00"]] = 1
    return timeline


def twins(
    background: Timeline, additions: Mapping[str, Timeline], random: Generator
) -> dict[str, Timeline]:
    during = range(ONSET, DAYS)
    made = {"nothing": background, "behaviour": withdrawn(background, during, random)}
    for name, pool in additions.items():
        made[name] = with_added(background, pool, SHARE, during, random)
    return made


@dataclass(frozen=True)
class Course:
    """What became of a twin from its onset on."""

    level: float
    """The highest risk that was held on enough scored days in a row to open an episode."""
    mean_risk: float


def follow(made: Mapping[str, Timeline], score: Score, hold_days: int) -> dict[str, Course]:
    """Symptoms must show by the deadline; anything else must not show on any day of the twin."""
    scores = score(join([timeline.windows(range(DAYS)) for timeline in made.values()]))
    risk = scores.risk.reshape(len(made), DAYS)
    shown = risk * (np.array(scores.states) == State.SCORED).reshape(risk.shape)
    held = sliding_window_view(shown, hold_days, axis=1).min(2)
    in_time = slice(ONSET - hold_days + 1, ONSET + DEADLINE_DAYS - hold_days + 1)
    return {
        name: Course(
            float(held[n, in_time if name == "symptoms" else slice(None)].max()),
            float(risk[n, ONSET:].mean()),
        )
        for n, name in enumerate(made)
    }


def falls(window: Windows, why: Reasons, score: Score, random: Generator) -> NDArray[np.float64]:
    """How far risk falls without the top three risk days, and without three random active days."""
    active = np.flatnonzero(window.rows[0])
    top = np.array([WINDOW_DAYS - 1 - day.days_ago for day in why.risk_days[:3]])
    removals = [top, *(random.permutation(active)[:3] for _ in range(40))]
    copies = window.take(np.zeros(len(removals) + 1, np.intp))
    for rows, days in zip(copies.rows[1:], removals, strict=True):
        rows[days] = 0
    risk = score(copies).risk.astype(np.float64)
    return np.array([risk[0] - risk[1], risk[0] - risk[2:].mean()])
