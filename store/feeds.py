"""How far each feed of events has been read, so that a tick never mistakes lag for silence."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text

from store.database import Connection

INGEST_PREFIX = "ingest:"


@dataclass(frozen=True, slots=True)
class Feed:
    name: str
    accounts: int | None
    """None if it holds for every account."""
    read_through: datetime
    expires_at: datetime | None


def mark(
    connection: Connection,
    name: str,
    read_through: datetime,
    *,
    account_ids: Collection[int] | None = None,
    expires_at: datetime | None = None,
) -> None:
    """Say that every event of this feed up to `read_through` has been sent to a sink.

    It holds for `account_ids`, or else for every account. The events may still be in Kafka: a tick
    reads the marks first, and then waits for all that the topic held at that moment.
    """
    query = """
        INSERT INTO feeds (name, account_id, read_through, expires_at)
        SELECT :name, id, :read_through, :expires_at FROM (
            -- Locked, so that an account that is being withdrawn is passed over.
            SELECT * FROM (SELECT id FROM accounts WHERE id = ANY(:ids) ORDER BY 1 FOR KEY SHARE) a
            UNION ALL SELECT NULL WHERE :everyone
        ) scope
        ON CONFLICT (account_id, name) DO UPDATE
        SET read_through = excluded.read_through, expires_at = excluded.expires_at
    """
    values = {"name": name, "read_through": read_through, "expires_at": expires_at}
    scope = {"ids": list(account_ids or ()), "everyone": account_ids is None}
    connection.execute(text(query), values | scope)


def remove(connection: Connection, name: str, account_ids: Collection[int] | None = None) -> None:
    """Stop holding ticks back: for `account_ids`, or else for anyone."""
    query = "DELETE FROM feeds WHERE name = :name AND (:everyone OR account_id = ANY(:ids))"
    scope = {"ids": list(account_ids or ()), "everyone": account_ids is None}
    connection.execute(text(query), {"name": name} | scope)


def holding(connection: Connection, now: datetime) -> list[Feed]:
    """Each feed that holds ticks back, with the earliest of its marks."""
    query = """
        SELECT name, nullif(count(account_id), 0), min(read_through), min(expires_at) FROM feeds
        WHERE expires_at IS NULL OR expires_at > :now GROUP BY name ORDER BY name
    """
    return [Feed(*row) for row in connection.execute(text(query), {"now": now})]


def drop_expired(connection: Connection, now: datetime) -> None:
    connection.execute(text("DELETE FROM feeds WHERE expires_at <= :now"), {"now": now})
