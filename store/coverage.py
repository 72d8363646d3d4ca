"""How many people the monitor can speak for, and how its alerts have been handled."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from sqlalchemy import text

from store.consent import ENDING
from store.database import Connection
from store.standing import STANDING, VISIBLE, Groups, Standing, scope

SEVERITIES = ("urgent", "high", "elevated")
ENDING_DAYS = 14

_ALERTS = f"alerts JOIN accounts a ON a.id = account_id WHERE {VISIBLE}"
_Z = 1.96


class Outcome(StrEnum):
    """What staff found when they followed an alert up."""

    NEEDED_SUPPORT = "needed_support"
    ALREADY_SUPPORTED = "already_supported"
    FALSE_ALARM = "false_alarm"
    UNREACHABLE = "unreachable"
    DUPLICATE = "duplicate"


@dataclass(frozen=True)
class Coverage:
    accounts: int
    standings: dict[Standing, int]
    """Every standing, with zeros. They add up to `accounts`."""
    consent_ending: int
    unconfirmed_handles: int
    open_alerts: dict[str, int]
    """By severity, with zeros."""
    unacknowledged: int


@dataclass(frozen=True)
class Week:
    monday: date
    alerts: dict[str, int]


@dataclass(frozen=True)
class Precision:
    """Of the alerts that staff could judge, the share that were right, with a 95% interval."""

    judged: int
    share: float
    low: float
    high: float


@dataclass(frozen=True)
class Handling:
    severity: str
    """Or `all`."""
    alerts: int
    acknowledged: int
    median_wait_seconds: float | None
    p90_wait_seconds: float | None
    outcomes: dict[Outcome, int]
    precision: Precision | None


@dataclass(frozen=True)
class Workload:
    weeks: tuple[Week, ...]
    """Oldest first, in UTC. The last is this week so far."""
    handling: tuple[Handling, ...]
    """Each severity, and then all together."""


def coverage(
    connection: Connection, now: datetime, *, groups: Groups = None, ending_days: int = ENDING_DAYS
) -> Coverage:
    values = scope(groups) | {"now": now, "soon": now + timedelta(days=ending_days)}
    people = f"""
        SELECT {STANDING}, count(*),
               count(*) FILTER (WHERE {ENDING})
        FROM accounts a LEFT JOIN timelines t ON t.account_id = a.id WHERE {VISIBLE} GROUP BY 1
    """
    waiting = f"""
        SELECT count(*) FROM handles JOIN accounts a ON a.id = account_id
        WHERE confirmed_at IS NULL AND {VISIBLE}
    """
    queued = f"""
        SELECT severity, count(*), count(*) - count(acknowledged_at)
        FROM {_ALERTS} AND closed_at IS NULL GROUP BY 1
    """
    standings = connection.execute(text(people), values).all()
    alerts = connection.execute(text(queued), values).all()
    return Coverage(
        accounts=sum(row[1] for row in standings),
        standings=dict.fromkeys(Standing, 0) | {Standing(row[0]): row[1] for row in standings},
        consent_ending=sum(row[2] for row in standings),
        unconfirmed_handles=connection.execute(text(waiting), values).scalar_one(),
        open_alerts=dict.fromkeys(SEVERITIES, 0) | {row[0]: row[1] for row in alerts},
        unacknowledged=sum(row[2] for row in alerts),
    )


def workload(
    connection: Connection, now: datetime, *, groups: Groups = None, weeks: int = 12
) -> Workload:
    """The alerts that came onto the queue in this week and those before it. `now` is in UTC."""
    first = now.date() - timedelta(days=now.weekday(), weeks=weeks - 1)
    values = scope(groups) | {"first": first, "now": now}
    recent = f"{_ALERTS} AND raised_at >= :first AND raised_at <= :now"
    tally = f"""
        SELECT (raised_at::date - :first) / 7, severity, outcome, count(*)
        FROM {recent} GROUP BY 1, 2, 3
    """
    waiting = f"""
        SELECT COALESCE(severity, 'all'), count(*), count(acknowledged_at),
               percentile_cont(ARRAY[0.5, 0.9])
                   WITHIN GROUP (ORDER BY date_part('epoch', acknowledged_at - raised_at))
        FROM {recent} GROUP BY ROLLUP (severity)
    """
    weekly = [dict.fromkeys(SEVERITIES, 0) for _ in range(weeks)]
    outcomes = {severity: dict.fromkeys(Outcome, 0) for severity in (*SEVERITIES, "all")}
    for week, severity, outcome, count in connection.execute(text(tally), values):
        weekly[week][severity] += count
        if outcome:
            outcomes[severity][Outcome(outcome)] += count
            outcomes["all"][Outcome(outcome)] += count
    waits = {row[0]: row[1:] for row in connection.execute(text(waiting), values)}
    handling = []
    for severity, found in outcomes.items():
        alerts, acknowledged, percentiles = waits.get(severity, (0, 0, None))
        median, p90 = percentiles or (None, None)
        handling.append(
            Handling(severity, alerts, acknowledged, median, p90, found, _precision(found))
        )
    return Workload(
        tuple(Week(first + timedelta(weeks=n), counts) for n, counts in enumerate(weekly)),
        tuple(handling),
    )


def _precision(outcomes: dict[Outcome, int]) -> Precision | None:
    """With Wilson's score interval, which stays honest for a handful of alerts."""
    right = outcomes[Outcome.NEEDED_SUPPORT] + outcomes[Outcome.ALREADY_SUPPORTED]
    judged = right + outcomes[Outcome.FALSE_ALARM]
    if not judged:
        return None
    centre = (right + _Z**2 / 2) / (judged + _Z**2)
    reach = _Z * math.sqrt(right * (judged - right) / judged + _Z**2 / 4) / (judged + _Z**2)
    return Precision(judged, right / judged, max(centre - reach, 0), min(centre + reach, 1))
