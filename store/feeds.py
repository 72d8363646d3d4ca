"""How far each feed of events has been read, so that a tick never mistakes lag for silence."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import text

from store.database import Connection


def mark(
    connection: Connection,
    name: str,
    read_through: datetime,
    *,
    account_ids: Collection[int] | None = None,
    expires_at: datetime | None = None,
) -> None:
    """Say that every event of this feed up to `read_through` has reached the pipeline.

    It holds for `account_ids`, or else for every account.
    """
    query = """
        INSERT INTO feeds (name, account_id, read_through, expires_at)
        SELECT :name, id, :read_through, :expires_at FROM (
            SELECT id FROM accounts WHERE id = ANY(:ids) UNION ALL SELECT NULL WHERE :everyone
        ) scope
        ON CONFLICT (account_id, name) DO UPDATE
        SET read_through = excluded.read_through, expires_at = excluded.expires_at
    """
    values = {"name": name, "read_through": read_through, "expires_at": expires_at}
    scope = {"ids": list(account_ids or ()), "everyone": account_ids is None}
    connection.execute(text(query), values | scope)


def remove(connection: Connection, name: str) -> None:
    connection.execute(text("DELETE FROM feeds WHERE name = :name"), {"name": name})
