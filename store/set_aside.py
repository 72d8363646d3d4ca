"""Messages that could not be read or processed."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import text

from store.database import Connection

MAX_ROWS = 100_000
"""Beyond this many, the oldest of those with no payload are forgotten."""


@dataclass(frozen=True, kw_only=True)
class Rejected:
    account_id: int | None
    origin: str | None
    reason: str
    detail: str
    size: int
    payload: bytes | None
    erase_at: datetime


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    account: str | None
    origin: str | None
    reason: str
    detail: str
    size: int
    set_aside_at: datetime
    can_retry: bool


def add(connection: Connection, messages: Sequence[Rejected], now: datetime) -> None:
    """Record messages. One that Kafka delivers again is recorded once."""
    query = """
        INSERT INTO set_aside (account_id, origin, reason, detail, size, payload, erase_at,
                               set_aside_at)
        VALUES (:account_id, :origin, :reason, :detail, :size, :payload, :erase_at, :now)
        ON CONFLICT (origin) DO NOTHING
    """
    connection.execute(text(query), [asdict(message) | {"now": now} for message in messages])


def entries(
    connection: Connection,
    *,
    ids: Collection[int] | None = None,
    reason: str | None = None,
    limit: int | None = None,
) -> list[Entry]:
    """The newest `limit` that match, oldest first."""
    query = """
        SELECT s.id, ref, origin, reason, detail, size, set_aside_at, payload IS NOT NULL
        FROM set_aside s LEFT JOIN accounts ON accounts.id = account_id
        WHERE (:any_id OR s.id = ANY(:ids)) AND reason = coalesce(:reason, reason)
        ORDER BY s.id DESC LIMIT :limit
    """
    values = {"any_id": ids is None, "ids": list(ids or ()), "reason": reason, "limit": limit}
    return [Entry(*row) for row in connection.execute(text(query), values)][::-1]


def payload(connection: Connection, id_: int) -> bytes | None:
    query = text("SELECT payload FROM set_aside WHERE id = :id")
    found: bytes | None = connection.scalar(query, {"id": id_})
    return found


def counts(connection: Connection) -> dict[str, int]:
    query = text("SELECT reason, count(*) FROM set_aside GROUP BY 1 ORDER BY 1")
    return {row[0]: row[1] for row in connection.execute(query)}


def remove(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(text("DELETE FROM set_aside WHERE id = ANY(:ids)"), {"ids": list(ids)})


def expire(connection: Connection, now: datetime, before: datetime) -> int:
    """Erase the payloads that have left the window, and forget what was set aside `before`."""
    erase = "UPDATE set_aside SET payload = NULL WHERE erase_at <= :now AND payload IS NOT NULL"
    forget = """
        DELETE FROM set_aside WHERE set_aside_at < :before OR payload IS NULL AND id <= (
            SELECT id FROM set_aside ORDER BY id DESC OFFSET :most LIMIT 1
        )
    """
    connection.execute(text(erase), {"now": now})
    return connection.execute(text(forget), {"before": before, "most": MAX_ROWS}).rowcount
