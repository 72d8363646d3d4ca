"""The queue of notices on their way to endpoints, and what is stuck in it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import text

from store import endpoints, trial
from store.database import Connection
from store.endpoints import Endpoint
from store.outbox import GIVEN_TO, HAS_OR_MAY_HAVE

FAILURES_SHOW_FOR = timedelta(days=7)

# Pending deliveries that neither a snooze, the trial nor an earlier event of their alert holds.
_FREE = """
    FROM deliveries d JOIN outbox o ON o.id = d.notice_id JOIN endpoints e ON e.name = d.endpoint
    LEFT JOIN alerts a ON a.id = o.alert_id
    WHERE d.state = 'pending'
      AND (a.id IS NULL OR d.urgent OR (
          NOT EXISTS (SELECT FROM trial)
          AND (a.snoozed_until IS NULL OR a.snoozed_until <= :now OR a.resolved_at IS NOT NULL)))
      AND NOT EXISTS (
          SELECT FROM outbox earlier JOIN deliveries ahead ON ahead.notice_id = earlier.id
          WHERE earlier.alert_id = o.alert_id AND earlier.position < o.position
            AND ahead.endpoint = d.endpoint AND ahead.state = 'pending')
"""
_DUE = f"{_FREE} AND d.due_at <= :now AND (e.resting_until IS NULL OR e.resting_until <= :now)"


@dataclass(frozen=True, kw_only=True)
class Due:
    """A delivery whose turn it is."""

    id: int
    endpoint: str
    attempts: int
    first_due_at: datetime
    notice_id: str
    type: str
    body: str
    severity: str | None
    account_id: int | None
    ref: str | None
    answered: bool
    """Someone has acknowledged or closed its alert."""


@dataclass(frozen=True, kw_only=True)
class Waiting:
    """A delivery of an alert's news that has not arrived."""

    id: int
    notice_id: str
    type: str
    alert_id: str
    endpoint: str
    severity: str
    ref: str
    group_name: str | None
    for_cover: bool
    """It waits for cover hours, and not for a retry, a snooze, a pause or the trial alone."""
    heard: bool
    """The endpoint has had earlier news of the alert."""
    given_to: list[str]
    """The endpoints that need this notice no more."""


@dataclass(frozen=True, kw_only=True)
class Backlog:
    """What has not arrived. What is held on purpose (hours, snooze, pause, trial) is left out."""

    undelivered: int
    """Later events of an alert, which wait their turn behind the first, are not counted."""
    oldest_undelivered: datetime | None
    """Since when the oldest message has been waiting, whether or not it has a route."""
    unrouted: int
    """Alert notices with nowhere to go."""
    failed: int
    """Notices of unanswered alerts, given up on in the last seven days, that reached no one."""
    failing: list[Endpoint]
    disabled: list[Endpoint]
    trial_since: datetime | None


def queue(connection: Connection, wanted: Collection[tuple[str, str, datetime]]) -> None:
    """Add (notice, endpoint, due time) rows. One that is there already starts afresh."""
    if not wanted:
        return
    query = """
        INSERT INTO deliveries (notice_id, endpoint, first_due_at, due_at, urgent, position)
        SELECT notice_id, endpoint, at, at, severity IS NOT DISTINCT FROM 'urgent', position
        FROM unnest(CAST(:notices AS text[]), CAST(:endpoints AS text[]),
                    CAST(:times AS timestamptz[])) AS wanted(notice_id, endpoint, at)
        JOIN outbox ON outbox.id = notice_id
        ON CONFLICT (notice_id, endpoint) DO UPDATE SET
            state = 'pending', reason = NULL, attempts = 0, ended_at = NULL,
            first_due_at = excluded.due_at, due_at = excluded.due_at
    """
    notices, names, times = map(list, zip(*wanted, strict=True))
    connection.execute(text(query), {"notices": notices, "endpoints": names, "times": times})


def endpoints_due(connection: Connection, now: datetime) -> dict[int, str]:
    """The names, by id, of the endpoints that have something to be sent."""
    rows = connection.execute(text(f"SELECT DISTINCT e.id, e.name {_DUE}"), {"now": now})
    return {row.id: row.name for row in rows}


def next_due(connection: Connection, endpoint: str, now: datetime) -> Due | None:
    """Urgent alerts first, then the oldest. The caller must hold the endpoint."""
    query = f"""
        SELECT d.id, d.endpoint, d.attempts, d.first_due_at, d.notice_id, o.type, o.body,
               o.severity, o.account_id, (SELECT ref FROM accounts WHERE id = o.account_id),
               COALESCE(a.acknowledged_at, a.closed_at) IS NOT NULL AS answered
        {_DUE} AND d.endpoint = :endpoint
        ORDER BY d.urgent DESC, d.position LIMIT 1
    """
    row = connection.execute(text(query), {"endpoint": endpoint, "now": now}).first()
    return Due(**row._asdict()) if row else None


def count_attempt(connection: Connection, delivery_id: int) -> None:
    query = "UPDATE deliveries SET attempts = attempts + 1 WHERE id = :id"
    connection.execute(text(query), {"id": delivery_id})


def postpone(connection: Connection, delivery_id: int, reason: str, until: datetime) -> None:
    """A pause in consent is no one's delay, so the delivery's age starts again after one."""
    query = """
        UPDATE deliveries SET reason = :reason, due_at = :until,
            first_due_at = CASE WHEN :paused THEN :until ELSE first_due_at END
        WHERE id = :id
    """
    values = {"id": delivery_id, "reason": reason, "until": until, "paused": reason == "paused"}
    connection.execute(text(query), values)


def waiting(connection: Connection, now: datetime) -> list[Waiting]:
    """In the order of their notices."""
    query = f"""
        SELECT w.id, notice_id, type, alert_id, endpoint, severity, ref, group_name,
               w.reason IS NULL AND due_at > :now AND NOT urgent AS for_cover,
               EXISTS (SELECT FROM outbox earlier JOIN deliveries d ON d.notice_id = earlier.id
                       WHERE earlier.alert_id = o.alert_id AND earlier.position < o.position
                         AND d.endpoint = w.endpoint AND d.state <> 'pending'
                         AND {HAS_OR_MAY_HAVE}) AS heard,
               {GIVEN_TO} AS given_to
        FROM deliveries w JOIN outbox o ON o.id = notice_id
        JOIN accounts ON accounts.id = account_id
        WHERE w.state = 'pending' AND alert_id IS NOT NULL ORDER BY w.position
    """
    return [Waiting(**row._asdict()) for row in connection.execute(text(query), {"now": now})]


def hasten(connection: Connection, endpoint: str, now: datetime) -> None:
    """Bring the endpoint's retries forward to now."""
    query = """
        UPDATE deliveries SET due_at = :now
        WHERE endpoint = :endpoint AND state = 'pending' AND attempts > 0
    """
    connection.execute(text(query), {"endpoint": endpoint, "now": now})


def end(
    connection: Connection,
    delivery_id: int,
    state: Literal["delivered", "failed", "withheld"],
    reason: str | None,
    now: datetime,
) -> None:
    query = "UPDATE deliveries SET state = :state, reason = :reason, ended_at = :now WHERE id = :id"
    values = {"id": delivery_id, "state": state, "reason": reason, "now": now}
    connection.execute(text(query), values)


def abandon(connection: Connection, endpoint: str, reason: str, now: datetime) -> None:
    """Fail all that waits for an endpoint. Alerts that no other one has wait for a new route."""
    query = """
        UPDATE deliveries SET state = 'failed', reason = :reason, ended_at = :now
        WHERE endpoint = :endpoint AND state = 'pending' RETURNING notice_id
    """
    values = {"endpoint": endpoint, "reason": reason, "now": now}
    return_stranded(connection, connection.scalars(text(query), values).all())


def return_stranded(connection: Connection, notice_ids: Collection[str]) -> None:
    """Those of these notices whose alert's news now reaches no endpoint wait for a route again."""
    query = """
        UPDATE outbox SET state = 'ready', reason = NULL
        WHERE id = ANY(:ids) AND alert_id IS NOT NULL AND type <> 'alert.reminder' AND NOT EXISTS (
            SELECT FROM outbox since JOIN deliveries d ON d.notice_id = since.id
            WHERE since.alert_id = outbox.alert_id AND since.position >= outbox.position
              AND d.state IN ('pending', 'delivered'))
    """
    connection.execute(text(query), {"ids": list(notice_ids)})


def erase_withdrawals(connection: Connection) -> None:
    """Delete the notices of withdrawal that wait for no one: they are a person's last trace."""
    query = """
        DELETE FROM outbox WHERE account_id IS NULL AND type = 'account.withdrawn' AND NOT EXISTS (
            SELECT FROM deliveries WHERE notice_id = outbox.id AND state = 'pending')
    """
    connection.execute(text(query))


def backlog(connection: Connection, now: datetime) -> Backlog:
    query = f"""
        WITH waiting AS (
            SELECT GREATEST(d.first_due_at, a.snoozed_until) AS since, false AS unrouted
            {_FREE} AND d.first_due_at <= :now
            UNION ALL
            SELECT written_at, reason IS NOT NULL OR NOT EXISTS (SELECT FROM routes)
            FROM outbox WHERE state = 'ready' AND alert_id IS NOT NULL
        )
        SELECT count(*), min(since), count(*) FILTER (WHERE unrouted),
               (SELECT count(DISTINCT o.id)
                FROM deliveries d JOIN outbox o ON o.id = notice_id JOIN alerts a ON a.id = alert_id
                WHERE d.state = 'failed' AND ended_at > :recent AND o.state = 'routed'
                  AND acknowledged_at IS NULL AND closed_at IS NULL AND NOT EXISTS (
                    SELECT FROM deliveries
                    WHERE notice_id = o.id AND state IN ('pending', 'delivered')))
        FROM waiting
    """
    values = {"now": now, "recent": now - FAILURES_SHOW_FOR}
    undelivered, oldest, unrouted, failed = connection.execute(text(query), values).one()
    known = endpoints.load(connection).values()
    return Backlog(
        undelivered=undelivered,
        oldest_undelivered=oldest,
        unrouted=unrouted,
        failed=failed,
        failing=[each for each in known if each.failing_since and not each.disabled_at],
        disabled=[each for each in known if each.disabled_at],
        trial_since=trial.since(connection),
    )
