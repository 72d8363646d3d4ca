"""Decides when the wall clock may close an account's day, so that lag never counts as silence."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING

from detectors.records.days import WINDOW_DAYS
from store import set_aside, timelines
from store.database import Database
from stream import rejects
from stream.intake import Intake

if TYPE_CHECKING:
    from stream.kafka.lag import LagWatch
    from stream.kafka.topic import Offsets


@dataclass(frozen=True)
class Plan:
    """The accounts with a day that had ended, and that every feed had read past, at one moment.

    With Kafka, it may be carried out once all that the topic held *after* that moment is consumed.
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


class KafkaTicks:
    """Carries out each plan at a later step, once the group has consumed what came before it.

    The wait between steps also lets a history from another producer show that it is still coming.
    """

    def __init__(self, intake: Intake, watch: "LagWatch") -> None:
        self._intake = intake
        self._watch = watch
        self.waiting: Plan | None = None
        self.lag = 0
        self._ends: dict[int, int] = {}

    def step(self, beat: Callable[[], None]) -> Counter[str] | None:
        """What a tick did, or None if the group is not yet far enough for one."""
        # Taken out first, so that no plan outlives an outage: producers may have held events back.
        planned, self.waiting = self.waiting, None
        done = None
        if planned:
            offsets = self._look()
            if any(
                (each.committed or 0) < min(self._ends.get(partition, 0), each.end)
                for partition, each in offsets.items()
            ):
                self.waiting = planned
                return None
            done = carry_out(self._intake, planned, beat)
        planned = plan(self._intake.database, self._intake.clock())
        self._ends = {partition: each.end for partition, each in self._look().items()}
        self.waiting = planned
        return done

    def _look(self) -> dict[int, "Offsets"]:
        offsets = self._watch.look()
        self.lag = sum(len(each.waiting) for each in offsets.values())
        return offsets
