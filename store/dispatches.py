"""The record of what became of each notice."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from store.database import Connection


@dataclass(frozen=True, kw_only=True)
class Dispatch:
    """A notice and one endpoint that it was given to, or a notice that was given to none."""

    id: str
    """The notice's, which is its `webhook-id`."""
    type: str
    account: str | None
    alert: str | None
    severity: str | None
    written_at: datetime
    endpoint: str | None
    state: str
    reason: str | None
    attempts: int
    due_at: datetime | None
    ended_at: datetime | None


_ALL = """
    SELECT o.id, type, ref AS account, alert_id AS alert, o.severity, written_at, endpoint,
           CASE WHEN d.id IS NOT NULL
                 AND NOT (o.state = 'ready' AND d.state IN ('failed', 'withheld'))
                    THEN d.state
                WHEN o.state = 'ready' THEN 'waiting'
                WHEN o.state = 'routed' THEN 'removed'
                ELSE o.state END AS state,
           CASE WHEN d.id IS NULL THEN o.reason
                WHEN d.state <> 'pending' OR o.severity = 'urgent' THEN d.reason
                WHEN a.id IS NOT NULL AND EXISTS (SELECT FROM trial) THEN 'trial'
                WHEN snoozed_until > :now AND resolved_at IS NULL THEN 'snoozed'
                WHEN d.reason IS NULL AND due_at > :now THEN 'out_of_hours'
                ELSE d.reason END AS reason,
           COALESCE(attempts, 0) AS attempts,
           CASE WHEN d.state = 'pending' THEN due_at END AS due_at, ended_at, o.position
    FROM outbox o LEFT JOIN deliveries d ON d.notice_id = o.id
    LEFT JOIN accounts ON accounts.id = o.account_id LEFT JOIN alerts a ON a.id = alert_id
"""


def find(
    connection: Connection,
    now: datetime,
    *,
    about: str | None = None,
    endpoint: str | None = None,
    state: str | None = None,
    limit: int | None = None,
) -> list[Dispatch]:
    """The latest, oldest first. `about` is the id of a notice or of an alert."""
    values = {"about": about, "endpoint": endpoint, "state": state}
    tests = {
        "about": "(id = :about OR alert = :about)",
        "endpoint": "endpoint = :endpoint",
        "state": "state = :state",
    }
    wanted = [test for name, test in tests.items() if values[name] is not None]
    query = f"""
        SELECT {", ".join(Dispatch.__dataclass_fields__)} FROM ({_ALL}) dispatches
        WHERE {" AND ".join(["true", *wanted])} ORDER BY position DESC, endpoint DESC LIMIT :limit
    """
    rows = connection.execute(text(query), values | {"now": now, "limit": limit}).all()
    return [Dispatch(**row._asdict()) for row in reversed(rows)]
