"""Urgent alerts that no one has answered, and whose turn it is to hear of each."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import text

from store.database import Connection

_UNANSWERED = """
    alerts.severity = 'urgent' AND alerts.acknowledged_at IS NULL AND alerts.closed_at IS NULL
"""


@dataclass(frozen=True, kw_only=True)
class Unanswered:
    alert_id: str
    account_id: int
    ref: str
    group_name: str | None
    notice_id: str
    body: str
    written_at: datetime


@dataclass(frozen=True, kw_only=True)
class Page:
    alert_id: str
    route: str
    endpoint: str
    notice_id: str
    paged_at: datetime


def unanswered(connection: Connection) -> list[Unanswered]:
    """Those that were sent. A statement from an account's old history never is."""
    query = f"""
        SELECT alert_id, alerts.account_id, ref, group_name, outbox.id AS notice_id, body,
               written_at
        FROM alerts JOIN accounts ON accounts.id = account_id JOIN outbox ON alert_id = alerts.id
        WHERE {_UNANSWERED} AND type = 'alert.opened' AND outbox.state = 'routed'
        ORDER BY position
    """
    return [Unanswered(**row._asdict()) for row in connection.execute(text(query))]


def load(connection: Connection) -> dict[tuple[str, str], tuple[Page, bool]]:
    """By alert and route: the latest page of each unanswered alert, and whether it arrived."""
    query = f"""
        SELECT pages.*, EXISTS (
            SELECT FROM deliveries d
            WHERE (d.notice_id, d.endpoint) = (pages.notice_id, pages.endpoint)
              AND d.state = 'delivered'
        ) AS arrived
        FROM pages JOIN alerts ON alerts.id = alert_id WHERE {_UNANSWERED}
    """
    found = {}
    for row in connection.execute(text(query)):
        columns = row._asdict()
        arrived = columns.pop("arrived")
        found[row.alert_id, row.route] = Page(**columns), arrived
    return found


def save(connection: Connection, page: Page) -> None:
    query = """
        INSERT INTO pages VALUES (:alert_id, :route, :endpoint, :notice_id, :paged_at)
        ON CONFLICT (alert_id, route) DO UPDATE SET
            endpoint = excluded.endpoint, notice_id = excluded.notice_id,
            paged_at = excluded.paged_at
    """
    connection.execute(text(query), asdict(page))


def latest(connection: Connection, alert_id: str, endpoint: str) -> tuple[str, bool] | None:
    """The last notice of an alert that the endpoint has or will have, and whether it has it."""
    query = """
        SELECT notice_id, d.state = 'delivered'
        FROM outbox JOIN deliveries d ON notice_id = outbox.id
        WHERE alert_id = :alert_id AND endpoint = :endpoint AND d.state IN ('pending', 'delivered')
        ORDER BY d.position DESC LIMIT 1
    """
    row = connection.execute(text(query), {"alert_id": alert_id, "endpoint": endpoint}).first()
    return (row[0], row[1]) if row else None
