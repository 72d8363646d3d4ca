r"""When an episode opens, worsens and resolves. It reads one closing score a day and nothing else.

risk   high  . . . . . . . . ___ . . . . . . . . . . .
       open  . . . . ______/    \ . . . . . . . . . .
       close . . . /. . . . . . . \ . . . . . . . . .
             _____/                \__________________
                        ^ opened  ^ escalated        ^ resolved
"""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from detectors.records.scores import State, Thresholds


class Severity(StrEnum):
    ELEVATED = "elevated"
    HIGH = "high"
    URGENT = "urgent"


class Turn(StrEnum):
    """What happened to an alert. The values are the webhook types."""

    OPENED = "alert.opened"
    ESCALATED = "alert.escalated"
    QUIET = "alert.quiet"
    RESOLVED = "alert.resolved"


class Episode(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that the policy remembers of an account. Days are ordinals."""

    opened_on: int | None = None
    severity: Severity = Severity.ELEVATED
    days_at_open: int = 0
    days_at_high: int = 0
    well_days: int = 0
    quiet: bool = False
    held_through: int = 0

    @property
    def is_open(self) -> bool:
        return self.opened_on is not None


def step(
    episode: Episode, day: int, state: State, risk: float, spoke: bool, thresholds: Thresholds
) -> tuple[Episode, Turn | None]:
    """Take one day's closing score. `spoke` says whether that day had new words to read."""
    if state is not State.SCORED:
        quiet = episode.is_open and state is State.QUIET
        turn = Turn.QUIET if quiet and not episode.quiet else None
        return replace(episode, days_at_open=0, days_at_high=0, quiet=quiet), turn

    episode = replace(
        episode,
        days_at_open=episode.days_at_open + 1 if risk >= thresholds.open else 0,
        days_at_high=episode.days_at_high + 1 if risk >= thresholds.high else 0,
        quiet=False,
    )
    high = episode.days_at_high >= thresholds.hold_days
    if not episode.is_open:
        if episode.days_at_open < thresholds.hold_days:
            return episode, None
        severity = Severity.HIGH if high else Severity.ELEVATED
        return replace(episode, opened_on=day, severity=severity), Turn.OPENED

    if risk >= thresholds.close:
        episode = replace(episode, well_days=0)
    elif spoke and day > episode.held_through:
        episode = replace(episode, well_days=episode.well_days + 1)
        if episode.well_days >= thresholds.resolve_days:
            return Episode(), Turn.RESOLVED
    if high and episode.severity is Severity.ELEVATED:
        return replace(episode, severity=Severity.HIGH), Turn.ESCALATED
    return episode, None


def hold(episode: Episode, through: int) -> Episode:
    """Keep an open episode from resolving on scores that fell because evidence was removed."""
    if not episode.is_open:
        return episode
    return replace(episode, well_days=0, held_through=max(episode.held_through, through))
