"""Alerts as staff see them, and the ranked queue."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from alerts.payloads import AlertData
from alerts.policy import Severity
from detectors.records.days import WINDOW_DAYS
from detectors.records.errors import LowtideError
from store import casework, people
from store.casework import Selection
from store.coverage import Outcome
from store.database import Connection
from store.people import Person, Point
from store.standing import Groups

PAGE = 50
MAX_PAGE = 10_000


class NoSuchAlert(LowtideError):
    def __init__(self, alert_id: str) -> None:
        super().__init__(f"There is no alert {alert_id}. See `lowtide alerts list`.")


class Alert(msgspec.Struct, frozen=True):
    id: str
    account_id: int
    severity: Severity
    evidence: AlertData
    """As it was when the alert last opened or escalated."""
    statements: int
    opened_at: datetime
    raised_at: datetime
    """When it last came onto the queue."""
    quiet_at: datetime | None
    resolved_at: datetime | None
    """When new posts showed the episode to be over. It stays on the queue until closed."""
    assignee: str | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    snoozed_until: datetime | None
    closed_at: datetime | None
    closed_by: str | None
    outcome: Outcome | None

    def status(self, now: datetime) -> str:
        """How far staff have got: `new`, `acknowledged`, `snoozed` or `closed`."""
        if self.closed_at:
            return "closed"
        if self.snoozed_until and self.snoozed_until > now:
            return "snoozed"
        return "acknowledged" if self.acknowledged_at else "new"


@dataclass(frozen=True)
class Item:
    alert: Alert
    status: str
    person: Person
    risks: tuple[Point, ...]
    """The last 28 days, for a sparkline."""


@dataclass(frozen=True)
class Page:
    items: tuple[Item, ...]
    total: int
    """On all pages."""


def page(
    connection: Connection,
    selection: Selection,
    now: datetime,
    *,
    groups: Groups = None,
    limit: int = PAGE,
    offset: int = 0,
) -> Page:
    """Urgent alerts first, the unacknowledged and longest waiting on top; then the rest by risk."""
    if not (0 < limit <= MAX_PAGE and 0 <= offset < 2**31):
        raise LowtideError(f"A page holds 1 to {MAX_PAGE:,} alerts, from an offset of 0 or more.")
    rows = casework.ranked(connection, selection, now, groups=groups, limit=limit, offset=offset)
    alerts = msgspec.convert(rows, list[Alert])
    found = people.by_id(connection, {alert.account_id for alert in alerts}, now)
    risks = people.risks(connection, found.values(), now, WINDOW_DAYS)
    items = (
        Item(alert, alert.status(now), found[alert.account_id], risks[alert.account_id])
        for alert in alerts
        if alert.account_id in found  # unless they withdrew just now
    )
    return Page(tuple(items), casework.count(connection, selection, now, groups))


def find(connection: Connection, alert_id: str, groups: Groups, *, lock: bool = False) -> Alert:
    """An alert outside `groups` is refused just as one that does not exist."""
    row = None if "\0" in alert_id else casework.find(connection, alert_id, groups, lock=lock)
    if row is None:
        raise NoSuchAlert(alert_id)
    return msgspec.convert(row, Alert)


def of_account(connection: Connection, account_id: int) -> tuple[Alert, ...]:
    """Latest first."""
    return msgspec.convert(casework.of_account(connection, account_id), tuple[Alert, ...])
