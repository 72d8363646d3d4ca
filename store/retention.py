"""What the wall clock says must go. The pipeline only drops days as it closes later ones."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import text

from store.database import Connection
from store.feeds import INGEST_PREFIX
from store.timelines import DAY_ZERO


@dataclass(frozen=True, slots=True)
class Stall:
    account_id: int
    closed_through: int
    since: datetime
    """When the account was first seen to be stuck at `closed_through`."""
    being_ingested: bool


def note_stalls(connection: Connection, before: date, now: datetime) -> list[Stall]:
    """The accounts whose days are not closing and that have a day row from `before`.

    Every day with a post, an edge or a tombstone has a day row.
    """
    query = f"""
        WITH behind AS (
            SELECT account_id, closed_through FROM timelines t JOIN accounts a ON a.id = account_id
            WHERE (closed_through < :overdue OR consent_until <= :now OR pauses @> :now)
              AND EXISTS (SELECT FROM days WHERE account_id = t.account_id AND day < :before)
        ), moved_on AS (
            DELETE FROM stalls s
            WHERE NOT EXISTS (SELECT FROM behind WHERE account_id = s.account_id)
        )
        INSERT INTO stalls
        SELECT account_id, closed_through, :now FROM behind JOIN accounts a ON a.id = account_id
        ORDER BY account_id FOR KEY SHARE OF a
        ON CONFLICT (account_id) DO UPDATE SET
            closed_through = excluded.closed_through,
            since = CASE stalls.closed_through WHEN excluded.closed_through THEN stalls.since
                    ELSE excluded.since END
        RETURNING account_id, closed_through - {DAY_ZERO}, since, EXISTS (
            SELECT FROM feeds WHERE account_id = stalls.account_id
            AND starts_with(name, :ingest) AND expires_at > :now
        )
    """
    overdue = now.date() - timedelta(days=2)  # yesterday, in the zone that is furthest behind
    values = {"before": before, "overdue": overdue, "now": now, "ingest": INGEST_PREFIX}
    return [Stall(*row) for row in connection.execute(text(query), values)]


def drop_tombstones(connection: Connection, before: datetime) -> int:
    """Forget the deletions of posts that were never seen. The others go with their day."""
    query = "DELETE FROM posts WHERE day IS NULL AND created_at < :before"
    return connection.execute(text(query), {"before": before}).rowcount


def enrolled_before(connection: Connection, before: datetime) -> list[int]:
    query = "SELECT id FROM accounts WHERE enrolled_at < :before ORDER BY id"
    return list(connection.scalars(text(query), {"before": before}))


def drop_scores(connection: Connection, account_ids: Collection[int], before: date) -> int:
    values = {"ids": list(account_ids), "before": before}
    return sum(
        connection.execute(
            text(f"DELETE FROM {table} WHERE account_id = ANY(:ids) AND day < :before"), values
        ).rowcount
        for table in ("scores", "shadow_scores")
    )


def drop_alerts(connection: Connection, before: datetime) -> int:
    """Delete the alerts that staff closed and that ended `before`, and all notices about them.

    An episode that is still open stays, since its next notice will refer to it.
    """
    query = """
        DELETE FROM alerts
        WHERE closed_at < :before AND (severity = 'urgent' OR resolved_at < :before)
    """
    return connection.execute(text(query), {"before": before}).rowcount
