"""Forecasts how many alerts thresholds would raise, by running the policy over stored scores.

It needs no labels, and so says nothing of whether the alerts would be right.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from alerts import policy
from alerts.policy import Episode, Severity, Turn
from detectors.records.days import WINDOW_DAYS
from detectors.records.errors import LowtideError
from detectors.records.scores import State, Thresholds
from store import audit, history, models
from store.database import Connection
from store.history import Course

MIN_DAYS = 14
LOWEST_OPEN = 0.5
"""Spare capacity never lowers the opening threshold past this: it would only buy false alarms."""
HIGHEST_OPEN = 0.99


@dataclass(frozen=True)
class Forecast:
    """Alerts a week. An escalation counts as a high alert, because it comes back on the queue."""

    thresholds: Thresholds
    elevated: float
    high: float
    urgent: float
    total: float
    busiest_week: int
    """Of elevated and high together."""
    seen: int
    """The elevated and high alerts in the history, on which the rates rest."""


@dataclass(frozen=True)
class Sample:
    """The history that forecasts are made from."""

    first: date
    last: date
    accounts: int
    """Those being monitored at its end. Rates are scaled to so many."""
    account_days: int
    urgent: int
    courses: Sequence[Course]

    def forecast(self, thresholds: Thresholds) -> Forecast:
        raised: Counter[Severity] = Counter()
        weeks: Counter[int] = Counter()
        for course in self.courses:
            for day, severity in _alerts(course, thresholds):
                if day >= self.first.toordinal():
                    raised[severity] += 1
                    weeks[(self.last.toordinal() - day) // 7] += 1
        scale = 7 * self.accounts / self.account_days
        return Forecast(
            thresholds,
            elevated=scale * raised[Severity.ELEVATED],
            high=scale * raised[Severity.HIGH],
            urgent=scale * self.urgent,
            total=scale * (raised.total() + self.urgent),
            busiest_week=max(weeks.values(), default=0),
            seen=raised.total(),
        )

    def fit(self, current: Thresholds, capacity: float) -> Forecast:
        """The lowest thresholds at and above which a week's alerts stay within `capacity`.

        It goes down from the top, because very low ones also give few alerts: they never resolve.
        """
        best = None
        for hundredths in range(round(100 * HIGHEST_OPEN), round(100 * floor(current)) - 1, -1):
            tried = self.forecast(opening_at(current, hundredths / 100))
            if tried.total > capacity:
                break
            best = tried
        if best is None:
            raise LowtideError(
                f"No threshold keeps to {capacity:g} alerts a week: at {HIGHEST_OPEN} there are "
                f"still {tried.total:.1f}, and {tried.urgent:.1f} are urgent ones, which no "
                "threshold holds back. Add staff, or enrol fewer people."
            )
        return best


def floor(current: Thresholds) -> float:
    return max(min(current.open, LOWEST_OPEN), 0.01)


def opening_at(current: Thresholds, open_: float) -> Thresholds:
    """Move the opening threshold. The other two keep their share of the room on either side."""
    headroom = (current.high - current.open) / (1 - current.open) if current.open < 1 else 0
    high = round(open_ + (1 - open_) * headroom, 4)
    close = min(max(round(current.close * open_ / current.open, 4), open_ / 100), open_ * 0.99)
    return replace(current, open=open_, high=max(high, open_), close=close)


def sample(
    connection: Connection, model_id: str, now: datetime, *, weeks: int, lowest: float
) -> Sample | None:
    """The last `weeks` of scores, for opening thresholds from `lowest` up; None if too short."""
    start = now.date() - timedelta(weeks=weeks)
    closed = history.accounts_by_day(connection, model_id, start)
    if len(closed) < MIN_DAYS:
        return None
    first, last = min(closed), max(closed)
    # The policy starts a window earlier, so that an episode already under way is not a new one.
    courses = history.courses(connection, model_id, first - timedelta(WINDOW_DAYS), lowest)
    span = (datetime.combine(day, time(), UTC) for day in (first, last + timedelta(1)))
    return Sample(
        first,
        last,
        accounts=max(count for day, count in closed.items() if (last - day).days < 7),
        account_days=sum(closed.values()),
        urgent=history.urgent_alerts(connection, *span),
        courses=courses,
    )


def apply(
    connection: Connection, model_id: str, new: Thresholds, *, actor: str, now: datetime
) -> None:
    """It holds from the next day that closes. No stored score or alert changes."""
    detail = {"model": model_id, "from": models.thresholds(connection, model_id), "to": new}
    models.set_thresholds(connection, model_id, new)
    audit.record(connection, actor=actor, action="thresholds.changed", now=now, detail=detail)


def _alerts(course: Course, thresholds: Thresholds) -> list[tuple[int, Severity]]:
    """Scores do not say which days had posts, so all count as such: episodes resolve early."""
    idle = episode = Episode()
    raised = []
    for day, risk in zip(course.days, course.risks, strict=True):
        if (risk is None or risk < thresholds.open) and episode == idle:
            continue  # most days, and the policy would leave the episode as it is
        state = State.TOO_LITTLE_DATA if risk is None else State.SCORED
        episode, turn = policy.step(episode, day, state, risk or 0, True, thresholds)
        if turn in (Turn.OPENED, Turn.ESCALATED):
            raised.append((day, episode.severity))
    return raised
