"""Decides when the wall clock may close an account's day, so that lag never counts as silence."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from detectors.records.days import WINDOW_DAYS
from store import set_aside, timelines
from store.database import Database
from stream import rejects
from stream.intake import Intake


@dataclass(frozen=True)
class Plan:
    """The accounts with a day that had ended, and that every feed had read past, at one moment.

    With Kafka, an account waits until what its partition held *after* that moment is consumed.
    """

    made_at: datetime
    due: list[timelines.Due]


def plan(database: Database, now: datetime) -> Plan:
    with database.transaction() as connection:
        if rejects.EXPIRED in set_aside.counts(connection):
            return Plan(now, [])  # posts were lost, and no one can tell whose
        due = timelines.due(connection, now, window_days=WINDOW_DAYS)
    return Plan(now, [each for each in due if each.last_ended_day > each.closed_through])


def carry_out(intake: Intake, planned: Plan, beat: Callable[[], None]) -> Counter[str]:
    """Close the planned days, but not for an account whose events are still moving it on."""
    if not planned.due:
        return Counter()
    # A hold may have begun since. A mark that has moved on counts only from the next plan.
    still = {each.account_id: each for each in plan(intake.database, planned.made_at).due}
    due = [
        replace(each, horizon=min(each.horizon, current.horizon), timezone=current.timezone)
        for each in planned.due
        if (current := still.get(each.account_id)) and current.closed_through == each.closed_through
    ]
    if not due:
        return Counter()
    outcome = intake.pipeline().tick(intake.clock(), due=due, on_progress=beat)
    intake.count(outcome)
    return +outcome.done
