"""What the pipeline writes about alerts."""

from datetime import datetime

from sqlalchemy import text

from store.database import Connection


def raise_(
    connection: Connection,
    alert_id: str,
    account_id: int,
    *,
    severity: str,
    risk: float,
    evidence: str,
    at: datetime,
    now: datetime,
) -> None:
    """Put an alert on the queue, or back on it at a new severity, as nobody's finished work."""
    query = """
        INSERT INTO alerts (id, account_id, severity, risk, evidence, statements, opened_at,
                            raised_at)
        VALUES (:id, :account_id, :severity, :risk, CAST(:evidence AS jsonb), :statements, :at,
                :now)
        ON CONFLICT (id) DO UPDATE SET
            severity = excluded.severity, risk = excluded.risk, evidence = excluded.evidence,
            raised_at = excluded.raised_at, quiet_at = NULL, acknowledged_at = NULL,
            acknowledged_by = NULL, snoozed_until = NULL, closed_at = NULL, closed_by = NULL,
            outcome = NULL
    """
    values = {"id": alert_id, "account_id": account_id, "severity": severity, "risk": risk}
    details = {"evidence": evidence, "statements": int(severity == "urgent"), "at": at, "now": now}
    connection.execute(text(query), values | details)


def exists(connection: Connection, alert_id: str) -> bool:
    query = "SELECT EXISTS (SELECT FROM alerts WHERE id = :id)"
    return bool(connection.scalar(text(query), {"id": alert_id}))


def mark_quiet(connection: Connection, alert_id: str, at: datetime) -> None:
    query = "UPDATE alerts SET quiet_at = :at WHERE id = :id"
    connection.execute(text(query), {"id": alert_id, "at": at})


def mark_resolved(connection: Connection, alert_id: str, at: datetime) -> None:
    query = "UPDATE alerts SET resolved_at = :at, quiet_at = NULL WHERE id = :id"
    connection.execute(text(query), {"id": alert_id, "at": at})


def join_urgent(
    connection: Connection, account_id: int, earliest: datetime, latest: datetime
) -> bool:
    """Count a statement into an urgent alert from near its time that no one has yet looked at."""
    query = """
        UPDATE alerts SET statements = statements + 1
        WHERE viewed_at IS NULL AND acknowledged_at IS NULL AND closed_at IS NULL AND id = (
            SELECT id FROM alerts
            WHERE account_id = :account_id AND severity = 'urgent'
              AND opened_at > :earliest AND opened_at < :latest
            ORDER BY opened_at DESC LIMIT 1
        )
    """
    values = {"account_id": account_id, "earliest": earliest, "latest": latest}
    return connection.execute(text(query), values).rowcount > 0
