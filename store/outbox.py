"""Webhook bodies, written in the transaction that caused them."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import text

from store.database import Connection

READY_CHANNEL = "lowtide_outbox"
"""Notified on commit whenever a notice becomes ready."""


@dataclass(frozen=True, kw_only=True)
class Notice:
    id: str
    type: str
    body: str
    happened_at: datetime
    state: Literal["held", "ready", "history"] = "ready"
    account_id: int | None = None
    alert_id: str | None = None
    severity: str | None = None


def add(connection: Connection, notice: Notice, now: datetime) -> None:
    """Write a notice, unless one with its id is there already."""
    query = """
        INSERT INTO outbox (id, type, body, happened_at, state, account_id, alert_id, severity,
                            written_at)
        VALUES (:id, :type, :body, :happened_at, :state, :account_id, :alert_id, :severity, :now)
        ON CONFLICT (id) DO NOTHING
    """
    connection.execute(text(query), asdict(notice) | {"now": now})
    if notice.state == "ready":
        _announce(connection)


def release(connection: Connection, account_ids: Collection[int]) -> None:
    """These accounts' history is in: send what still holds, and let the rest be history."""
    query = """
        UPDATE outbox SET state = CASE
            WHEN alerts.resolved_at IS NOT NULL THEN 'history'
            WHEN type = 'alert.quiet'
                 AND (happened_at IS DISTINCT FROM alerts.quiet_at OR timelines.state <> 'quiet')
                THEN 'history'
            ELSE 'ready' END
        FROM alerts JOIN timelines USING (account_id)
        WHERE outbox.account_id = ANY(:ids) AND outbox.state = 'held' AND alerts.id = alert_id
    """
    if connection.execute(text(query), {"ids": list(account_ids)}).rowcount:
        _announce(connection)


def bodies(connection: Connection) -> Iterator[str]:
    """Every body, in an order that does not depend on how events were batched."""
    query = """
        SELECT body FROM outbox LEFT JOIN accounts ON accounts.id = account_id
        ORDER BY happened_at, ref, outbox.id
    """
    return iter(connection.scalars(text(query).execution_options(yield_per=1000)))


def _announce(connection: Connection) -> None:
    connection.execute(text(f"NOTIFY {READY_CHANNEL}"))
